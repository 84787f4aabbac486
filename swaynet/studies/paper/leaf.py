"""LEAF's synthetic rows: the last two rows of the paper's Table 1, and its Figure 5."""

import numpy as np
import polars as pl

from swaynet.comparison.statistics import cell_curves
from swaynet.plots.style import legend
from swaynet.plots.sweeps import plot_curves
from swaynet.records.answers import Picture
from swaynet.records.run import Run
from swaynet.records.sweep import Sweep
from swaynet.scenarios.scenario import load
from swaynet.studies.paper.claims import DIFFERS, UNJUDGED, Claim, Estimate, judged
from swaynet.studies.paper.experiment import (
    ExperimentResult,
    Reproduction,
    distance_to_stable_point,
    panels,
    runs_at,
)

_PARTITION = "population.partition"
_FIRST_FACTORS = {0.1: 200, 10: 1}  # a0 by sensitivity
_EARLY = (10, 1000)
_PANELS = ("train_loss", "test_accuracy", "gap")


def leaf(reproduction: Reproduction) -> ExperimentResult:
    sweeps, claims = {}, []
    for sensitivity, a0 in _FIRST_FACTORS.items():
        scenario = load("leaf").set({"population.sensitivity": sensitivity, "agents.step_size.a0": a0})
        done = sweeps[sensitivity] = reproduction.sweep(
            f"leaf-{sensitivity}", scenario, {_PARTITION: ("own", "pooled")}, 50_000, 8
        )
        pairs = list(zip(*(runs_at(done, {_PARTITION: name}) for name in ("own", "pooled")), strict=True))
        claims.append(
            judged(
                f"At {sensitivity} own and pooled rows end at the same point",
                "their distance ÷ its norm",
                Estimate.of_mean([_distance(own, pooled) for own, pooled in pairs]),
                high=0.1,
                long_enough=not reproduction.quick,
            )
        )
        claims += (
            _head_start(reproduction, pairs) if sensitivity < 1 else [_existence([own for own, _ in pairs])]
        )
    remarks = [
        "Each seed draws its own rows. An agent has 100 to train on, and 33 more join the common test rows. "
        "The ridge of 1e-4 is our choice.",
        *(
            f"At {sensitivity} the runs end at a distance of "
            f"{distance_to_stable_point(runs_at(done, {_PARTITION: 'own'}))} "
            "times the stable point's norm from it."
            for sensitivity, done in sweeps.items()
            if not done.results["gap"].has_nulls()
        ),
    ]
    return ExperimentResult(claims, [_figure_5(reproduction, sweeps)], remarks)


def _distance(own: Run, pooled: Run) -> float:
    one, other = np.array(own.summary.theta_mean), np.array(pooled.summary.theta_mean)
    return float(np.linalg.norm(one - other) / np.linalg.norm(other))


def _head_start(reproduction: Reproduction, pairs: list[tuple[Run, Run]]) -> list[Claim]:
    early, fading = [], []
    for own, pooled in pairs:
        excess = own.metrics["train_loss"] - pooled.metrics["train_loss"]
        early.append(excess.filter(own.metrics["steps"].is_between(*_EARLY)).to_numpy().mean())
        fading.append(abs(early[-1]) - abs(excess[-1]))
    measure = f"own − pooled training loss, steps {_EARLY[0]} to {_EARLY[1]:,}"
    return [
        judged("At 0.1 pooled rows are faster early", measure, Estimate.of_mean(early), low=0),
        judged(
            "At 0.1 that lead fades",
            "its early size − its final size",
            Estimate.of_mean(fading),
            low=0,
            long_enough=not reproduction.quick,
        ),
    ]


def _existence(runs: list[Run]) -> Claim:
    """Judges whether a stable point exists. A root that is found shows it, and a failed search nothing."""
    found = [run.summary.stable_point is not None for run in runs]
    share = Estimate.of_mean(found)
    measure = "share of seeds for which the root finder finds one"
    return Claim(
        "At 10 a stable point may not exist", measure, "below 1", share, DIFFERS if all(found) else UNJUDGED
    )


def _figure_5(reproduction: Reproduction, sweeps: dict[float, Sweep]) -> Picture:
    figure, six = panels(3, rows=2)
    data = []
    for row, (sensitivity, done) in enumerate(sweeps.items()):
        for ax, metric in zip(six[3 * row :], _PANELS, strict=False):
            legend(plot_curves(done, ax, metric=metric), title=f"rows, at sensitivity {sensitivity}")
        curves = pl.concat([cell_curves(done, metric) for metric in _PANELS], how="align")
        data.append(curves.select(pl.lit(sensitivity, pl.Float64).alias("sensitivity"), pl.all()))
    caption = (
        "Figure 5: each agent's own rows against pooled rows, at sensitivities 0.1 and 10. "
        "Bands are 95% intervals."
    )
    return reproduction.picture("leaf-figure-5", figure, caption, pl.concat(data))
