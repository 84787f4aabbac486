"""A rule in a run: the arrays that its layout asks for, and the kernels through which engines call it."""

import copy
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.guarding import DefenceState
from swaynet.agents.influence import Deployment
from swaynet.agents.mailboxes import Mailboxes
from swaynet.agents.optimizing import OptimizerState
from swaynet.agents.oracle import DIRECTION, GRADIENT, LOSS, METHODS, Oracle
from swaynet.agents.rules.base import Rule, has_layout, layout_of
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.agents.rules.without_layout import WithoutLayout
from swaynet.agents.state import Agents, adopt
from swaynet.agents.user_code import UserCode, as_vector, overrides
from swaynet.agents.workspace import NOBODY, SENDING_RULE, STARTING_RULE, UPDATING_RULE
from swaynet.network.links import Links
from swaynet.primitives.draws import RULE
from swaynet.primitives.jit import entry, kernel, takes_short_route
from swaynet.primitives.row_views import ASSIGNED, ENTRY_OF
from swaynet.primitives.structs import DynamicStruct, Ints, grown

_CONTENT = f"{ENTRY_OF}message_"


class RuleState(UserCode):
    """A run's rule. `compose(agent)` fills in the outbox, and `decide(agent)` makes the next version."""

    owner: Rule
    saved = ("_watched",)

    def __init__(
        self,
        rule: Rule,
        agents: Agents,
        deployment: Deployment,
        mailboxes: Mailboxes,
        links: Links,
        oracle: Oracle,
        seed: int,
        defence: DefenceState | None,
        optimizer: OptimizerState | None,
    ) -> None:
        owner = rule if has_layout(rule) else WithoutLayout(rule, bool(len(links.messages.lie)))
        self.layout, workspace = layout_of(owner), mailboxes.workspace
        count, dimension = agents.theta.shape
        rows = {"agent": count, "sender": len(links.sender), "receiver": len(links.sender), "message": 0}
        fields = {
            "agents": agents,
            "deployment": deployment,
            "mailboxes": mailboxes,
            "workspace": workspace,
            "links": links,
            "agent_theta": agents.theta,
            "gradient": workspace.gradient,
            "pull": np.zeros(dimension, agents.theta.dtype),
            "oracle": oracle,
            "given_x": oracle.point[None],
            "given_gradient": oracle.gradient[None],
            "answer": oracle.gradient,
            **(defence.fields if defence else {}),
        }
        for holder in rows:
            for name, shape in self.layout.shapes(holder, dimension).items():
                fields[f"{holder}_{name}"] = np.zeros(
                    (rows[holder], *shape), agents.theta.dtype if shape else float
                )
        if links.messages.shares:
            fields[_CONTENT] = links.messages.content
        # Our own sends assign every field of a message, so the fields are neither watched nor cleared.
        has_own_send = overrides(owner, Rule.send) and not takes_short_route(owner)
        self._watched = list(self.layout.message) if has_own_send else []
        fields |= {f"{ASSIGNED}message_{name}": np.zeros(1, np.int64) for name in self._watched}
        super().__init__(owner, ("start", "send", "update"), fields, seed, RULE)
        self.name, self.shows_warnings = type(rule).__name__, not has_layout(rule)
        self.compose = self.hook(
            "send" if has_own_send else "payload",
            _clear_and_compose if self._watched else _compose,
            _cells if has_own_send or overrides(owner, Rule.payload) else None,
        )
        in_python = _update_in_python if self.is_compiled else _decide_in_python  # a check adopts nothing
        self.decide = self.hook("update", _decide, partial(_cells_with, optimizer), in_python)
        if optimizer and (self.names is None or METHODS[DIRECTION] in self.names):
            oracle.find_direction = optimizer.for_the_rule()

    @property
    def questions(self) -> set[int]:
        """What the rule may ask of the oracle."""
        if isinstance(self.owner, WithoutLayout):
            return set()
        return {one for one in (GRADIENT, LOSS) if self.names is None or METHODS[one] in self.names}

    def start(self) -> None:
        """Calls the rule's `start` for each agent."""
        if overrides(self.owner, Rule.start):
            start = self.hook("start", _start, _cells)
            for agent in range(len(self.table.agent_theta)):
                start(agent)
            self.table.deployment.show_first_offers()

    def make_room(self) -> None:
        """Follows the store of messages, which has grown."""
        messages = self.table.workspace.messages
        if messages.shares:
            setattr(self.table, _CONTENT, messages.content)
        for name in self.layout.message:
            if len(column := self._column("message", name)) < messages.content_count:
                setattr(self.table, f"message_{name}", grown(column, messages.content_count))

    def note_written_fields(self) -> None:
        """Stops watching the fields that were assigned, or whose values show that they were written into."""
        self._watched = [
            name
            for name in self._watched
            if not (self._column(f"{ASSIGNED}message", name).any() or self._column("message", name).any())
        ]

    def warnings(self) -> list[str]:
        self.note_written_fields()
        return [
            f"{self.name}.send() never assigned message.{name}, so zeros were sent. Assign it there."
            for name in (self._watched if self.table.links.sent_count else ())
        ]

    def fields_of(self, agents: Ints | slice) -> SimpleNamespace:
        """Returns these agents' `index` and fields, each as a read-only array with a row for each."""
        views = {name: self._column("agent", name)[agents] for name in ("theta", *self.layout.agent)}
        views["index"] = np.arange(len(self.table.agent_theta))[agents]
        for view in views.values():
            view.flags.writeable = False
        return SimpleNamespace(**views)

    def kept_for(self, index: int) -> tuple[dict[str, Any], dict[int, dict[str, Any]]]:
        """Returns copies of what the rule keeps for an agent, and for each of its neighbours."""
        agent, layout = Agent(self.table, index), self.layout
        if isinstance(self.owner, WithoutLayout):
            plain = self.owner.plain_agent(agent)
            return copy.deepcopy((plain.state, plain.neighbour_state))
        neighbours: dict[int, dict[str, Any]] = {}
        for holder, links in (("sender", agent.senders), ("receiver", agent.receivers)):
            for link in links:
                kept = neighbours.setdefault(int(link.index), {})
                for name in getattr(layout, holder):
                    is_ambiguous = name in layout.sender and name in layout.receiver
                    kept[f"{holder}_{name}" if is_ambiguous else name] = copy.copy(getattr(link, name))
        return {name: copy.copy(getattr(agent, name)) for name in layout.agent}, neighbours

    def _column(self, holder: str, name: str) -> np.ndarray:
        return getattr(self.table, f"{holder}_{name}")


