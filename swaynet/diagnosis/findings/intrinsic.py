"""What is wrong with no suspect to blame: the populations, the graph, the step size, or too few steps."""

import math
from contextlib import suppress
from itertools import chain

import numpy as np

from swaynet.diagnosis import remedies
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import Cause, scatter
from swaynet.diagnosis.experiments.criterion import CLOSE
from swaynet.diagnosis.experiments.reruns import RunOutcome
from swaynet.diagnosis.experiments.suspects import without
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.troubles import Finding
from swaynet.evaluation.time_budget import OutOfTime
from swaynet.network.weights import mixing_matrix
from swaynet.primitives.wording import number, rounded
from swaynet.records.summary import ENDED_BY_ITSELF
from swaynet.scenarios.impairments import Change, Impairment

_MOST_AGENTS = 500
_SAFE_GAIN = 0.9
_MOST_NOISE = 0.2
_WORTH_TUNING = 2.5 * CLOSE  # where nothing says that the run is off, a smaller gain is only tuning


def breakdown(evidence: Evidence, caused: list[Finding]) -> Finding | None:
    """Finds what keeps the agents from settling at all."""
    graph, blamed = evidence.graph, [one.key for cause in evidence.search.causes for one in cause.suspects]
    if evidence.is_unstable_in_itself and (evidence.rule is None or evidence.rule.sees_shift):
        gain = float(evidence.gains[evidence.judged].mean())
        given = evidence.run.scenario.get("population.sensitivity")
        key, value = (".mean", given.get("mean")) if isinstance(given, dict) else ("", given)
        lower = (
            {f"population.sensitivity{key}": rounded(value * _SAFE_GAIN * evidence.curvature / gain, 3)}
            if isinstance(value, float) and evidence.curvature
            else {}
        )
        headline = (
            f"The populations react too strongly for any network: they move {number(gain)} times as far as "
            f"the decision, and that must be below {evidence.curvature:g}."
        )
        return Finding("unstable", headline, [], remedies.best_remedy(evidence, [lower]))
    if len(graph.parts()) > 1 and evidence.summary.messages.sent and "network.directed" not in blamed:
        is_from_file = evidence.run.scenario.get("network.topology.file") is not None
        search = remedies.best_remedy(evidence, [{"network.topology.largest_component": True}][:is_from_file])
        return Finding("cut", f"The graph itself is in parts. {facts.parts(evidence)}".strip(), [], search)
    if evidence.summary.status == "stalled" and all(one.kind != "stalled" for one in caused):
        return Finding("stalled", facts.stop(evidence))
    return _unstable_steps(evidence)


def step_cause(evidence: Evidence, left: Finding | None) -> Cause | None:
    """Blames the step size if another does clearly better, with the causes that harm taken away."""
    search, criterion = evidence.search, evidence.criterion
    is_in_question = (
        left.kind not in ("cut", "stalled") if left else not (criterion.by_distance or criterion.goals)
    )
    if evidence.is_unstable_in_itself or not is_in_question:
        return None
    given = [one for cause in search.causes if cause.harms for one in cause.suspects]
    with suppress(OutOfTime):
        for change in remedies.best_step_size(evidence, without(given)):
            too = "small" if next(iter(change.values())) > evidence.step_size.a0 else "large"
            suspect = Impairment(
                "agents.step_size", "the step size", change, is_setting=True, effect=f"It is too {too}."
            )
            if cause := search.weigh([suspect], given):
                far, near = criterion.distance(cause.before), criterion.distance(cause.after)
                matters = criterion.is_off(cause.before) or far - near > _WORTH_TUNING
                is_clear = cause.harms and matters and criterion.is_clearly_better(near, far)
                is_lucky = (noise_of(evidence, cause.after, cause.change) or 0) > _WORTH_TUNING
                return cause if is_clear and not is_lucky and search.is_real(cause) else None
    return None


