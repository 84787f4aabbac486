"""`explain`: why a run ended as it did, and what to do."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from swaynet.diagnosis import answer, remedies
from swaynet.diagnosis.answer import Explanation
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import Cause
from swaynet.diagnosis.experiments.criterion import CLOSE
from swaynet.diagnosis.experiments.reruns import BUDGET
from swaynet.diagnosis.findings import facts, intrinsic, notes
from swaynet.diagnosis.findings.troubles import Finding, label, troubles
from swaynet.engine.control.session import Progress
from swaynet.engine.model_changes import why_outdated
from swaynet.engine.reruns import remade, why_not_repeatable, with_own_code
from swaynet.engine.resuming import resume
from swaynet.engine.running import run as make_run
from swaynet.evaluation.spans import SpanLike, judged_during
from swaynet.evaluation.time_budget import TimeBudget
from swaynet.evaluation.trials import SCRIPT
from swaynet.fitting.fit import fit
from swaynet.fitting.twins import likeness
from swaynet.primitives.arguments import as_function
from swaynet.primitives.wording import counted, number, percent
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.summary import ENDED_BY_ITSELF, Record
from swaynet.scenarios.impairments import Impairment
from swaynet.scenarios.scenario import ScenarioLike
from swaynet.tables.goals import GoalsLike, time_unmet
from swaynet.tables.links import shares_used
from swaynet.tables.reading import model_of

_MOST_LISTED = 4  # rows of one list that act together. More are given as the list
_SLOW = 0.75
_UNJUDGED = ("untested", "no-stable-point", "unresolved", "cut-short")


def explain(
    run: RunLike,
    *,
    budget: float = BUDGET,
    goal: GoalsLike = None,
    metric: str | None = None,
    during: SpanLike = None,
    scenario: ScenarioLike | None = None,
    progress: Progress | None = None,
    on_estimate: Callable[[str], object] | None = None,
) -> Explanation:
    """Finds why a run ended as it did, by running it again without each thing that might be to blame.

    Args:
        run: a run or its folder.
        budget: the seconds that the reruns may take in all.
        goal: such as "worst_accuracy>=0.8", or a list. The run is healthy if it meets it.
        metric: the number of the summary to judge by, as `NAME`, `min:NAME` or `max:NAME`.
        during: a start and an end, as for `sweep`. It is then judged by its worst in that span, for which
            it is first made again.
        scenario: for a stored run that used your own code, its scenario with that code. For an imported
            log, the learning, the mode and the timeout of its twin, as for `fit`. That twin is explained.
        progress: is called with the share of the budget that is spent, where reruns are costly.
        on_estimate: is called there with a sentence on what they will cost.

    >>> import swaynet as sw
    >>> found = sw.explain(sw.run(sw.load("lopsided-loss").set({"steps": 2000}), engine="compiled"))
    >>> found.causes[0].key, found.causes[0].agents, found.details[0].kind
    ('network.links.0', ['3', '4', '5'], 'biased')
    """
    clock = TimeBudget(budget, progress=as_function(progress, "progress"))
    if scenario is not None and (real := open_run(run)).is_measured:
        fitted = fit(real, scenario=scenario)
        assert fitted.twin and fitted.likeness is not None
        twin = make_run(fitted.twin.set({"record.events": "all"}), engine="compiled")
        found = explain(
            twin,
            budget=budget,
            goal=goal,
            metric=metric,
            during=during,
            progress=progress,
            on_estimate=on_estimate,
        )
        return Explanation(
            found,
            twin=" ".join(["This explains the twin, and not the real run.", *likeness(fitted.likeness)]),
        )
    explained, on_the_model = _run_to_explain(with_own_code(run, scenario), clock.seconds)
    evidence = Evidence(explained if during is None else _with_course(explained, during), clock, goal, metric)
    reruns, criterion, outcome = evidence.reruns, evidence.criterion, evidence.outcome
    if tell := as_function(on_estimate, "on_estimate"):
        clock.on_costly = lambda seconds: tell(
            f"A rerun takes about {number(seconds, 2)} s. {counted(len(evidence.suspects), 'suspect')} "
            f"and then remedies are tried within the budget of {clock.seconds:g} s."
        )
    findings, causes = _findings(evidence)
    healthy, search, credit, course = not findings, evidence.search, evidence.credit, evidence.run.course
    measure = _measure(evidence, causes)
    is_judged = any(one.kind not in _UNJUDGED for one in findings) or criterion.is_off(outcome)
    verdict = answer.verdict(evidence, measure, healthy, is_judged)
    findings = findings or [_healthy(evidence, verdict)]
    findings[0] = replace(findings[0], lines=[*findings[0].lines, *notes.bad_spells(evidence)])
    findings += [*on_the_model, *notes.notes(evidence, list(findings))]
    runs_away = any(finding.kind in ("unstable", "unstable-by-network", "diverged") for finding in findings)
    predicted = None if runs_away else evidence.predicted_point
    return Explanation(
        healthy=healthy,
        verdict=verdict,
        measure=measure,
        value=outcome.value(measure),
        goal_met=criterion.is_met(outcome),
        time_unmet=time_unmet(criterion.goals, course) if course and criterion.goals else None,
        table=answer.table(evidence, causes, findings),
        advice=list(dict.fromkeys(answer.advice(evidence, findings))),
        details=[_detail(one, measure) for one in findings],
        causes=[entry for cause in causes for entry in _entries(evidence, cause, measure)],
        untested=[suspect.key for suspect in search.untested],
        error=outcome.value("error"),
        value_without_any=search.control and search.control.value(measure),
        scale=evidence.scale,
        reruns=Record(count=clock.runs, length=reruns.shortened, rescaling=reruns.rescaling),
        agents=evidence.names,
        say=None if credit is None else credit.say.tolist(),
        pace=None if credit is None else credit.pace,
        effective_sensitivity=None if credit is None else float(credit.say @ evidence.gains),
        predicted_point=None if predicted is None else predicted.tolist(),
        stable_point=evidence.summary.stable_point,
        theta_mean=None if evidence.summary.has_large_decisions else evidence.summary.theta_mean,
    )


def _run_to_explain(run: Run, budget: float) -> tuple[Run, list[Finding]]:
    """Returns the run to explain, which is a new one if the model has changed since, with a note on that."""
    if not (problem := why_outdated(run)):
        return run, []
    told = problem[0].upper() + problem[1:]
    if budget and not why_not_repeatable(run) and model_of(run):
        text = f"{told}. So it was made anew for this answer, whose numbers are not the stored ones."
        return remade(run, with_log=True).finish(), [Finding("older-model", text, is_note=True)]
    return run, [Finding("older-model", f"{told}. These are its stored numbers.", is_note=True)]


def _with_course(run: Run, during: SpanLike) -> Run:
    """Returns the run with the rows of metrics for that span, which change nothing else."""
    ended = {} if run.summary.status in ENDED_BY_ITSELF else {"until": run.summary.time}
    span = judged_during(run.scenario, during).get("record.during")
    is_there = span == run.scenario.get("record.during")
    return run if is_there else resume(run, {"record.during": span} | ended, engine="compiled")


def _findings(evidence: Evidence) -> tuple[list[Finding], list[Cause]]:
    """Returns all that is wrong, and the causes, both weightiest first."""
    search, criterion = evidence.search, evidence.criterion
    if criterion.is_met(evidence.outcome):
        return [], []
    caused, causes, is_off = troubles(evidence), list(search.causes), criterion.is_off(evidence.outcome)
    grave, control = intrinsic.breakdown(evidence, caused), search.control or evidence.outcome
    outweighs = criterion.is_off(control) and 2 * criterion.distance(control) > criterion.distance(
        evidence.outcome
    )
    leads = bool(grave or outweighs or not causes)
    is_mended = any(remedies.is_good(evidence, one.search.outcome) for one in caused)
    left = grave or intrinsic.shortfall(evidence, seek_remedy=leads and not is_mended)
    if step := intrinsic.step_cause(evidence, left):
        search_for_it = left.settings if left else remedies.best_remedy(evidence, [step.suspects[0].removal])
        headline = f"Cause: {label(step)}. {step.suspects[0].effect}"
        lines = [grave.headline] if grave else []
        left = Finding(left.kind if left else "off-target", headline, lines, search_for_it)
        causes.insert(0 if leads else len(causes), step)
    found = list(filter(None, [left, *caused] if leads else [*caused, left]))
    if evidence.other_aim and is_off and not grave:
        found.insert(0, Finding("other-rule", f"The rule has another aim. {evidence.other_aim}"))
    found += notes.doubts(evidence, is_explained=bool(grave))
    # Short reruns are too noisy to clear a run that has no target of its own.
    is_doubtful = evidence.reruns.shortened < 1 and (
        is_off or (evidence.suspects and not criterion.by_distance)
    )
    if not found and (is_doubtful or (is_off and criterion.goals)):
        found.append(Finding("untested", "The reruns found no cause."))
    return found, causes


def _healthy(evidence: Evidence, verdict: str) -> Finding:
    """Returns the finding of a healthy run, which old values may have slowed down without harm."""
    credit, outcome, kind, lines = evidence.credit, evidence.outcome, "healthy", [facts.heading(evidence)]
    if credit is not None and credit.pace < _SLOW and credit.uses.any():
        kind = "slowed"
        lines.append(f"With old values to mix, a step makes {percent(credit.pace)} of its usual progress.")
    if evidence.criterion.is_off(outcome) and (noise := intrinsic.noise_of(evidence, outcome, {})):
        lines.append(f"That is noise: other seeds move the agents by about {percent(noise)}.")
    return Finding(kind, verdict, [line for line in (*lines, facts.crashed(evidence)) if line])


def _measure(evidence: Evidence, causes: list[Cause]) -> str:
    """Returns the metric to lead with: a goal that is missed, or the one that shows the harm most."""
    criterion, outcome = evidence.criterion, evidence.outcome
    missed = [goal.metric for goal in criterion.goals if not goal.holds(outcome.value(goal.metric) or 0)]
    readings = criterion.readings(outcome)
    is_one_agent = criterion.by_distance and causes and max(readings[0], CLOSE) < readings[1]
    return [*missed, criterion.metrics[1 if is_one_agent else 0]][0]


def _detail(finding: Finding, measure: str) -> Record:
    tried = None
    if outcome := finding.search.outcome:
        values = {"value": outcome.value(measure), "error": outcome.value("error")}
        tried = Record(values, time=outcome.numbers["time"], step_time=outcome.step_time)
    return Record(
        kind=finding.kind,
        text="\n".join([finding.headline, *finding.lines]),
        headline=finding.headline,
        lines=finding.lines,
        remedy=finding.search.remedy,
        is_repair=finding.must_be_repaired,
        is_note=finding.is_note,
        tried=tried,
    )


def _entries(evidence: Evidence, cause: Cause, measure: str) -> list[Record]:
    """Returns an entry for each of the suspects that must go together."""
    by_key: dict[str, list[Impairment]] = {}
    for suspect in cause.suspects:
        many = sum(other.family == suspect.family for other in cause.suspects) > _MOST_LISTED
        by_key.setdefault(suspect.family if many else suspect.key, []).append(suspect)
    return [
        Record(
            key=key,
            title=suspects[0].title if len(suspects) == 1 else f"{len(suspects):,} rows of {key}",
            agents=list(dict.fromkeys(name for suspect in suspects for name in _involved(evidence, suspect))),
            change={name: value for name, value in cause.change.items() if name != SCRIPT},
            together_with=[*(other for other in by_key if other != key), *(one.key for one in cause.given)],
            acts_with=[one.key for one in cause.partners],
            harms=cause.harms,
            value_with=cause.before.value(measure),
            value_without=cause.after.value(measure),
            slowdown=cause.slowdown if math.isfinite(cause.slowdown) else None,
        )
        for key, suspects in by_key.items()
    ]


def _involved(evidence: Evidence, suspect: Impairment) -> list[str]:
    """Returns the agents that it names, or else those whose say stands out."""
    agents = suspect.agents
    if not len(agents) and not suspect.effect and len(shares := shares_used(evidence.run)):
        agents = facts.unequal_agents(shares)
    elif not len(agents) and not suspect.effect and (found := evidence.forecast[0]):
        agents = facts.unequal_agents(np.array(found.say))
    return [evidence.names[agent] for agent in agents]
