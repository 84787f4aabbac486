"""The one shape of `explain`'s answer: a verdict, the causes, a table of reruns, and what to do."""

import math
from collections.abc import Iterator

from swaynet.diagnosis import remedies
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import Cause
from swaynet.diagnosis.experiments.reruns import RunOutcome
from swaynet.diagnosis.experiments.suspects import as_named, without
from swaynet.diagnosis.findings.troubles import Finding, listed
from swaynet.diagnosis.plain_words import what_it_does
from swaynet.metrics import METRICS
from swaynet.metrics.base import ACCURACY
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import duration, moment, number, percent, rounded
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.course import span_in_words
from swaynet.records.summary import Record
from swaynet.scenarios.assignments import set_options
from swaynet.scenarios.impairments import Change
from swaynet.tables.goals import time_unmet

CANNOT_TELL = "Cannot tell"
_FOR_THE_JSON = ("no-log", "no-prediction", "other-rule")


class Explanation(Answer, Record):
    """What `explain` found. A value or a slowdown of None is infinite, as where a run diverged.

    Attributes:
        verdict: the first line of the answer.
        twin: only for an imported log, the line that says how like it the twin is.
        healthy, goal_met: whether all is well, and whether the goal is met, or None without one.
        time_unmet: with a goal over a span, for how long it did not hold.
        measure, value: the name of the metric that the answer leads with, and the run's value of it.
        value_without_any: its value in the rerun without any suspect.
        causes: the weightiest first. Each has its `key` and `title`, the `agents` most involved, the `change`
            that takes it away, `value_with` and `value_without` it, whether it `harms` the result, and its
            `slowdown`. `change` also removes the keys in `together_with`. `acts_with` are those with which
            alone it does harm.
        details: the findings. Each has its `kind`, its `text` (the `headline` and `lines`), `is_note`, a
            `remedy` as `Scenario.set` takes it, `is_repair`, and `tried`: the remedy's `value`, `error`,
            `time` and `step_time`.
        table: for the run and each rerun, its name `rerun`, `change`, `status`, `numbers` and `step_time`.
        advice: the lines on what to do.
        untested: the keys that could not be tried.
        reruns: their `count`, their relative `length`, and the `rescaling` that shortened them.
        scale: the size of which distances are shares.
        say, pace, effective_sensitivity: each agent's influence on the result, the progress of a step where
            lock-step has 1, and the sensitivity weighted by say. They need DSGD-GD and the full log.
        predicted_point: where a far longer run would end, or None.
        agents, error, stable_point, theta_mean: as in the run's summary.

    Kinds of finding:
        biased: some agents have more say, which moves the point that all head for.
        unstable-by-network: it runs away only with the cause, or the graph mixes too slowly for the step.
        recovering: a fault is over, or the stable point has shifted, and the run has not caught up.
        outage: a fault that is over did the harm, in the span that is judged.
        cut, crashed, held: at the end agents are cut off, are down, or reuse a value that is never renewed.
        timeouts, straggler, congested, slowed: agents give up on messages, wait for a slow agent, queue
            for a link, or lose time otherwise.
        left-out: a server uses too little of some clients' work, as under a quorum or a timeout.
        rule-broken: the cause denies the rule something that it needs.
        lied-to, starved: lies do harm, or a defence is left too few messages.
        tiny-weight: push-sum's weight fell below the step size.
        set-back: the cause leaves the agents further off in some other way.
        stalled: nothing more can happen.
        unstable, diverged: on perfect links too, the gain or the step is too large, or it diverges otherwise.
        on-its-way, offset, off-target: on perfect links too, it falls short. More steps help; or they do
            not, with a constant or with a falling step size.
        untested, no-stable-point, unresolved, cut-short: the run cannot be judged, or not whole.
        healthy: none of these. At a pace below 0.75 the one finding is `slowed`, and the run still healthy.
        older-model, unmet-needs, other-rule, shortened, budget, no-log, no-prediction: notes on what has
            changed since the run, may yet matter, or was not measured.
    """

    def blocks(self) -> Iterator[Block]:
        found = [one for one in self.details if not one.is_note and one.kind != "untested"]
        yield from filter(None, [self.get("twin"), self.verdict])
        yield from (line for one in found for line in (one.headline, *one.lines) if line != self.verdict)
        if len(self.table) > 1:
            yield self._reruns_table()
        for line in self.advice:
            offered = (row.change for row in self.table if line.endswith(f": {set_options(row.change)}"))
            yield from filter(None, [line, what_it_does(next(offered, {}))])
        yield from (one.text for one in self.details if one not in found and one.kind not in _FOR_THE_JSON)

    def _reruns_table(self) -> TextTable:
        metrics = list(self.table[0].numbers)
        rows = [
            [row.rerun, *(_cell(value, row.status) for value in (*row.numbers.values(), row.step_time))]
            for row in self.table
        ]
        meanings = ((name, METRICS[name].meaning) for name in metrics if name in METRICS)
        caption = " ".join(f"{name} is {meaning[0].lower()}{meaning[1:]}" for name, meaning in meanings)
        if len({row[-1] for row in rows}) == 1:
            return TextTable(caption, ["rerun", *metrics], [row[:-1] for row in rows])
        return TextTable(caption, ["rerun", *metrics, "time of a step"], rows)


