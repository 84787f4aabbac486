"""Spam classification on Spambase: the second row of the paper's Table 1, and its Figure 4."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from swaynet.agents.populations.expectations import SCORES
from swaynet.comparison.statistics import cell_curves
from swaynet.plots.style import legend, line_style
from swaynet.plots.sweeps import plot_curves
from swaynet.records.sweep import Sweep
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import Scenario, load
from swaynet.studies.paper.claims import Claim, Estimate, judged
from swaynet.studies.paper.experiment import (
    ExperimentResult,
    Reproduction,
    distance_to_stable_point,
    panels,
    runs_at,
)
from swaynet.studies.paper.gaussian import AVERAGE
from swaynet.theory.stable_point import stable_point

# Test accuracy of DSGD-GD, and of the optimum that ignores the shift, read by eye from the authors' slides.
_SLIDES = {0.01: (0.93, 0.92), 0.1: (0.90, 0.79), 1: (0.84, 0.63)}
_READING_ERROR = 0.03
_DIRECTIONS = {"raise": ("spam", ""), "lower": ("spam-lower", ", with scores lowered")}
_PANELS = (*SCORES, "gap")


def spam_scenario(reproduction: Reproduction) -> Scenario:
    return load("spam").set({"population.file": reproduction.spambase})


def spam(reproduction: Reproduction) -> ExperimentResult:
    figure, eight = panels(len(_PANELS), rows=2)
    claims, tables = [], []
    for row, (response, (name, aside)) in enumerate(_DIRECTIONS.items()):
        scenario = spam_scenario(reproduction).set({"population.response": response})
        done = reproduction.sweep(name, scenario, {AVERAGE: list(_SLIDES)}, 100_000, 8)
        blind = pl.DataFrame(
            [_blind_optimum(done, *run) for run in done.results.select(AVERAGE, "seed").rows()]
        )
        claims += [
            claim._replace(claim=claim.claim + aside)
            for claim in _claims(done, blind, not reproduction.quick)
        ]
        drawn = _draw(eight[row * len(_PANELS) :][: len(_PANELS)], done, blind, f"{response}: sensitivity")
        tables.append(drawn.with_columns(response=pl.lit(response)))
    caption = (
        "Figure 4: loss, accuracy and gap on Spambase, with a shift that raises scores (above) and one that "
        "lowers them (below). Dashed: the optimum that ignores the shift, on shifted data."
    )
    remarks = [
        "The accuracies that the claims name are read by eye from the authors' slides. We do not know their "
        "preprocessing: standardised columns, a ridge of 1e-4 and no intercept are our untuned choices.",
        "The shift is shown in both directions. First it raises each row's score, as the preset does. "
        'Then it lowers it (population.response = "lower"). We found that second reading after seeing the '
        "authors' figures, so where it agrees with them, that is weaker evidence. Nothing else was changed.",
        "The paper estimates the stable point by repeated descent. Ours comes from a root finder. "
        "Each seed has its own split into training and test rows.",
    ]
    return ExperimentResult(
        claims, [reproduction.picture("spam-figure-4", figure, caption, pl.concat(tables))], remarks
    )


def _claims(done: Sweep, blind: pl.DataFrame, long_enough: bool) -> list[Claim]:
    claims = []
    for average, readings in _SLIDES.items():
        ours, theirs = (
            table.filter(pl.col(AVERAGE) == average)["test_accuracy"] for table in (done.results, blind)
        )
        claim = f"At {average} DSGD-GD beats the optimum that ignores the shift"
        claims.append(
            judged(
                claim,
                "difference in test accuracy",
                Estimate.of_mean(ours - theirs),
                low=0,
                long_enough=long_enough,
            )
        )
        for who, accuracies, reading in zip(
            ("DSGD-GD", "the optimum that ignores the shift"), (ours, theirs), readings, strict=True
        ):
            claim = f"At {average} {who} scores about {reading:.2f}"
            band = (reading - _READING_ERROR, reading + _READING_ERROR)
            claims.append(judged(claim, "test accuracy", Estimate.of_mean(accuracies), *band, long_enough))
    distance = distance_to_stable_point(runs_at(done, {AVERAGE: 1}))
    claim = "At 1 DSGD-GD seems unable to reach the stable point"
    claims.append(
        judged(claim, "distance ÷ the stable point's norm", distance, low=0.05, long_enough=long_enough)
    )
    return claims


def _blind_optimum(done: Sweep, average: float, seed: int) -> dict[str, float | None]:
    """Scores the optimum of the unshifted rows, on the rows as it shifts them."""
    model = build(done.scenario.set({AVERAGE: average, "seed": seed}))
    population, gains = model.population, model.influence.gains
    optimum, target = stable_point(population, 0 * gains).theta, stable_point(population, gains).theta
    row: dict[str, float | None] = {AVERAGE: average, "seed": seed, **dict.fromkeys(_PANELS, np.nan)}
    if optimum is None or (expectations := population.exact_expectations(gains)) is None:
        return row
    gap = np.nan if target is None else float(np.square(optimum - target).sum())
    return row | expectations.scores(optimum) | {"gap": gap}


def _draw(four: list[Axes], done: Sweep, blind: pl.DataFrame, title: str) -> pl.DataFrame:
    levels = blind.group_by(AVERAGE, maintain_order=True).agg(pl.col(_PANELS).mean())
    for ax, metric in zip(four, _PANELS, strict=True):
        plot_curves(done, ax, metric=metric)
        for line in ax.lines:
            line.set_linestyle("-")
        for index, level in enumerate(levels[metric]):
            ax.axhline(level, color=line_style(index)["color"], linestyle="--", linewidth=1.1)
        legend(ax, title=title)
    four[0].set_yscale("log")
    curves = pl.concat([cell_curves(done, metric) for metric in _PANELS], how="align")
    return curves.join(levels.rename({name: f"{name}_ignoring_shift" for name in _PANELS}), on=AVERAGE)
