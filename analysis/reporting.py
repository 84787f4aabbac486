"""Reports: one page for a run, for several runs side by side, or for a sweep."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from swaynet.analysis import plots
from swaynet.analysis.agents import agent_statistics
from swaynet.analysis.connectivity import b_connectivity
from swaynet.analysis.convergence import rates
from swaynet.analysis.explanation import explain
from swaynet.analysis.findings.finding import set_options
from swaynet.analysis.links import link_statistics, outages
from swaynet.analysis.page import Callout, Picture, Section, Table, check_page_path, write_page
from swaynet.analysis.plots.metrics import plot_side_by_side
from swaynet.analysis.plots.saving import Plot, drawn
from swaynet.analysis.reading import has_full_log
from swaynet.analysis.sweep_tables import sweep_tables, sweep_verdict
from swaynet.analysis.verdict import verdict
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import cell_label, number, point
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.records.sweep import Sweep, open_results
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.plain import flattened, storable

_MILD = ("slowed", "on-its-way", "no-log", "no-prediction", "other-rule", "cut-short")
_LONGEST_LISTING = 20_000


def report(sources: Any, out: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Writes one HTML file that needs no network, for a run, a list of runs, or a sweep."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    opened, path = [open_results(source) for source in listed], check_page_path(out, force)
    runs = [results for results in opened if isinstance(results, Run)]
    if len(opened) == 1 and isinstance(opened[0], Sweep):
        write_page(path, f"Sweep: {opened[0].summary['name']}", _sweep_sections(opened[0]))
    elif not runs or len(runs) < len(opened):
        raise InputError("A report covers one sweep, or one or more runs. Give a sweep alone.")
    elif len(runs) == 1:
        write_page(path, f"Run: {runs[0].summary['name']}", _run_sections(runs[0]))
    else:
        write_page(path, f"{len(runs)} runs side by side", _comparison_sections(runs))
    return path


def _run_sections(run: Run) -> list[Section]:
    explained, summary = explain(run), run.summary
    # The findings have already told what that warning only suspects.
    warnings = [f"Warning: {text}" for text in summary.warnings if "swaynet explain" not in text]
    lines = [*verdict(summary), *_say_line(explained), *warnings, *summary.get("notes", [])]
    pictures = [
        *_picture(plots.plot_decisions, run, "The decisions over time."),
        *_picture(
            plots.plot_convergence,
            run,
            "Squared distances: of the mean to the stable point, and of the agents to their mean.",
        ),
        *_picture(plots.plot_loss, run, "The mean decision's loss on the shifted training rows."),
        *_picture(plots.plot_accuracy, run, "The mean decision's accuracy on the shifted rows."),
        *_picture(
            plots.plot_graph,
            run,
            "Whose population the result listens to, and where messages are dropped.",
            say=explained.say,
        ),
        *_picture(plots.plot_messages, run, "The first messages."),
        *_picture(plots.plot_staleness, run, "How old the values were that the agents used."),
    ]
    return [
        Section("Verdict", _callouts(explained), lines),
        Section("Plots", pictures=pictures),
        Section("Tables", tables=list(_run_tables(run, explained))),
        _scenario_section(run),
    ]


def _callouts(explained: Record, prefix: str = "") -> list[Callout]:
    tones = {"healthy": "good", **dict.fromkeys(_MILD, "plain")}
    return [
        Callout(prefix + one.text, tones.get(one.kind, "bad"), set_options(one.remedy))
        for one in explained.details
    ]


def _say_line(explained: Record) -> list[str]:
    if explained.pace is None:
        return []
    predicted = "none" if explained.predicted_point is None else point(explained.predicted_point)
    return [
        f"Pace {explained.pace:.2f}; effective sensitivity {number(explained.effective_sensitivity, 3)}; "
        f"predicted point: {predicted}."
    ]


def _picture(plot: Plot, results: Any, caption: str, **options: Any) -> Iterator[Picture]:
    with contextlib.suppress(InputError):  # the plot does not apply to these results
        yield Picture(drawn(plot, results, **options), caption)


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
            "The smallest B for which the delivered messages were B-connected, and the longest window that "
            "was not."
        )
        yield Table.of(caption, b_connectivity(run))
    else:
        yield Table.of("Agents.", run.agents.drop("agent", "mean", strict=False))
        yield Table.of("Links.", named(run.links, "sender", "receiver"))
    yield Table.of("Slopes of log(metric) against log(steps).", rates(run))


def _scenario_section(results: Run | Sweep) -> Section:
    text = results.scenario.to_toml()
    cut = "\n… The rest is in the folder's scenario.toml." if len(text) > _LONGEST_LISTING else ""
    made = ", ".join(f"{name} {version}" for name, version in results.summary.get("versions", {}).items())
    return Section("Scenario", lines=[f"Made with {made}."], listing=text[:_LONGEST_LISTING] + cut)


def _comparison_sections(runs: Sequence[Run]) -> list[Section]:
    labels = [run.path.absolute().name if run.path else run.summary["name"] for run in runs]
    labels = [
        label if labels.count(label) == 1 else f"{label} ({place + 1})" for place, label in enumerate(labels)
    ]
    explained = [explain(run) for run in runs]
    settings = [flattened(storable(run.scenario.to_dict())) for run in runs]
    keys = dict.fromkeys(key for one in settings for key in one if not key.startswith("inputs."))
    spelled = [[key, *(spell(one[key])[:200] if key in one else "–" for one in settings)] for key in keys]
    differing = [row for row in spelled if len(set(row[1:])) > 1]
    results = [_results(run, explanation) for run, explanation in zip(runs, explained, strict=True)]
    rows = [
        [name, *(one[name] for one in results)]
        for name in results[0]
        if any(one[name] != "–" for one in results)
    ]
    by_label = dict(zip(labels, runs, strict=True))
    pictures = [
        picture
        for metric in ("gap", "consensus_error", "train_loss", "test_accuracy")
        for picture in _picture(
            plot_side_by_side, by_label, f"The {metric.replace('_', ' ')} of each run.", metric=metric
        )
    ]
    for label, run in by_label.items():
        pictures += _picture(plots.plot_decisions, run, f"The decisions in {label}.")
    callouts = [
        one for label, found in zip(labels, explained, strict=True) for one in _callouts(found, f"{label}: ")
    ]
    tables = [
        Table(
            "Settings that differ." if differing else "No setting differs.",
            ["key", *labels],
            differing,
            prose=True,
        )
    ]
    return [
        Section("Verdicts", callouts),
        Section("Side by side", tables=[*tables, Table("Results.", ["", *labels], rows)]),
        Section("Plots", pictures=pictures),
    ]


def _results(run: Run, explained: Record) -> dict[str, str]:
    summary = run.summary
    values = {
        "status": summary.status,
        "mean decision": point(summary.theta_mean),
        "stable point": summary.stable_point and point(summary.stable_point),
        **{
            name.replace("_", " "): summary.get(name)
            for name in ("gap", "consensus_error", "test_accuracy", "time", "updates")
        },
        **{f"messages {name}": summary.messages[name] for name in ("sent", "dropped")},
        "pace": explained.pace,
        "effective sensitivity": explained.effective_sensitivity,
    }
    return {name: cell_label(value) for name, value in values.items()}


def _sweep_sections(sweep: Sweep) -> list[Section]:
    pictures = [
        *_picture(plots.plot_heat_map, sweep, "The mean over seeds at the end."),
        *_picture(plots.plot_means, sweep, "Means over seeds at the end, with 95% intervals."),
        *_picture(plots.plot_curves, sweep, "Means over seeds against steps, with 95% intervals."),
        *_picture(plots.plot_curves, sweep, "The same against time.", against="time"),
        *_picture(plots.plot_curves, sweep, "The same against messages sent.", against="sent"),
    ]
    if "test_accuracy" in sweep.results.columns:
        pictures += _picture(
            plots.plot_curves, sweep, "Test accuracy on the shifted rows.", metric="test_accuracy"
        )
    first, *rest = sweep_verdict(sweep)
    return [
        Section("Verdict", [Callout(first)], rest),
        Section("Plots", pictures=pictures),
        Section("Tables", tables=[Table.of(caption, frame) for caption, frame in sweep_tables(sweep)]),
        _scenario_section(sweep),
    ]
