"""The commands that run a scenario many times, and the table of a sweep."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import swaynet
from swaynet.cli.options import (
    At,
    BestOver,
    Changes,
    Cluster,
    During,
    Engine,
    Force,
    Json,
    OutFolder,
    Source,
    Where,
    WorkerCount,
    assignments,
    measure,
    scenario_from,
    time,
    variations,
)
from swaynet.cli.output import progress_bar, show
from swaynet.cli.running import results_folder
from swaynet.primitives.errors import InputError
from swaynet.records.answers import Caution

_Goals = Annotated[
    list[str] | None,
    Option(
        "--goal",
        metavar="METRIC>=X",
        help="What a run must meet, with >= or <=, in quotes. With several, all must hold.",
    ),
]
_Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        metavar="NAME",
        help="A metric to show. Of several, the first says what is best. Write max:NAME if more is better.",
    ),
]


def sweep(
    source: Annotated[
        str | None,
        Argument(metavar="[SCENARIO]", help="A TOML file or a preset's name, unless --from is given."),
    ] = None,
    changes: Changes = None,
    vary: Annotated[
        list[str] | None,
        Option(
            "--vary",
            metavar="KEY=V1,V2,…",
            help="Values to try, or a range: lin:LOW:HIGH:COUNT or log:LOW:HIGH:COUNT. It may be repeated. "
            "ARM:KEY varies in that arm alone.",
        ),
    ] = None,
    arms: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file with a table of changes for each arm.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds for each cell, from the scenario's own.")] = 1,
    goal: _Goals = None,
    metric: _Metrics = None,
    during: During = None,
    best_over: BestOver = None,
    tune_seeds: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Further seeds that choose for --best-over, so that only the best run on --seeds. With 0, "
            "half of those choose. Default: 0, or 2 for a choice by a test score.",
        ),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a .csv, .md or .tex table.")
    ] = None,
    start: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Make each cell a branch of this run.")
    ] = None,
    at: At = None,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    engine: Engine = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a grid of values, times seeds. The same command again does what is missing.

    More seeds, values or arms are added to the folder's results. Its last --goal, --metric, --best-over and
    --tune-seeds stay, and `none` removes a goal or --best-over. Runs use the compiled engine where they can,
    and keep no event log unless you add --set record.events=all.
    """
    from swaynet.comparison.table_files import check_table_path, save_table
    from swaynet.evaluation.arms import read_arms

    if source is None and start is None:
        raise InputError("SCENARIO: it is missing. Give a TOML file or a preset's name, or --from a run.")
    base = swaynet.open_run(start).scenario if start and source is None else swaynet.load(str(source))
    named = read_arms(arms)
    scenario, varied = base.set(assignments(changes)), variations(vary, "--vary", named)
    if table is not None:
        check_table_path(table, force)
    with (
        results_folder(out, f"{scenario.settings.name}-sweep") as folder,
        progress_bar("Sweeping") as progress,
    ):
        done = swaynet.sweep(
            scenario,
            varied,
            seeds,
            folder,
            arms=named or None,
            workers=workers,
            cluster=cluster,
            goal=goal and [text for text in goal if text.casefold() != "none"],
            metric=metric,
            during=during,
            best_over=best_over,
            tune_seeds=tune_seeds,
            start=start,
            at=at,
            engine=engine,
            force=force,
            progress=progress,
        )
    lines = [*done.blocks(), f"The files are in {folder}"]
    if table is not None:
        lines.append(f"The table is {save_table(done, table, force=force)}")
    show(lines, _sweep_result(done) | {"path": str(folder)} if as_json else None, as_json)