def _cells(table: DynamicStruct, agent: int) -> Cells:
    """Returns what a call of the rule for this agent may change."""
    links, workspace, messages = table.links, table.workspace, table.workspace.messages
    outbox = messages.outbox[: messages.outbox_count]
    at_hand = np.concatenate([outbox, workspace.used[: workspace.count]])
    rows = {
        "agent": agent,
        "sender": links.arc_of_inbox[links.first_inbox[agent] : links.first_inbox[agent + 1]],
        "receiver": slice(links.first[agent], links.first[agent + 1]),
        "message": messages.content[at_hand] if messages.shares else at_hand,
    }
    cells = {
        name.replace("_", ".", 1): (column, rows[holder])
        for name, column in vars(table).items()
        if (holder := name.partition("_")[0]) in rows
    }
    cells["what it deploys"] = table.deployment.offers, agent
    return cells | {"message.bits": (messages.bits, outbox), "the gradient": (table.gradient, ...)}


def _cells_with(optimizer: OptimizerState | None, table: DynamicStruct, agent: int) -> Cells:
    return {**_cells(table, agent), **(optimizer.cells(agent) if optimizer else {})}


@kernel
def _enter(table: DynamicStruct, agent: int, caller: int) -> Agent:
    table.workspace.caller, table.workspace.agent, table.stream.is_set = caller, agent, 0
    return Agent(table, agent)


def _start(table: DynamicStruct, agent: int) -> None:
    table.owner.start(_enter(table, agent, STARTING_RULE))
    table.workspace.caller = NOBODY


def _compose(table: DynamicStruct, agent: int) -> None:
    table.owner.send(_enter(table, agent, SENDING_RULE), Outbox(table, agent))
    table.workspace.caller = NOBODY


def _clear_and_compose(table: DynamicStruct, agent: int) -> None:
    for message in Outbox(table, agent):
        message.all_fields = 0.0
    table.owner.send(_enter(table, agent, SENDING_RULE), Outbox(table, agent))
    table.workspace.caller = NOBODY


def _decide(table: DynamicStruct, agent: int) -> None:
    view = _enter(table, agent, UPDATING_RULE)
    view.theta = table.owner.update(view, Inbox(table, agent), table.gradient, table.workspace.step_size)
    table.workspace.caller = NOBODY
    adopt(table.agents, table.deployment, agent, len(view.theta))


def _update_in_python(table: DynamicStruct, agent: int) -> None:
    """Calls `update`, and refuses one number for a vector, which `_decide` would spread over it."""
    view = _enter(table, agent, UPDATING_RULE)
    inbox = Inbox.variant_for(vars(table))(table, agent)
    decision = table.owner.update(view, inbox, table.gradient, table.workspace.step_size)
    table.agent_theta[agent] = as_vector(decision, len(table.gradient), "update")
    table.workspace.caller = NOBODY


def _decide_in_python(table: DynamicStruct, agent: int) -> None:
    _update_in_python(table, agent)
    _adopt(table, agent)


@entry
def _adopt(table: DynamicStruct, agent: int) -> None:
    adopt(table.agents, table.deployment, agent, len(table.gradient))
