"""A run's metrics against its steps, time, messages or bits."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from matplotlib.axes import Axes

from swaynet.metrics import is_share, metrics_of
from swaynet.metrics.base import ACCURACY, DISTANCE, LOSS, TEST_LOSS, Metric
from swaynet.plots.faults import mark_faults
from swaynet.plots.style import (
    BLUE,
    COLOURS,
    MARKERS,
    RED,
    axes,
    escaped,
    legend,
    line_style,
    log_axes,
    positive,
    remark,
)
from swaynet.primitives.arguments import as_choice
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.summary import aim_in
from swaynet.tables.reading import model_of
from swaynet.tables.theory_curves import Theory

_THEORY = {
    "exact_gap": ("gap, exact mean", "#00304D", "--"),
    "exact_consensus_error": ("consensus error, exact mean", "#6B2F00", "--"),
    "bound_gap": ("gap, Lemmas 3 and 4", BLUE, ":"),
    "bound_consensus_error": ("consensus error, Lemmas 3 and 4", RED, ":"),
    "closed_form_gap": ("gap, closed form (55)", "0.4", "-."),
}
STEPS = "steps (updates per agent)"
AXES = {"steps": STEPS, "time": "time", "sent": "messages sent", "bits": "bits sent"}


def plot_convergence(
    run: RunLike, ax: Axes | None = None, *, theory: bool = True, against: str = "steps"
) -> Axes:
    """Draws the gap to the point that the rule seeks, the consensus error, and the worst agent's gap.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        against: the x axis: "steps", "time", messages "sent", "bits", or a protocol's "round".
        theory: against steps, add the exact means and bounds where they apply.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_convergence(run, Figure().subplots(), against="time").get_xlabel()
    'time'
    """
    opened = open_run(run)
    metrics, ax, against = _begin(opened, ax, against, DISTANCE)
    aim = aim_in(opened.summary)
    for index, usual in enumerate(metrics_of(DISTANCE)):
        name = {"gap": aim.gap, "worst_gap": aim.worst}.get(usual.name, usual.name)
        if name is None:
            continue
        metric = usual if name == usual.name else replace(usual, name=name, legend=name.replace("_", " "))
        if metric.name in metrics.columns and (metrics[metric.name] > 0).any():
            style: dict[str, Any] = {"color": COLOURS[index % len(COLOURS)], "linewidth": 1}
            if metric.headline:
                style |= {"linewidth": 2, "alpha": 0.75, "marker": MARKERS[index % len(MARKERS)]}
                style |= {"markersize": 4, "markevery": None if against == "time" else 10}
            ax.plot(metrics[against], positive(metrics[metric.name]), label=metric.legend, **style)
    error = opened.summary.get(aim.standard_error or "")
    if error:
        ax.axhline((2 * error) ** 2, color="0.4", linestyle=":", label="gaps below are unresolved")
    theory = theory and against == "steps"
    model = model_of(opened) if theory and not opened.summary.scripted and len(metrics) else None
    if model is not None and model.count <= 100_000:
        curves = _from_first_step(Theory(model, opened.summary.updates // model.count).curves)
        highest = 1e4 * max(ax.dataLim.y1, 1)
        for name, (label, colour, dashes) in _THEORY.items():
            if name in curves.columns and (curves[name] > 0).any():
                shown = curves.filter(pl.col(name) < highest) if name.startswith("bound") else curves
                ax.plot(
                    shown["steps"], positive(shown[name]), dashes, color=colour, linewidth=1.2, label=label
                )
    if not ax.lines:
        remark(ax, "The run has no gap or consensus error above 0 to show.")
    return _finish(ax, opened, against, log=True)


def plot_side_by_side(runs: Mapping[str, Run], ax: Axes | None = None, *, metric: str = "gap") -> Axes:
    """Draws one metric of several runs, which are given by their labels."""
    having = {label: run.metrics for label, run in runs.items() if run.summary.get(metric) is not None}
    if not having:
        raise InputError(f"No run has the metric {metric!r}. Choose another.")
    ax = axes(ax, STEPS, metric.replace("_", " "))
    for index, (label, metrics) in enumerate(having.items()):
        shown = _from_first_step(metrics).drop_nulls(metric)
        ax.plot(shown["steps"], positive(shown[metric]), **line_style(index), label=escaped(label))
    log_axes(ax, y=not is_share(metric))
    legend(ax)
    return ax


def plot_loss(run: RunLike, ax: Axes | None = None, *, against: str = "steps") -> Axes:
    """Draws the training loss, on the data as the mean decision shifts them, and a task's test losses.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        against: the x axis: "steps", "time", messages "sent", "bits", or a protocol's "round".

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("leaf").set({"steps": 4}))
    >>> plot_loss(run, Figure().subplots()).get_ylabel()
    'training loss'
    """
    opened = _classifier(run)
    if "task" in opened.summary:
        ax, against = _scores(opened, ax, against, "loss", [*metrics_of(TEST_LOSS), *metrics_of(LOSS)])
        return _finish(ax, opened, against, log=bool(0 < 20 * ax.dataLim.y0 < ax.dataLim.y1))
    metrics, ax, against = _begin(opened, ax, against, LOSS)
    ax.plot(metrics[against], positive(metrics["train_loss"]), color=BLUE)
    return _finish(ax, opened, against, log=bool(ax.dataLim.y1 > 20 * ax.dataLim.y0))


def plot_accuracy(run: RunLike, ax: Axes | None = None, *, against: str = "steps") -> Axes:
    """Draws a classifier's accuracy: of the mean decision, and of the median and the worst agent's own.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        against: the x axis: "steps", "time", messages "sent", "bits", or a protocol's "round".

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("leaf").set({"steps": 4}))
    >>> plot_accuracy(run, Figure().subplots()).lines[2].get_label()
    'worst agent, test'
    """
    opened = _classifier(run)
    if "task" in opened.summary:
        raise InputError(
            "A task has no accuracy but one among its own scores. Plot its loss, or that metric."
        )
    ax, against = _scores(opened, ax, against, ACCURACY, metrics_of(ACCURACY))
    return _finish(ax, opened, against, log=False)


def _scores(opened: Run, ax: Axes | None, against: str, y: str, drawn: list[Metric]) -> tuple[Axes, str]:
    metrics, ax, against = _begin(opened, ax, against, y)
    ends = {}  # by colour, where the last row has a sample's value or none
    for index, metric in enumerate(drawn):
        if metric.name in metrics.columns and metrics[metric.name].count():
            style: dict[str, Any] = line_style(index) | (
                {"marker": "+"} if metrics[metric.name].null_count() else {}
            )
            ax.plot(*metrics.select(against, metric.name).drop_nulls(), **style, label=metric.legend)
            if (end := opened.summary.get(metric.name)) not in (None, metrics[metric.name][-1]):
                ends[line_style(index)["color"]] = end
    if ends:
        places = [metrics[against][-1]] * len(ends)
        ax.scatter(places, list(ends.values()), s=16, color=list(ends), zorder=3, label="in the summary")
    return ax, against


def plot_metric(
    run: RunLike, ax: Axes | None = None, *, metric: str = "error", against: str = "steps"
) -> Axes:
    """Draws any one metric over the run, such as a score of your own population.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        metric: a column of the run's metrics.
        against: the x axis: "steps", "time", messages "sent", "bits", or a protocol's "round".

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_metric(run, Figure().subplots(), metric="worst_gap").get_ylabel()
    'worst gap'
    """
    opened = open_run(run)
    known = [name for name, kind in opened.metrics.schema.items() if kind.is_numeric()]
    if metric not in known:
        raise InputError(f"`metric`: the run has no {metric!r}. {suggest(str(metric), known)}")
    metrics, ax, against = _begin(opened, ax, against, metric.replace("_", " "))
    values = metrics[metric].drop_nulls().to_numpy()
    log = bool(len(values) and values.min() > 0 and values.max() > 20 * values.min())
    ax.plot(metrics.drop_nulls(metric)[against], positive(values) if log else values, color=BLUE)
    if not len(values):
        remark(ax, "The run has no value of this metric.")
    return _finish(ax, opened, against, log)


def _begin(run: Run, ax: Axes | None, against: str, y: str) -> tuple[pl.DataFrame, Axes, str]:
    against = as_choice(against, "against", (*AXES, *run.summary.own_metrics))
    if not run.metrics[against].count():
        raise InputError(f"`against`: this run did not record its {against}. Run it again.")
    return _from_first_step(run.metrics), axes(ax, AXES.get(against, against), y, run), against


def _finish(ax: Axes, run: Run, against: str, log: bool) -> Axes:
    """Scales the axes, and adds faults and the legend. Time is linear, so that a late fault can be seen."""
    log_axes(ax, x=against != "time", y=log)
    mark_faults(ax, run, against)
    legend(ax)
    return ax


def _classifier(run: RunLike) -> Run:
    opened = open_run(run)
    if "train_loss" not in opened.metrics.columns or "train_loss" in opened.summary.own_metrics:
        raise InputError(
            "Only a classifier, task, logistic or leaf population has a loss on rows. "
            "Plot convergence, or a metric."
        )
    return opened


def _from_first_step(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("steps") > 0)
