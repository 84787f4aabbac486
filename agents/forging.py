"""Lies in a run. A message is marked as one when it is sent, and made up when its receiver first uses it."""

from collections.abc import Mapping

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.lies.attacks import Attack, Lie
from swaynet.agents.parameters import own_copy
from swaynet.agents.rules.views import Agent, Inbox, Received
from swaynet.agents.user_code import UserCode
from swaynet.agents.workspace import ATTACK, NOBODY
from swaynet.network.messages import TRUE
from swaynet.primitives.draws import LIE
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    DynamicStruct,
    Hook,
    Ints,
    Register,
    Struct,
    struct_of,
)

_FORGED = -2  # a message's mark, once the number of its attack has served


class _Forgery(Struct):
    """The lie that is being made up."""

    attack: Counter
    sender: Counter
    version: Counter
    total_weight: Register


class _Choice(Struct):
    """Finds the hook of an attack by halving the list of them."""

    forgery: _Forgery
    split: int
    below: Hook
    from_there: Hook


class Lies:
    """A run's `attacks`, by number. `attack_of` has each agent's present one, or TRUE.

    `mark(agent)` comes before the rule fills in an outbox, and `forge(agent)` before an update.
    """

    def __init__(
        self, attacks: Mapping[int, Attack], liars: Ints, rule_table: DynamicStruct, seed: int
    ) -> None:
        theta, forgery = rule_table.agent_theta, _Forgery()
        fields = {"workspace": rule_table.workspace, "forgery": forgery, "agent_theta": theta}
        fields |= {f"lie_{name}": np.zeros_like(theta[:1]) for name in Lie.vectors}
        self.attacks = {
            number: UserCode(own_copy(attack), ("forge",), fields, seed, LIE)
            for number, attack in sorted(attacks.items())
        }
        hooks = [(number, code.hook("forge", _attack, _cells)) for number, code in self.attacks.items()]
        self.attack_of, self._forgery = np.full(len(theta), TRUE), forgery
        fields |= {
            "rule": rule_table,
            "attack_of": self.attack_of,
            "is_liar": np.isin(np.arange(len(theta)), liars).astype(np.int64),
            "choice": _choice(hooks, forgery),
        }
        table = struct_of("Lies", fields, for_users=False)
        self.mark, self.forge = BoundKernel(_mark, table), BoundKernel(_forge, table)

    @property
    def current_attack(self) -> UserCode:
        return self.attacks[self._forgery.attack]


def _choice(hooks: list[tuple[int, BoundKernel]], forgery: _Forgery) -> _Choice:
    middle = len(hooks) // 2
    below, from_there = (
        BoundKernel(_choose, _choice(half, forgery)) if len(half) > 1 else half[0][1]
        for half in (hooks[:middle] or hooks, hooks[middle:])
    )
    return _Choice(forgery=forgery, split=hooks[middle][0], below=below, from_there=from_there)


@kernel
def _choose(choice: _Choice, agent: int) -> None:
    if choice.forgery.attack < choice.split:
        choice.below(agent)
    else:
        choice.from_there(agent)


def _mark(table: DynamicStruct, agent: int) -> None:
    messages = table.workspace.messages
    messages.sends_lies = table.attack_of[agent] != TRUE
    for place in range(messages.outbox_count):
        message = messages.outbox[place]
        is_told_the_truth = table.is_liar[table.rule.links.receiver[messages.arc[message]]]
        messages.lie[message] = TRUE if is_told_the_truth else table.attack_of[agent]


def _forge(table: DynamicStruct, agent: int) -> None:
    marks, forgery = table.workspace.messages.lie, table.forgery
    for message in Inbox(table.rule, agent):
        if marks[message.at] > TRUE:
            _describe(table, message, agent)
            forgery.attack = marks[message.at]
            forgery.sender, forgery.version = message.sender, message.version
            _choose(table.choice, agent)
            payload, marks[message.at] = message.payload, _FORGED
            for k in range(len(payload)):
                payload[k] = Lie(table, 0).payload[k]


@kernel
def _describe(table: DynamicStruct, forged: Received, agent: int) -> None:
    """Fills in what an attack may know. It is done for each lie, so an attack may write over it."""
    lie, marks, truths = Lie(table, 0), table.workspace.messages.lie, 1
    theta, mean, deviation, pull = Agent(table, agent).theta, lie.mean, lie.deviation, lie.pull
    lie.payload, lie.theta, lie.mean, lie.pull = forged.payload, theta, theta, 0.0
    table.forgery.total_weight = 0.0
    for message in Inbox(table.rule, agent):
        weight, payload = message.weight, message.payload
        if marks[message.at] != TRUE:
            table.forgery.total_weight += weight
            continue
        truths += 1
        for k in range(len(theta)):
            mean[k] += payload[k]
            pull[k] += weight * (payload[k] - theta[k])
    for k in range(len(theta)):
        mean[k] /= truths
        deviation[k] = (theta[k] - mean[k]) ** 2
    for message in Inbox(table.rule, agent):
        payload = message.payload
        for k in range(len(theta) if marks[message.at] == TRUE else 0):
            deviation[k] += (payload[k] - mean[k]) ** 2
    for k in range(len(theta)):
        deviation[k] = np.sqrt(deviation[k] / truths)


def _attack(table: DynamicStruct, agent: int) -> None:
    lie = Lie(table, 0)
    table.workspace.caller, table.workspace.agent, table.stream.is_set = ATTACK, agent, 0
    lie.payload = table.owner.forge(lie)
    table.workspace.caller = NOBODY


def _cells(table: DynamicStruct, agent: int) -> Cells:
    return {f"lie.{name}": (getattr(table, f"lie_{name}"), ...) for name in Lie.vectors}
