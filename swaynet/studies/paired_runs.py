"""What `weakest` and `strongest` share: runs with a set of edges or agents changed, beside runs with none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import Result, require_courses, require_metrics
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.scenario import Scenario
from swaynet.tables.goals import Objective

Parts = tuple[int, ...]  # numbers of edges or of agents


@dataclass
class PairedRuns:
    """Has each set's `results`, in order of seed. The empty set is the baseline."""

    evaluator: Evaluator
    objective: Objective
    change_of: Callable[[Parts], Change]
    results: dict[Parts, list[Result]] = field(default_factory=dict)

    def run(self, sets: Sequence[Parts]) -> None:
        self.results.update(zip(sets, self.evaluator.evaluate(list(map(self.change_of, sets))), strict=True))

    def run_baseline(self) -> None:
        """Runs it, and refuses one with which nothing can be compared."""
        self.run([()])
        require_comparable(self.results[()], self.objective, {self.objective.metric: "metric"})

    def statuses(self, parts: Parts) -> list[str]:
        return [result.status for result in self.results[parts]]

    def values(self, parts: Parts) -> Floats:
        return np.array([result.value(self.objective) for result in self.results[parts]], float)

    def harms(self, parts: Parts) -> Floats:
        """Returns how much worse than the baseline each seed ends, or NaN where it diverged."""
        diverged = [status == "diverged" for status in self.statuses(parts)]
        return np.where(diverged, np.nan, self.objective.sign * (self.values(parts) - self.values(())))


def require_comparable(baseline: Sequence[Result], objective: Objective, named: Mapping[str, str]) -> None:
    """Refuses runs with which nothing can be compared. `named` gives the argument that names each metric."""
    require_metrics(named, baseline)
    if any(result.status == "diverged" for result in baseline):
        raise InputError(
            "The scenario diverges although nothing fails, so no harm can be measured. "
            "Make it converge first."
        )
    require_courses(named, baseline)
    for name, argument in named.items():
        if any(result.value(objective._replace(metric=name)) is None for result in baseline):
            raise InputError(
                f"`{argument}`: {name} has no value here, as when no stable point is known. "
                "Give another, such as consensus_error."
            )


def edge_names(graph: Graph, edges: Parts) -> list[list[str]]:
    return [[graph.names[end] for end in graph.edges[edge]] for edge in edges]


def with_one_graph(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """Fixes a random graph's seed, with a note, since an edge's harm means something only in one graph."""
    topology, first = scenario.settings.network.topology, scenario.settings.seed
    if getattr(topology, "seed", first) is not None:
        return scenario, []
    return scenario.set({"network.topology.seed": first}), [
        f"The graph is random: every seed runs on that of seed {first}."
    ]
