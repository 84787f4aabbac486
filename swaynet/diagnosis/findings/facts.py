"""How a cause did its harm, by the run's own records: in sentences, and as a kind of trouble.

The cause itself has been measured by a rerun. This only picks the words.
"""

import numpy as np
import polars as pl

from swaynet.agents.rules.needs import Need
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import SLOWER, Cause
from swaynet.diagnosis.experiments.criterion import CLOSE
from swaynet.evaluation.trials import SCRIPT
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.wording import counted, duration, moment, number, percent, point
from swaynet.scenarios.checks.lies import lie_warnings
from swaynet.scenarios.checks.needs import Unmet
from swaynet.scenarios.faults import FaultImpairment
from swaynet.scenarios.impairments import NOBODY, Impairment, Trait
from swaynet.tables.links import IS_STUCK, TIME_IN_LINE, TIME_IN_TRANSFER, shares_used
from swaynet.tables.reading import has_full_log, learners_of

# A rule that lacks one of these is biased. Without any other it does not work.
ONLY_BIAS = (Need.BALANCED_WEIGHTS, Need.EQUAL_SPEEDS, Need.EQUAL_STEP_SIZES, Need.EQUAL_DEGREES)
_ON_TRANSFERS = Trait.DROPS_MESSAGES | Trait.LIMITS_CAPACITY
_NOTABLE = 0.03  # of the whole say
_LEFT_OUT = 0.75  # of an equal share
_MORE = 1.1  # a ratio below which two shares are taken as alike


def stop(evidence: Evidence, _: Cause | None = None) -> str:
    summary = evidence.summary
    when = moment(summary.time, evidence.settings.time_unit)
    return f"At {when} nothing more could happen: {summary['ended_because']}."


def timing(evidence: Evidence, cause: Cause) -> str:
    faults = [one.fault for one in cause.suspects if isinstance(one, FaultImpairment)]
    has_course, whole = bool(evidence.run.course), f"It has moved the {evidence.criterion.aim.title}"
    if Trait.MOVES_TARGET in faults[0].traits:
        return f"{whole}." if has_course else f"{whole}, and the agents have not caught up."
    behind = "" if has_course else ", and the run has not caught up"
    span = min(one.at for one in faults), max(one.end for one in faults)
    begin, end = (moment(time, evidence.settings.time_unit, 6) for time in span)
    held = f"It held from {begin} to" if len(faults) == 1 else f"They held between {begin} and"
    return f"{held} {end.removeprefix('time ')}{behind}."


def lies(evidence: Evidence, _: Cause) -> str:
    if evidence.settings.agents.defence is None:
        return "The honest agents have no defence."
    return " ".join(
        ["The defence does not undo it.", *(lie_warnings(evidence.model) if evidence.model else ())]
    )


def starvation(evidence: Evidence, _: Cause) -> str:
    share = evidence.starved_share
    return f"The defence had too few messages in {percent(share)} of the updates." if share else ""


def needs(evidence: Evidence, cause: Cause) -> str:
    return " ".join(unmet.sentence(evidence.rule_name) for unmet in needs_denied(evidence, cause))


def needs_denied(evidence: Evidence, cause: Cause) -> list[Unmet]:
    """Returns the rule's needs that this cause has a part in leaving unmet."""
    left = evidence.needs_unmet_with(cause.change)
    return [unmet for unmet in evidence.unmet_needs if unmet not in left]


def influence(evidence: Evidence, cause: Cause) -> str:
    if (found := evidence.forecast[0]) is None or cause.given:
        return ""
    loud = unequal_agents(say := np.array(found.say))
    if abs(say[loud].sum() - len(loud) / len(say)) <= _NOTABLE:
        return ""
    return (
        f"With it, {percent(say[loud].sum())} of the influence on the result lies with "
        f"{evidence.graph.named(loud)}, whose equal share would be {percent(len(loud) / len(say))}."
    )