def verdict(evidence: Evidence, measure: str, healthy: bool, is_judged: bool) -> str:
    """Returns the first line: how the run stands by its measure, and who is worst off."""
    criterion, outcome = evidence.criterion, evidence.outcome
    value, goals = outcome.value(measure), criterion.goals
    opening = "Healthy" if healthy else "Not healthy" if is_judged else CANNOT_TELL
    if goals and criterion.is_met(outcome) is not None:
        opening = "Meets the goal" if healthy else "Misses the goal"
    if outcome.status == "diverged":
        return f"{opening}: the run diverged at {moment(evidence.summary.time, evidence.settings.time_unit)}."
    course, unit, unmet = evidence.run.course, evidence.settings.time_unit, ""
    if course:
        opening += f" {span_in_words(evidence.summary['during'], unit)}"
        if lasted := rounded(time_unmet(goals, course), 3):
            unmet = f" It is unmet for {duration(lasted, unit)}."
        if value is None and measure in course.known:
            return f"{opening}: for a while {measure} has no value, as when all are down.{unmet}"
    if value is None and evidence.crashed[evidence.judged].all():
        return f"{opening}: every agent is down at the end."
    if value is None:
        return f"{opening}: the run has no {criterion.aim.title if criterion.by_distance else measure}."
    stands = " and ".join(
        f"{goal.metric} is {number(outcome.value(goal.metric), 3)}, and should be at "
        f"{'least' if goal.at_least else 'most'} {goal.bound:g}"
        for goal in goals
    )
    if criterion.by_distance:
        off = math.sqrt(value) / evidence.scale
        size = (
            f"{number(off, 2)} times its size" if off >= 10 else percent(off) if off > 1e-4 else "under 0.01%"
        )
        who = "the agents are" if measure == criterion.metrics[0] else "one agent is"
        who = "the server is" if evidence.summary.has_server else who
        stands = f"{who} {size} off the {criterion.aim.title} ({measure} {number(value, 3)})"
    stands = stands or f"{measure} is {number(value, 3)}"
    if course:
        when = course.worst(*criterion.objectives[criterion.metrics.index(measure)])[1] or 0
        return f"{opening}: at its worst, at {moment(when, unit, 6)}, {stands}.{unmet}"
    return f"{opening}: {stands}.{'' if healthy else _worst_agent(evidence, measure)}"


