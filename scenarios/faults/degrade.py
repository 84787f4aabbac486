"""`degrade`: other loss, delay, jitter or bandwidth for what is sent meanwhile."""

from typing import Any, Literal

from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults.base import FaultSection, Scene, Setting
from swaynet.scenarios.lookup import matching_arcs
from swaynet.scenarios.schema.network import LinkValues


class Degrade(LinkValues, FaultSection):
    kind: Literal["degrade"]

    def targets(self, scene: Scene) -> Ints:
        return matching_arcs(scene.graph, self.sender, self.receiver, scene.key)

    def effects(self, scene: Scene) -> dict[Setting, Any]:
        if not self.values():
            raise InputError(f"{scene.key}: it changes nothing. Give it a loss, delay, jitter or bandwidth.")
        return {Setting(name): value for name, value in self.values().items()}
