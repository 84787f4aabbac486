"""The commands that read stored runs and sweeps."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import swaynet
from swaynet.cli.options import (
    Agents,
    BestOver,
    Between,
    Engine,
    Force,
    Json,
    RunFolder,
    Where,
    time,
    variations,
)
from swaynet.cli.output import progress_bar, show, tell
from swaynet.records.answers import Caution

Goals = Annotated[
    list[str] | None, Option("--goal", metavar="'METRIC>=X'", help="The run is healthy if it meets this.")
]
Measure = Annotated[
    str | None, Option("--metric", metavar="NAME", help="Judge by this number. max:NAME if more is better.")
]
Budget = Annotated[float, Option("--budget", metavar="SECONDS", help="The time that reruns may take in all.")]


def events(
    run: RunFolder,
    event: Annotated[
        list[str] | None, Option("--event", metavar="E", help="Only events of this kind.")
    ] = None,
    agents: Agents = None,
    between: Between = None,
    sender: Annotated[str | None, Option(metavar="A", help="Only what this agent sent.")] = None,
    receiver: Annotated[str | None, Option(metavar="B", help="Only what was sent to this agent.")] = None,
    version: Annotated[int | None, Option(metavar="V", min=0, max=10**18, help="Only this version.")] = None,
    form: Annotated[
        str, Option("--format", metavar="jsonl|csv|trace", help="JSON lines, CSV, or a trace for Perfetto.")
    ] = "jsonl",
) -> None:
    """Stream a run's event log."""
    from swaynet.records.export import export_events

    opened = swaynet.open_run(run)
    try:
        for text in export_events(
            opened,
            form,
            event or (),
            agents or (),
            _span(between),
            sender=sender,
            receiver=receiver,
            version=version,
        ):
            sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if opened.summary.events == "off":
        show([Caution("this run kept no log. Run it again with --set record.events=all.")])


def explain(
    run: RunFolder, goal: Goals = None, metric: Measure = None, budget: Budget = 20.0, as_json: Json = False
) -> None:
    """Say why a run ended as it did, and what to do, by rerunning it without each suspect."""
    with progress_bar("Rerunning") as progress:
        found = swaynet.explain(
            run,
            budget=budget,
            goal=goal,
            metric=metric,
            progress=progress,
            on_estimate=tell,
        )
    show(found.blocks(), found, as_json)


def why(
    run: RunFolder,
    agent: Annotated[str, Option(metavar="A", help="An index or a name.")],
    at: Annotated[float, Option(metavar="T", parser=time, help="A time at which it was waiting.")],
    as_json: Json = False,
) -> None:
    """Say why an agent was stuck: follow its wait back through the log to the root."""
    found = swaynet.why(run, agent, at)
    show(found.blocks(), found, as_json)


def plot(
    source: Annotated[Path, Argument(metavar="RUN_OR_SWEEP", help="A run's or a sweep's folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    kind: Annotated[
        str | None,
        Option(
            "--kind",
            metavar="KIND",
            help="For a run: convergence (the default), decisions, graph, messages, staleness, loss, "
            "accuracy (the default without a stable point), classes, "
            "metric, risk, queues, causes, recovery. For a sweep: curves (the default), means, "
            "heat-map.",
        ),
    ] = None,
    coordinate: Annotated[int | None, Option(metavar="K", help="decisions: the coordinate, from 0.")] = None,
    between: Between = None,
    agents: Agents = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The metric to draw. Default for a sweep: its first, its goal's, or gap."
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="NAME", help="The x axis: steps, time, sent or bits; for means, a varied key."),
    ] = None,
    where: Where = None,
    best_over: BestOver = None,
    colour: Annotated[
        str | None,
        Option(
            "--colour",
            "--color",
            metavar="KEY",
            help="The varied key to colour by; for graph, loss, delay or queue.",
        ),
    ] = None,
    panels: Annotated[
        list[str] | None, Option(metavar="KEY", help="A varied key whose values each get a panel, or none.")
    ] = None,
    band: Annotated[
        str | None, Option(metavar="interval|deviation|none", help="What surrounds a sweep's means.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option("--label", metavar="OLD=NEW", help="Another name for a varied key or value.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw one plot of a run or a sweep."""
    from swaynet.plots.saving import save_plot
    from swaynet.scenarios.assignments import parse_label

    options = {
        "coordinate": coordinate,
        "between": _span(between),
        "agents": agents,
        "metric": metric,
        "against": against,
        "where": variations(where, "--where") or None,
        "best_over": best_over,
        "colour": colour,
        "panels": panels,
        "band": band,
        "labels": dict(map(parse_label, labels)) if labels else None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    path, caption = save_plot(source, out, kind, force=force, **given)
    captioned = {"caption": caption} if caption else {}
    show([*captioned.values(), f"The plot is {path}"], {"path": str(path), **captioned}, as_json)


def report(
    sources: Annotated[list[Path], Argument(metavar="RUN_OR_SWEEP…", help="A sweep, or one or more runs.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    budget: Annotated[
        float | None, Option(metavar="SECONDS", help="For reruns. Default: 20, or 0 for over 10,000 agents.")
    ] = None,
    goal: Goals = None,
    metric: Measure = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write one self-contained page for a run, several runs, or a sweep."""
    path = swaynet.report(sources, out, force=force, budget=budget, goal=goal, metric=metric)
    show([f"The report is {path}"], {"path": str(path)}, as_json)


def replay(run: RunFolder, engine: Engine = None, as_json: Json = False) -> None:
    """Run a stored scenario again, and say whether the results agree. Exit status 1 if not."""
    with progress_bar("Replaying") as progress:
        found = swaynet.replay(run, engine=engine, progress=progress)
    show(found.blocks(), found, as_json)
    if not found.agrees:
        raise typer.Exit(1)


def _span(between: tuple[str, str] | None) -> tuple[float, float] | None:
    return between and (time(between[0]), time(between[1]))