def table(evidence: Evidence, causes: list[Cause], findings: list[Finding]) -> list[Record]:
    """Returns a row for the run, for each cause's removal and for each remedy, each with its `change`."""
    is_rescaled = evidence.reruns.shortened < 1
    rows: list[tuple[str, Change, RunOutcome]] = [("as it ran", {}, evidence.outcome)]
    rows += [("shortened", {}, cause.before) for cause in causes[:1] if is_rescaled]
    for cause in sorted(causes, key=lambda cause: len(cause.given)):
        lead = cause.suspects[0]
        name = lead.absence or f"without {first_few((one.title for one in as_named(cause.suspects)), 2)}"
        name = set_options(without(cause.suspects)) if lead.is_setting else name
        if gone := [one.key if one in cause.given else one.title for one in as_named(cause.given)]:
            name += f" ({first_few(gone)} gone too)"
        rows.append((name, cause.change, cause.after))
    for one in findings:
        if one.settings.outcome and all(one.settings.remedy != change for _, change, _ in rows):
            rows.append((set_options(one.settings.remedy), one.settings.remedy, one.settings.outcome))
    return [
        Record(
            rerun=name,
            change=change,
            status=outcome.status,
            numbers={metric: outcome.value(metric) for metric in evidence.criterion.metrics},
            step_time=outcome.step_time if math.isfinite(outcome.step_time) else None,
        )
        for name, change, outcome in rows
    ]


def advice(evidence: Evidence, findings: list[Finding]) -> Iterator[str]:
    """Yields what to do: the remedies, or else that there is none; then repairs and partial remedies."""
    criterion, searches = evidence.criterion, [one.settings for one in findings]
    whole, rest, partial = list[str](), list[str](), list[tuple[float, str]]()
    for one in findings:
        outcome, options = one.settings.outcome, set_options(one.settings.remedy)
        mends = outcome is not None and not (one.must_be_repaired or criterion.is_off(outcome))
        if mends:
            whole.append(f"Remedy: {options}")
        elif outcome:
            partial.append((criterion.distance(outcome), options))
        if one.repair:
            gone = listed([*one.repair.given, *one.repair.suspects], " and ")
            falls_short = ", though that alone is not enough" * criterion.is_off(one.repair.after)
            rest.append(f"{'Or repair' if mends else 'Repair'} {gone}{falls_short}.")
    for place, (_, options) in enumerate(sorted(partial)):
        is_nearest = criterion.goals and not (whole or place)
        rest.append(f"{'The nearest setting is' if is_nearest else 'Partial remedy'}: {options}")
    if not (whole or rest) and (failed := [change for one in searches for change in one.failed]):
        rest = [f"Those were: {_keys(failed)}."]
    if rest and not whole:
        rest[0] = (
            f"No setting that was tried {'meets the goal' if criterion.goals else 'mends it'}. {rest[0]}"
        )
    yield from whole + rest
    if evidence.reruns.shortened == 1 and not any(
        remedies.is_good(evidence, one.outcome) for one in searches
    ):
        untried = [change for one in searches for change in one.untried]
        far = list(filter(evidence.reruns.is_far_longer, untried))
        if near := [change for change in untried if change not in far]:
            yield f"Not tried for lack of time: changing {_keys(near)}."
        elif far:
            yield f"Far longer runs were not tried, from {set_options(far[0]).replace('--set ', '')} on."


def _worst_agent(evidence: Evidence, measure: str) -> str:
    """Names the agent that is worst off, where it stands out."""
    by_accuracy = measure in METRICS and METRICS[measure].quantity == ACCURACY
    column = "accuracy" if by_accuracy else "gap"
    agents = evidence.run.agents.filter(~evidence.crashed & evidence.judged)
    if (
        measure not in METRICS
        or evidence.summary.has_server
        or METRICS[measure].needs
        or column not in agents.columns
        or agents[column].count() < 2
    ):
        return ""
    badness = 1 - agents[column] if by_accuracy else agents[column].sqrt()
    worst = int(badness.arg_max() or 0)
    stands_out = measure.startswith("worst") or badness[worst] > 1.5 * badness.to_numpy().mean()
    return f" The worst agent is {agents['name'][worst]}." if stands_out else ""


def _keys(changes: list[Change]) -> str:
    return ", ".join(dict.fromkeys(key for change in changes for key in change))


def _cell(value: float | None, status: str) -> str:
    return number(value, 3) if value is not None else status if status in ("diverged", "stalled") else "–"