def left_out(evidence: Evidence, _: Cause | None = None) -> str:
    shares = shares_used(evidence.run)
    quiet = np.flatnonzero(shares * len(shares) < _LEFT_OUT)
    if not len(quiet):
        return ""
    return (
        f"Of the messages that the server used, {percent(shares[quiet].sum())} came from "
        f"{evidence.graph.named(quiet)}, whose equal share would be {percent(len(quiet) / len(shares))}."
    )


def heading(evidence: Evidence, _: Cause | None = None) -> str:
    limit, target = evidence.predicted_point, evidence.outcome.target
    if limit is None or target is None or (away := evidence.distance(limit, target)) <= CLOSE:
        return ""
    where = (
        f"{percent(away)} off" if len(limit) > 3 else f"at the decision {point(limit)}, not {point(target)}"
    )
    return f"A far longer run would end {where}."


def waiting(evidence: Evidence, cause: Cause) -> str:
    summary, graph, waits = evidence.summary, evidence.graph, evidence.waits
    if not (has_full_log(evidence.run) and waits.waited):
        return "The agents spend the time waiting for each other." if evidence.agents_wait else ""
    waited = waits.own_waits[: graph.learners].mean()
    if waited < summary.time / 1000 and not waits.timeouts:
        return ""
    line = f"The agents spend {percent(waited / summary.time)} of the time waiting"
    if waits.timeouts and evidence.run.has_protocol:
        return f"{line}, and {counted(waits.timeouts, 'wait')} ended in a timeout."
    if waits.timeouts:
        return f"{line}, and give up in {percent(waits.timeouts / max(summary.updates, 1))} of their updates."
    return f"{line}."


def parts(evidence: Evidence, _: Cause | None = None, opening: str = "It leaves") -> str:
    graph, apart = evidence.graph, np.sort(np.concatenate([NOBODY, *evidence.live_parts[1:]]))
    if not len(apart):
        return ""
    inside, passes = np.isin(np.arange(graph.count), apart), ~evidence.silent_arcs
    crossing = passes & (inside[graph.sender] != inside[graph.receiver])
    if crossing.any() and inside[graph.sender[crossing]].all():
        return f"Nothing from the others reaches {graph.named(apart)}."
    if crossing.any() and inside[graph.receiver[crossing]].all():
        return f"Nothing from {graph.named(apart)} reaches the others."
    return f"{opening} {graph.named(apart)} cut off from the others."


def held(evidence: Evidence, _: Cause | None = None) -> str:
    arcs = first_few(map(evidence.graph.arc_name, evidence.held_arcs))
    return f"{arcs} stopped delivering, and the last value is still mixed in at every update."


def crashed(evidence: Evidence, _: Cause | None = None) -> str:
    down = evidence.graph.named(np.flatnonzero(evidence.crashed))
    return f"The run ends with {down} down, whose data the others lack." if evidence.crashed.any() else ""


def weight(evidence: Evidence, _: Cause) -> str:
    return f"The rule divides by a weight, which fell to {number(drained_weight(evidence), 2)}."


def drained_weight(evidence: Evidence) -> float | None:
    """Returns a rule's `least_weight` at its least, if it ever made a step overshoot."""
    metrics, step = evidence.run.metrics, evidence.step_size
    if "least_weight" not in metrics.columns:
        return None
    sizes = step.at(np.maximum(metrics["time" if step.by_time else "steps"].to_numpy(), 1))
    drained = metrics["least_weight"].filter(metrics["least_weight"] < pl.Series(np.minimum(sizes, 0.1)))
    return float(drained.to_numpy().min()) if len(drained) else None


