"""The report of a sweep."""

from swaynet.analysis import plots
from swaynet.analysis.page import Callout, Section, Table
from swaynet.analysis.reports.parts import picture_of, scenario_section
from swaynet.analysis.sweep_tables import sweep_tables, sweep_verdict
from swaynet.records.sweep import Sweep


def sweep_sections(sweep: Sweep) -> list[Section]:
    pictures = [
        *picture_of(plots.plot_heat_map, sweep, "The mean over seeds at the end."),
        *picture_of(plots.plot_means, sweep, "Means over seeds at the end, with 95% intervals."),
        *picture_of(plots.plot_curves, sweep, "Means over seeds against steps, with 95% intervals."),
        *picture_of(plots.plot_curves, sweep, "The same against time.", against="time"),
        *picture_of(plots.plot_curves, sweep, "The same against messages sent.", against="sent"),
    ]
    if "test_accuracy" in sweep.results.columns:
        pictures += picture_of(
            plots.plot_curves, sweep, "Test accuracy on the shifted rows.", metric="test_accuracy"
        )
    first, *rest = sweep_verdict(sweep)
    return [
        Section("Verdict", [Callout(first)], rest),
        Section("Plots", pictures=pictures),
        Section("Tables", tables=[Table.of(caption, frame) for caption, frame in sweep_tables(sweep)]),
        scenario_section(sweep),
    ]
