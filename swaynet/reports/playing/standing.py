"""How each agent stands over time: its distance from the point of that time, and its scores."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from swaynet.agents.populations.scorer import USERS
from swaynet.metrics.distances import squared_distances
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.primitives.ticks import TICKS_PER_UNIT, to_ticks
from swaynet.records.run import Run
from swaynet.records.summary import aim_in
from swaynet.reports.playing.frames import framed, places_of
from swaynet.reports.playing.measures import Measure, finite_range
from swaynet.tables.agents import agent_courses, initial_decisions, scores_of_agents
from swaynet.tables.log_pass import Piece, Tally
from swaynet.tables.reading import has_full_log, judged_in, scale_of
from swaynet.tables.timeline import sought_points

_MOST_POINTS, _MOST_SCORES = 400, 8
_AVERAGE, _WORST, _MEAN_MODEL = "the agents on average", "the worst running agent", "the mean model"
_SCORE_CURVES = {
    "accuracy": {"test_accuracy": _MEAN_MODEL, "worst_accuracy": _WORST},
    "test_loss": {"test_loss": _MEAN_MODEL, "worst_loss": _WORST},
}


class Target:
    """What distances are taken from: the point that is sought, or else the last mean decision, or else 0."""

    def __init__(self, run: Run) -> None:
        summary, self.aim = run.summary, aim_in(run.summary)
        sought = summary.get(self.aim.key) if self.aim.worst else None
        self.is_sought = sought is not None or len(run.points) > 0
        self.title, last = self.aim.title, np.array([] if self.is_sought else summary.theta_mean, float)
        if self.is_sought:
            self.times, self.points = sought_points(run)
            self.title += " of that time" * (len(self.times) > 1)
        elif np.abs(last).max(initial=0) < DIVERGENCE / 1e3 and summary.status != "diverged":
            self.title, self.times, self.points = "last mean decision", np.zeros(1), last[None]
        else:
            self.title, self.times, self.points = "", np.zeros(1), np.zeros((1, len(last)))
        self.scales = np.array([scale_of(run, point) if self.title else 1.0 for point in self.points])
        self.scales[np.isnan(self.points).any(axis=1)] = np.nan

    def at(self, times: Floats) -> Ints:
        """Returns which of the `points` holds at each time."""
        return np.searchsorted(self.times, times, "right") - 1

    def measure(self, distances: FloatRows, times: Floats) -> Measure:
        if not self.title:
            worst = max(finite_range(distances)[1], 100)
            return Measure(
                "size of decision", distances, "", 1, worst, True, sentence="Its decision's size is {}"
            )
        shares, sentence = distances / self.scales[self.at(times), None], f"It is {{}} off the {self.title}"
        return Measure(f"distance from the {self.title}", shares, "share", 0.01, 1, True, sentence=sentence)


class Distances(Tally):
    """Each of these agents' distance from the target at each tick, by the decisions in the log.

    The log lacks one that a script sets or that an agent joins with. There the gap that the run kept serves.
    """

    columns = "tick", "agent", "theta"

    def __init__(self, run: Run, agents: Ints, ticks: Ints, target: Target) -> None:
        self._ticks, self._places, self._rows = ticks, places_of(agent=agents), list[Floats]()
        self._points, self._which = target.points, target.at(ticks / TICKS_PER_UNIT)
        self._theta, self._unlogged_since = initial_decisions(run)[agents], np.full(len(agents), np.inf)
        self._kept_at, self._kept = np.array([-np.inf]), np.full((1, len(agents)), np.nan)
        if target.aim.gap in run.agent_metrics.columns:
            times, gaps = agent_courses(run, target.aim.gap)
            self._kept_at, self._kept = np.r_[-np.inf, times], np.vstack([self._kept, gaps[:, agents]])

    def add(self, piece: Piece) -> None:
        changes = pl.col("theta").is_not_null() | pl.col("event").is_in(["set_theta", "join"])
        decided = piece.events.filter(changes).select(self.columns)
        last = framed(decided, self._ticks, self._places).unique(["frame", "place"], keep="last")
        for (frame,), rows in sorted(last.partition_by("frame", as_dict=True).items()):
            self._measure_before(frame)
            unlogged = pl.when(pl.col("theta").is_null()).then(pl.col("tick")).otherwise(np.inf)
            self._unlogged_since[rows["place"]] = rows.select(unlogged).to_numpy()[:, 0] / TICKS_PER_UNIT
            logged = rows.drop_nulls()
            theta = logged["theta"].list.to_array(self._theta.shape[1]).to_numpy()
            self._theta[logged["place"].to_numpy()] = np.where(np.isnan(theta), np.inf, theta)

    def table(self) -> FloatRows:
        self._measure_before(len(self._ticks))
        return np.array(self._rows)

    def _measure_before(self, stop: int) -> None:
        for frame in range(len(self._rows), stop):
            row = np.searchsorted(self._kept_at, self._ticks[frame] / TICKS_PER_UNIT, "right") - 1
            kept = np.where(self._kept_at[row] >= self._unlogged_since, self._kept[row], np.nan)
            with np.errstate(all="ignore"):
                logged = squared_distances(self._theta, self._points[self._which[frame]])
            self._rows.append(np.sqrt(np.where(np.isinf(self._unlogged_since), logged, kept)))


def logs_decisions(run: Run) -> bool:
    return has_full_log(run) and bool(run.settings.record.theta) and len(run.summary.theta_mean) > 0


def badness_at_the_end(run: Run, target: Target) -> Floats:
    """Returns by what the worst of many agents are chosen, or NaN."""
    for score, sign in (("accuracy", -1), ("test_loss", 1)):
        if score in run.agents.columns and run.agents[score].fill_nan(None).count():
            return sign * run.agents[score].to_numpy()
    return _last_distances(run, target)


def distance_by_the_log(
    run: Run, target: Target, agents: Ints, ticks: Ints, table: FloatRows, down: np.ndarray
) -> Measure:
    times = ticks / TICKS_PER_UNIT
    measure, counts = target.measure(table, times), ticks <= to_ticks(run.summary.time)
    if run.server is not None and run.server in agents:
        lines = {"the server": measure.values[:, -1]}
    elif len(agents) == len(run.agents):
        running = np.ma.array(measure.values, mask=down | ~judged_in(run) | np.isnan(measure.values))
        with np.errstate(all="ignore"):
            mean = np.sqrt((running**2).mean(axis=1).filled(np.nan))
        lines = {_AVERAGE: mean, _WORST: running.max(axis=1).filled(np.nan)}
    else:
        measure.curves = _distance_curves(run, target)
        return measure
    measure.curves = {name: np.column_stack([times, line])[counts] for name, line in lines.items()}
    return measure


def distance_as_kept(run: Run, target: Target, agents: Ints) -> Iterator[Measure]:
    """Yields it by the agents' own gaps, or else as it was at the end, if it is known at all."""
    if is_kept := target.aim.gap in run.agent_metrics.columns:
        times, gaps = _thinned(*agent_courses(run, target.aim.gap))
        values = np.sqrt(gaps[:, agents])
    else:
        times, values = np.array([run.summary.time]), _last_distances(run, target)[None, agents]
    if not np.isnan(values).all():
        measure = target.measure(values, times)
        measure.times, measure.curves = times if is_kept else None, _distance_curves(run, target)
        yield measure


