"""The commands that read stored runs and sweeps."""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import swaynet
from swaynet.cli.options import (
    Agents,
    BestOver,
    Between,
    During,
    Engine,
    Force,
    Json,
    RunFolder,
    TwinScenario,
    Where,
    agent_in,
    time,
    variations,
)
from swaynet.cli.output import progress_bar, show, tell
from swaynet.records.answers import Caution

Goals = Annotated[
    list[str] | None,
    Option(
        "--goal",
        metavar="'METRIC>=X'",
        help="The run is healthy if it meets this, with >= or <=. It may be repeated.",
    ),
]
Measure = Annotated[
    str | None, Option("--metric", metavar="NAME", help="Judge by this number. max:NAME if more is better.")
]
Budget = Annotated[float, Option("--budget", metavar="SECONDS", help="The time that reruns may take in all.")]


def events(
    run: RunFolder,
    event: Annotated[
        list[str] | None,
        Option("--event", metavar="E", help="Only events of this kind, such as drop. It may be repeated."),
    ] = None,
    agents: Agents = None,
    between: Between = None,
    sender: Annotated[str | None, Option(metavar="A", help="Only what this agent sent.")] = None,
    receiver: Annotated[str | None, Option(metavar="B", help="Only what was sent to this agent.")] = None,
    version: Annotated[
        int | None,
        Option(metavar="V", min=0, max=10**18, help="Only events about this version of a decision."),
    ] = None,
    form: Annotated[
        str, Option("--format", metavar="jsonl|csv|trace", help="JSON lines, CSV, or a trace for Perfetto.")
    ] = "jsonl",
) -> None:
    """Print a run's event log, or a part of it.

    A trace opens at ui.perfetto.dev, with a track for each agent and an arrow for each message. A message
    takes about 200 bytes there, so pick a part of a long run with --between and --agent.
    """
    from swaynet.records.export import export_events

    opened = swaynet.open_run(run)
    try:
        for text in export_events(
            opened,
            form,
            event or (),
            [agent_in(opened, agent) for agent in agents or ()],
            _span(between),
            sender=sender and agent_in(opened, sender),
            receiver=receiver and agent_in(opened, receiver),
            version=version,
        ):
            sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if opened.summary.events == "off":
        show([Caution("this run kept no log. Run it again with --set record.events=all.")])


def explain(
    run: RunFolder,
    goal: Goals = None,
    metric: Measure = None,
    during: During = None,
    scenario: TwinScenario = None,
    budget: Budget = 20.0,
    as_json: Json = False,
) -> None:
    """Say why a run ended as it did, and what to do, by rerunning it without each suspect."""
    with progress_bar("Rerunning") as progress:
        found = swaynet.explain(
            run,
            budget=budget,
            goal=goal,
            metric=metric,
            during=during,
            scenario=scenario,
            progress=progress,
            on_estimate=tell,
        )
    show(found.blocks(), found, as_json)


def why(
    run: RunFolder,
    agent: Annotated[str, Option(metavar="A", help="The agent that waited: a name, or else an index.")],
    at: Annotated[float, Option(metavar="T", parser=time, help="A time at which it was waiting.")],
    as_json: Json = False,
) -> None:
    """Say why an agent was stuck: follow its wait back through the log to the root."""
    opened = swaynet.open_run(run)
    found = swaynet.why(opened, agent_in(opened, agent), at)
    show(found.blocks(), found, as_json)


class PlotCommand(TyperCommand):
    """Ends the help with each kind of plot, from the plots' own docstrings and arguments."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:  # Typer has these types only privately
        from swaynet.plots.saving import RUN_PLOTS, SWEEP_PLOTS

        flags = {option.name: option.opts[0] for option in self.params}

        def describe(draw: Callable[..., object]) -> str:
            shows = (inspect.getdoc(getattr(draw, "func", draw)) or "").partition("\n\n")[0]
            options = [flags[name] for name in inspect.signature(draw).parameters if name in flags]
            return f"{shows} Options: {', '.join(options)}." if options else shows

        for title, kinds in (("Kinds for a run", RUN_PLOTS), ("Kinds for a sweep", SWEEP_PLOTS)):
            with formatter.section(title):
                formatter.write_dl([(kind, describe(draw)) for kind, draw in kinds.items()])


def plot(
    source: Annotated[Path, Argument(metavar="RUN_OR_SWEEP", help="A run's or a sweep's folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf file.")],
    kind: Annotated[
        str | None, Option("--kind", metavar="KIND", help="Which plot. They are listed below.")
    ] = None,
    coordinate: Annotated[int | None, Option(metavar="K", help="Which number of a decision, from 0.")] = None,
    between: Between = None,
    agents: Agents = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The metric to draw. Default for a sweep: its first, its goal's, error with --best-over, "
            "gap, or else test_accuracy or test_loss.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="NAME", help="The x axis: steps, time, sent, bits or round; for means, a varied key."),
    ] = None,
    where: Where = None,
    best_over: BestOver = None,
    colour: Annotated[
        str | None,
        Option(
            "--colour",
            "--color",
            metavar="KEY",
            help="The varied key to colour by (default: the rule); for graph, loss, delay or queue.",
        ),
    ] = None,
    panels: Annotated[
        list[str] | None,
        Option(
            metavar="KEY",
            help="A varied key whose values each get a panel, or none. It may be repeated. "
            "Default: the remaining keys get up to 20 panels, and then dashes.",
        ),
    ] = None,
    band: Annotated[
        str | None,
        Option(
            metavar="interval|deviation|none",
            help="Around a sweep's means: the 95% interval (default), one standard deviation, or nothing.",
        ),
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(
            "--label", metavar="OLD=NEW", help="Another name for a varied key or value, such as dsgd-gd=DSGD."
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Draw one plot of a run or a sweep.

    A run's default is convergence, accuracy for a classifier without a stable point, loss for a task, or
    metric with --metric. A sweep's is curves. A varied key may be shortened to its end, such as loss.
    """
    from swaynet.plots.saving import save_plot
    from swaynet.records.sweep import open_results
    from swaynet.scenarios.assignments import parse_label

    results = open_results(source)
    options = {
        "coordinate": coordinate,
        "between": _span(between),
        "agents": [agent_in(results, agent) for agent in agents] if agents else None,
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
    path, caption = save_plot(results, out, kind, force=force, **given)
    captioned = {"caption": caption} if caption else {}
    show([*captioned.values(), f"The plot is {path}"], {"path": str(path), **captioned}, as_json)


def report(
    sources: Annotated[list[Path], Argument(metavar="RUN_OR_SWEEP…", help="A sweep, or one or more runs.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", help="The time for reruns. Default: 20, or 0 for over 10,000 agents."),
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
    """Run a stored scenario again, and say whether the results agree.

    If not, it names the first event that differs, and its exit status is 1. By default it uses the run's
    own engine.
    """
    with progress_bar("Replaying") as progress:
        found = swaynet.replay(run, engine=engine, progress=progress)
    show(found.blocks(), found, as_json)
    if not found.agrees:
        raise typer.Exit(1)


def _span(between: tuple[str, str] | None) -> tuple[float, float] | None:
    return between and (time(between[0]), time(between[1]))
