"""`degrade`: other conditions for a while, on some directions, ports or cables."""

from typing import Any, Literal, Self

from pydantic import model_validator

from swaynet.agents.populations.base import Population
from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.network.pipes import PipeKind
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import RATES, AgentFault, Setting, Subject, directions
from swaynet.scenarios.faults.places import Cables, about_cables, named_cables
from swaynet.scenarios.lookup import matching_arcs
from swaynet.scenarios.schema.network import BurstyLoss, LinkValues, chance_of
from swaynet.scenarios.schema.validation import RateOrZero, problem
from swaynet.scenarios.schema.values import AgentRefs, duration_of

_FORMS: dict[str, Any] = {"loss": chance_of, "delay": duration_of, "jitter": duration_of}
_VALUES = (*_FORMS, "bandwidth", "uplink", "downlink")
# The keys that go together, by the one that picks them.
_OF_PORTS = ("agents", "uplink", "downlink")
_OF_CABLES = ("cables", "loss", "delay", "bandwidth")


class Degrade(LinkValues, AgentFault):
    title = "worse {}"

    kind: Literal["degrade"]
    """Directions, ports or cables have another loss, delay, jitter or rate meanwhile."""
    bandwidth: RateOrZero | None = None
    """The bits per unit of time of each of these directions or cables. 0 pauses their transfers."""
    agents: AgentRefs | None = None
    """The agent or agents whose `uplink` or `downlink` it sets: by default all."""
    uplink: RateOrZero | None = None
    """The bits per unit of time that each of these agents can send in all."""
    downlink: RateOrZero | None = None
    """The bits per unit of time that each of these agents can receive in all."""
    cables: Cables | None = None
    """The cables that get this `bandwidth`, `delay` or `loss` both ways: pairs of nodes, or `all`."""

    @model_validator(mode="after")
    def _acts_on_one_thing(self) -> Self:
        given = [key for key in ("cables", "agents", "sender", "receiver", *_VALUES) if self._has(key)]
        if self._has("agents") and not (self._has("uplink") or self._has("downlink")):
            raise problem("it goes with uplink or downlink. For links, give sender or receiver.", "agents")
        together = _OF_CABLES if self.cables else _OF_PORTS if self._is_of_ports else given
        for key in (key for key in given if key not in together):
            raise problem(
                f"a fault on {'cables' if self.cables else 'ports'} takes only {', '.join(together)}. "
                "Remove this key, or give it a fault of its own.",
                key,
            )
        if self.cables and isinstance(self.loss, BurstyLoss):
            raise problem("a cable loses no bursts. Give a probability, or let the cable churn.", "loss")
        return self

    def _has(self, key: str) -> bool:
        return getattr(self, key) is not None

    @property
    def _is_of_ports(self) -> bool:
        return any(map(self._has, _OF_PORTS))

    def effects(self) -> dict[Setting, Any]:
        return {
            Setting(f"cable_{key}" if self.cables else key): _FORMS.get(key, float)(getattr(self, key))
            for key in filter(self._has, _VALUES)
        }

    def targets(self, network: Network, key: str) -> Ints:
        if self.cables:
            return named_cables(self.cables, network, key)
        if self._is_of_ports:
            return super().targets(network, key)
        return matching_arcs(network.graph, self.sender, self.receiver, key)

    def subject(self, graph: Graph, key: str) -> Subject:
        if self.cables or self._is_of_ports:
            where = about_cables(self.cables) if self.cables else super().subject(graph, key)
            where = where._replace(words=f"of {where.words}")
        else:
            where = directions(graph, self.sender, self.receiver, key)
        words = f"{' and '.join(filter(self._has, _VALUES))} {where.words}"
        return where._replace(words=words, pipes=self._pipes(graph, where))

    def _pipes(self, graph: Graph, where: Subject) -> tuple[str, ...]:
        kinds = [RATES[setting] for setting in self.effects() if setting in RATES]
        if isinstance(self.cables, list):
            ends = [(str(one), str(other)) for pair in self.cables for one, other in (pair, pair[::-1])]
        elif self._has("agents"):
            ends = [(graph.names[agent],) * 2 for agent in where.agents]
        elif where.arcs is not None and len(where.arcs) < graph.arc_count:
            ends = [(graph.names[graph.sender[arc]], graph.names[graph.receiver[arc]]) for arc in where.arcs]
        else:
            return tuple(kinds)
        return tuple(PipeKind.named(kind, *pair) for kind in kinds for pair in ends)

    def check(self, population: Population, key: str) -> None:
        if not self.effects():
            raise InputError(
                f"{key}: it changes nothing. Give it a loss, delay, jitter, bandwidth, uplink or downlink."
            )