def scores(run: Run, agents: Ints) -> Iterator[Measure]:
    """Yields each score over time or, where the run did not keep that, at its end."""
    for name in scores_of_agents(run)[:_MOST_SCORES]:
        if is_kept := name in run.agent_metrics.columns:
            times, values = _thinned(*agent_courses(run, name))
        else:
            times, values = np.zeros(1), run.agents[name].to_numpy()[None]
        own = name.removeprefix(USERS)
        curves = _SCORE_CURVES.get(name, {own: _AVERAGE if run.is_measured else _MEAN_MODEL})
        low, high = finite_range(values[:, agents])
        measure = Measure(own.replace("_", " "), values[:, agents], "", low, high, is_better=own == name)
        if name == "accuracy":
            measure.unit, measure.best, measure.worst = "share", 1, np.floor(10 * min(low, 0.9)) / 10
        measure.is_log = name != "accuracy" and 0 < 20 * low < high
        measure.times, measure.curves = times if is_kept else None, _curves(run, curves)
        yield measure


def _last_distances(run: Run, target: Target) -> Floats:
    with suppress(InputError), np.errstate(all="ignore"):
        if not run.summary.has_large_decisions and (theta := run.decisions) is not None and theta.size:
            theta = theta if run.is_measured else np.where(np.isnan(theta), np.inf, theta)
            return np.sqrt(squared_distances(theta, target.points[-1]))
    return np.sqrt(run.agents["gap"].cast(pl.Float64).to_numpy())


def _distance_curves(run: Run, target: Target) -> dict[str, FloatRows]:
    if target.is_sought:
        curves = _curves(run, {target.aim.error: _AVERAGE, str(target.aim.worst): _WORST})
        squares = {name: (rows[:, 0], rows[:, 1]) for name, rows in curves.items()}
    elif "theta_mean" in run.metrics and len(rows := run.metrics.select("time", "theta_mean").drop_nulls()):
        means = rows["theta_mean"].list.to_array(target.points.shape[1]).to_numpy()
        with np.errstate(all="ignore"):
            squares = {
                "the mean decision": _thinned(
                    rows["time"].to_numpy(), squared_distances(means, target.points[0])
                )
            }
    else:
        return {}
    return {
        name: np.column_stack([times, np.sqrt(line) / target.scales[target.at(times)]])
        for name, (times, line) in squares.items()
    }


def _curves(run: Run, names: dict[str, str]) -> dict[str, FloatRows]:
    """Returns some of the run's metrics, by their names in the legend."""
    if run.server is not None:
        names = {next(iter(names)): "the server"}
    curves = {}
    for metric in filter(run.metrics.columns.__contains__, names):
        rows = run.metrics.select("time", metric).drop_nulls().rows()
        if run.metrics[metric][-1] is None and run.summary.get(metric) is not None:  # a costly score
            rows.append((run.summary.time, run.summary[metric]))
        if rows:
            curves[names[metric]] = np.column_stack(_thinned(*np.array(rows).T))
    return curves


def _thinned(times: Floats, values: np.ndarray) -> tuple[Floats, np.ndarray]:
    kept = np.unique(np.linspace(0, len(times) - 1, min(len(times), _MOST_POINTS)).round().astype(int))
    return times[kept], values[kept]
