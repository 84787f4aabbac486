"""Each agent's decision over time."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from swaynet.plots.faults import mark_faults
from swaynet.plots.style import BLUE, COLOURS, RED, SCALE, axes, escaped, legend, line_style
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import counted
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.summary import aim_in
from swaynet.tables.agents import Decisions, decisions, initial_decisions
from swaynet.tables.reading import (
    has_full_log,
    judged_in,
    liars_of,
    require_column,
    require_coordinate,
)
from swaynet.tables.timeline import sought_points

_MOST_NAMED = len(COLOURS) - 2
_POINTS = 600
_MOST_LINES = 300
_SOUGHT: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.2, "zorder": 0.5}


def plot_decisions(run: RunLike, ax: Axes | None = None, *, coordinate: int = 0) -> Axes:
    """Draws the decisions of up to 300 agents over time, and the point that they seek. Without decisions
    in the log it draws their mean, and of a large mean only the length.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        coordinate: which number of a decision, from 0.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> plot_decisions(sw.run(sw.load("ring").set({"steps": 4})), Figure().subplots()).get_xlabel()
    'time'
    """
    opened = open_run(run)
    summary, dimension = opened.summary, len(opened.summary.theta_mean)
    require_column(opened, "theta", "A plot of the decisions")
    coordinate = require_coordinate(opened, coordinate)
    ax = axes(ax, "time", "decision" if dimension == 1 else f"decision, coordinate {coordinate}", opened)
    if has_full_log(opened) and opened.settings.record.theta and summary.updates:
        _draw_agents(ax, opened, coordinate)
    elif summary.has_large_decisions:
        if coordinate:
            raise InputError(
                "`coordinate`: this run kept only its decisions' length. Set record.theta = true."
            )
        ax.plot(opened.metrics["time"], opened.metrics["theta_norm"], color=BLUE)
        ax.set_ylabel("length of the mean decision")
    else:
        means = opened.metrics["theta_mean"].list.get(coordinate)
        ax.plot(opened.metrics["time"], means, color=BLUE, label="mean decision")
    aim = aim_in(summary)
    if len(opened.points):
        times, points = sought_points(opened)
        ax.stairs(points[:, coordinate], [*times, summary.time], baseline=None, label=aim.title, **_SOUGHT)
    elif (sought := summary.get(aim.key)) is not None:
        # A Nash point has a row for each agent. The lines lie under the agents, which may rest on them.
        for place, level in enumerate(np.unique(np.atleast_2d(sought)[:_MOST_LINES, coordinate])):
            ax.axhline(level, label=None if place else aim.title, **_SOUGHT)
    usual = _usual_size(opened, coordinate)
    if summary.status == "diverged" or np.abs(ax.dataLim.intervaly).max() > 1e3 * usual:
        ax.set_yscale("symlog", linthresh=usual)
        ax.yaxis.get_major_locator().set_params(numticks=9)  # type: ignore[call-arg]
    ax.locator_params("x", nbins=6)  # long times would run into each other
    ax.autoscale_view()
    mark_faults(ax, opened)
    legend(ax)
    return ax


def tallies_for_decisions(run: Run) -> list[Decisions]:
    """Returns what the plot of the first coordinate needs from the log."""
    return [Decisions(run, 0, _POINTS, _followed(run))] if run.settings.record.theta else []


def _followed(run: Run) -> tuple[int, ...]:
    count = len(run.summary.agents)
    return tuple(np.unique(np.linspace(0, count - 1, min(count, _MOST_LINES)).astype(int)).tolist())


def _stairs(initial: float, path: pl.DataFrame | None, end: float) -> np.ndarray:
    """Returns a line on which each decision holds until the next update, so that it is flat while down."""
    times, values = np.vstack([[0, initial], *([] if path is None else [path.to_numpy()])]).T
    return np.column_stack([np.append(np.repeat(times, 2)[1:], end), np.repeat(values, 2)])


def _first_mean(run: Run, coordinate: int) -> float:
    first = run.metrics["theta_mean"][0] if "theta_mean" in run.metrics else None
    return np.nan if first is None else first[coordinate]


def _usual_size(run: Run, coordinate: int) -> float:
    sizes = [
        _first_mean(run, coordinate) if "theta_mean" in run.metrics else run.metrics["theta_norm"][0],
        (run.summary.stable_point or [0] * (coordinate + 1))[coordinate],
    ]
    return 10.0 ** np.ceil(np.log10(np.nanmax([*np.abs(sizes), 1])))


def _draw_agents(ax: Axes, run: Run, coordinate: int) -> None:
    names, agents = run.summary.agents, _followed(run)
    paths = decisions(run, coordinate, _POINTS, agents)
    shown = paths.filter(pl.col("theta").abs() < 1e100)
    size, is_judged = (
        pl.col("theta").abs(),
        pl.col("agent").is_in([*np.flatnonzero(judged_in(run)), *filter(None, [run.server])]),
    )
    # An agent that is not judged may run away, and would flatten the others' lines.
    gone = paths.filter(~is_judged, ~(size <= DIVERGENCE))["agent"].unique().to_list()
    reach = 2 * max(shown.filter(is_judged).select(size.max()).item() or 0, _usual_size(run, coordinate) / 10)
    by_agent = shown.select("agent", "time", "theta").partition_by("agent", as_dict=True, include_key=False)
    initial = initial_decisions(run)[:, coordinate]
    lines = [_stairs(initial[agent], by_agent.get((agent,)), run.summary.time) for agent in agents]
    for place in map(agents.index, gone):
        lines[place] = lines[place][np.logical_and.accumulate(np.abs(lines[place][:, 1]) <= reach)]
    if gone:
        ax.set_xlabel(
            f"time (cut short: the line of {counted(len(gone), 'unjudged agent')} that passed 1e12)"
        )
    if len(agents) < len(names):
        ax.set_ylabel(f"{ax.get_ylabel()}, for {len(agents)} of {len(names):,} agents")
    liars = set(liars_of(run).tolist())
    if own := [line for agent, line in zip(agents, lines, strict=True) if agent in liars]:
        style: dict[str, Any] = {"colors": RED, "linestyles": ":", "linewidths": 1.3, "zorder": 3}
        ax.add_collection(LineCollection(own, label="a liar's true decision", **style))
        lines = [line for agent, line in zip(agents, lines, strict=True) if agent not in liars]
        agents = tuple(agent for agent in agents if agent not in liars)
    if run.server is not None:
        ax.plot(*lines[-1].T, color="black", linewidth=1.8, zorder=3, label="the server")
        lines, agents = lines[:-1], agents[:-1]
    if len(names[: run.server]) <= _MOST_NAMED:
        for agent, line in zip(agents, lines, strict=True):
            ax.plot(*line.T, **line_style(agent), linewidth=1.3, label=escaped(f"agent {names[agent]}", 24))
        return
    gains, crowded = run.agents["gain"].to_numpy()[[*agents]], len(names) > 100
    bundle = LineCollection(
        lines, linewidths=0.4 if crowded else 0.9, alpha=0.5 if crowded else 0.9, rasterized=crowded
    )
    if len(gains) and np.ptp(gains) > 0:
        bundle.set(array=gains, cmap=SCALE)
        ax.figure.colorbar(bundle, ax=ax, label="the agent's gain")
    else:
        bundle.set_color(BLUE)
    ax.add_collection(bundle)
