"""Gaussian mean estimation on the ring: the first row of the paper's Table 1."""

import functools

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from swaynet.comparison.statistics import cell_curves
from swaynet.plots.metrics import STEPS
from swaynet.plots.style import axes, legend, line_style, log_axes
from swaynet.plots.sweeps import plot_curves
from swaynet.records.answers import Picture
from swaynet.records.sweep import Sweep
from swaynet.scenarios.scenario import load
from swaynet.studies.paper.claims import Claim, Estimate, judged
from swaynet.studies.paper.experiment import (
    STRIDES,
    ExperimentResult,
    Reproduction,
    mean_decisions,
    panels,
    runs_at,
    settles,
)
from swaynet.tables.convergence import log_slope
from swaynet.tables.theory_curves import theory_curves

AVERAGE = "population.sensitivity.mean"
_MOST_SENSITIVE = 1.08  # agent 24 of the preset


def gaussian(reproduction: Reproduction) -> ExperimentResult:
    ring, averages = load("ring"), (0.9, 1.01, 1.05, 1.1)
    sides = reproduction.sweep("gaussian-sides", ring, {AVERAGE: averages}, 200_000, 10)
    lone = ring.set({"agents.count": 1, "population.sensitivity": _MOST_SENSITIVE})
    alone = reproduction.sweep("gaussian-alone", lone, {}, 200_000, 10)
    equal = reproduction.sweep(
        "gaussian-rates", ring.set({"population.sensitivity.spread": 0}), {}, 1_000_000, 120
    )

    claims = [
        settles(
            f"At an average sensitivity of {average} the agents "
            f"{'converge' if average < 1 else 'do not converge'}",
            runs_at(sides, {AVERAGE: average}),
            expected=average < 1,
        )
        for average in averages
    ]
    in_ring = [
        abs(run.summary["theta"][-1][0] / run.summary["stable_point"][0] - 1)
        for run in runs_at(sides, {AVERAGE: 0.9})
    ]
    claims += [
        settles(
            f"An agent with sensitivity {_MOST_SENSITIVE} diverges alone", runs_at(alone, {}), expected=False
        ),
        judged(
            "The same agent converges in the ring",
            "its distance ÷ the stable point",
            Estimate.of_mean(in_ring),
            high=0.02,
            long_enough=not reproduction.quick,
        ),
        _rate(reproduction, equal, "The gap falls as 1/k", "gap", -1),
        _rate(reproduction, equal, "The consensus error falls as 1/k²", "consensus_error", -2),
    ]
    return ExperimentResult(
        claims,
        [_sides_picture(reproduction, sides, alone), _rates_picture(reproduction, equal)],
        [
            STRIDES,
            "The mean of 10, the variance of 50 and the spread of 0.2 are our choices, and not the paper's.",
        ],
    )


def draw_mean_decisions(ax: Axes, decisions: pl.DataFrame, key: str, title: str, scale: float = 1) -> None:
    axes(ax, STEPS, "mean decision")
    for index, cell in enumerate(decisions.partition_by(key)):
        ax.plot(cell["steps"], cell["theta_mean"], **line_style(index), label=f"{cell[key][0] * scale:.3g}")
    log_axes(ax)
    legend(ax, title=title)


def _rate(reproduction: Reproduction, done: Sweep, claim: str, metric: str, slope: float) -> Claim:
    last = done.metrics["steps"][-1]
    late = done.metrics.filter(pl.col("steps") >= last / 10).partition_by("seed")
    fit = functools.partial(log_slope, late[0]["steps"].to_numpy())
    estimate = Estimate.of_mean_curve(np.array([run[metric] for run in late]), fit)
    measure = f"log-log slope of the mean, steps {last / 10:,.0f} to {last:,.0f}"
    return judged(claim, measure, estimate, slope - 0.2, slope + 0.2, long_enough=not reproduction.quick)


def _sides_picture(reproduction: Reproduction, sides: Sweep, alone: Sweep) -> Picture:
    figure, (left, right) = panels(2)
    together, single = mean_decisions(sides), mean_decisions(alone)
    draw_mean_decisions(left, together, AVERAGE, "average sensitivity")
    axes(right, STEPS, "decision")
    ring = together.filter(pl.col(AVERAGE) == 0.9)
    right.plot(ring["steps"], ring["theta_mean"], **line_style(0), label="the ring's mean (average 0.9)")
    right.plot(
        single["steps"], single["theta_mean"], **line_style(1), label="its most sensitive agent, alone"
    )
    log_axes(right)
    legend(right)
    caption = (
        "Only an average sensitivity below 1 converges, and then also for an agent that would diverge alone."
    )
    data = pl.concat([together.with_columns(agents=25), single.with_columns(agents=1)], how="diagonal")
    return reproduction.picture("gaussian-sides", figure, caption, data)


def _rates_picture(reproduction: Reproduction, equal: Sweep) -> Picture:
    figure, both = panels(2)
    exact = theory_curves(equal.scenario).filter(pl.col("steps") > 0)
    for ax, metric in zip(both, ("gap", "consensus_error"), strict=True):
        plot_curves(equal, ax, metric=metric)
        ax.plot(exact["steps"], exact[f"exact_{metric}"], "k--", linewidth=1, label="exact expectation")
        legend(ax)
    measured = cell_curves(equal).join(cell_curves(equal, "consensus_error"), on="steps")
    data = pl.concat([measured, exact.cast({"steps": pl.Float64})], how="diagonal")
    caption = (
        "Equal sensitivities of 0.9: means over seeds with 95% intervals. "
        "No bound is drawn, because the paper's own step sizes exceed the caps of Lemmas 3 and 4."
    )
    return reproduction.picture("gaussian-rates", figure, caption, data)