def queues(evidence: Evidence, cause: Cause) -> str:
    """Names a pipe that held transfers back longest, of those whose rate the cause sets.

    Of several that did so about as long, it takes the one behind which the fewest messages were used.
    """
    run, unit = evidence.run, evidence.settings.time_unit
    own = [pipe.casefold() for one in cause.involved for pipe in one.pipes]
    is_own = pl.col("kind").is_in(own) | pl.col("name").str.to_lowercase().is_in(own) | (not own)
    pipes = run.pipes.filter(is_own, pl.col("held") > 0).filter(pl.col("held") > pl.col("held").max() / 1.5)
    if pipes.is_empty():
        return ""
    links = run.links.with_row_index("arc").with_columns(
        wait=TIME_IN_LINE,
        each=TIME_IN_TRANSFER,
        is_stuck=IS_STUCK,
        share=pl.col("used") / pl.col("sent").clip(1),
    )
    worst = (
        pipes.join(links, left_on="name", right_on="pipe", how="left", maintain_order="left_right")
        .sort(
            pl.col("share").round(1), -pl.col("held"), -pl.col("wait"), nulls_last=True, maintain_order=True
        )
        .row(0, named=True)
    )
    line = f"The {worst['name']} is full for {percent(worst['full'])} of the time"
    line += ", and ends at the rate 0" if worst["rate"] == 0 else ""
    line += (
        f". {counted(len(pipes) - 1, 'more pipe')} held transfers back about as long."
        if len(pipes) > 1
        else "."
    )
    if worst["arc"] is not None:
        wait, each = (duration(worst[name], unit, 3) for name in ("wait", "each"))
        waits = f" must wait {wait} for its turn, and then" if worst["wait"] > worst["each"] / 100 else ""
        fate = (
            f" is still in line after {wait}"
            if worst["is_stuck"]
            else f"{waits} spends {each} in transfer, on average"
        )
        line += f" On {evidence.graph.arc_name(worst['arc'])} a message{fate}."
    return line if cause.harms else f"{line} That makes each step take longer."


def broken_off(evidence: Evidence, cause: Cause) -> str:
    """Tells of directions that began transfers and never had one arrive."""
    links = evidence.run.links.with_row_index("arc")
    starved = links.filter(
        pl.col("transfers") > 1, pl.col("used") + pl.col("late") == 0, pl.col("dropped") > 0
    )
    if starved.is_empty() or not any(one.traits & _ON_TRANSFERS for one in cause.involved):
        return ""
    arcs = first_few(map(evidence.graph.arc_name, starved["arc"]))
    return f"On {arcs}, {starved['transfers'].sum():,} transfers began, and no message was ever used."


def unequal_agents(say: Floats) -> Ints:
    """Returns the agents with more than an equal say, or those with less if they are far fewer."""
    loud, quiet = np.flatnonzero(say * len(say) > _MORE), np.flatnonzero(say * len(say) * _MORE < 1)
    if 0 < 2 * len(quiet) < len(loud) or not len(loud):
        return quiet if len(quiet) <= 5 else quiet[np.argsort(say[quiet], kind="stable")]
    return loud if len(loud) <= 5 else loud[np.argsort(-say[loud], kind="stable")]


