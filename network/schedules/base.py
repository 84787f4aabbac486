"""What every schedule can do."""

from typing import Protocol

from swaynet.network.graph import Graph
from swaynet.primitives.structs import BoundKernel, Floats

UNSCHEDULED = -1.0


class Schedule(Protocol):
    def part(self, graph: Graph, weights: Floats, reweight: bool, seed: int) -> BoundKernel:
        """Returns a kernel that gives the weight of an (arc, slot), or UNSCHEDULED."""

    def shares(self, graph: Graph) -> Floats:
        """Estimates the share of the slots that each arc is in."""
