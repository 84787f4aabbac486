"""What could not be tried or judged, and what else a run's user should know."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.criterion import APART, CLOSE
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.troubles import Finding
from swaynet.evaluation.time_budget import OutOfTime
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import counted, moment, number, percent, rounded
from swaynet.records.summary import ENDED_BY_ITSELF, INCOMPLETE
from swaynet.scenarios.building.optimizer import is_plain_sgd
from swaynet.tables.reading import HOW_TO_LOG, faults_of, has_full_log, mixes_plainly

_MOST_SPELLS = 2
_RERUNS_FOR_REMEDIES = 60  # with side questions, and the room that those must leave


def doubts(evidence: Evidence, is_explained: bool) -> Iterator[Finding]:
    """Yields what keeps a run from being called healthy, where no cause was found for it."""
    search, summary, criterion = evidence.search, evidence.summary, evidence.criterion
    aim = criterion.aim
    if evidence.outcome.is_cut and not (is_explained or search.causes):
        yield Finding("cut", facts.parts(evidence, opening="The run ends with"))
    # Nothing is left to explain in a run that ended at its target and made nobody wait.
    may_hide = evidence.agents_wait or not criterion.by_distance
    if (
        search.untested_because
        and not is_explained
        and (criterion.is_off(evidence.outcome) or (search.untested and may_hide))
    ):
        which = first_few((suspect.label for suspect in search.untested), 4) or "any other setting"
        yield Finding("untested", f"Not tried: {which}, since {search.untested_because}.")
    if criterion.by_distance and evidence.outcome.target is None and not evidence.is_unstable_in_itself:
        scores = summary.own_metrics
        choose = f" Give `metric` one of its scores ({first_few(scores, 9)}), or max:NAME if more is better."
        text = f"There is no {aim.title} to judge the run by: {summary.get(f'{aim.key}_remark')}."
        yield Finding("no-stable-point", text + (choose if scores else ""))
    is_within = (summary.get(aim.gap) or 0) < (criterion.uncertainty * evidence.scale) ** 2
    if criterion.by_distance and is_within and criterion.uncertainty > CLOSE:
        text = f"The run is within the {percent(criterion.uncertainty)} to which the {aim.title} is known."
        yield Finding("unresolved", f"{text} Give the population the method {aim.key}, to judge it exactly.")
    if summary.status not in ENDED_BY_ITSELF:
        lags = " Its summary may lag its log." if summary.status == INCOMPLETE else ""
        updates = counted(summary.updates, "update")
        yield Finding("cut-short", f"The run is {summary.status}: this covers its first {updates}.{lags}")


def notes(evidence: Evidence, told: list[Finding]) -> Iterator[Finding]:
    """Yields what was not measured, or may yet matter. The last three kinds are for the JSON alone."""
    reruns, said = evidence.reruns, " ".join(text for one in told for text in (one.headline, *one.lines))
    unmet = [text for one in evidence.unmet_needs if (text := one.sentence(evidence.rule_name)) not in said]
    if unmet:
        yield Finding("unmet-needs", " ".join(unmet), is_note=True)
    if reruns.shortened < 1:
        text = (
            f"To fit the budget, the reruns are {percent(reruns.shortened)} as long as the run, with earlier "
            "faults and larger steps."
        )
        yield Finding("shortened", text, is_note=True)
    elif not evidence.search.chance_is_measured:
        yield Finding("shortened", "There was no time to check the causes against other seeds.", is_note=True)
    if (reruns.lacked_time or not evidence.search.chance_is_measured) and reruns.budget.work_each:
        yield Finding("budget", _larger_budget(evidence), is_note=True)
    if not evidence.is_dsgd_gd:
        if not any(one.kind == "other-rule" for one in told):
            text = f"Say, pace and the predicted point are DSGD-GD's, so {evidence.rule_name} has none."
            yield Finding("other-rule", text, is_note=True)
        return
    if not is_plain_sgd(evidence.settings.agents.optimizer):
        text = "Say, pace and the predicted point are unknown with an optimizer."
        yield Finding("no-prediction", text, is_note=True)
        return
    if not mixes_plainly(evidence.run):
        text = "Say, pace and the predicted point are unknown with lies or a defence."
        yield Finding("no-prediction", text, is_note=True)
        return
    if evidence.credit is None:
        why = (
            "the last quarter of the log holds no usable update" if has_full_log(evidence.run) else HOW_TO_LOG
        )
        yield Finding("no-log", f"Say and pace need the event log: {why}.", is_note=True)
    has_no_limit = any(one.kind in ("cut", "held", "stalled", "unstable", "diverged") for one in told)
    if (reason := evidence.forecast[1]) and not has_no_limit:
        source = "comes from the log's last quarter" if evidence.predicted_point is not None else "is unknown"
        yield Finding("no-prediction", f"The predicted point {source}: {reason}.", is_note=True)


def _larger_budget(evidence: Evidence) -> str:
    """Says what budget allows for the worst case. The one that was given has been seen to be too small."""
    budget = evidence.reruns.budget
    needed = budget.work_each * (evidence.search.most_reruns + _RERUNS_FOR_REMEDIES)
    enough = math.ceil(rounded(max(needed, 2 * budget.seconds)))
    return (
        f"Not all fitted in the budget. A rerun takes about {number(budget.work_each, 2)} s of processor "
        f"time, so explain has room for all but far longer runs with `budget={enough}`."
    )


def bad_spells(evidence: Evidence) -> Iterator[str]:
    """Mentions a spell far off in mid-run that is over, if a rerun up to its worst moment shows its cause."""
    unit = evidence.settings.time_unit
    objective, read = evidence.criterion.objectives[0], evidence.criterion.reading
    objective = evidence.criterion.objectives[-1] if evidence.criterion.by_distance else objective
    name, spells = objective.metric, []
    if (
        name not in evidence.run.metrics.columns
        or evidence.run.course
        or evidence.reruns.obstacle
        or evidence.reruns.shortened < 1
    ):
        return
    rows, last = evidence.run.metrics.drop_nulls(name), read(objective, evidence.outcome.value(name))
    blamed = [one.key for cause in evidence.search.causes for one in cause.suspects]
    for one in (one for one in faults_of(evidence.run, evidence.graph) if one.key not in blamed):
        until = math.inf if one.fault.every else one.fault.end
        during = rows.filter(pl.col("time").is_between(one.fault.at, until)).select("time", name).rows()
        readings = [read(objective, value) for _, value in during]
        # From the start, the first rows are far off with or without it, so only its end is looked at.
        rises = np.array(readings) - (np.minimum.accumulate(readings) if one.fault.at else last)
        worst = int(rises.argmax()) if one.fault.at and during else len(during) - 1
        if worst > 0 and min(rises[worst], readings[worst] - last) > APART:
            spells.append((rises[worst], one, during[worst]))
    for _, one, (time, value) in sorted(spells, key=lambda spell: -spell[0])[:_MOST_SPELLS]:
        with suppress(OutOfTime):
            other = evidence.reruns.outcome(one.removal | {"steps": None, "until": time})
            if other and read(objective, value) - read(objective, other.value(name)) > APART:
                yield (
                    f"For a while, {one.label} did harm: at {moment(time, unit, 6)}, {name} was "
                    f"{number(value, 3)}, against {number(other.value(name), 3)} without it."
                )
