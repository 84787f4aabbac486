"""What theory expects of a scenario step by step: exact moments and bounds, or why there are none."""

import math
from functools import cached_property

import numpy as np
import polars as pl

from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.agents.rules.needs import Need
from swaynet.agents.step_size import StepSize
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import to_time
from swaynet.primitives.wording import number
from swaynet.scenarios.building.model import build
from swaynet.scenarios.checks.needs import unmet_needs
from swaynet.scenarios.checks.traits import departures_from_lock_step
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import ScenarioLike, load
from swaynet.theory import bounds, moments
from swaynet.theory.mixing import Rate, SlotMatrices, cycle_of, rho
from swaynet.theory.stable_point import StablePoint, stable_point


class Theory:
    """What theory says of a model, worked out on demand. A part applies where its `…_obstacles` are empty."""

    def __init__(self, model: Model, up_to: int | None = None, per_decade: int = 20) -> None:
        self.model, self._per_decade = model, per_decade
        self.gaussian = model.population.linear_model()
        self.curvature = self.gaussian.curvature if self.gaussian else 1.0
        self._round = model.agents.compute_times.common_ticks or 1
        by_time = None if model.until is None else model.until // self._round
        self.steps = min(end for end in (model.steps, by_time, up_to) if end is not None)

    @cached_property
    def stable_point(self) -> StablePoint:
        return stable_point(*self.model.judged_population())

    @cached_property
    def rho(self) -> Rate:
        return rho(self.model.network)

    @cached_property
    def is_balanced(self) -> bool:
        """Whether every mixing matrix keeps the agents' mean."""
        return not unmet_needs(self.model, [Need.BALANCED_WEIGHTS])

    @cached_property
    def contraction(self) -> float:
        """The gains' average size over the curvature. A loss without curvature has no best response."""
        gain = float(np.abs(self.model.of_judged(self.model.influence.gains)).mean())
        return gain / self.curvature if self.curvature else math.inf

    @cached_property
    def beyond_lock_step(self) -> list[str]:
        """What neither the theorems nor the exact moments cover."""
        model = self.model
        found = {
            "rule: the theorems and the exact moments are DSGD-GD's, and this rule is outside them": (
                not is_dsgd_gd(model.agents.rule)
            ),
            "optimizer: the theorems and the exact moments are about steps along the plain gradient": (
                model.agents.optimizer is not None
            ),
            "judged: the theorems are about all agents, and only some are judged": not model.judges_all,
            "memory: the populations also react to past decisions, which A3 rules out": model.influence.memory
            > 0,
            "population: the bounds need a bounded L, and the moments a linear gradient, as for Gaussians": (
                self.gaussian is None
            ),
        }
        departures = [f"{label}: {why}" for label, why in departures_from_lock_step(model).items()]
        return [reason for reason, applies in found.items() if applies] + departures

    @cached_property
    def moment_obstacles(self) -> list[str]:
        model = self.model
        found = {
            "schedule: it is not one short sequence of matrices that repeats": (
                model.network.schedule is not None and cycle_of(model.network) is None
            ),
            "size: exact moments are worked out up to 1,000,000 steps, 2,000 agents and "
            "steps × agents² × (agents + dimension) = 2e11": not moments.is_affordable(
                self.steps, model.count, model.dimension
            ),
        }
        return self.beyond_lock_step or [reason for reason, applies in found.items() if applies]

    @cached_property
    def moments(self) -> moments.Moments | None:
        if self.moment_obstacles or self.gaussian is None:
            return None
        model = self.model
        return moments.exact_moments(
            self.gaussian,
            model.influence,
            SlotMatrices(model.network),
            model.agents.initial,
            self.step_sizes(model.agents.step_size),
            model.agents.batch,
            self._marks,
        )

    @cached_property
    def constants(self) -> bounds.Constants | None:
        model, theta = self.model, self.stable_point.theta
        if self.gaussian is None or theta is None or self.curvature != 1 or not model.judges_all:
            return None
        gains, agents = model.influence.gains, model.agents
        return bounds.Constants.of(self.gaussian, gains, theta, agents.initial, agents.batch, self.rho.value)

    @cached_property
    def setting_obstacles(self) -> list[str]:
        """What rules out the bounds whatever the step size."""
        model, contraction = self.model, self.contraction
        found = {
            "influence: the paper proves convergence only for local influence (A3)": (
                model.influence.kind != "local"
            ),
            "schedule: Lemmas 8 and 9 are a sketch that exact moments contradict, so they are not drawn": (
                model.network.schedule is not None
            ),
            f"population: the bounds are worked out for μ = L = 1, and the ridge is {self.curvature:g}": (
                self.curvature != 1
            ),
            f"contraction: the average of |ε| is {number(contraction)}, and Proposition 1 needs it below 1": (
                self.gaussian is not None
                and self.curvature == 1
                and (contraction >= 1 or self.stable_point.theta is None)
            ),
            "weights: their columns do not sum to 1, so A4 fails and DSGD-GD is biased": not self.is_balanced,
            "mixing: ρ is 0, so A4 fails: the graph is in parts, or oscillates": self.is_balanced
            and self.rho.value == 0,
            "mixing: only a bound on ρ could be found for a graph of this size": not self.rho.exact,
        }
        return self.beyond_lock_step + [reason for reason, applies in found.items() if applies]

    @cached_property
    def bound_obstacles(self) -> list[str]:
        if self.setting_obstacles or self.constants is None:
            return self.setting_obstacles
        step, first = self.model.agents.step_size, self.first_step_size
        if step.warmup or step.function or step.final > step.a0 or step.factor > 1:
            return ["step size: the lemmas need one that never rises"]
        return [
            f"step size: the first is {number(first, 3)}, and {lemma.replace('lemma_', 'Lemma ')} needs less "
            f"than {number(cap, 3)}"
            for lemma, cap in self.constants.caps.items()
            if first >= cap
        ]

    @property
    def first_step_size(self) -> float:
        return float(self.step_sizes(self.model.agents.step_size, 1)[0])

    def step_sizes(self, step_size: StepSize, steps: int | None = None) -> Floats:
        """Returns γ at each step of a lock-step run, up to the most steps for which curves are drawn."""
        updates = np.arange(
            1, (min(self.steps, bounds.MOST_STEPS) if steps is None else steps) + 1, dtype=float
        )
        return step_size.at(updates * to_time(self._round) if step_size.by_time else updates)

    @cached_property
    def closed_form(self) -> bounds.ClosedForm | None:
        if self.bound_obstacles or self.constants is None or not self.steps:
            return None
        return bounds.closed_form(self.constants, self.step_sizes(self.model.agents.step_size))

    @cached_property
    def curves(self) -> pl.DataFrame:
        columns: dict[str, np.ndarray] = {}
        exact, theta, marks = self.moments, self.stable_point.theta, self._marks
        if exact is not None:
            columns["exact_consensus_error"] = exact.consensus_error
            if theta is not None:
                columns["exact_gap"] = exact.gap(theta)
        if not self.bound_obstacles and self.constants is not None:
            step_sizes = self.step_sizes(self.model.agents.step_size)
            for suffix, assume_a6 in (("", True), ("_without_a6", False)):
                gap, error = bounds.iterated_lemmas(self.constants, step_sizes, assume_a6)[marks].T
                columns |= {f"bound_gap{suffix}": gap, f"bound_consensus_error{suffix}": error}
        if self.closed_form is not None:
            columns["closed_form_gap"] = self.closed_form.gap[marks]
        padded = [
            pl.Series(name, values).extend_constant(None, len(marks) - len(values))
            for name, values in columns.items()
        ]
        return pl.DataFrame([pl.Series("steps", marks), *padded])

    @cached_property
    def _marks(self) -> Ints:
        last = min(self.steps, bounds.MOST_STEPS)
        spaced = np.geomspace(1, max(last, 1), int(self._per_decade * np.log10(max(last, 1))) + 2).round()
        return np.unique(np.minimum(np.append(spaced, 0), last)).astype(np.int64)


def theory_curves(scenario: ScenarioLike, per_decade: int = 20) -> pl.DataFrame:
    """Returns what theory expects of a scenario, by `steps`.

    A column is there only if its conditions hold. `check` with `theory=True` says which do not.

    Columns:
        exact_gap, exact_consensus_error: the exact means.
        bound_gap, bound_consensus_error: the paper's Lemmas 3 and 4. Both also come `_without_a6`.
        closed_form_gap: its closed form (55).

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        per_decade: how many rows for each factor of ten in steps.

    >>> theory_curves(load("ring").set({"steps": 10})).select("steps", pl.col("exact_gap").round()).row(0)
    (0, 10000.0)
    """
    return Theory(build(load(scenario)), per_decade=per_decade).curves
