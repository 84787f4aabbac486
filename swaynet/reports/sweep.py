"""The report of a sweep."""

from dataclasses import replace

import polars as pl

from swaynet.comparison.selection import Selection, cell_ranks, select
from swaynet.comparison.statistics import cell_means
from swaynet.comparison.sweep_names import metric_name
from swaynet.comparison.sweep_tables import shown_metrics, sweep_tables, sweep_verdict, with_intervals_as_text
from swaynet.plots.sweeps import SWEEP_PLOTS
from swaynet.primitives.wording import cell_label, counted
from swaynet.records.answers import TextTable
from swaynet.records.sweep import ARM, FAILED, Sweep
from swaynet.reports.commands import report_command
from swaynet.reports.page import Callout, Fold, PageSection
from swaynet.reports.parts import picture_of, scenario_section
from swaynet.tables.goals import MET

_MOST_FURTHER_METRICS = 6
_MOST_UNFOLDED, _MOST_CELLS, _MOST_COMMANDS = 8, 200, 4000


def sweep_sections(sweep: Sweep) -> list[PageSection]:
    chosen = select(sweep)
    heat_map, means, curves = (SWEEP_PLOTS[kind] for kind in ("heat-map", "means", "curves"))
    pictures = [
        *picture_of(heat_map, chosen, _when(chosen)),
        *picture_of(means, chosen, _when(chosen)),
        *picture_of(curves, chosen, "Against steps."),
        *picture_of(curves, chosen, "Against time.", against="time"),
        *picture_of(curves, chosen, "Against messages sent.", against="sent"),
        *(picture_of(curves, chosen, "Against bits sent.", against="bits") if ARM in chosen.keys else ()),
    ]
    seen = (chosen.usual_objective().metric, "consensus_error", "steps_to_goal")
    for name in [name for name in shown_metrics(chosen) if name not in seen][:_MOST_FURTHER_METRICS]:
        caption = (
            "The share of seeds that meet the goal." if name == MET else f"The mean {metric_name(name)}."
        )
        pictures += [*picture_of(curves, chosen, caption, metric=name)] or picture_of(
            means, chosen, caption, metric=name
        )
    for picture in pictures:
        picture.wide = len(chosen.keys) > 2
    for key in chosen.tuned if sweep.summary.tuning else ():
        for picture in picture_of(means, select(chosen.whole, best_over="none"), _when(chosen), against=key):
            pictures.append(replace(picture, wide=len(chosen.whole.keys) > 2))
    arms = [
        [name, ", ".join(f"{key} = {label}" for key, label in changes.items()) or "nothing"]
        for name, changes in sweep.summary.arms.items()
    ]
    described = [TextTable("What each arm changes.", [ARM, "changes"], arms, prose=True)] if arms else []
    return [
        PageSection("Verdict", [Callout(sweep_verdict(sweep))], tables=described),
        _way_to_the_runs(sweep, chosen),
        PageSection("Plots", pictures=pictures),
        PageSection("Tables", tables=sweep_tables(chosen)),
        scenario_section(sweep),
    ]


def _way_to_the_runs(sweep: Sweep, chosen: Selection) -> PageSection:
    """Returns each cell, the best first, with a command for each of its runs, the worst first."""
    objective, runs = chosen.usual_objective(), chosen.results
    metric, ranks = objective.metric, cell_ranks(chosen, objective)
    cells = with_intervals_as_text(cell_means(chosen, [metric])).rows(named=True)
    groups = runs.partition_by(chosen.keys, maintain_order=True) if chosen.keys else [runs] * len(cells)
    order = sorted(range(len(cells)), key=ranks.__getitem__)
    shown = order if len(order) <= _MOST_CELLS else order[: _MOST_CELLS // 2] + order[-_MOST_CELLS // 2 :]
    most, folds = max(_MOST_COMMANDS // max(len(shown), 1), 1), []
    for place in shown:
        own = groups[place].sort(pl.col(metric).cast(pl.Float64) * objective.sign, descending=True)
        commands = [
            (
                f"Seed {row['seed']}: {row['status']}, {metric} {cell_label(row[metric])}",
                report_command(sweep, row["run"]),
            )
            for row in own.filter(pl.col("status") != FAILED).head(most).rows(named=True)
        ]
        name = chosen.name_cell(cells[place], *chosen.tuned) or "all seeds"
        failed = "".join(f", {cells[place][end]:,} {end}" for end in ("stalled", FAILED) if cells[place][end])
        title = f"{order.index(place) + 1}. {name}: {metric} {cells[place][metric]}{failed}"
        folds.append(Fold(title, commands, is_open=len(shown) == 1))
    lines = [
        "The cells are ranked, the best first. Open one for the command that writes each run's own page."
    ]
    if len(shown) < len(order) or any(len(group) > most for group in groups):
        lines.append(
            f"Of {len(order):,} cells it lists {len(shown):,}, each with its {counted(most, 'worst run')} "
            "at most. The column run of results.parquet names the others."
        )
    if sweep.scenario.settings.record.events != "all":
        lines.append(
            "These runs have no full log. To get it, run one's scenario.toml with --set record.events=all."
        )
    return PageSection("Go to a run", lines=lines, folds=folds, is_folded=len(folds) > _MOST_UNFOLDED)


def _when(chosen: Selection) -> str:
    return "At the worst." if chosen.summary.get("during") else "At the end."
