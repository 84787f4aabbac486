"""A run's outcome in a few plain lines, from its summary alone."""

import math

from swaynet.primitives.wording import counted, number, percent, point
from swaynet.records.summary import Summary

_AGREEMENT = 0.05  # of the mean decision's size
_ENDINGS = {
    "finished": "Finished",
    "diverged": "Diverged",
    "stalled": "Stalled",
    "interrupted": "Interrupted",
}


def verdict(summary: Summary) -> list[str]:
    lines = [_ending(summary), _landing(summary)]
    if len(summary.agents) > 1:
        lines.append(_agreement(summary))
    if summary.get("train_loss") is not None:
        test = "" if summary["test_accuracy"] is None else f", test accuracy {summary['test_accuracy']:.3f}"
        lines.append(
            f"On the shifted data: loss {number(summary['train_loss'])}, "
            f"training accuracy {summary['train_accuracy']:.3f}{test}."
        )
    return [*lines, _messages(summary)]


def _ending(summary: Summary) -> str:
    because = summary.get("ended_because") if summary.status != "finished" else None
    return (
        f"{_ENDINGS.get(summary.status, 'Incomplete')} at time {number(summary.time, 6)}, after "
        f"{counted(summary.updates, 'update')} by {counted(len(summary.agents), 'agent')}"
        f"{f': {because}' if because else ''}.{' A script took part.' if summary.get('scripted') else ''}"
    )


def _landing(summary: Summary) -> str:
    landed, remark = f"The mean decision is {point(summary.theta_mean)}.", summary.get("stable_point_remark")
    if summary.stable_point is None:
        unknown = str(remark).removeprefix("it is unknown")
        return (
            f"{landed} The stable point is unknown{unknown}."
            if unknown != remark
            else f"{landed} There is no stable point: {remark}."
        )
    size = math.hypot(*summary.stable_point)
    off = f", {percent(math.sqrt(summary.gap) / size)} away" if size and summary.gap is not None else ""
    how = f" ({remark})" if remark else ""
    return (
        f"{landed} The stable point is {point(summary.stable_point)}{how}{off}: "
        f"the gap is {number(summary.gap, 3)}."
    )


def _agreement(summary: Summary) -> str:
    if summary.consensus_error is None or None in summary.theta_mean:
        return "The agents do not agree."
    if summary.status == "diverged":
        return f"The agents have no point to agree on (consensus error {number(summary.consensus_error, 3)})."
    spread = math.sqrt(summary.consensus_error)
    agree = spread <= _AGREEMENT * math.hypot(*summary.theta_mean) or spread < 1e-6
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
    return (
        f"Messages: {counts.sent:,} sent, {counts.delivered:,} delivered{late}, "
        f"{counts.dropped:,} dropped{share}, {counts.in_flight:,} still under way."
    )