def table(
    source: Annotated[Path, Argument(metavar="SWEEP", help="A sweep's folder.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .md or .tex file.")],
    metric: _Metrics = None,
    where: Where = None,
    best_over: BestOver = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Write a sweep's means and intervals as CSV, Markdown or LaTeX."""
    chosen = swaynet.analysis.select(
        source, variations(where, "--where"), best_over, metric[0] if metric else None
    )
    path = swaynet.analysis.save_table(chosen, out, metric, force=force)
    show([f"The table is {path}", *map(Caution, chosen.warnings)], {"path": str(path)}, as_json)


def threshold(
    source: Source,
    vary: Annotated[str, Option("--vary", metavar="KEY", help="The numeric key to bisect.")],
    between: Annotated[tuple[str, str], Option(metavar="LOW HIGH", help="The ends of the range.")],
    changes: Changes = None,
    goal: _Goals = None,
    during: During = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds to bisect, from the scenario's own.")] = 4,
    tolerance: Annotated[float, Option(metavar="SHARE", help="The bracket's final relative width.")] = 1e-3,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Find the value of a key at which stability is lost, or a goal stops being met."""
    scenario = scenario_from(source, changes)
    with progress_bar("Bisecting") as progress:
        found = swaynet.threshold(
            scenario,
            vary,
            (measure(between[0]), measure(between[1])),
            seeds,
            goal=goal,
            during=during,
            tolerance=tolerance,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    show(found.blocks(), found, as_json)


def weakest(
    source: Source,
    fail: Annotated[
        str,
        Option(metavar="KINDS", help="Any of edges,cables,agents. The first two are cut, and agents crash."),
    ] = "edges",
    changes: Changes = None,
    attack: Annotated[
        str | None,
        Option(metavar="KIND", help="Agents lie by this attack, a name or a table, and do not crash."),
    ] = None,
    up_to: Annotated[int, Option(metavar="K", help="The most that fail together.")] = 1,
    at: Annotated[
        str,
        Option(
            metavar="T|FIRST:LAST", help="When the failure begins, or between which times that is chosen."
        ),
    ] = "0",
    until: Annotated[
        float | None, Option(metavar="T", parser=time, help="When it ends. Default: never.")
    ] = None,
    lasting: Annotated[
        float | None, Option(metavar="T", parser=time, help="How long it lasts, in place of --until.")
    ] = None,
    goal: _Goals = None,
    during: During = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What is harmed; max:NAME if more is better. Default: error, worst_accuracy or worst_loss.",
        ),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds for each failure, from the scenario's own.")] = 5,
    budget: Annotated[
        int | None,
        Option(
            metavar="RUNS",
            help="The most runs. If not every set fits, they are searched. Default: 5,000, or with a goal "
            "about 1,000. If you give one, what is left goes to sets that are smaller than the one found.",
        ),
    ] = None,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Rank failures by their harm, or find the least that breaks a goal. The same command again resumes."""
    from swaynet.scenarios.assignments import parse_value

    scenario = scenario_from(source, changes)
    with (
        results_folder(out, f"{scenario.settings.name}-weakest") as folder,
        progress_bar("Failing each") as progress,
    ):
        found = swaynet.weakest(
            scenario,
            fail,
            seeds,
            folder,
            attack=None if attack is None else parse_value("--attack", attack),
            up_to=up_to,
            at=at,
            until=until,
            lasting=lasting,
            goal=goal,
            during=during,
            metric=metric,
            budget=budget,
            workers=workers,
            cluster=cluster,
            force=force,
            progress=progress,
        )
    files = [f"The picture is {folder / 'weakest.png'}, and the whole ranking is in weakest.json beside it."]
    files += [f"To see that failure: swaynet run {shlex.quote(str(folder / 'worst.toml'))}"] * bool(
        found.worst
    )
    show([*found.blocks(), *files], {**found, "path": str(folder)}, as_json)


def strongest(
    source: Source,
    add: Annotated[int, Option(metavar="K", help="How many edges to add.")] = 1,
    changes: Changes = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="What is to get better. Default: the goal's, or as for weakest."),
    ] = None,
    goal: _Goals = None,
    during: During = None,
    cost: Annotated[
        str | None,
        Option(
            metavar="distance|ATTRIBUTE",
            help="Rank edges by their gain for a cost: their length, or an attribute of the spare edges.",
        ),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds for each edge, from the scenario's own.")] = 3,
    budget: Annotated[
        int, Option(metavar="RUNS", help="The most runs. Later turns try as many edges as fit.")
    ] = 3000,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find the links that help most if they are added. The same command again resumes."""
    scenario = scenario_from(source, changes)
    with (
        results_folder(out, f"{scenario.settings.name}-strongest") as folder,
        progress_bar("Adding each") as progress,
    ):
        found = swaynet.strongest(
            scenario,
            add,
            seeds,
            folder,
            metric=metric,
            goal=goal,
            during=during,
            cost=cost,
            budget=budget,
            workers=workers,
            cluster=cluster,
            force=force,
            progress=progress,
        )
    files = f"The whole ranking is in {folder / 'strongest.json'}"
    show([*found.blocks(), files], {**found, "path": str(folder)}, as_json)


def reproduce(
    experiment: Annotated[
        str | None,
        Argument(
            metavar="[EXPERIMENT]",
            help="gaussian, spam, leaf, b-connected, all-influence or competition. Default: all.",
        ),
    ] = None,
    out: OutFolder = None,
    spambase: Annotated[Path | None, Option(metavar="FILE", help="spambase.data, for `spam`.")] = None,
    quick: Annotated[bool, Option("--quick", help="Short runs and few seeds, to see that it works.")] = False,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run the paper's experiments, and set each claim beside what was measured."""
    with results_folder(out, "reproduction") as folder, progress_bar("Reproducing") as progress:
        done = swaynet.reproduce(
            experiment,
            folder,
            spambase=spambase,
            quick=quick,
            workers=workers,
            cluster=cluster,
            force=force,
            progress=progress,
        )
    show(done.blocks(), done, as_json)


def _sweep_result(done: "swaynet.Sweep") -> dict[str, object]:
    from swaynet.comparison.selection import select
    from swaynet.comparison.statistics import cell_means, paired_differences

    chosen = select(done)
    return {
        **{key: done.summary[key] for key in ("name", "status", "keys", "goals", "best_over")},
        "runs": len(done.results),
        "cells": cell_means(chosen).to_dicts(),
        "paired_differences": paired_differences(chosen).to_dicts() if chosen.rival else None,
        "tuning": cell_means(select(done, best_over="none")).to_dicts() if done.summary.tuning else None,
        "notes": [*chosen.remarks, *done.summary["notes"]],
        "warnings": chosen.warnings,
    }
