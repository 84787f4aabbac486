"""`check`: what theory says of a scenario, and where it will end."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.agents.step_size import StepSize
from swaynet.diagnosis.assumptions import assumptions
from swaynet.diagnosis.forecast import forecast
from swaynet.diagnosis.prediction_answer import Prediction, verdict
from swaynet.engine.recording.lies import defence_warnings
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.time_budget import OutOfTime, TimeBudget
from swaynet.evaluation.trials import LiveRun
from swaynet.metrics import METRICS
from swaynet.primitives.wording import rounded
from swaynet.records.summary import ENDED_BY_ITSELF, Record
from swaynet.scenarios.assignments import set_options
from swaynet.scenarios.building.model import build
from swaynet.scenarios.checks.lies import lying_senders
from swaynet.scenarios.checks.needs import unmet_needs
from swaynet.scenarios.checks.traits import competitors_points
from swaynet.scenarios.estimates.loads import expected_size, message_size
from swaynet.scenarios.estimates.pipes import loads_during_faults, pipe_loads
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load, quieted
from swaynet.tables.theory_curves import Theory
from swaynet.theory import bounds
from swaynet.theory.connectivity import smallest_b
from swaynet.theory.mixing import cycle_of, rho_bar
from swaynet.theory.optimum import landscape_of
from swaynet.theory.stable_point import repels


def check(scenario: ScenarioLike, *, budget: float = 5.0, theory: bool = False) -> Prediction:
    """Says what to expect of a scenario: where it will end, and what the paper's theory has to say.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        budget: the seconds for a real run, which is made where the run's end cannot be forecast.
        theory: also show the assumptions, the bounds and the risk. The result's keys have them anyway.

    >>> round(check(load("ring").set({"steps": 10})).rho, 6)
    0.020945
    """
    loaded, clock = load(scenario), TimeBudget(budget, gives_up_early=False)
    result = _predicted(loaded, model := build(loaded))
    is_forecast = result.forecast is not None and result.forecast.theta_mean is not None
    result["trial"] = None
    if clock.seconds and not is_forecast:
        evaluator = Evaluator(quieted(loaded.carrying(model.files)), budget=clock, observe=_trial_run)
        result["trial"], warnings = evaluator.result({}).observed
        result["warnings"] += [f"In a trial run: {text}" for text in warnings]
    result.update(assumptions=assumptions(model, result), verdict=verdict(result))
    result.shows_theory = theory
    return result


def _predicted(loaded: Scenario, model: Model) -> Prediction:
    theory, graph = Theory(model), model.network.graph
    parts, point, needs = graph.parts(), theory.stable_point, _needs(model)
    return Prediction(
        name=model.name,
        agents=model.learners,
        **({} if graph.server is None else {"has_server": True}),
        edges=len(graph.edges),
        directed=graph.directed,
        components=len(parts),
        component_sizes=[len(part) for part in parts],
        rho=theory.rho.value,
        rho_is_exact=theory.rho.exact,
        weights_are_balanced=theory.is_balanced,
        busiest_link=_busiest_link(model),
        busiest_during=_busiest_during(model),
        needs=needs,
        **_lies(model),
        **_schedule(model),
        **_contraction(theory),
        stable_point=None if point.theta is None else point.theta.tolist(),
        stable_point_remark=point.remark,
        stable_point_residual=point.residual,
        stable_point_error=point.error,
        **_other_points(theory),
        **_constants(theory),
        bound_applies=not theory.bound_obstacles,
        reasons=_rule_reasons(model, needs) + theory.bound_obstacles,
        **_bounds(theory),
        **_expected(theory),
        **dict(zip(("forecast", "forecast_reason"), forecast(loaded, model), strict=True)),
        size=None if model.agents.protocol else Record(expected_size(model)),
        notes=model.remarks.notes,
        warnings=model.remarks.warnings,
    )


def _trial_run(run: LiveRun) -> tuple[Record, list[str]]:
    """Returns where a run ends, or where it is once the budget is spent, and what its defence warns of."""
    session = run.session
    with suppress(OutOfTime):
        session.advance()
    summary = session.finish().summary
    metrics = (*METRICS, *summary.own_metrics)
    return Record(
        status=summary.status,
        share=1.0 if summary.status in ENDED_BY_ITSELF else float(session.loop.share_done),
        **{name: summary[name] for name in ("time", "steps", "stable_point")},
        theta_mean=None if summary.has_large_decisions else summary.theta_mean,
        metrics={name: summary[name] for name in metrics if summary.get(name) is not None},
    ), defence_warnings(session.model, session.world)


def _lies(model: Model) -> dict[str, Any]:
    names = model.network.graph.names
    lying = {"liars": [names[agent] for agent in model.liars], "lying_senders": lying_senders(model).tolist()}
    return lying if model.attacks else {}


def _schedule(model: Model) -> dict[str, Any]:
    network = model.network
    if network.schedule is None:
        return {}
    cycle = cycle_of(network)
    b = None if cycle is None else smallest_b(network.graph, cycle)
    rate = None if b is None else rho_bar(network, b)
    return {"b": b, "rho_bar": rate and rate.value, "rho_bar_is_exact": rate and rate.exact}


def _contraction(theory: Theory) -> dict[str, Any]:
    """Returns how strongly the populations contract, whatever rule the agents follow."""
    model, theta = theory.model, theory.stable_point.theta
    influence, (population, judged_gains) = model.influence, model.judged_population()
    result: dict[str, Any] = dict.fromkeys(
        ("contraction", "margin", "competitive", "diverge_alone", "jacobian_radius")
    )
    if theory.gaussian is not None:
        alone = influence.sensitivity * (influence.matrix.diagonal() if influence.kind == "matrix" else 1)
        curvature, size = theory.curvature, float(np.linalg.norm(influence.sensitivity))
        gains = zip(model.network.graph.names[: model.learners], alone, strict=True)
        result["diverge_alone"] = [name for name, gain in gains if repels(gain, curvature)]
        if curvature:
            result |= {
                "contraction": theory.contraction,
                "margin": 1 - theory.contraction,
                "competitive": size / curvature if influence.kind == "all" else None,
                "jacobian_radius": abs(float(judged_gains.mean())) / curvature,
            }
    elif theta is not None and (expectations := population.exact_expectations(judged_gains)):
        _, hessian, response = expectations.derivatives(theta)
        result["jacobian_radius"] = float(
            np.abs(np.linalg.eigvals(np.linalg.lstsq(hessian, response)[0])).max()
        )
    return result


def _constants(theory: Theory) -> dict[str, Any]:
    constants, agents = theory.constants, theory.model.agents
    is_the_papers = is_dsgd_gd(agents.rule) and agents.optimizer is None
    return {
        "sigma2": theory.gaussian and bounds.gradient_noise(theory.gaussian, agents.batch),
        "varsigma2": constants and constants.varsigma2,
        "first_step_size": theory.first_step_size,
        "step_size_caps": Record(constants.caps)
        if constants and is_the_papers and theory.rho.exact and theory.is_balanced
        else None,
    }


def _rule_reasons(model: Model, needs: list[Record]) -> list[str]:
    rule, name = model.agents.rule, model.filled_in["agents"]["algorithm"]
    unmet = [
        f"{name if isinstance(name, str) else 'rule'}: it needs {need.wish}"
        for need in needs
        if not need.met and not is_dsgd_gd(rule)
    ]
    return unmet + ([f"rule: {rule.caveat.rstrip('.')}"] if rule.caveat else [])


def _needs(model: Model) -> list[Record]:
    causes = {unmet.need: unmet.causes for unmet in unmet_needs(model)}
    return [
        Record(
            name=need.name.lower(),
            wish=need.wish,
            met=need not in causes,
            causes=causes.get(need, []),
            otherwise=need.otherwise,
        )
        for need in model.agents.rule.needs
    ]


def _busiest_link(model: Model) -> Record | None:
    network, graph = model.network, model.network.graph
    if not (model.has_pipes and graph.arc_count) or model.agents.protocol:  # nobody knows what that sends
        return None
    loads = pipe_loads(model)
    pipe, arc = loads.fullest, int(loads.paths.arcs[(loads.paths.steps == loads.fullest).argmax()])
    return Record(
        pipe=network.pipe_name(pipe),
        load=loads.most,
        sender=graph.names[graph.sender[arc]],
        receiver=graph.names[graph.receiver[arc]],
        message_bits=message_size(model),
    )


def _busiest_during(model: Model) -> Record | None:
    during = loads_during_faults(model) if model.has_pipes and not model.agents.protocol else {}
    number = max(during, key=lambda number: during[number].most, default=None)
    if number is None or (loads := during[number]).most <= pipe_loads(model).most:
        return None
    return Record(fault=f"faults.{number}", pipe=model.network.pipe_name(loads.fullest), load=loads.most)


def _other_points(theory: Theory) -> dict[str, Any]:
    model = theory.model
    landscape = landscape_of(*model.judged_population(), theory.stable_point.theta)
    facts = {"seeks": model.agents.rule.seeks, **(landscape.facts if landscape else {})}
    for name, found in competitors_points(model).items():
        facts |= {name: None if found.theta is None else found.theta.tolist(), f"{name}_remark": found.remark}
    return facts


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
    fitting = {"closed_form": _fitting_closed_form(theory, constants)} if step_size.is_the_papers else {}
    if theory.bound_obstacles and fitting:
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
    """Finds a step size to which (55) applies. Lemma 6 needs a0 above 8/μ̃, and a1 doubles until it fits."""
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
    if step.a1 is None or not gamma or not step.is_the_papers:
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
