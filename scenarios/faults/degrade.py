"""`degrade`: other loss, delay, jitter or bandwidth for what is sent meanwhile."""

from typing import Any, Literal

from swaynet.agents.populations.base import Population
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import FaultSection, Setting, Subject, directions
from swaynet.scenarios.lookup import matching_arcs
from swaynet.scenarios.schema.network import LinkValues, chance_of
from swaynet.scenarios.schema.values import duration_of

_FORMS: dict[Setting, Any] = {
    Setting.LOSS: chance_of,
    Setting.DELAY: duration_of,
    Setting.JITTER: duration_of,
    Setting.BANDWIDTH: float,
}


class Degrade(LinkValues, FaultSection):
    title = "worse {}"

    kind: Literal["degrade"]
    """What is sent meanwhile meets another loss, delay, jitter or bandwidth."""

    def effects(self) -> dict[Setting, Any]:
        given = {setting: getattr(self, setting) for setting in _FORMS}
        return {setting: _FORMS[setting](value) for setting, value in given.items() if value is not None}

    def targets(self, graph: Graph, key: str) -> Ints:
        return matching_arcs(graph, self.sender, self.receiver, key)

    def subject(self, graph: Graph, key: str) -> Subject:
        where = directions(graph, self.sender, self.receiver, key)
        return where._replace(words=f"{' and '.join(self.effects())} {where.words}")

    def check(self, population: Population, key: str) -> None:
        if not self.effects():
            raise InputError(f"{key}: it changes nothing. Give it a loss, delay, jitter or bandwidth.")
