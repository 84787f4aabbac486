"""`sim.network`."""

import math
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.base import DURATION, AgentRef, Handle, change, checked, one_agent
from swaynet.engine.scripting.handles.read_only import read_only
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import in_python_types
from swaynet.primitives.errors import InputError
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.lookup import find_arcs
from swaynet.scenarios.schema.network import Loss, chance_of
from swaynet.scenarios.schema.validation import Rate
from swaynet.scenarios.schema.values import duration_of

_LOSS: TypeAdapter[Any] = TypeAdapter(Loss)
_RATE: TypeAdapter[float] = TypeAdapter(Rate)


class NetworkControls(Handle):
    """Reads and changes the links. Where a fault of the scenario sets the same thing, it holds until its end.

    >>> import swaynet as sw
    >>> sim = sw.Simulation(sw.load("ring").set({"steps": 3}))
    >>> sim.network.set_bandwidth(0, 1, 128)
    >>> sim.env.run(until=sim.on("deliver", sender=0, receiver=1)).time
    0.500000001
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._cut: set[int] = set()
        is_spare = session.model.network.is_spare
        self._disconnected: set[int] = set() if is_spare is None else set(np.flatnonzero(is_spare).tolist())

    @property
    def edges(self) -> list[tuple[int, int]]:
        """The pairs of neighbours that are present: in a directed graph, each as (sender, receiver)."""
        return read_only([(one, other) for one, other in self._present.edges.tolist()], "edges")

    def neighbours(self, agent: AgentRef) -> list[int]:
        """Returns the neighbours of `agent` in the graph that is present, by index."""
        found = self._present.neighbours(one_agent(self._graph, agent, "network.neighbours"))
        return read_only(found.tolist(), "neighbours")

    def is_cut(self, one: AgentRef, other: AgentRef) -> bool:
        """Tells whether the script or a fault has cut the edge from `one` to `other`."""
        return bool(self._world.links.cuts[self._arc(one, other, "network.is_cut")])

    @change("network.cut")
    def cut(self, one: AgentRef, other: AgentRef) -> None:
        """Cuts the edge between `one` and `other`. Messages that are under way still arrive."""
        arc = self._arc(one, other, "network.cut")
        arcs = self._whole_edge(arc) - self._cut
        self._cut |= arcs
        self._session.faults.hold_arcs(sorted(arcs), 1)
        self._changed("network.cut", *self._ends(arc))

    @change("network.restore")
    def restore(self, one: AgentRef, other: AgentRef) -> None:
        """Ends the script's cut between `one` and `other`."""
        arc = self._arc(one, other, "network.restore")
        arcs = self._whole_edge(arc) & self._cut
        self._cut -= arcs
        self._session.faults.hold_arcs(sorted(arcs), -1)
        self._changed("network.restore", *self._ends(arc))

    @change("network.connect")
    def connect(self, one: AgentRef, other: AgentRef) -> None:
        """Joins `one` and `other`: by an edge of `network.spare`, or by one that the script disconnected."""
        self._hold_absent(one, other, "network.connect", -1)

    @change("network.disconnect")
    def disconnect(self, one: AgentRef, other: AgentRef) -> None:
        """Takes the edge between `one` and `other` away. Unlike a cut, that is known, and weights follow."""
        self._hold_absent(one, other, "network.disconnect", 1)

    @change("network.set_delay")
    def set_delay(self, sender: AgentRef, receiver: AgentRef, delay: float | dict[str, Any]) -> None:
        """Sets the `delay`, a duration as in a scenario, of later messages from `sender` to `receiver`."""
        duration = duration_of(checked(DURATION, delay, "network.set_delay"))
        self._set(Setting.DELAY, sender, receiver, duration, delay)

    @change("network.set_loss")
    def set_loss(self, sender: AgentRef, receiver: AgentRef, loss: float | dict[str, float]) -> None:
        """Sets the `loss`, a share or bursts, of later messages from `sender` to `receiver`."""
        self._set(Setting.LOSS, sender, receiver, chance_of(checked(_LOSS, loss, "network.set_loss")), loss)

    @change("network.set_bandwidth")
    def set_bandwidth(self, sender: AgentRef, receiver: AgentRef, bandwidth: float | None) -> None:
        """Sets the `bandwidth` from `sender` to `receiver`: bits per unit of time, or None for no limit."""
        unlimited = in_python_types(bandwidth) in (None, math.inf)
        rate = 0.0 if unlimited else checked(_RATE, bandwidth, "network.set_bandwidth")
        self._set(Setting.BANDWIDTH, sender, receiver, rate, rate or None)

    @property
    def _present(self) -> Graph:
        graph, is_absent = self._graph, self._world.links.is_absent
        if not is_absent.any():
            return graph
        pairs = np.column_stack([graph.sender, graph.receiver])[is_absent == 0]
        return Graph(graph.count, pairs, graph.names, graph.directed)

    def _hold_absent(self, one: AgentRef, other: AgentRef, call: str, change: int) -> None:
        self._admit_absence(call)
        ends = [one_agent(self._graph, agent, call) for agent in (one, other)]
        if self._graph.arcs(*ends) < 0 and change < 0:
            raise InputError(
                f"{call}: no edge can join {one!r} and {other!r}. List it in network.spare, and use no "
                "schedule."
            )
        arcs = self._whole_edge(self._arc(one, other, call))
        arcs = arcs - self._disconnected if change > 0 else arcs & self._disconnected
        self._disconnected ^= arcs
        self._session.faults.members.hold_edges(np.array(sorted(arcs), np.int64), change)
        self._changed(call, *ends)

    def _set(self, setting: Setting, sender: AgentRef, receiver: AgentRef, value: Any, given: Any) -> None:
        arc = self._arc(sender, receiver, f"network.set_{setting}")
        self._session.faults.conditions.set_base(setting, arc, value)
        self._session.log.add(self._world.now, f"set_{setting}", *self._ends(arc), {setting: given})
        self._changed(f"network.set_{setting}", *self._ends(arc), given)

    def _arc(self, sender: AgentRef, receiver: AgentRef, call: str) -> int:
        ends = [one_agent(self._graph, agent, call) for agent in (sender, receiver)]
        as_given = [
            given if isinstance(given, str) else end
            for given, end in zip((sender, receiver), ends, strict=True)
        ]
        return int(find_arcs(self._graph, [as_given], call)[0])

    def _whole_edge(self, arc: int) -> set[int]:
        return set(self._graph.whole_edges(np.array([arc])).tolist())

    def _ends(self, arc: int) -> tuple[int, int]:
        return int(self._graph.sender[arc]), int(self._graph.receiver[arc])
