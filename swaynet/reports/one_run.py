"""The report of one run: its verdict, plots, tables and scenario."""

from collections.abc import Iterator

import polars as pl

from swaynet import plots
from swaynet.diagnosis.answer import Explanation
from swaynet.diagnosis.explanation import explain
from swaynet.diagnosis.recoveries import FaultReruns
from swaynet.plots.causes import draw_recovery
from swaynet.plots.decisions import tallies_for_decisions
from swaynet.plots.messages import usual_span
from swaynet.records.answers import Picture, TextTable
from swaynet.records.course import worst_in_words
from swaynet.records.run import Run
from swaynet.records.summary import aim_in
from swaynet.records.verdict import verdict
from swaynet.reports.page import PageSection
from swaynet.reports.parts import answer_callout, measured_callout, picture_of, scenario_section
from swaynet.reports.player import player_section
from swaynet.tables.agents import Staleness, Waits, agent_statistics, scores_of_agents
from swaynet.tables.connectivity import Deliveries, b_connectivity
from swaynet.tables.convergence import rates
from swaynet.tables.goals import GoalsLike
from swaynet.tables.links import (
    QUEUE_POINTS,
    TIME_IN_LINE,
    QueueWaits,
    Traffic,
    link_statistics,
    transit_times,
)
from swaynet.tables.log_pass import Tally
from swaynet.tables.outages import EdgeOutages, outages
from swaynet.tables.reading import graph_of, has_full_log
from swaynet.tables.waits.longest import longest_chain

_FOR_RECOVERY = 0.25  # of the budget
MOST_AGENTS = 10_000
_LEFT_OUT = (
    f"With over {MOST_AGENTS:,} agents, the plots of the graph and its messages, and the log's tables, are "
    "left out. `swaynet plot` and sw.analysis give them."
)
_OUTAGES = "cut", "edge_down", "crashed"
_MOST_OWN_METRICS = 6


def run_sections(run: Run, budget: float, goal: GoalsLike, metric: str | None) -> list[PageSection]:
    player, summary = player_section({run.summary["name"]: run}, others=_tallies(run)), run.summary
    explained = (
        None
        if run.is_measured
        else explain(run, budget=budget * (1 - _FOR_RECOVERY), goal=goal, metric=metric)
    )
    # The findings have already told what that warning only suspects.
    warnings = [f"Warning: {text}" for text in summary.warnings if text != summary.bias_warning]
    if explained and any(one.kind == "older-model" for one in explained.details):
        budget = 0  # so that no table sets reruns beside the stored numbers
        warnings.append("All below shows the run as it was stored.")
    traces = FaultReruns(run, budget * _FOR_RECOVERY)
    pictures, left_out = list(_pictures(run, explained, traces)), [_LEFT_OUT] * _is_large(run)
    return [
        PageSection("Verdict", [answer_callout(explained) if explained else measured_callout(run)], warnings),
        player,
        PageSection(
            "How it ended",
            lines=[*verdict(summary, in_full=True), *worst_in_words(summary, run.course), *summary.notes],
            is_folded=True,
        ),
        PageSection("Plots", lines=left_out, pictures=pictures, is_folded=True),
        PageSection("Tables", tables=[*_faults(run, traces), *_run_tables(run, explained)], is_folded=True),
        *([] if run.is_measured else [scenario_section(run)]),
    ]


def _is_large(run: Run) -> bool:
    return len(run.summary.agents) > MOST_AGENTS


def _has_queues(run: Run) -> bool:
    return bool(run.links.select(TIME_IN_LINE).to_series().sum())


def _tallies(run: Run) -> list[Tally]:
    """Returns all that the verdict, the plots and the tables need from the log."""
    if not has_full_log(run):
        return []
    always: list[Tally] = [Waits(run), *tallies_for_decisions(run)]
    if _is_large(run):
        return always
    queues = [QueueWaits(run, QUEUE_POINTS)] if _has_queues(run) else []
    return [*always, *queues, Staleness(run), Traffic(run), EdgeOutages(run, _OUTAGES), Deliveries(run)]


