"""A rule's desk: the arrays that its layout asks for, and the three kernels through which engines call it."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from swaynet.agents.influence import Deployment
from swaynet.agents.mailboxes import Mailboxes
from swaynet.agents.rules.base import Rule, layout_of
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.agents.state import Agents, adopt
from swaynet.agents.turn import NOBODY, SENDING_RULE, STARTING_RULE, UPDATING_RULE
from swaynet.agents.user_code import Guest
from swaynet.network.links import Links
from swaynet.primitives.draws import RULE
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import grown


class Desk(Guest):
    def __init__(
        self,
        rule: Rule,
        agents: Agents,
        deployment: Deployment,
        mailboxes: Mailboxes,
        links: Links,
        seed: int,
    ) -> None:
        (count, dimension), layout = agents.theta.shape, layout_of(rule)
        rows = {"agent": count, "sender": len(links.sender), "receiver": len(links.sender), "message": 0}
        columns = {
            f"{holder}_{name}": np.zeros((rows[holder], *shape))
            for holder in rows
            for name, shape in layout.shapes(holder, dimension).items()
        }
        self._agent_fields, self._message_fields = ["theta", *layout.agent], list(layout.message)
        shared = {
            "agents": agents,
            "deployment": deployment,
            "mailboxes": mailboxes,
            "turn": mailboxes.turn,
            "links": links,
        }
        arrays = {"agent_theta": agents.theta, "gradient": mailboxes.turn.gradient, **columns}
        super().__init__(rule, rule.compiled, shared | arrays | {"pull": np.zeros(dimension)}, seed, RULE)
        # Our own rules assign every field of a message, and are spared the clearing.
        self.compose = compose_afresh if self.is_users else compose

    def make_room(self, messages: int) -> None:
        for name in self._message_fields:
            setattr(self.table, f"message_{name}", grown(getattr(self.table, f"message_{name}"), messages))

    def all_agents(self) -> SimpleNamespace:
        """Their fields, each as an array with a row for each agent, which cannot be changed."""
        views = {name: getattr(self.table, f"agent_{name}").view() for name in self._agent_fields}
        for view in views.values():
            view.flags.writeable = False
        return SimpleNamespace(**views)


@kernel
def _call_for(desk: Any, agent: int, caller: int) -> Agent:
    desk.turn.caller, desk.turn.agent, desk.stream.is_set = caller, agent, 0
    return Agent(desk, agent)


def start(desk: Any, count: int) -> None:
    for agent in range(count):
        desk.guest.start(_call_for(desk, agent, STARTING_RULE))
    desk.turn.caller = NOBODY


def compose(desk: Any, agent: int) -> None:
    desk.guest.send(_call_for(desk, agent, SENDING_RULE), Outbox(desk, agent))
    desk.turn.caller = NOBODY


def compose_afresh(desk: Any, agent: int) -> None:
    for message in Outbox(desk, agent):
        message.all_fields = 0.0
    desk.guest.send(_call_for(desk, agent, SENDING_RULE), Outbox(desk, agent))
    desk.turn.caller = NOBODY


def decide(desk: Any, agent: int) -> None:
    view = _call_for(desk, agent, UPDATING_RULE)
    view.theta = desk.guest.update(view, Inbox(desk, agent), desk.gradient, desk.turn.step_size)
    desk.turn.caller = NOBODY
    adopt(desk.agents, desk.deployment, agent, len(view.theta))
