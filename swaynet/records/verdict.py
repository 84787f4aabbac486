"""A run's outcome in a few plain lines, from its summary alone."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import counted, duration, moment, number, percent, point
from swaynet.records.summary import ENDED_BY_THE_PROTOCOL, MEASURED, Summary, aim_in

_AGREEMENT = 0.05  # of the mean decision's size
_FLATTERY = 0.05  # of the stable point's size, and in accuracy
_ENDINGS = {
    "finished": "Finished",
    "diverged": "Diverged",
    "stalled": "Stalled",
    "interrupted": "Interrupted",
}


def verdict(summary: Summary, in_full: bool = False) -> list[str]:
    """Returns the lines. They have the risk only `in_full`, or if the rule seeks the optimum."""
    if MEASURED in summary:
        return [*_measured(summary), _messages(summary)]
    risk = _risk(summary) if in_full or aim_in(summary).key == "optimum" else ()
    trained = summary.get("classifier") or summary.get("task")
    lines = [_ending(summary), *_whom_it_judges(summary), *_who_is_down(summary)]
    lines += [_mean_model(summary, trained)] if trained else [_landing(summary), *risk]
    if _has_many_decisions(summary) and aim_in(summary).key != "nash":
        lines.append(_agreement(summary))
    if summary.get("train_loss") is not None and not trained:
        test = "" if summary["test_accuracy"] is None else f", test accuracy {summary['test_accuracy']:.3f}"
        lines.append(
            f"On the shifted data: loss {number(summary['train_loss'])}, "
            f"training accuracy {summary['train_accuracy']:.3f}{test}."
        )
    own = [f"{name} {number(summary.get(name))}" for name in summary.own_metrics]
    lines += [*_each_agent(summary), *_about_equilibrium(summary)]
    if own:
        lines.append(f"At the end: {', '.join(own)}.")
    return [*lines, _messages(summary)]


def _measured(summary: Summary) -> Iterator[str]:
    """Yields what an imported log shows, and what it cannot."""
    agents, lasting = counted(len(summary.agents), "agent"), duration(summary.time, summary.get("time_unit"))
    yield f"Measured for {lasting}: {counted(summary.updates, 'update')} by {agents}."
    yield from _who_is_down(summary)
    if summary.theta_mean and None not in summary.theta_mean:
        decision = point(summary.theta_mean)
        yield f"{_whose(summary)} decision is {decision}. A log does not tell the stable point."
        if _has_many_decisions(summary):
            yield _agreement(summary)
    if own := [f"{name} {number(summary.get(name))}" for name in summary.own_metrics]:
        yield f"At the end, on average: {', '.join(own)}."
    uses = {"theta": "decisions", "waited": "waits"}
    if "protocol" not in summary:
        uses["used_versions"] = "staleness"
    columns = summary[MEASURED]["columns"]
    if lacking := [f"{what} (no {name})" for name, what in uses.items() if name not in columns]:
        yield f"It cannot tell of {', '.join(lacking)}."


def _has_many_decisions(summary: Summary) -> bool:
    return len(summary.agents) > 1 and not summary.has_server


def _whose(summary: Summary) -> str:
    return "The server's" if summary.has_server else "The mean"


def _ending(summary: Summary) -> str:
    when = moment(summary.time, summary.get("time_unit"), 6)
    learners = len(summary.agents) - summary.has_server
    is_plain = summary.status == "finished" and summary.get("ended_because") != ENDED_BY_THE_PROTOCOL
    because = None if is_plain else summary.ended_because
    changed = " It follows recorded changes." if summary.get("script_is_recorded") else " A script took part."
    return (
        f"{_ENDINGS.get(summary.status, 'Incomplete')} at {when}, after "
        f"{counted(summary.updates, 'update')} by {counted(learners, 'agent')}"
        f"{f': {because}' if because else ''}.{changed if summary.get('scripted') else ''}"
    )


def _whom_it_judges(summary: Summary) -> Iterator[str]:
    liars, judged = summary.get("liars"), summary.get("judged")
    if liars or judged:
        lying = f"Liars: {first_few(liars)}. " if liars else ""
        whom = (
            counted(len(judged), "judged agent")
            if judged
            else counted(len(summary.agents) - len(liars), "honest agent")
        )
        yield f"{lying}Points and scores are those of the {whom}."


def _who_is_down(summary: Summary) -> Iterator[str]:
    if down := summary.get("down"):
        are_all = len(down) == len(summary.get("judged") or summary.agents)
        whose = "those that ran last" if are_all else "the others"
        agents = first_few(f"agent {name}" for name in down)
        yield f"Down at the end: {agents}. The mean and the scores are taken over {whose}."


def _mean_model(summary: Summary, trained: dict[str, Any]) -> str:
    size = counted(sum(map(math.prod, trained["parameters"].values())), "parameter")
    scores = []
    for key, rows in (("test", "a test"), ("train", "a training")):
        loss = summary[f"{key}_loss"]
        if "task" in summary:
            scores += [] if loss is None else [f"{rows} loss of {number(loss)}"]
        elif (accuracy := summary[f"{key}_accuracy"]) is not None:
            in_words = "not finite" if loss is None else number(loss, 3)
            scores.append(f"{rows} accuracy of {accuracy:.3f} (loss {in_words})")
    return f"{_whose(summary)} model, of {size}, has {' and '.join(scores) or 'no value for its loss'}."


def _landing(summary: Summary) -> str:
    aim, landed = aim_in(summary), f"{_whose(summary)} decision is {point(summary.theta_mean)}."
    target, gap, remark = map(summary.get, (aim.key, aim.gap, f"{aim.key}_remark"))
    if target is None:
        return f"{landed} swaynet finds no {aim.title}: {remark or 'the population has no loss'}."
    if aim.key == "nash":
        size = math.hypot(*chain(*target)) / math.sqrt(len(target))
        off = f", {percent(math.sqrt(gap) / size)} away" if size and gap is not None else ""
        return (
            f"These agents compete, and are at {first_few(map(point, summary.theta or ()), 4)}. "
            f"The Nash point is {first_few(map(point, target), 4)}{off}: the Nash gap is {number(gap, 3)}."
        )
    size, name = math.hypot(*target), aim.gap.replace("_", " ")
    off = f", {percent(math.sqrt(gap) / size)} away" if size and gap is not None else ""
    found = f"{landed} The {aim.title} is {point(target)}{f' ({remark})' if remark else ''}"
    error = summary.get(aim.standard_error or "")
    if error and (gap or 0) < (2 * error) ** 2:
        return (
            f"{found}. The {name} is unresolved: it is within that estimate's standard error, "
            f"{number(error, 2)}, taken twice."
        )
    return f"{found}{off}: the {name} is {number(gap, 3)}."


def _risk(summary: Summary) -> Iterator[str]:
    """Yields the risk, beside that at the points which tell whether it is good."""
    risk, best = summary.get("risk"), summary.get("optimum")
    if risk is None or summary.status == "diverged" or "nash" in summary:
        return
    others = []
    if best is not None:
        where = "" if aim_in(summary).key == "optimum" else f", {point(best)},"
        others.append(f"At the optimum{where} it is {number(summary.get('risk_at_optimum'))}")
        if summary.stable_point is not None and not where:
            stable = point(summary.stable_point)
            others.append(
                f"at the stable point, {stable}, it is {number(summary.get('risk_at_stable_point'))}"
            )
    if others or summary.get("train_loss") is None:
        yield f"The risk is {number(risk)}." + (f" {', and '.join(others)}." if others else "")


def _each_agent(summary: Summary) -> Iterator[str]:
    """Yields lines on the worst agent. The mean decision can look good while each agent is far off."""
    flatters = "The mean flatters: no agent holds it. "
    worst, median = summary.get("worst_accuracy"), summary.get("median_accuracy")
    if worst is not None and _has_many_decisions(summary):
        warning = flatters if (summary.get("test_accuracy") or 0) - worst > _FLATTERY else ""
        yield (
            f"{warning}With its own decision, the worst agent's test accuracy is {worst:.3f}, and the "
            f"median agent's {median:.3f}."
        )
        flatters = "" if warning else flatters  # it is said once
    if "task" in summary and summary["worst_loss"] is not None and _has_many_decisions(summary):
        yield (
            f"With its own decision, the worst agent's test loss is {number(summary['worst_loss'])}, and the "
            f"median agent's {number(summary['median_loss'])}."
        )
    aim = aim_in(summary)
    worst_gap, gap = summary.get(aim.worst or ""), summary.get(aim.gap)
    if worst_gap is None or gap is None or summary.status == "diverged" or not _has_many_decisions(summary):
        return
    size, excess = math.hypot(*(summary.get(aim.key) or ())), math.sqrt(worst_gap) - math.sqrt(gap)
    warning = flatters if excess > max(_FLATTERY * size, math.sqrt(gap), 1e-6) else ""
    off = f" is {percent(math.sqrt(worst_gap) / size)} from the {aim.title}: its" if size else "'s"
    yield f"{warning}The farthest running agent{off} gap is {number(worst_gap, 3)}."


def _about_equilibrium(summary: Summary) -> Iterator[str]:
    if aim_in(summary).key == "nash":
        return
    if summary.get("equilibrium") is not None:
        gap = number(summary.get("equilibrium_gap"), 3)
        yield f"These agents compete, and seek an equilibrium of their own. The gap to it is {gap}."
    elif summary.get("equilibrium_remark"):
        yield f"These agents compete, and reach no equilibrium: {summary['equilibrium_remark']}."


def _agreement(summary: Summary) -> str:
    mean = [summary["theta_norm"]] if summary.has_large_decisions else summary.theta_mean
    if summary.consensus_error is None or None in mean:
        return "The agents do not agree."
    if summary.status == "diverged":
        return f"The agents have no point to agree on (consensus error {number(summary.consensus_error, 3)})."
    spread = math.sqrt(summary.consensus_error)
    agree = spread <= _AGREEMENT * math.hypot(*mean) or spread < 1e-6
    return (
        f"The agents {'agree' if agree else 'do not agree closely'}: they are about {number(spread, 2)} from "
        f"their mean (consensus error {number(summary.consensus_error, 3)})."
    )


def _messages(summary: Summary) -> str:
    counts = summary.messages
    if not counts.sent:
        return "No messages were sent."
    late = f" ({counts.late:,} too late to use)" if counts.late else ""
    share = f" ({percent(counts.dropped / counts.sent)})" if counts.dropped else ""
    resent = f", {counts.resent:,} tries repeated" if counts.resent else ""
    return (
        f"Messages: {counts.sent:,} sent, {counts.delivered:,} delivered{late}, "
        f"{counts.dropped:,} dropped{share}, {counts.in_flight:,} still under way{resent}."
    )
