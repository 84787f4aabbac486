"""The report of one run: its verdict, plots, tables and scenario."""

from collections.abc import Iterator

import polars as pl

from swaynet.analysis import plots
from swaynet.analysis.agents import agent_statistics
from swaynet.analysis.connectivity import b_connectivity
from swaynet.analysis.convergence import rates
from swaynet.analysis.explanation import explain, pace_lines
from swaynet.analysis.links import link_statistics, outages
from swaynet.analysis.page import Section, Table
from swaynet.analysis.reading import has_full_log
from swaynet.analysis.reports.parts import finding_callouts, picture_of, scenario_section
from swaynet.analysis.verdict import verdict
from swaynet.records.run import Run
from swaynet.records.summary import Record


def run_sections(run: Run) -> list[Section]:
    explained, summary = explain(run), run.summary
    # The findings have already told what that warning only suspects.
    warnings = [f"Warning: {text}" for text in summary.warnings if "swaynet explain" not in text]
    lines = [*verdict(summary), *pace_lines(explained), *warnings, *summary.get("notes", [])]
    pictures = [
        *picture_of(plots.plot_decisions, run, "The decisions over time."),
        *picture_of(
            plots.plot_convergence,
            run,
            "Squared distances: of the mean to the stable point, and of the agents to their mean.",
        ),
        *picture_of(plots.plot_loss, run, "The mean decision's loss on the shifted training rows."),
        *picture_of(plots.plot_accuracy, run, "The mean decision's accuracy on the shifted rows."),
        *picture_of(
            plots.plot_graph,
            run,
            "Whose population the result listens to, and where messages are dropped.",
            say=explained.say,
        ),
        *picture_of(plots.plot_messages, run, "The first messages."),
        *picture_of(plots.plot_staleness, run, "How old the values were that the agents used."),
    ]
    return [
        Section("Verdict", finding_callouts(explained), lines),
        Section("Plots", pictures=pictures),
        Section("Tables", tables=list(_run_tables(run, explained))),
        scenario_section(run),
    ]


def _run_tables(run: Run, explained: Record) -> Iterator[Table]:
    names = pl.Series(run.summary.agents)

    def named(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return frame.with_columns(names.gather(frame[column]).alias(column) for column in columns)

    if has_full_log(run):
        agents = agent_statistics(run).drop("agent").insert_column(1, run.agents["gain"])
        if explained.say is not None:
            agents = agents.insert_column(1, pl.Series("say", explained.say))
        yield Table.of("Agents.", agents)
        links = link_statistics(run).sort("dropped", descending=True, maintain_order=True)
        unused = [name for name in links.columns if name.startswith("dropped_") and not links[name].sum()]
        yield Table.of(
            "Links, those with the most drops first.", named(links.drop(unused), "sender", "receiver")
        )
        spells = outages(run, ("cut", "edge_down")).sort("drops", descending=True, maintain_order=True)
        if len(spells):
            yield Table.of("Outages of whole edges, the longest first.", named(spells, "low", "high"))
        caption = (
            "The smallest B for which the delivered messages were B-connected, "
            "and the longest window that was not."
        )
        yield Table.of(caption, b_connectivity(run))
    else:
        yield Table.of("Agents.", run.agents.drop("agent", "mean", strict=False))
        yield Table.of("Links.", named(run.links, "sender", "receiver"))
    yield Table.of("Slopes of log(metric) against log(steps).", rates(run))