def kind_of(evidence: Evidence, cause: Cause) -> str:
    """Returns the first kind that fits what the run's records show."""
    suspects, status, found = cause.suspects, cause.before.status, evidence.forecast[0]
    if status == "stalled" or suspects[0].effect:
        return "stalled" if status == "stalled" else "set-back"
    if cause.harms and left_out(evidence) and not cause.given and _evens_out(cause):
        return "left-out"
    limit, target = evidence.predicted_point, evidence.outcome.target
    least = max(CLOSE / 2, min(evidence.criterion.readings(cause.before)[0] / 4, CLOSE))
    is_biased = (
        bool(found) if limit is None else target is not None and evidence.distance(limit, target) > least
    )
    only_waits = not is_biased and not any(isinstance(one, FaultImpairment) for one in suspects)
    narrow = [one for one in cause.involved if _is_congested(evidence, one)]
    is_congested = bool(narrow) and 2 * len(narrow) >= len(
        suspects
    )  # not for one among many that must all go
    times_out = any(one.key == "agents.timeout" for other in evidence.search.causes for one in other.involved)
    if not cause.harms or (only_waits and (cause.slowdown >= SLOWER or times_out)):
        if is_congested or not evidence.agents_wait:
            return "congested" if is_congested else "slowed"
        if any(Trait.SLOWS_AGENTS in one.traits for one in suspects):
            return "straggler"
        return "timeouts" if times_out or evidence.waits.timeouts else "slowed"
    silences = any(_silences(evidence, one) for one in suspects)
    is_cut, unmet = silences and len(evidence.live_parts) > 1, needs_denied(evidence, cause)
    is_lost = (found and found.stable is False) or _runs_away(evidence)
    starved = cause.before.value("starved") or 0
    kinds = {
        "lied-to": any(Trait.FALSIFIES in one.traits and not is_over(evidence, one) for one in suspects),
        "starved": evidence.starved_share and (cause.after.value("starved") or 0) < starved / 2,
        "tiny-weight": drained_weight(evidence) and not cause.given,
        "biased": not is_cut
        and unmet
        and all(one.need in ONLY_BIAS for one in unmet)
        and status != "diverged",
        "rule-broken": not is_cut and unmet and not evidence.is_dsgd_gd,
        "outage" if evidence.run.course else "recovering": status != "diverged"
        and all(is_over(evidence, one) for one in suspects),
        "unstable-by-network": status == "diverged" or (is_lost and not cause.given),
        "congested": is_congested,
        "held": silences and len(evidence.held_arcs),
        "cut": is_cut,
        "crashed": silences
        and evidence.crashed.any()
        and (suspects[0].key == SCRIPT or Trait.STOPS_AGENTS in suspects[0].traits),
    }
    return next((kind for kind, fits in kinds.items() if fits), "biased" if is_biased else "set-back")


def _evens_out(cause: Cause) -> bool:
    """Tells whether the server's least used client has a clearly larger share without the cause."""
    return cause.after.least_share > cause.before.least_share + 0.1


def is_over(evidence: Evidence, suspect: Impairment) -> bool:
    """Tells whether it is a fault that has ended. A shift has done its harm as it moves the target."""
    if not isinstance(suspect, FaultImpairment) or suspect.fault.every:
        return False
    return Trait.MOVES_TARGET in suspect.traits or suspect.fault.end <= evidence.summary.time


def _is_congested(evidence: Evidence, suspect: Impairment) -> bool:
    """Tells whether it limits the links so that a message takes half a computation's time or more."""
    links = evidence.run.links
    if Trait.LIMITS_CAPACITY not in suspect.traits:
        return False
    spent = TIME_IN_LINE + TIME_IN_TRANSFER
    longest = (links if suspect.arcs is None else links[suspect.arcs]).select(spent.max()).item() or 0
    quickest = learners_of(evidence.run)["compute_time"].to_numpy().min()
    return longest > quickest / 2 or isinstance(suspect, FaultImpairment)


def _runs_away(evidence: Evidence) -> bool:
    """Tells whether the run is far off, and in its second half has gone much further than ever before."""
    metrics = evidence.run.metrics
    if not evidence.criterion.distance(evidence.outcome) > 10 or evidence.outcome.target is None:
        return False
    errors = (metrics[evidence.criterion.aim.gap] + metrics["consensus_error"]).to_numpy()
    late = (metrics["updates"] > evidence.summary.updates / 2).to_numpy()
    return bool(errors[late].max(initial=0) > 10 * errors[~late].max(initial=0))


def _silences(evidence: Evidence, suspect: Impairment) -> bool:
    """Tells whether it acts where nothing gets through at the end."""
    fault = suspect.fault if isinstance(suspect, FaultImpairment) else None
    if fault is not None and (is_over(evidence, suspect) or fault.every):
        return False
    if suspect.arcs is not None:
        return bool(np.all(evidence.silent_arcs[suspect.arcs]))
    if fault is not None:
        return bool((Trait.SILENCES | Trait.CHANGES_MEMBERS) & fault.traits)
    return suspect.key == SCRIPT or len(evidence.search.causes) == 1
