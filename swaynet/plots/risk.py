"""The risk as a curve, and where runs end on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from swaynet.plots.style import COLOURS, MARKERS, axes, escaped, legend
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run, RunLike, open_run
from swaynet.tables.reading import judged_in, means_of, model_of
from swaynet.theory.optimum import Landscape, landscape_of

_POINTS = 61
_MARGIN = 0.3
_DASHES = {"stable point": "--", "optimum": ":"}


def plot_risk(runs: RunLike | Mapping[str, RunLike], ax: Axes | None = None) -> Axes:
    """Draws the risk along the line through the stable point and the optimum, and where the run ends.

    A run that ends beside the line is drawn at the nearest place on it, with its own risk.

    Args:
        runs: a run or its folder, or a dict of several with one population, by their labels.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> plot_risk(sw.run(sw.load("pricing").set({"steps": 4})), Figure().subplots()).get_ylabel()
    'risk'
    """
    given = runs if isinstance(runs, Mapping) else {"the run's end": runs}
    opened = {label: open_run(run) for label, run in given.items()}
    ends = {label: run.summary for label, run in opened.items() if run.summary.status != "diverged"}
    if not opened:
        raise InputError("runs: there are none. Give a run, or a dict of runs by their labels.")
    first = next(iter(opened.values()))
    if len({(str(run.summary.stable_point), len(run.summary.theta_mean)) for run in opened.values()}) > 1:
        raise InputError("runs: their stable points differ, and so do their risks. Plot each by itself.")
    landscape = _landscape(first)
    known = {"stable point": first.summary.stable_point, "optimum": landscape.optimum.theta}
    points = {name: np.array(theta, float) for name, theta in known.items() if theta is not None}
    means = [np.array(summary.theta_mean, float) for summary in ends.values()]
    start = np.array(first.metrics["theta_mean"][0], float)
    origin, axis, title = _line({**points, **dict(zip(ends, means, strict=True)), "start": start})
    places = [float((theta - origin) @ axis) for theta in [*points.values(), *means] or [start]]
    reach = _MARGIN * (np.ptp(places) or 1 + abs(places[0]))
    grid = np.linspace(min(places) - reach, max(places) + reach, _POINTS)

    ax = axes(ax, title, "risk")
    with np.errstate(all="ignore"):
        ax.plot(grid, [landscape.risk(origin + place * axis) for place in grid], color="0.55")
        for name, place in zip(points, places, strict=False):
            ax.axvline(place, color="black", linestyle=_DASHES[name], linewidth=1.2, label=name)
        for index, (label, mean) in enumerate(zip(ends, means, strict=True)):
            style: dict[str, Any] = {"color": COLOURS[index % len(COLOURS)], "label": escaped(label)}
            style |= {"marker": MARKERS[index % len(MARKERS)], "markersize": 10, "markeredgewidth": 2}
            ax.plot((mean - origin) @ axis, landscape.risk(mean), linestyle="", fillstyle="none", **style)
    for label in opened.keys() - ends.keys():
        ax.plot([], [], linestyle="", label=escaped(f"{label}: diverged"))
    legend(ax)
    return ax


def _landscape(run: Run) -> Landscape:
    """Returns the risk of the run's populations as they were at its end."""
    model, stable = model_of(run), run.summary.stable_point
    if model is None:
        raise InputError(
            "The risk needs the run's population, whose code or files are not at hand. Plot the metric risk."
        )
    population: Any = model.population
    if population.linear_model():
        population = replace(population, means=means_of(run))
    judged = judged_in(run)
    gains = run.agents["gain"].to_numpy()[judged]
    population = population if judged.all() else population.of_agents(np.flatnonzero(judged))
    found = landscape_of(population, gains, None if stable is None else np.array(stable))
    if found is None and run.summary.get("risk") is not None:
        raise InputError("A classifier has no known optimum to draw its risk through. Plot the metric risk.")
    if found is None:
        raise InputError("This population has no risk to draw. Give it a loss(self, theta, sample).")
    return found


def _line(points: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, str]:
    """Returns the origin, direction and title of the line through the first two points that differ."""
    first, origin = next(iter(points.items()))
    if len(origin) == 1:
        return np.zeros(1), np.ones(1), "decision"
    ways = ((name, point - origin) for name, point in points.items() if not np.allclose(point, origin))
    second, way = next(ways, ("diagonal", np.ones(len(origin))))
    return origin, way / np.linalg.norm(way), f"distance from {first}, towards {second}"
