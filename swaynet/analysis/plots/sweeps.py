"""Sweeps: curves and means with 95% intervals, and a heat map over two keys."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Patch, Rectangle

from swaynet.analysis.comparison import cell_curves, cell_means, split_cells
from swaynet.analysis.plots.metrics import STEPS
from swaynet.analysis.plots.style import (
    MARKERS,
    axes,
    legend,
    line_style,
    literal,
    log_axes,
    positive,
    remark,
)
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import cell_label, number
from swaynet.records.sweep import Sweep, SweepLike, open_sweep

_MOST_LINES = 12
_MOST_WRITTEN_CELLS = 100
_MOST_TICKS = 15
_SQUARED = ("gap", "consensus_error")
_AGAINST = {"steps": STEPS, "sent": "messages sent"}


def plot_curves(
    sweep: SweepLike, ax: Axes | None = None, *, metric: str | None = None, against: str = "steps"
) -> Axes:
    """Each cell's mean over seeds, along "steps", "time" or messages "sent". Over 12 cells are thinned."""
    opened = open_sweep(sweep)
    metric = metric or _usual_metric(opened)
    curves = cell_curves(opened, metric, against).filter(pl.col(against) > 0)
    keys = [key for key in opened.keys if key != against]
    ax, cells = axes(ax, _AGAINST.get(against, against), _title(metric)), split_cells(curves, keys)
    shown = _thinned(cells)
    for index, cell in enumerate(shown):
        style, mean = line_style(index), positive(cell[metric])
        ax.plot(cell[against], mean, **style, label=_label(cell, keys) or "mean")
        low, high = _interval(cell, metric)
        ax.fill_between(cell[against], low, high, color=style["color"], alpha=0.18, linewidth=0)
    log_axes(ax, y=metric in _SQUARED)
    legend(ax, title=_legend_title(keys, len(shown), len(cells)))
    return ax