def _pictures(run: Run, explained: Explanation | None, traces: FaultReruns) -> Iterator[Picture]:
    against = "time" if traces.spells else "steps"
    say = explained and explained.say
    if explained and explained.causes:
        caption = "What each cause accounts for, by a rerun without it."
        yield from picture_of(plots.plot_causes, explained, caption)
    yield from picture_of(plots.plot_decisions, run, "The decisions over time.")
    caption = (
        "Squared distances: of the mean and of the farthest running agent to the "
        f"{aim_in(run.summary).title}, and of the agents to their mean."
    )
    yield from picture_of(plots.plot_convergence, run, caption, against=against)
    if run.summary.get("optimum") not in (None, run.summary.stable_point):
        yield from picture_of(plots.plot_risk, run, "The risk of each decision, and where the run ends.")
    if any(trace is not None for trace in traces.without.values()):
        yield from picture_of(draw_recovery, traces, "The run, and the same run without each fault.")
    tested = ", and the test losses" if "task" in run.summary else ""
    caption = f"The mean decision's loss on the shifted training rows{tested}."
    yield from picture_of(plots.plot_loss, run, caption, against=against)
    caption = "Accuracy on the shifted rows: of the mean decision, and of the agents' own."
    yield from picture_of(plots.plot_accuracy, run, caption, against=against)
    for score in scores_of_agents(run)[:2]:
        yield from picture_of(plots.plot_agents, run, "Each agent's own, over time.", metric=score)
    yield from picture_of(plots.plot_classes, run, "Each agent's training rows, by class.")
    for metric in run.summary.own_metrics[:_MOST_OWN_METRICS]:
        source = (
            "the agents log it, on average"
            if run.is_measured
            else "the algorithm or the population reports it"
        )
        caption = f"{metric}, as {source}."
        yield from picture_of(plots.plot_metric, run, caption, metric=metric, against=against)
    if _is_large(run):
        return
    links, delays = run.links, transit_times(run)
    uneven = len(delays) > 0 and delays.max() > 1.01 * delays.min()
    captions = {"loss": "where messages are dropped", "delay": "how long messages take"}
    for colour in (["loss"] if links["dropped"].sum() or not uneven else []) + (["delay"] if uneven else []):
        nodes = "The graph" if say is None else "Each agent's say (its influence) in the run's last quarter"
        caption = f"{nodes}, and {captions[colour]}."
        yield from picture_of(plots.plot_graph, run, caption, say=say, colour=colour)
    if len(run.nodes):
        yield from picture_of(plots.plot_underlay, run, "The cables with their load, and the agents' places.")
    if run.pipes["full"].sum():
        yield from picture_of(plots.plot_pipes, run, "The links, ports and cables that were fullest.")
    if _has_queues(run):
        yield from picture_of(plots.plot_queues, run, "The queues of the most crowded links.")
    yield from _messages(run, explained, traces)
    yield from picture_of(plots.plot_staleness, run, "How old the values were that the agents used.")


def _messages(run: Run, explained: Explanation | None, traces: FaultReruns) -> Iterator[Picture]:
    """Yields the plot of messages around the first cause's agents, and as it begins."""
    cause = explained.causes[0] if explained and explained.causes else None
    graph, start, caption = graph_of(run), 0.0, "The first messages."
    involved = [graph.index_of[name] for name in cause.agents[:4]] if cause else []
    near = [other for agent in involved for other in graph.neighbours(agent)[:8].tolist()]
    agents = sorted(
        list(dict.fromkeys([*filter(None, [run.server]), *involved, *near, *range(min(graph.count, 8))]))[:8]
    )
    length = usual_span(run)
    for spell in traces.spells:
        if cause and spell.key == cause.key and spell.spans[0, 0]:
            start, caption = max(spell.spans[0, 0] - length / 2, 0), f"The messages as {spell.title} begins."
    if has_full_log(run) and (wait := longest_chain(run)) and wait[2] - wait[1] > length / 2:
        agents, caption = sorted(wait[0][:8]), "The messages around the longest wait, along its chain."
        start, length = max(wait[1] - (wait[2] - wait[1]) / 8, 0), 1.3 * (wait[2] - wait[1])
    yield from picture_of(plots.plot_messages, run, caption, agents=agents, between=(start, start + length))


def _faults(run: Run, traces: FaultReruns) -> Iterator[TextTable]:
    if run.settings.faults:
        caption = (
            "Faults, each against the same run without it. The worst excess is the most error that it added, "
            "and the recovery time runs from its end until the two stay close."
        )
        yield TextTable.of(f"{caption} {traces.remark}".strip(), traces.table().drop("worst_error"))


def _run_tables(run: Run, explained: Explanation | None) -> Iterator[TextTable]:
    names = pl.Series(run.summary.agents)

    def named(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        return frame.with_columns(names.gather(frame[column]).alias(column) for column in columns)

    if has_full_log(run) and not _is_large(run):
        agents = agent_statistics(run).drop("agent").insert_column(1, run.agents["gain"])
        if explained and explained.say is not None:
            agents = agents.insert_column(1, pl.Series("say", explained.say))
        idle = [name for name in ("down", "awaited", "missed") if not agents[name].sum()]
        idle += [name for name in ("gain", "gap") if run.is_measured]
        yield TextTable.of("Agents.", agents.drop(idle))
        links = link_statistics(run).sort("dropped", descending=True, maintain_order=True)
        optional = [name for name in links.columns if name.startswith(("dropped_", "queued_", "resent"))]
        unused = [name for name in optional if not links[name].sum()]
        yield TextTable.of(
            "Links, those with the most drops first.", named(links.drop(unused), "sender", "receiver")
        )
        spells = outages(run, _OUTAGES).sort("drops", descending=True, maintain_order=True)
        if len(spells):
            yield TextTable.of("Outages of whole edges, the longest first.", named(spells, "low", "high"))
        caption = (
            "The smallest B for which the delivered messages were B-connected, "
            "and the longest window that was not."
        )
        yield TextTable.of(caption, b_connectivity(run))
    else:
        yield TextTable.of("Agents.", run.agents.drop("agent", "mean", strict=False))
        yield TextTable.of("Links.", named(run.links, "sender", "receiver"))
    if len(pipes := run.pipes.drop_nulls("full").drop("kind", "start", "end")):
        yield TextTable.of(
            "Pipes, the fullest first.", pipes.sort("full", descending=True, maintain_order=True)
        )
    yield TextTable.of("Slopes of log(metric) against log(steps).", rates(run))