def shortfall(evidence: Evidence, seek_remedy: bool) -> Finding | None:
    """Finds why a run is off on perfect links too, by reruns with other draws and twice the steps."""
    search, criterion, control = evidence.search, evidence.criterion, evidence.search.control
    if control is None or evidence.other_aim:
        return None
    outcome = (
        control if search.causes or search.untested or evidence.reruns.shortened < 1 else evidence.outcome
    )
    near_control = criterion.distance(outcome) <= criterion.distance(control) + CLOSE
    if not criterion.is_off(outcome) or (
        near_control and not criterion.is_off(control) and not criterion.goals
    ):
        return None
    if evidence.run.course:
        text = (
            f"It falls short in that span{' on perfect links too' * bool(search.suspects and near_control)}."
        )
        return Finding(
            "off-target",
            text,
            [],
            remedies.best_remedy(evidence, remedies.best_step_size(evidence) if seek_remedy else ()),
        )
    constant = evidence.step_size.is_constant
    noise = noise_of(evidence, outcome, {} if outcome is evidence.outcome else without(search.suspects))
    off = math.inf if outcome.target is None else evidence.distance(outcome.mean, outcome.target)
    noisy = noise is not None and off <= 3 * noise and not criterion.is_scattered(outcome)
    if noisy and not constant and off <= _MOST_NOISE:
        return None
    if evidence.summary.status not in ENDED_BY_ITSELF:
        return Finding("on-its-way", "The run was still on its way when it was cut short.")
    gain = _gain_from_more_steps(evidence, control, 2)
    unmet = evidence.needs_unmet_with(without(search.suspects))
    chance = noise_of(evidence, control, without(search.suspects)) if constant and search.suspects else noise
    closing = gain is not None and gain > max(criterion.distance(control) / 100, 3 * constant * (chance or 0))
    if gain and closing and unmet and (further := _gain_from_more_steps(evidence, control, 4)) is not None:
        # Such a rule may close in on another point. Gains that shrink like these two add up to this much.
        closing = further >= 2 * gain or gain**2 / (2 * gain - further) > criterion.distance(control) / 2
    if gain is None:
        kind, text = "on-its-way", "There was no time to try a longer run."
    elif closing or (noisy and not constant):
        kind, text = "on-its-way", "The run is still on its way: a longer one is closing in."
    elif unmet and not noisy and all(one.need in facts.ONLY_BIAS for one in unmet):
        kind, text = "biased", " ".join(one.sentence(evidence.rule_name) for one in unmet)
    else:
        kind, text = "offset" if constant else "off-target", "Twice as many steps hardly help."
    text = f"It falls short on perfect links too. {text}" if search.suspects and near_control else text
    rules = remedies.other_rules(evidence) if (kind != "on-its-way" and not noisy) or unmet else ()
    candidates = chain(remedies.best_step_size(evidence), rules, remedies.longer_runs(evidence))
    return Finding(kind, text, [], remedies.best_remedy(evidence, candidates if seek_remedy else ()))


def noise_of(evidence: Evidence, outcome: RunOutcome, change: Change) -> float | None:
    """Returns how far chance moves the mean, if there is time. In many dimensions it hides no distance."""
    if evidence.search.control is None or not evidence.criterion.by_distance or len(outcome.mean) > 3:
        return None
    with suppress(OutOfTime):
        others = [evidence.reruns.side_outcome(change, draw) or outcome for draw in (1, 2, 3)]
        return scatter([outcome, *others]) / evidence.scale
    return None


def _gain_from_more_steps(evidence: Evidence, control: RunOutcome, factor: int) -> float | None:
    """Returns how much closer a longer run comes on perfect links, if there is time to try."""
    with suppress(OutOfTime):
        if evidence.reruns.shortened == 1:
            change = without(evidence.search.suspects) | next(remedies.longer_runs(evidence, [factor]))
            if longer := evidence.reruns.side_outcome(change):
                return evidence.criterion.distance(control) - evidence.criterion.distance(longer)
    return None


def _unstable_steps(evidence: Evidence) -> Finding | None:
    """Finds a step that overshoots, or that lets agents with a gain above 1 outrun the mixing."""
    step, outcome = evidence.step_size, evidence.search.control or evidence.outcome
    diverged, time = outcome.status == "diverged", outcome.numbers["time"]
    if not diverged and (outcome.value(evidence.criterion.aim.error) or 0) < (10 * evidence.scale) ** 2:
        return None
    growth = _fastest_mode(
        evidence, float(step.at(max(time if step.by_time else time / outcome.step_time, 1)))
    )
    if growth < -1:
        kind, text = "unstable", "Each step overshoots, on perfect links too."
    elif growth > 1:
        kind = "unstable-by-network"
        text = "The graph mixes too slowly to hold agents that alone would run away."
    elif diverged:
        kind = "diverged"
        text = "It diverges on perfect links too." if evidence.search.control else "It diverges."
    else:
        return None
    candidates = chain(remedies.best_step_size(evidence), remedies.other_rules(evidence))
    return Finding(kind, text, [], remedies.best_remedy(evidence, candidates))


def _fastest_mode(evidence: Evidence, gamma: float) -> float:
    """Returns the size of a lock-step Gaussian step's top eigenvalue: negative if it alternates, or 0."""
    model = evidence.model if evidence.is_dsgd_gd and not evidence.is_changed_by_script else None
    if (
        model is None
        or model.agents.defence
        or model.agents.optimizer
        or not model.population.linear_model()
        or model.count > _MOST_AGENTS
    ):
        return 0
    weights = mixing_matrix(evidence.graph, model.network.weights).toarray()
    values = np.linalg.eigvals(
        weights + min(gamma, 1e100) * (model.influence.dense() - evidence.curvature * np.eye(len(weights)))
    )
    largest = values[np.abs(values).argmax()]
    return float(np.copysign(abs(largest), largest.real))