def plot_means(sweep: SweepLike, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """A final metric against the first varied key, with a line for each value of the others."""
    opened = open_sweep(sweep)
    if not opened.keys:
        raise InputError(
            "This sweep varies no key, so there is nothing to plot the means against. Plot curves."
        )
    metric, (key, *others) = metric or _usual_metric(opened), opened.keys
    table, ax = cell_means(opened, [metric]), axes(ax, key, f"{_title(metric)} at the end")
    values = table[key].unique(maintain_order=True)
    numeric, groups = values.dtype.is_numeric(), split_cells(table, others)
    shown = _thinned(groups)
    for index, group in enumerate(shown):
        x = group[key].to_numpy() if numeric else np.array([values.index_of(value) for value in group[key]])
        x = x if numeric else x + 0.5 * (index - (len(shown) - 1) / 2) / max(len(shown), 2)
        style: dict[str, Any] = line_style(index) | ({} if numeric else {"linestyle": ""})
        ax.plot(x, group[metric], **style, marker=MARKERS[index % len(MARKERS)], label=_label(group, others))
        ax.vlines(x, *_interval(group, metric), color=style["color"], linewidth=1)
        diverged = x[group["diverged"].to_numpy() > 0]
        ax.plot(
            diverged,
            np.full(len(diverged), 0.98),
            "x",
            color=style["color"],
            transform=ax.get_xaxis_transform(),
        )
    if table["diverged"].sum():
        ax.plot([], [], "x", color="black", label="runs diverged")
    if not numeric:
        _name_ticks(ax, "x", values.to_list())
    spans_decades = numeric and len(values) > 2 and 0 < 30 * values.to_numpy().min() < values.to_numpy().max()
    log_axes(ax, x=bool(spans_decades), y=metric in _SQUARED)
    legend(ax, title=_legend_title(others, len(shown), len(groups)))
    return ax


def plot_heat_map(sweep: SweepLike, ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """A final metric's mean over two varied keys. Cells in which a run diverged are hatched."""
    opened = open_sweep(sweep)
    if len(opened.keys) != 2:
        raise InputError(
            f"A heat map needs two varied keys, and this sweep has {len(opened.keys)}. Plot means."
        )
    metric, (across, up) = metric or _usual_metric(opened), opened.keys
    table, ax = cell_means(opened, [metric]), axes(ax, across, up)
    columns, rows = (table[key].unique(maintain_order=True).to_list() for key in (across, up))
    means = np.full((len(rows), len(columns)), np.nan)
    places = [(rows.index(cell[up]), columns.index(cell[across])) for cell in table.iter_rows(named=True)]
    for place, mean in zip(places, table[metric].to_numpy(), strict=True):
        means[place] = mean
    known = means[np.isfinite(means)]
    wide = len(known) and 0 < 20 * known.min() < known.max()
    image = ax.imshow(
        means, origin="lower", aspect="auto", cmap="viridis", norm=LogNorm() if wide else Normalize()
    )
    if len(known):
        ax.figure.colorbar(image, ax=ax, label=literal(f"{_title(metric)} at the end, mean over seeds"))
    else:
        remark(ax, "No run has a value to show.")
    for (row, column), cell in zip(places, table.iter_rows(named=True), strict=True):
        dark = cell[metric] is not None and np.asarray(image.norm(cell[metric])) < 0.55
        text, box = "" if cell[metric] is None else number(cell[metric], 3), None
        if cell["diverged"]:
            ax.add_patch(
                Rectangle(
                    (column - 0.5, row - 0.5), 1, 1, fill=False, hatch="//", edgecolor="0.55", linewidth=0
                )
            )
            text, dark = f"{text}\n{cell['diverged']}/{cell['runs']} diverged".strip(), False
            box = {"facecolor": "white", "linewidth": 0, "pad": 1}
        if len(places) <= _MOST_WRITTEN_CELLS and len(columns) <= 10:
            size = 8.5 if len(columns) <= 5 else 6
            ax.text(
                column,
                row,
                text,
                ha="center",
                va="center",
                fontsize=size,
                color="white" if dark else "black",
                bbox=box,
            )
    if table["diverged"].sum():
        legend(ax, [Patch(fill=False, hatch="///", edgecolor="0.55", label="runs diverged")])
    _name_ticks(ax, "x", columns)
    _name_ticks(ax, "y", rows)
    return ax


def _usual_metric(sweep: Sweep) -> str:
    return "gap" if sweep.results["gap"].count() else "consensus_error"


def _title(metric: str) -> str:
    return metric.replace("_", " ").replace("train ", "training ")


def _interval(frame: pl.DataFrame, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """An interval that reaches below 0 has no place on a log axis, and is cut a decade under its mean."""
    mean, low, high = (frame[f"{metric}{end}"].to_numpy() for end in ("", "_low", "_high"))
    return (positive(np.maximum(low, mean / 10)), positive(high)) if metric in _SQUARED else (low, high)


def _thinned(items: list[Any], most: int = _MOST_LINES) -> list[Any]:
    return [
        items[index] for index in np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)
    ]


def _label(frame: pl.DataFrame, keys: list[str]) -> str:
    return literal(", ".join(cell_label(frame[key][0]) for key in keys))


def _legend_title(keys: list[str], shown: int, total: int) -> str:
    return ", ".join(keys) + (f" ({shown} of {total:,})" if shown < total else "")


def _name_ticks(ax: Axes, side: str, values: list[Any]) -> None:
    places = _thinned(list(range(len(values))), _MOST_TICKS)
    labels = [literal(cell_label(values[place]), 28) for place in places]
    slanted: dict[str, Any] = (
        {"rotation": 25, "ha": "right"} if side == "x" and sum(map(len, labels)) > 45 else {}
    )
    (ax.xaxis if side == "x" else ax.yaxis).set_ticks(places, labels, **slanted)
