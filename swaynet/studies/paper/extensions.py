"""The paper's two extensions, for which it has no experiment: changing graphs, and all-agent influence."""

import itertools
import math

import numpy as np
import polars as pl

from swaynet.comparison.statistics import cell_curves
from swaynet.plots.style import legend
from swaynet.plots.sweeps import plot_curves
from swaynet.scenarios.scenario import load
from swaynet.studies.paper.claims import Estimate, judged
from swaynet.studies.paper.experiment import (
    STRIDES,
    ExperimentResult,
    Reproduction,
    distance_to_stable_point,
    mean_decisions,
    panels,
    runs_at,
    settles,
)
from swaynet.studies.paper.gaussian import AVERAGE, draw_mean_decisions
from swaynet.studies.thresholds import threshold

_B = "network.schedule.b"
_ROOT_N = math.sqrt(25)


def b_connected(reproduction: Reproduction) -> ExperimentResult:
    values = (1, 2, 5, 10)
    done = reproduction.sweep("b-connected", load("b-connected"), {_B: values}, 200_000, 20)
    claims = [
        judged(
            f"With B = {b} the agents still converge",
            "distance ÷ the stable point",
            distance_to_stable_point(runs_at(done, {_B: b})),
            high=0.02,
            long_enough=not reproduction.quick,
        )
        for b in values
    ]
    errors = [done.results.filter(pl.col(_B) == b)["consensus_error"] for b in values]
    least_rise = np.min([later / earlier for earlier, later in itertools.pairwise(errors)], axis=0)
    measure = "least ratio of consensus errors from one B to the next"
    claims.append(
        judged("A larger B leaves the agents further apart", measure, Estimate.of_mean(least_rise), low=1)
    )
    figure, both = panels(2)
    for ax, metric in zip(both, ("gap", "consensus_error"), strict=True):
        legend(plot_curves(done, ax, metric=metric), title="B")
    data = cell_curves(done).join(cell_curves(done, "consensus_error"), on=[_B, "steps"])
    caption = "A ring in which each edge exists in one slot out of B. Bands are 95% intervals."
    remark = "Lemmas 8 and 9 are a sketch whose noise term lacks a factor B, so neither is drawn."
    return ExperimentResult(claims, [reproduction.picture("b-connected", figure, caption, data)], [remark])


def all_influence(reproduction: Reproduction) -> ExperimentResult:
    preset, gains = load("all-influence"), (0.8, 0.95, 1.05, 1.2)
    averages = [round(gain / _ROOT_N, 6) for gain in gains]
    done = reproduction.sweep("all-influence", preset, {AVERAGE: averages}, 200_000, 10)
    claims = [
        settles(
            f"At √n·avg ε = {gain} the agents {'converge' if gain < 1 else 'do not converge'}",
            runs_at(done, {AVERAGE: average}),
            expected=gain < 1,
        )
        for gain, average in zip(gains, averages, strict=True)
    ]
    uneven = reproduction.sweep(
        "all-influence-uneven", preset.set({"population.sensitivity.spread": 0.9}), {}, 200_000, 10
    )
    competitive = np.linalg.norm(runs_at(uneven, {})[0].agents["gain"].to_numpy()) / _ROOT_N
    claim = f"They converge where competing agents need not: √(Σε²) = {competitive:.2f}"
    claims.append(settles(claim, runs_at(uneven, {}), expected=True))
    found = threshold(
        preset.set({"steps": reproduction.steps(50_000)}),
        AVERAGE,
        (0.1, 0.33),
        workers=reproduction.workers.count,
        cluster=reproduction.workers.cluster,
    )
    bracket = Estimate(*(np.array([found.threshold, found.low, found.high], float) * _ROOT_N).tolist())
    claims.append(
        judged("Stability is lost at avg ε = 1/√n", "√n × the bisected threshold", bracket, 0.99, 1.01)
    )

    figure, (left, right) = panels(2)
    decisions = mean_decisions(done)
    draw_mean_decisions(left, decisions, AVERAGE, "√n × average sensitivity", _ROOT_N)
    plot_curves(done, right, metric="consensus_error")
    for line, gain in zip(right.lines, gains, strict=True):
        line.set_label(f"{gain:g}")
    legend(right, title="√n × average sensitivity")
    data = decisions.join(cell_curves(done, "consensus_error"), on=[AVERAGE, "steps"])
    caption = "Every population reacts to every agent: convergence ends at √n·avg ε = 1."
    remark = (
        "The paper gives this condition (Corollary 1), but no proof of convergence, so no bound is drawn."
    )
    return ExperimentResult(
        claims, [reproduction.picture("all-influence", figure, caption, data)], [STRIDES, remark]
    )
