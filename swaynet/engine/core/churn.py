"""Churn: agents, edges and cables that fail and recover by themselves, in exponential spells."""

from typing import Self

import numpy as np

from swaynet.engine.core.agenda import Agenda, next_tick, pop, push
from swaynet.engine.core.outages import hold_agent, hold_arc
from swaynet.engine.core.world import World
from swaynet.network.messages import NONE
from swaynet.primitives.draws import CHURN, draw_key, pair
from swaynet.primitives.durations import exponential
from swaynet.primitives.jit import bind, kernel
from swaynet.primitives.structs import Floats, Ints, Struct
from swaynet.primitives.ticks import NEVER, after, rounded_ticks
from swaynet.records.buffer import ABSENT, CUT, RESTORE, is_nearly_full, note
from swaynet.scenarios.faults import CHURNS, Setting
from swaynet.scenarios.model import Model


class ChurnState(Struct):
    """A row for each target of some `churn` faults. It is compiled, as spells can be as many as updates."""

    world: World
    agenda: Agenda
    target: Ints
    owner: Ints  # of its draws. Rows with one owner switch together
    fault: Ints  # counted among the churn faults alone, so that removing another fault leaves the draws
    is_down: Ints
    spells: Ints
    # For each fault.
    of_arcs: Ints
    mean_up: Floats
    mean_down: Floats
    begins: Ints
    length: Ints
    every: Ints  # 0 unless it repeats

    @classmethod
    def of(cls, model: Model, world: World, *settings: Setting) -> Self | None:
        """Returns that of the faults with one of these `settings`, if there are any."""
        faults, chosen = model.faults_on(*CHURNS), model.faults_on(*settings)
        if not chosen:
            return None
        numbers = [number for number, fault in enumerate(faults) if fault.effects.keys() & set(settings)]
        targets = np.concatenate([fault.targets for fault in chosen])
        spells = [spells for fault in faults for spells in fault.effects.values()]
        churn = cls(
            world=world,
            agenda=Agenda.of(len(targets)),
            target=targets,
            owner=np.concatenate([fault.owners for fault in chosen if fault.owners is not None]),
            fault=np.repeat(numbers, [len(fault.targets) for fault in chosen]),
            is_down=np.zeros(len(targets)),
            spells=np.zeros(len(targets)),
            of_arcs=[Setting.EDGE_CHURN in fault.effects for fault in faults],
            mean_up=[one.mean_good for one in spells],
            mean_down=[one.mean_bad for one in spells],
            begins=[fault.begins for fault in faults],
            length=[NEVER if fault.ends is None else fault.ends - fault.begins for fault in faults],
            every=[fault.every or 0 for fault in faults],
        )
        bind(_begin, churn)()
        return churn

    @property
    def next_tick(self) -> int:
        return int(next_tick(self.agenda))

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
        self.agenda.reserve(len(self.target))


def _begin(churn: ChurnState) -> None:
    for row in range(len(churn.target)):
        _plan_switch(churn, row, churn.begins[churn.fault[row]])


@kernel
def end_spell(churn: ChurnState) -> int:
    """Ends the spell that is due now, and returns its row."""
    row = pop(churn.agenda)
    churn.is_down[row] = 1 - churn.is_down[row]
    _plan_switch(churn, row, churn.world.now)
    return row


def switch_next(churn: ChurnState) -> int:
    """Switches the agent or arc that is due now. Returns an agent that goes down or comes up, or NONE."""
    row, world = end_spell(churn), churn.world
    target, change = churn.target[row], 2 * churn.is_down[row] - 1
    world.next_churn = next_tick(churn.agenda)
    if not churn.of_arcs[churn.fault[row]]:
        return target if hold_agent(world, target, change) else NONE
    if hold_arc(world, target, change) and world.log.logs_faults:
        sender, receiver = world.links.sender[target], world.links.receiver[target]
        note(world.log, world.now, CUT if change > 0 else RESTORE, sender, receiver, ABSENT)
        if is_nearly_full(world.log):
            world.must_pause = 1
    return NONE


@kernel
def _plan_switch(churn: ChurnState, row: int, now: int) -> None:
    fault = churn.fault[row]
    key = draw_key(churn.world.agents.seed, CHURN, pair(fault, churn.owner[row]), churn.spells[row])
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
