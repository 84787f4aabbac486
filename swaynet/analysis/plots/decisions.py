"""Each agent's decision over time."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from swaynet.analysis.agents import decisions
from swaynet.analysis.plots.style import BLUE, COLOURS, SCALE, axes, legend, line_style, literal
from swaynet.analysis.reading import has_full_log, require_coordinate
from swaynet.records.run import Run, RunLike, open_run

_MOST_NAMED = len(COLOURS) - 2
_MOST_POINTS = 300_000
_CHANGES = {"cut": 1, "crash": 1, "restore": -1, "recover": -1}


def plot_decisions(run: RunLike, ax: Axes | None = None, *, coordinate: int = 0) -> Axes:
    """One coordinate of each decision, with the stable point and the faults. Without a log, their mean."""
    opened = open_run(run)
    summary, dimension = opened.summary, len(opened.summary.theta_mean)
    require_coordinate(opened, coordinate)
    ax = axes(ax, "time", "decision" if dimension == 1 else f"decision, coordinate {coordinate}")
    if has_full_log(opened) and opened.scenario.settings.record.theta and summary.updates:
        _draw_agents(ax, opened, coordinate)
    else:
        means = opened.metrics["theta_mean"].list.get(coordinate)
        ax.plot(opened.metrics["time"], means, color=BLUE, label="mean decision")
    if summary.stable_point is not None:
        ax.axhline(
            summary.stable_point[coordinate],
            color="black",
            linestyle="--",
            linewidth=1.2,
            label="stable point",
        )
    _draw_faults(ax, opened)
    usual = _usual_size(opened, coordinate)
    if summary.status == "diverged" or np.abs(ax.dataLim.intervaly).max() > 1e3 * usual:
        ax.set_yscale("symlog", linthresh=usual)
        ax.yaxis.get_major_locator().set_params(numticks=9)  # type: ignore[call-arg]
    ax.locator_params("x", nbins=6)  # long times would run into each other
    ax.autoscale_view()
    legend(ax)
    return ax


def _usual_size(run: Run, coordinate: int) -> float:
    sizes = [
        run.metrics["theta_mean"][0][coordinate],
        (run.summary.stable_point or [0] * (coordinate + 1))[coordinate],
    ]
    return 10.0 ** np.ceil(np.log10(max(*np.abs(sizes), 1)))


def _draw_agents(ax: Axes, run: Run, coordinate: int) -> None:
    names = run.summary.agents
    paths = decisions(run, coordinate, points=min(max(_MOST_POINTS // len(names), 10), 600))
    by_agent = paths.filter(pl.col("theta").abs() < 1e100).partition_by("agent")
    lines = [path.select("time", "theta").to_numpy() for path in by_agent]
    agents = [path["agent"][0] for path in by_agent]
    if len(names) <= _MOST_NAMED:
        for agent, line in zip(agents, lines, strict=True):
            ax.plot(*line.T, **line_style(agent), linewidth=1.3, label=literal(f"agent {names[agent]}", 24))
        return
    gains, crowded = run.agents["gain"].to_numpy()[agents], len(names) > 100
    bundle = LineCollection(
        lines, linewidths=0.4 if crowded else 0.9, alpha=0.5 if crowded else 0.9, rasterized=crowded
    )
    if len(gains) and np.ptp(gains) > 0:
        bundle.set(array=gains, cmap=SCALE)
        ax.figure.colorbar(bundle, ax=ax, label="the agent's gain")
    else:
        bundle.set_color(BLUE)
    ax.add_collection(bundle)


def _draw_faults(ax: Axes, run: Run) -> None:
    """From the log, so that a script's count too. Shaded while any cut or crash holds."""
    if not (run.scenario.settings.faults or run.summary.get("scripted")):
        return
    changes = [
        part.filter(pl.col("event").is_in(list(_CHANGES))) for part in run.event_parts(["time", "event"])
    ]
    spans = [(fault.at, fault.until or run.summary.time) for fault in run.scenario.settings.faults]
    if changes:
        holding = (
            pl.concat(changes)
            .group_by("time", maintain_order=True)
            .agg(change=pl.col("event").replace_strict(_CHANGES, return_dtype=pl.Int64).sum())
            .select("time", down=pl.col("change").cum_sum() > 0)
            .filter(pl.col("down").ne_missing(pl.col("down").shift()))
            .with_columns(end=pl.col("time").shift(-1).fill_null(run.summary.time))
        )
        spans = holding.filter("down").select("time", "end").rows()
    bars = [(start, min(end, run.summary.time) - start) for start, end in spans if start <= run.summary.time]
    if bars:
        shading = ax.broken_barh(bars, (0, 1), transform=ax.get_xaxis_transform(), color="0.87", zorder=0)
        shading.set_label("cut or crash")
