"""The report of a sweep."""

from dataclasses import replace

from swaynet.comparison.selection import Selection, select
from swaynet.comparison.sweep_names import metric_name
from swaynet.comparison.sweep_tables import shown_metrics, sweep_tables, sweep_verdict
from swaynet.plots.sweeps import SWEEP_PLOTS
from swaynet.records.answers import TextTable
from swaynet.records.sweep import ARM, Sweep
from swaynet.reports.page import Callout, PageSection
from swaynet.reports.parts import picture_of, scenario_section
from swaynet.tables.goals import MET

_MOST_FURTHER_METRICS = 6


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
        PageSection("Verdict", [Callout(sweep_verdict(sweep))]),
        PageSection("Plots", pictures=pictures),
        PageSection("Tables", tables=[*sweep_tables(chosen), *described]),
        scenario_section(sweep),
    ]


def _when(chosen: Selection) -> str:
    return "At the worst." if chosen.summary.get("during") else "At the end."
