"""What reruns showed: how much each cause accounts for, and how the run got over its faults."""

import math
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from swaynet.diagnosis.experiments.reruns import BUDGET
from swaynet.diagnosis.explanation import explain
from swaynet.diagnosis.recoveries import FaultReruns
from swaynet.plots.faults import mark_faults
from swaynet.plots.style import (
    BLUE,
    RED,
    axes,
    escaped,
    legend,
    line_style,
    log_axes,
    positive,
    remark,
)
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import counted
from swaynet.records.run import RunLike, open_run
from swaynet.records.summary import Record

_MOST_CONTROLS = 4


def plot_causes(run: RunLike | Record, ax: Axes | None = None) -> Axes:
    """Draws the share of the harm, and of a step's time, that each cause accounts for.

    Args:
        run: a run or its folder, or what `explain` returned for it.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("lopsided-loss").set({"steps": 2000}), engine="compiled")
    >>> plot_causes(run, Figure().subplots()).get_yticklabels()[0].get_text().splitlines()[-1]
    '(network.links.0)'
    """
    explained = run if isinstance(run, Record) else explain(run)
    causes, rows = explained.causes, np.arange(len(explained.causes))
    ax = axes(ax, "share that goes when the cause is taken away", "")
    if not causes:
        remark(ax, "Some suspects could not be tried." if explained.untested else "Reruns found no cause.")
    label = (
        "of the distance to the stable point"
        if _is_distance(explained)
        else f"of the harm to {explained.measure}"
    )
    shares = {
        label: [_share_of_harm(cause, explained) for cause in causes],
        "of a step's time": [max(1 - 1 / (cause.slowdown or math.inf), 0) for cause in causes],
    }
    for (label, values), colour, offset in zip(shares.items(), (RED, BLUE), (-0.17, 0.17), strict=True):
        bars = ax.barh(rows + offset, values, 0.32, color=colour, label=label)
        ax.bar_label(bars, [f"{value:.0%}" for value in values], padding=3, fontsize=8.5)
    ax.set_yticks(rows, [_label(cause) for cause in causes], fontsize=8.5)
    margin = max(3 - len(causes), 0) / 2 + 0.5
    ax.set(xlim=(0, 1.1), ylim=(len(causes) - 1 + margin, -margin))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax)
    return ax


def plot_recovery(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws the error over time, beside that of the same run without each fault.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> crash = {"kind": "crash", "agents": 5, "at": 50, "until": 60}
    >>> run = sw.run(sw.load("lopsided-loss").set({"steps": 200, "faults": [crash]}), engine="compiled")
    >>> [line.get_label() for line in plot_recovery(run, Figure().subplots()).lines]
    ['the run', 'without faults.0']
    """
    traces = FaultReruns(open_run(run), BUDGET)
    if not traces.without:
        reason = traces.remark or "This run has no fault, or no stable point."
        raise InputError(f"The plot compares reruns with and without each fault. {reason} Plot convergence.")
    return draw_recovery(traces, ax)


def draw_recovery(traces: FaultReruns, ax: Axes | None = None) -> Axes:
    controls = [(key, control) for key, control in traces.without.items() if control is not None]
    cut = (
        f", without the first {_MOST_CONTROLS} of {len(controls):,} faults"
        if len(controls) > _MOST_CONTROLS
        else ""
    )
    ax = axes(ax, f"time{cut}", "error (the running agents' mean gap)")
    ax.plot(traces.whole["time"], positive(traces.whole["error"]), color="black", label="the run", zorder=3)
    for index, (key, control) in enumerate(controls[:_MOST_CONTROLS]):
        ax.plot(
            control["time"],
            positive(control["error"]),
            **line_style(index),
            linewidth=1.1,
            label=f"without {key}",
        )
    log_axes(ax, x=False)
    mark_faults(ax, traces.run)
    legend(ax)
    return ax


def _is_distance(explained: Record) -> bool:
    return explained.measure in ("error", "worst_gap", "gap")


def _share_of_harm(cause: Record, explained: Record) -> float:
    """Returns the share of the run's distance, or of all that the causes cost, that goes with this one."""
    if not cause.harms or None in (cause.value_with, cause.value_without):  # a null value is divergence
        return float(cause.harms)
    if _is_distance(explained):
        whole = max(explained.value or 0, cause.value_with)
        return (math.sqrt(cause.value_with) - math.sqrt(cause.value_without)) / math.sqrt(whole or 1)
    costs = [
        abs((explained.value or 0) - one.value_without)
        for one in explained.causes
        if one.value_without is not None
    ]
    return min(abs(cause.value_with - cause.value_without) / (max(costs) or 1), 1)


def _label(cause: Record) -> str:
    lines = [*textwrap.wrap(cause.title.removeprefix("the "), 26, max_lines=3), f"({cause.key})"]
    if cause.together_with:
        lines.append(f"with {counted(len(cause.together_with), 'other')} gone too")
    return "\n".join(escaped(line) for line in lines)
