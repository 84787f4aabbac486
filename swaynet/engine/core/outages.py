"""Agents going down and coming back: by a crash, and by themselves under churn."""

from typing import Self

import numpy as np

from swaynet.agents.mailboxes import discard_before
from swaynet.agents.state import DOWN, STARTING
from swaynet.engine.core.agenda import Agenda, next_tick, pop, push
from swaynet.engine.core.world import World
from swaynet.network.messages import NONE
from swaynet.primitives.draws import CHURN, draw_key, pair
from swaynet.primitives.durations import exponential
from swaynet.primitives.jit import bind, kernel
from swaynet.primitives.structs import Floats, Ints, Struct
from swaynet.primitives.ticks import NEVER, after, rounded_ticks
from swaynet.records.buffer import ABSENT, CRASH, RECOVER, is_nearly_full, note
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.model import Model


@kernel
def hold_agent(world: World, agent: int, change: int) -> bool:
    """Adds a fault's hold, with a `change` of 1, or ends it, with −1. Returns whether the agent switches."""
    agents, crashes = world.agents, change > 0
    agents.crashes[agent] += change
    if agents.crashes[agent] != (1 if crashes else 0):
        return False
    if world.mailboxes.sync and not crashes:
        _join_round(world, agent)
    agents.running -= change
    if agents.version[agent] < agents.last_version:
        agents.unfinished -= change
    agents.phase[agent], agents.due[agent] = DOWN if crashes else STARTING, NEVER if crashes else world.now
    agents.switched_at[agent] = NONE if agents.switched_at[agent] == world.now else world.now
    world.last_active = world.now
    if world.log.logs_faults:
        note(world.log, world.now, CRASH if crashes else RECOVER, agent, ABSENT, ABSENT)
    if is_nearly_full(world.log):
        world.must_pause = 1
    return True


@kernel
def _join_round(world: World, agent: int) -> None:
    """Gives it the highest version among itself and its senders that were up just before this instant."""
    agents, mailboxes = world.agents, world.mailboxes
    version = agents.version[agent]
    for inbox in range(mailboxes.first[agent], mailboxes.first[agent + 1]):
        sender = mailboxes.sender[inbox]
        was_up = (agents.phase[sender] == DOWN) == (agents.switched_at[sender] == world.now)
        is_present = not mailboxes.has_absences or not world.links.is_absent[world.links.arc_of_inbox[inbox]]
        if was_up and is_present and agents.version[sender] > version:
            version = agents.version[sender]
    agents.skipped[agent] += version - agents.version[agent]
    agents.version[agent] = version
    discard_before(mailboxes, agent, version)


class ChurnState(Struct):
    """A row for each agent of each `churn` fault. It is compiled, since spells can be as many as updates."""

    world: World
    agenda: Agenda
    agent: Ints
    fault: Ints  # counted among the churn faults alone, so that removing another fault leaves the draws
    is_down: Ints
    spells: Ints
    # For each fault.
    mean_up: Floats
    mean_down: Floats
    begins: Ints
    length: Ints
    every: Ints  # 0 unless it repeats

    @classmethod
    def of(cls, model: Model, world: World) -> Self | None:
        faults = model.faults_on(Setting.CHURN)
        if not faults:
            return None
        agents = np.concatenate([fault.targets for fault in faults])
        churn = cls(
            world=world,
            agenda=Agenda.of(len(agents)),
            agent=agents,
            fault=np.repeat(np.arange(len(faults)), [len(fault.targets) for fault in faults]),
            is_down=np.zeros(len(agents)),
            spells=np.zeros(len(agents)),
            mean_up=[fault.effects[Setting.CHURN].mean_good for fault in faults],
            mean_down=[fault.effects[Setting.CHURN].mean_bad for fault in faults],
            begins=[fault.begins for fault in faults],
            length=[NEVER if fault.ends is None else fault.ends - fault.begins for fault in faults],
            every=[fault.every or 0 for fault in faults],
        )
        bind(_begin, churn)()
        return churn

    def take_over(self, old: "ChurnState") -> None:
        """Goes on from an `old` one for the faults that have begun, which must be the same in both."""
        now = self.world.now
        rows, old_rows = (np.flatnonzero(one.begins[one.fault] <= now) for one in (self, old))
        self.is_down[rows], self.spells[rows] = old.is_down[old_rows], old.spells[old_rows]
        planned, kept = self.agenda.entries(), old.agenda.entries()
        kept = kept[np.isin(kept[:, 1], old_rows)]
        kept[:, 1] = rows[np.searchsorted(old_rows, kept[:, 1])]
        entries = np.concatenate([kept, planned[~np.isin(planned[:, 1], rows)]])
        self.agenda = Agenda.holding(entries[np.argsort(entries[:, 0], kind="stable")])
        self.agenda.reserve(len(self.agent))
        self.world.next_churn = int(entries[:, 0].min(initial=NEVER))


def _begin(churn: ChurnState) -> None:
    for row in range(len(churn.agent)):
        _plan_switch(churn, row, churn.begins[churn.fault[row]])


def switch_next(churn: ChurnState) -> int:
    """Ends the spell that is due now. Returns its agent if that goes down or comes up, and NONE otherwise."""
    row = pop(churn.agenda)
    churn.is_down[row] = 1 - churn.is_down[row]
    _plan_switch(churn, row, churn.world.now)
    switches = hold_agent(churn.world, churn.agent[row], 2 * churn.is_down[row] - 1)
    return churn.agent[row] if switches else NONE


@kernel
def _plan_switch(churn: ChurnState, row: int, now: int) -> None:
    fault = churn.fault[row]
    key = draw_key(churn.world.agents.seed, CHURN, pair(fault, churn.agent[row]), churn.spells[row])
    churn.spells[row] += 1
    spell = rounded_ticks(
        exponential(churn.mean_down[fault] if churn.is_down[row] else churn.mean_up[fault], key)
    )
    length, every = churn.length[fault], churn.every[fault]
    passed = (now - churn.begins[fault]) % every if every else now - churn.begins[fault]
    if spell < length - passed:
        due = after(now, spell)
    elif churn.is_down[row]:
        due = after(now, length - passed)
    else:
        # A spell has no memory, so what is left of it runs on in the fault's later turns.
        left, due = spell - (length - passed), NEVER
        if every and left // length < NEVER // every - 1:
            due = after(after(now - passed, (left // length + 1) * every), left % length)
    if due != NEVER:
        push(churn.agenda, due, row)
    churn.world.next_churn = next_tick(churn.agenda)
