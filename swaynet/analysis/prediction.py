"""What theory says of a scenario, without running it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.logistic import Logistic
from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.agents.rules.tracking import Tracking
from swaynet.agents.settings import StepSize
from swaynet.analysis.assumptions import assumptions
from swaynet.analysis.curves import Theory
from swaynet.analysis.findings.finding import set_options
from swaynet.analysis.forecast import forecast
from swaynet.network.schedules import Cycle
from swaynet.primitives.wording import rounded
from swaynet.records.summary import Record
from swaynet.scenarios.building.model import build
from swaynet.scenarios.model import Model
from swaynet.scenarios.needs import unmet_needs as unmet
from swaynet.scenarios.scenario import ScenarioLike, load
from swaynet.scenarios.traits import expected_size
from swaynet.theory import bounds
from swaynet.theory.connectivity import smallest_b
from swaynet.theory.mixing import rho_bar
from swaynet.theory.stable_point import repels


def check(scenario: ScenarioLike) -> Record:
    """Mixing, contraction, the stable point, exact expectations and bounds, and which assumptions hold.

    `reasons` says why no bound applies. docs/theory.md describes every key.

    >>> round(check(load("ring").set({"steps": 10})).rho, 6)
    0.020945
    """
    loaded = load(scenario)
    model = build(loaded)
    theory, graph = Theory(model), model.network.graph
    parts, point = graph.parts(), theory.stable_point
    result = Record(
        name=model.name,
        agents=model.count,
        edges=len(graph.edges),
        components=len(parts),
        component_sizes=[len(part) for part in parts],
        rho=theory.rho.value,
        rho_is_exact=theory.rho.exact,
        **_schedule(model),
        **_contraction(theory),
        stable_point=None if point.theta is None else point.theta.tolist(),
        stable_point_remark=point.remark,
        stable_point_residual=point.residual,
        **_constants(theory),
        bound_applies=not theory.bound_obstacles,
        reasons=_rule_reasons(model) + theory.bound_obstacles,
        **_bounds(theory),
        **_expected(theory),
        **dict(zip(("forecast", "forecast_reason"), forecast(loaded, model), strict=True)),
        size=Record(expected_size(model)),
        notes=model.remarks.notes,
        warnings=model.remarks.warnings,
    )
    result["assumptions"] = assumptions(model, result)
    return result


def _schedule(model: Model) -> dict[str, Any]:
    network = model.network
    if network.schedule is None:
        return {}
    b = smallest_b(network.graph, network.schedule) if isinstance(network.schedule, Cycle) else None
    rate = None if b is None else rho_bar(network, b)
    return {"b": b, "rho_bar": rate and rate.value, "rho_bar_is_exact": rate and rate.exact}


def _contraction(theory: Theory) -> dict[str, Any]:
    """These describe the populations, whatever rule the agents follow."""
    model, theta = theory.model, theory.stable_point.theta
    influence, population = model.influence, model.population
    result: dict[str, Any] = dict.fromkeys(
        ("contraction", "margin", "competitive", "diverge_alone", "jacobian_radius")
    )
    if theory.gaussian is not None:
        alone = influence.sensitivity * (influence.matrix.diagonal() if influence.kind == "matrix" else 1)
        result |= {
            "contraction": theory.contraction,
            "margin": 1 - theory.contraction,
            "competitive": float(np.linalg.norm(influence.sensitivity)) if influence.kind == "all" else None,
            "diverge_alone": [
                name for name, gain in zip(model.network.graph.names, alone, strict=True) if repels(gain)
            ],
            "jacobian_radius": abs(float(influence.gains.mean())),
        }
    elif isinstance(population, Logistic) and theta is not None:
        _, hessian, response = Expectations(population, influence.gains).derivatives(theta)
        result["jacobian_radius"] = float(
            np.abs(np.linalg.eigvals(np.linalg.lstsq(hessian, response)[0])).max()
        )
    return result


def _constants(theory: Theory) -> dict[str, Any]:
    constants, agents = theory.constants, theory.model.agents
    return {
        "sigma2": theory.gaussian and bounds.gradient_noise(theory.gaussian, agents.batch),
        "varsigma2": constants and constants.varsigma2,
        "first_step_size": theory.first_step_size,
        "step_size_caps": Record(constants.caps)
        if constants and is_dsgd_gd(agents.rule) and theory.rho.exact
        else None,
    }


def _rule_reasons(model: Model) -> list[str]:
    rule = model.agents.rule
    threats = (
        [cause for found in unmet(model) for cause in found.causes] if isinstance(rule, Tracking) else []
    )
    broken = (
        "tracking: its invariant, that the trackers sum to the gradients, is broken by "
        f"{' and '.join(threats)}"
    )
    return [broken] if threats else [f"rule: {rule.caveat.rstrip('.')}"] if rule.caveat else []


def _bounds(theory: Theory) -> dict[str, Any]:
    result: dict[str, Any] = {
        "bounds": None,
        "closed_form_reason": None,
        "crossover_step": None,
        "step_sizes_that_fit": None,
    }
    constants, step_size = theory.constants, theory.model.agents.step_size
    if theory.setting_obstacles or constants is None:
        return result
    if not theory.bound_obstacles:
        last = theory.curves.row(-1, named=True)
        result["bounds"] = Record(
            {name.removeprefix("bound_"): value for name, value in last.items() if "exact" not in name}
        )
    if theory.closed_form is not None:
        result["crossover_step"] = _first_step_below(theory, theory.closed_form.crossover_step_size)
        return result
    fitting = {"closed_form": _fitting_closed_form(theory, constants)}
    if theory.bound_obstacles:
        largest = 0.9 * min(constants.caps.values())
        smaller = (
            StepSize(rounded(largest))
            if step_size.a1 is None
            else replace(step_size, a1=rounded(step_size.a0 / largest))
        )
        fitting["lemmas"] = smaller
    return result | {
        "closed_form_reason": bounds.closed_form_obstacle(constants, theory.step_sizes(step_size)),
        "step_sizes_that_fit": Record({name: _as_options(step) for name, step in fitting.items() if step}),
    }


def _fitting_closed_form(theory: Theory, constants: bounds.Constants) -> StepSize | None:
    """Lemma 6 needs a0 above 8/μ̃. Then a1 is doubled until the rest holds, which the first steps decide."""
    given = theory.model.agents.step_size
    a0, gamma = rounded(20 / constants.margin), min(constants.caps.values())
    for _ in range(80):
        candidate = (
            StepSize(rounded(gamma)) if given.a1 is None else replace(given, a0=a0, a1=rounded(a0 / gamma))
        )
        if bounds.closed_form_obstacle(constants, theory.step_sizes(candidate, 3)) is None:
            return candidate
        gamma /= 2
    return None


def _as_options(step: StepSize) -> str:
    if step.a1 is None:
        return set_options({"agents.step_size": step.a0})
    return set_options({"agents.step_size.a0": step.a0, "agents.step_size.a1": step.a1})


def _first_step_below(theory: Theory, gamma: float) -> int | None:
    step = theory.model.agents.step_size
    if theory.first_step_size < gamma:
        return 1
    if step.a1 is None or not gamma:
        return None
    per_step = theory.model.agents.compute_times.means[0] if step.by_time else 1
    return math.floor((step.a0 / gamma - step.a1) / per_step) + 1


def _expected(theory: Theory) -> dict[str, Any]:
    exact, theta = theory.moments, theory.stable_point.theta
    if exact is None:
        return {"expected": None, "expected_reason": theory.moment_obstacles[0]}
    if exact.steps[-1] < theory.steps:
        return {
            "expected": None,
            "expected_reason": f"the expected decisions pass 1e12 after step {exact.steps[-1]:,}",
        }
    expected = Record(
        steps=theory.steps,
        theta_mean=exact.theta_mean[-1].tolist(),
        deviation=math.sqrt(max(exact.variance[-1], 0)),
        gap=None if theta is None else float(exact.gap(theta)[-1]),
        consensus_error=float(exact.consensus_error[-1]),
    )
    return {"expected": expected, "expected_reason": None}
