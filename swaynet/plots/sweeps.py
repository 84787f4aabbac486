"""Sweeps: curves and means with 95% intervals, and a heat map over two keys."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from numpy.typing import ArrayLike

from swaynet.comparison.selection import Keys, Selection, Where, find_key, find_keys, select
from swaynet.comparison.statistics import (
    SURVIVORS,
    cell_deviations,
    cell_means,
    curves_of,
    is_on_grid,
    split_cells,
)
from swaynet.comparison.sweep_names import Labels, ShortNames, metric_name
from swaynet.comparison.sweep_tables import cost_notes, missing_values
from swaynet.metrics import METRICS, is_share
from swaynet.plots.arrangement import AUTO, Arrangement
from swaynet.plots.metrics import AXES
from swaynet.plots.style import escaped, log_axes, positive, remark
from swaynet.primitives.arguments import as_choice
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted, number
from swaynet.records.sweep import FAILED, SweepLike
from swaynet.tables.goals import MET, UNMET

_MOST_WRITTEN_CELLS = 100
_MOST_TICKS = 15
_FAINT = 0.45
_HOLLOW: dict[str, Any] = {"linestyle": "", "fillstyle": "none", "alpha": _FAINT, "markersize": 8}
_BANDS = {
    "interval": "Means over seeds, with 95% intervals.",
    "deviation": "Means over seeds, with one standard deviation on either side.",
    "none": "Means over seeds.",
}


def plot_curves(
    sweep: SweepLike,
    ax: Axes | None = None,
    *,
    metric: str | None = None,
    against: str | None = None,
    where: Where = None,
    best_over: Keys = None,
    colour: str | None = None,
    panels: Keys = None,
    band: str = "interval",
    labels: Labels = None,
) -> Axes:
    """Draws each cell's mean of a metric over seeds, in the course of its runs.

    Returns the (first) axes, whose `caption` says what is shown and what was left out.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        ax: where to draw. By default a new figure.
        metric: a column of the runs' metrics. By default the sweep's first metric, its goal's, or the gap.
        against: another, such as "steps", "time", messages "sent", "bits" or "bytes". By default the steps,
            or with `during` the time.
        where, best_over: as for `select`.
        colour: the varied key that gives the colours. By default the arm or rule, or else the first key.
        panels: varied keys whose values each get a panel, or "auto". Other keys give dashes.
        band: the 95% "interval", the standard "deviation" over seeds, or "none".
        labels: new names for keys or values, by their usual ones, such as {"dsgd-gd": "DSGD"}.

    >>> import swaynet as sw
    >>> vary = {"network.loss": [0, 0.5], "network.delay": [0, 2]}
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), vary, seeds=2, workers=1)
    >>> [panel.get_title() for panel in plot_curves(study, panels="network.delay").figure.axes]
    ['delay = 0', 'delay = 2']
    """
    chosen = _with_runs(select(sweep, where, best_over))
    band = as_choice(band, "band", tuple(_BANDS))
    against = against or ("time" if chosen.summary.get("during") else "steps")
    recorded = {name for table in chosen.run_metrics.values() for name in table.columns}
    usual = chosen.usual_objective().metric
    metric = metric or (usual if usual in recorded else "gap")
    curves = list(curves_of(chosen, metric, against, deviations=band == "deviation"))
    titles = (AXES | {"bytes": "bytes sent"}).get(against, metric_name(against)), metric_name(metric)
    arranged = Arrangement(chosen, ShortNames(chosen, labels), chosen.keys, ax, titles, colour, panels)
    log_x = not is_on_grid(list(chosen.run_metrics.values()), against)
    log_y = _wants_log(metric, pl.concat(curve[metric] for _, curve in curves))
    for cell, curve in curves:
        shown = curve.filter((pl.col(against) > 0) | (not log_x))
        style: dict[str, Any] = arranged.style_of(cell) | {"marker": ""}
        mean, low, high = _with_ends(shown, metric, log_y)
        panel = arranged.axes_of(cell)
        (line,) = panel.plot(shown[against], mean, **style, label=arranged.label_of(cell))
        if cell["diverged"]:
            _mark_curve(panel, line, cell)
        elif band != "none":
            fill = functools.partial(panel.fill_between, color=style["color"], alpha=0.18, linewidth=0)
            _draw_band(panel, fill, log_y, shown[against], mean, low, high)
    for panel in arranged.panels.values():
        log_axes(panel, x=log_x, y=log_y)
    missing = missing_values(chosen, [metric]) if metric in chosen.metric_names else []
    if len(stalled := chosen.results.filter(status="stalled")):
        cells = first_few(dict.fromkeys(map(chosen.name_cell, stalled.to_dicts())), 3)
        missing.append(f"A curve ends where its first run stalled{f': {cells}' if cells else ''}.")
    if unseen := [
        chosen.name_cell(cell) for cell, curve in curves if log_x and not (curve[against] > 0).any()
    ]:
        missing.append(f"Not drawn, since {against} stays 0: {first_few(unseen) or 'the runs'}.")
    ran = chosen.results.filter(pl.col("status") != FAILED).to_dicts()
    if lacking := [run for run in ran if against not in (*chosen.run_metrics[run["run"]].columns, "bytes")]:
        missing.append(
            f"Not drawn, for lack of {against}: {first_few(dict.fromkeys(map(chosen.name_cell, lacking)))}."
        )
    return arranged.finish(
        _BANDS[band], [*_left_out(chosen, ", unless all of a cell's did"), *missing], marked=False
    )


def plot_means(
    sweep: SweepLike,
    ax: Axes | None = None,
    *,
    metric: str | None = None,
    against: str | None = None,
    where: Where = None,
    best_over: Keys = None,
    colour: str | None = None,
    panels: Keys = None,
    band: str = "interval",
    labels: Labels = None,
) -> Axes:
    """Draws a metric's mean at the end against a varied key.

    Returns the (first) axes, with a `caption`.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        ax: where to draw. By default a new figure.
        metric: a column of the results. By default the sweep's first metric, its goal's, or the gap.
        against: the varied key on the x axis. By default the first that is no arm, rule, colour or panel.
        where, best_over: as for `select`.
        colour: the varied key that gives the colours. By default the arm or rule, or else the next key.
        panels: varied keys whose values each get a panel, or "auto". Other keys give dashes.
        band: the 95% "interval", the standard "deviation" over seeds, or "none".
        labels: new names for keys or values, by their usual ones, such as {"dsgd-gd": "DSGD"}.

    >>> import swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), {"network.loss": [0, 1]}, seeds=2, workers=1)
    >>> plot_means(study, metric="dropped").lines[0].get_ydata().tolist()
    [0.0, 550.0]
    """
    chosen = _with_runs(select(sweep, where, best_over))
    free = sorted(
        _free_keys(chosen, colour, panels),
        key=lambda key: (chosen.results[key].n_unique() == 1, key == chosen.rival),
    )
    if not (free or against):
        raise InputError("No varied key is left to plot the means against. Plot curves.")
    key = find_key(against, chosen.keys, "against") if against else free[0]
    metric, others = _final_metric(chosen, metric), [other for other in chosen.keys if other != key]
    table = cell_means(chosen, [metric])
    band, names = as_choice(band, "band", tuple(_BANDS)), ShortNames(chosen, labels)
    if band == "deviation":
        table = table.with_columns(cell_deviations(chosen, metric))
    arranged = Arrangement(
        chosen, names, others, ax, (names.keys[key], _final_title(chosen, metric)), colour, panels
    )
    survivors = metric + SURVIVORS if metric + SURVIVORS in table.columns else metric
    values = table[key].drop_nulls().unique(maintain_order=True)
    if values.is_empty():
        raise InputError(f"`against`: none of these arms varies {key}. Give another key.")
    if table[key].has_nulls():  # an arm that does not vary the key is level
        level = table.filter(pl.col(key).is_null()).drop(key).join(values.sort().to_frame(), how="cross")
        table = pl.concat([table.drop_nulls(key), level], how="diagonal")
    log_y = _wants_log(metric, table[metric].fill_null(table[survivors]))
    numeric, groups = values.dtype.is_numeric(), split_cells(table, others)
    for panel in arranged.panels.values():
        own = [group for group in groups if arranged.axes_of(group.row(0, named=True)) is panel]
        for index, group in enumerate(own):
            cell, aside = group.row(0, named=True), 0.5 * (index - (len(own) - 1) / 2) / max(len(own), 2)
            x = group[key].to_numpy() if numeric else np.array(list(map(values.index_of, group[key]))) + aside
            style: dict[str, Any] = arranged.style_of(cell) | ({} if numeric else {"linestyle": ""})
            mean, low, high = _with_ends(group, metric, log_y)
            panel.plot(x, mean, **style, markersize=5, label=arranged.label_of(cell))
            if band != "none":
                bars = functools.partial(panel.vlines, color=style["color"], linewidth=1)
                _draw_band(panel, bars, log_y, x, mean, low, high)
            diverged = x[group["diverged"].to_numpy() > 0]
            if len(diverged):
                height = np.full(len(diverged), 0.98 - 0.04 * (index % 5))
                panel.plot(diverged, height, "x", color=style["color"], transform=panel.get_xaxis_transform())
            if survivors != metric and group[survivors].count():
                panel.plot(x, positive(group[survivors]) if log_y else group[survivors], **style | _HOLLOW)
        if not numeric:
            _name_ticks(panel, "x", [names.values[key][value] for value in values])
    spans_decades = numeric and len(values) > 2 and 0 < 30 * values.to_numpy().min() < values.to_numpy().max()
    for panel in arranged.panels.values():
        log_axes(panel, x=bool(spans_decades), y=log_y)
    crosses = [Line2D([], [], marker="x", linestyle="", color="black", label="runs diverged")]
    if survivors != metric:
        crosses.append(Line2D([], [], marker="o", color="black", label="mean of the others", **_HOLLOW))
    notes = [f"An arm that does not vary {key} is drawn at every value."] * chosen.results[key].has_nulls()
    return arranged.finish(
        _BANDS[band],
        [*notes, *_final_notes(chosen, metric)],
        True,
        crosses if table["diverged"].sum() else [],
    )


def plot_heat_map(
    sweep: SweepLike,
    ax: Axes | None = None,
    *,
    metric: str | None = None,
    where: Where = None,
    best_over: Keys = None,
    panels: Keys = None,
    labels: Labels = None,
) -> Axes:
    """Draws a metric's mean at the end over two varied keys. Cells in which a run diverged are hatched.

    Returns the (first) axes, with a `caption`.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        ax: where to draw. By default a new figure.
        metric: a column of the results. By default the sweep's first metric, its goal's, or the gap.
        where, best_over: as for `select`.
        panels: the further varied keys, whose values each get a panel, or "auto".
        labels: new names for keys or values, by their usual ones, such as {"dsgd-gd": "DSGD"}.

    >>> import swaynet as sw
    >>> vary = {"network.loss": [0, 0.5], "network.delay": [0, 2, 4]}
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), vary, workers=1)
    >>> plot_heat_map(study).images[0].get_array().shape
    (3, 2)
    """
    chosen = _with_runs(select(sweep, where, best_over))
    free = _free_keys(chosen, None, panels)
    free = free if len(free) == 2 else [key for key in free if chosen.results[key].n_unique() > 1]
    if panels == AUTO and len(free) > 2:
        across, up, *panels = sorted(free, key=lambda key: key == chosen.rival)
    elif len(free) == 2:
        across, up = free
    else:
        raise InputError(
            f"A heat map needs two varied keys, and this sweep has {len(free)}. "
            f"{'Give the others to `panels` or `where`, or plot' if len(free) > 2 else 'Plot'} means."
        )
    metric, names = _final_metric(chosen, metric), ShortNames(chosen, labels)
    table, others = cell_means(chosen, [metric]), [key for key in chosen.keys if key not in (across, up)]
    arranged = Arrangement(chosen, names, others, ax, (names.keys[across], names.keys[up]), None, panels)
    columns, rows = (table[key].unique(maintain_order=True).to_list() for key in (across, up))
    known = table[metric].drop_nulls().to_numpy()
    norm = LogNorm() if len(known) and 0 < 20 * known.min() < known.max() else Normalize()
    norm.autoscale(known if len(known) else [0, 1])
    written = len(rows) * len(columns) <= _MOST_WRITTEN_CELLS and len(columns) <= (
        5 if panels and others else 10
    )
    for part in split_cells(table, others):
        panel, means = arranged.axes_of(part.row(0, named=True)), np.full((len(rows), len(columns)), np.nan)
        for cell in part.iter_rows(named=True):
            row, column = rows.index(cell[up]), columns.index(cell[across])
            means[row, column] = np.nan if cell[metric] is None else cell[metric]
            size = 8.5 if len(columns) <= 5 and len(arranged.panels) == 1 else 6
            _mark_cell(panel, (column, row), cell, metric, norm, size if written else None)
        image = panel.imshow(means, origin="lower", aspect="auto", cmap="viridis", norm=norm)
        _name_ticks(panel, "x", [names.values[across][value] for value in columns])
        _name_ticks(panel, "y", [names.values[up][value] for value in rows])
    if len(known):
        label = escaped(f"{_final_title(chosen, metric)}, mean over seeds")
        panel.figure.colorbar(image, ax=list(arranged.panels.values()), label=label)
    elif not table["diverged"].sum():
        remark(panel, "No run has a value to show.")
    hatching = [Patch(fill=False, hatch="///", edgecolor="0.55", label="runs diverged")]
    return arranged.finish(
        _BANDS["none"], _final_notes(chosen, metric), False, hatching if table["diverged"].sum() else []
    )


# A file or a page has the whole figure to itself, and so has room for panels.
SWEEP_PLOTS: dict[str, Callable[..., Axes]] = {
    kind: functools.partial(plot, panels=AUTO)
    for kind, plot in (("curves", plot_curves), ("means", plot_means), ("heat-map", plot_heat_map))
}


def _with_runs(chosen: Selection) -> Selection:
    if (chosen.results["status"] == FAILED).all():
        raise InputError(f"{chosen.path or 'The sweep'} has no finished run to plot. Run the sweep again.")
    return chosen


def _free_keys(chosen: Selection, colour: str | None, panels: Keys) -> list[str]:
    taken = find_keys(colour, chosen.keys, "colour") + find_keys(
        None if panels == AUTO else panels, chosen.keys, "panels"
    )
    return [key for key in chosen.keys if key not in taken]


def _final_metric(chosen: Selection, metric: str | None) -> str:
    return (chosen.objectives([metric])[0] if metric else chosen.usual_objective()).metric


def _final_title(chosen: Selection, metric: str) -> str:
    if metric == MET:
        return "share that meets the goal"
    if metric.endswith("_to_goal") or metric == UNMET:
        return metric_name(metric)
    has_course = chosen.summary.get("during") and metric in (*METRICS, *chosen.summary.own_metrics)
    return f"{metric_name(metric)} at {'its worst' if has_course else 'the end'}"


def _final_notes(chosen: Selection, metric: str) -> list[str]:
    left_out = [] if metric == MET else _left_out(chosen, "")
    return [*cost_notes(chosen, [metric]), *left_out, *missing_values(chosen, [metric])]


def _left_out(chosen: Selection, exception: str) -> list[str]:
    counts = dict(chosen.results["status"].value_counts().rows())
    return [
        f"Left out: {counted(counts[status], 'run')} that {status}{'' if status == FAILED else exception}."
        for status in ("diverged", FAILED)
        if status in counts
    ]


def _wants_log(metric: str, means: pl.Series) -> bool:
    """Tells whether to use a log axis: for squared distances, and positive metrics that span decades."""
    known = means.drop_nulls().to_numpy()
    squared = metric.endswith(("gap", "error")) and not (known < 0).any()
    return squared or bool(len(known) and not is_share(metric) and 0 < 100 * known.min() < known.max())


def _with_ends(frame: pl.DataFrame, metric: str, log: bool) -> list[np.ndarray]:
    """Returns the means, and the low and the high ends of their bands."""
    mean, low, high = (frame[metric + end].to_numpy() for end in ("", "_low", "_high"))
    return (
        [positive(mean), np.maximum(low, positive(mean) / 1e9), positive(high)] if log else [mean, low, high]
    )


def _draw_band(
    panel: Axes, draw: Callable[..., object], log: bool, x: ArrayLike, mean: Floats, low: Floats, high: Floats
) -> None:
    """Draws from `low` to `high`. On a log axis it may run off the bottom, so as not to flatten the means."""
    limits = panel.dataLim.frozen()
    draw(x, low, high)
    if log:
        panel.dataLim.set(limits)
        ends = np.column_stack([np.tile(x, 2), np.concatenate([np.maximum(low, mean / 10), high])])
        panel.update_datalim(ends[np.isfinite(ends).all(axis=1)])


def _mark_curve(ax: Axes, line: Line2D, cell: dict[str, Any]) -> None:
    """Fades the line of a cell in which runs diverged, and says at its end how many did."""
    line.set(alpha=_FAINT, linewidth=1)
    points = np.asarray(line.get_xydata())
    for end in points[np.isfinite(points).all(axis=1)][-1:]:
        text, colour = f"{cell['diverged']}/{cell['runs']} diverged", line.get_color()
        side = "right" if len(points) > 1 else "left"
        ax.annotate(text, end, (0, 2), textcoords="offset points", ha=side, fontsize=7, color=colour)


def _mark_cell(
    ax: Axes, place: tuple[int, int], cell: dict[str, Any], metric: str, norm: Normalize, size: float | None
) -> None:
    mean, others = cell[metric], cell.get(metric + SURVIVORS)
    dark = mean is not None and np.asarray(norm(mean)) < 0.55
    text, box = "" if mean is None else number(mean, 3), None
    if cell["diverged"]:
        corner = place[0] - 0.5, place[1] - 0.5
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, hatch="//", edgecolor="0.55", linewidth=0))
        text, dark = f"{text}\n{cell['diverged']}/{cell['runs']} diverged".strip(), False
        text += "" if others is None else f"\nothers {number(others, 3)}"
        box = {"facecolor": "white", "linewidth": 0, "pad": 1}
    if size is not None:
        colour = "white" if dark else "black"
        ax.text(*place, text, ha="center", va="center", fontsize=size, color=colour, bbox=box)


def _name_ticks(ax: Axes, side: str, names: list[str]) -> None:
    places = np.unique(np.linspace(0, len(names) - 1, _MOST_TICKS).round().astype(int))
    labels = [escaped(names[place]) for place in places]
    room = 45 * ax.get_position().width / 0.775
    slanted: dict[str, Any] = (
        {"rotation": 25, "ha": "right"} if side == "x" and sum(map(len, labels)) > room else {}
    )
    (ax.xaxis if side == "x" else ax.yaxis).set_ticks(places, labels, **slanted)
