"""The report of a sweep."""

from swaynet.comparison.selection import select
from swaynet.comparison.sweep_names import metric_name
from swaynet.comparison.sweep_tables import shown_metrics, sweep_tables, sweep_verdict
from swaynet.plots.sweeps import SWEEP_PLOTS
from swaynet.records.sweep import Sweep
from swaynet.reports.page import Callout, PageSection
from swaynet.reports.parts import picture_of, scenario_section
from swaynet.tables.goals import MET

_MOST_FURTHER_METRICS = 6


def sweep_sections(sweep: Sweep) -> list[PageSection]:
    chosen = select(sweep)
    heat_map, means, curves = (SWEEP_PLOTS[kind] for kind in ("heat-map", "means", "curves"))
    pictures = [
        *picture_of(heat_map, chosen, "At the end."),
        *picture_of(means, chosen, "At the end."),
        *picture_of(curves, chosen, "Against steps."),
        *picture_of(curves, chosen, "Against time.", against="time"),
        *picture_of(curves, chosen, "Against messages sent.", against="sent"),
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
    return [
        PageSection("Verdict", [Callout(sweep_verdict(sweep))]),
        PageSection("Plots", pictures=pictures),
        PageSection("Tables", tables=sweep_tables(chosen)),
        scenario_section(sweep),
    ]
