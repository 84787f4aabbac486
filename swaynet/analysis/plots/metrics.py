"""A run's metrics against its steps."""

from collections.abc import Mapping

import polars as pl
from matplotlib.axes import Axes

from swaynet.analysis.curves import Theory
from swaynet.analysis.plots.style import (
    BLUE,
    RED,
    axes,
    legend,
    line_style,
    literal,
    log_axes,
    positive,
    remark,
)
from swaynet.analysis.reading import model_of
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run, RunLike, open_run

_THEORY = {
    "exact_gap": ("gap, exact mean", "#00304D", "--"),
    "exact_consensus_error": ("consensus error, exact mean", "#6B2F00", "--"),
    "bound_gap": ("gap, Lemmas 3 and 4", BLUE, ":"),
    "bound_consensus_error": ("consensus error, Lemmas 3 and 4", RED, ":"),
    "closed_form_gap": ("gap, closed form (55)", "0.4", "-."),
}
STEPS = "steps (updates per agent)"


def plot_convergence(run: RunLike, ax: Axes | None = None, *, theory: bool = True) -> Axes:
    """The gap and the consensus error on log axes, under the exact means and bounds where they apply."""
    opened = open_run(run)
    metrics, ax = _from_first_step(opened.metrics), axes(ax, STEPS, "squared distance")
    for name, colour, marker in (("gap", BLUE, "o"), ("consensus_error", RED, "s")):
        if (metrics[name] > 0).any():
            ax.plot(
                metrics["steps"],
                positive(metrics[name]),
                color=colour,
                linewidth=2,
                alpha=0.75,
                marker=marker,
                markersize=4,
                markevery=10,
                label=name.replace("_", " "),
            )
    model = model_of(opened) if theory and not opened.summary.get("scripted") and len(metrics) else None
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
    log_axes(ax)
    legend(ax)
    return ax


def plot_side_by_side(runs: Mapping[str, Run], ax: Axes | None = None, *, metric: str = "gap") -> Axes:
    """One metric of several runs, which are given by their labels."""
    having = {label: run.metrics for label, run in runs.items() if run.summary.get(metric) is not None}
    if not having:
        raise InputError(f"No run has the metric {metric!r}. Choose another.")
    ax = axes(ax, STEPS, metric.replace("_", " "))
    for index, (label, metrics) in enumerate(having.items()):
        shown = _from_first_step(metrics)
        ax.plot(shown["steps"], positive(shown[metric]), **line_style(index), label=literal(label))
    log_axes(ax, y="accuracy" not in metric)
    legend(ax)
    return ax


def plot_loss(run: RunLike, ax: Axes | None = None) -> Axes:
    """A classifier's training loss, on the data as its decision shifts them."""
    metrics, ax = _scores(open_run(run)), axes(ax, STEPS, "training loss")
    ax.plot(metrics["steps"], positive(metrics["train_loss"]), color=BLUE)
    log_axes(ax, y=bool(ax.dataLim.y1 > 20 * ax.dataLim.y0))
    return ax


def plot_accuracy(run: RunLike, ax: Axes | None = None) -> Axes:
    """A classifier's training and test accuracy, on the data as its decision shifts them."""
    metrics, ax = _scores(open_run(run)), axes(ax, STEPS, "accuracy")
    for name, label, colour, dashes in (("train", "training", BLUE, "-"), ("test", "test", RED, "--")):
        if metrics[f"{name}_accuracy"].count():
            ax.plot(metrics["steps"], metrics[f"{name}_accuracy"], dashes, color=colour, label=label)
    log_axes(ax, y=False)
    legend(ax)
    return ax


def _scores(run: Run) -> pl.DataFrame:
    if "train_loss" not in run.metrics.columns:
        raise InputError(
            "Only a logistic or leaf population has a loss and an accuracy. Plot convergence instead."
        )
    return _from_first_step(run.metrics)


def _from_first_step(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("steps") > 0)
