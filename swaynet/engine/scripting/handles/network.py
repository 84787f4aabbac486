"""`sim.network`."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter

from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.base import (
    DURATION,
    AgentRef,
    Agents,
    Handle,
    change,
    checked,
    chosen_agents,
    one_agent,
)
from swaynet.engine.scripting.handles.read_only import read_only
from swaynet.network.graph import Graph
from swaynet.network.pipes import UNLIMITED
from swaynet.network.underlay import Underlay
from swaynet.primitives.arguments import in_python_types
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.lookup import find_arcs, find_cables, underlay_of
from swaynet.scenarios.schema.network import Loss, chance_of
from swaynet.scenarios.schema.validation import RateOrZero
from swaynet.scenarios.schema.values import duration_of

_LOSS: TypeAdapter[Any] = TypeAdapter(Loss)
_RATE: TypeAdapter[float] = TypeAdapter(RateOrZero)


class NetworkControls(Handle):
    """Reads and changes links, ports and cables. A fault that sets the same thing holds until its end.

    >>> import swaynet as sw
    >>> sim = sw.Simulation(sw.load("ring").set({"steps": 3}))
    >>> sim.network.set_bandwidth(0, 1, 128)
    >>> sim.env.run(until=sim.on("deliver", sender=0, receiver=1)).time
    0.500000001
    """

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._cut: set[int] = set()
        self._cut_cables: set[int] = set()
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
        """Cuts the edge between `one` and `other`. What is in its lines is dropped, and the rest arrives."""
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
        self._set(Setting.BANDWIDTH, sender, receiver, *_rate(bandwidth, "network.set_bandwidth"))

    @change("network.set_uplink")
    def set_uplink(self, agents: Agents, rate: float | None) -> None:
        """Sets the `rate` at which each of these `agents` can send in all: 0 to pause, None for no limit."""
        self._set_port(Setting.UPLINK, agents, rate)

    @change("network.set_downlink")
    def set_downlink(self, agents: Agents, rate: float | None) -> None:
        """Sets the `rate` at which each of these `agents` can receive in all."""
        self._set_port(Setting.DOWNLINK, agents, rate)

    def route(self, sender: AgentRef, receiver: AgentRef) -> list[str]:
        """Returns the underlay's nodes on the way from `sender` to `receiver`, or none if there is no way."""
        underlay = underlay_of(self._session.model.network, "network.route")
        return read_only(underlay.nodes_on(self._arc(sender, receiver, "network.route")), "route")

    def is_cable_cut(self, one: str, other: str) -> bool:
        """Tells whether the script or a fault has cut the cable between the nodes `one` and `other`."""
        underlay, cables, _ = self._cable(one, other, "network.is_cable_cut")
        return bool(underlay.is_cut[cables[0]])

    @change("network.cut_cable")
    def cut_cable(self, one: str, other: str) -> None:
        """Cuts the cable between the nodes `one` and `other`, and with it every direction routed over it."""
        self._hold_cable(one, other, "network.cut_cable", 1)

    @change("network.restore_cable")
    def restore_cable(self, one: str, other: str) -> None:
        """Ends the script's cut of the cable between the nodes `one` and `other`."""
        self._hold_cable(one, other, "network.restore_cable", -1)

    @change("network.set_cable_bandwidth")
    def set_cable_bandwidth(self, one: str, other: str, bandwidth: float | None) -> None:
        """Sets the `bandwidth` of each direction of the cable between the nodes `one` and `other`."""
        call = "network.set_cable_bandwidth"
        (underlay, cables, ends), (rate, given) = self._cable(one, other, call), _rate(bandwidth, call)
        self._session.faults.conditions.set_base(Setting.CABLE_BANDWIDTH, cables, rate)
        details = {"cable": underlay.cable_name(cables[0]), "bandwidth": given}
        self._session.log.add(self._world.now, "set_cable_bandwidth", details=details)
        self._changed(call, *ends, given)

    def _set_port(self, setting: Setting, agents: Agents, rate: float | None) -> None:
        call = f"network.set_{setting}"
        chosen, (value, given) = chosen_agents(self._graph, agents, call), _rate(rate, call)
        self._set_for_agents(setting, chosen, value, given)
        self._changed(call, chosen, given)

    def _cable(self, one: str, other: str, call: str) -> tuple[Underlay, Ints, list[str]]:
        """Returns the underlay, the cable's two directions, and the names of its ends."""
        underlay = underlay_of(self._session.model.network, call)
        cables = find_cables(underlay.graph, [[one, other]], call)
        return underlay, cables, [underlay.graph.names[node] for node in underlay.graph.sender[cables]]

    def _hold_cable(self, one: str, other: str, call: str, change: int) -> None:
        (_, cables, ends), held = self._cable(one, other, call), self._session.faults.cables
        if held and (int(cables.min()) in self._cut_cables) != (change > 0):
            self._cut_cables ^= {int(cables.min())}
            held.hold(cables, change)
            held.settle()
        self._changed(call, *ends)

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


def _rate(given: Any, call: str) -> tuple[float, float | None]:
    """Returns a rate as the network keeps it, and as it is recorded."""
    if in_python_types(given) in (None, UNLIMITED):
        return UNLIMITED, None
    rate = checked(_RATE, given, call)
    return rate, rate
