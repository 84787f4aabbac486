"""The commands that run a scenario many times."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import swaynet
from swaynet.cli.options import (
    Changes,
    Cluster,
    Engine,
    Force,
    Json,
    OutFolder,
    Source,
    WorkerCount,
    scenario_from,
)
from swaynet.cli.output import columns, progress_bar, show
from swaynet.cli.running import results_folder
from swaynet.primitives.errors import InputError

_MOST_CELLS_SHOWN = 200


def sweep(
    source: Source,
    changes: Changes = None,
    vary: Annotated[
        list[str] | None,
        Option(
            "--vary", metavar="KEY=V1,V2,…", help="Values to try. A range is lin:0:0.5:6 or log:0.1:10:5."
        ),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds for each cell, from the scenario's own.")] = 1,
    target_gap: Annotated[
        float | None, Option(metavar="GAP", help="Also give the time to reach this gap.")
    ] = None,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    out: OutFolder = None,
    engine: Engine = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a grid of values, times seeds. The same command again does what is missing.

    Runs keep no event log unless you add --set record.events=all.
    """
    from swaynet.analysis.comparison import RULE_KEY, cell_means, paired_differences
    from swaynet.analysis.sweep_tables import sweep_tables, sweep_verdict
    from swaynet.primitives.wording import cell_label
    from swaynet.scenarios.assignments import parse_variation

    scenario, varied = scenario_from(source, changes), dict(map(parse_variation, vary or ()))
    if len(varied) < len(vary or ()):
        raise InputError("--vary: a key is given twice. List all its values in one --vary.")
    with (
        results_folder(out, f"{scenario.settings.name}-sweep") as folder,
        progress_bar("Sweeping") as progress,
    ):
        done = swaynet.sweep(
            scenario,
            varied,
            seeds,
            folder,
            workers=workers,
            cluster=cluster,
            target_gap=target_gap,
            engine=engine,
            force=force,
            progress=progress,
        )
    lines = []
    for caption, table in sweep_tables(done):
        rows = [list(map(cell_label, row)) for row in table.head(_MOST_CELLS_SHOWN).rows()]
        more = [f"… and {len(table) - len(rows):,} more"] if len(table) > len(rows) else []
        lines += [caption, *columns(table.columns, rows), *more, ""]
    result = {
        **{key: done.summary[key] for key in ("name", "status", "keys", "target_gap")},
        "runs": len(done.results),
        "cells": cell_means(done).to_dicts(),
        "paired_differences": paired_differences(done).to_dicts() if RULE_KEY in done.keys else None,
        "path": str(folder),
    }
    show([*lines, *sweep_verdict(done), f"The files are in {folder}"], result, as_json)


def threshold(
    source: Source,
    vary: Annotated[str, Option("--vary", metavar="KEY", help="The numeric key to bisect.")],
    between: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="Values on either side.")],
    changes: Changes = None,
    seeds: Annotated[int, Option(metavar="N", help="Seeds to bisect, from the scenario's own.")] = 4,
    tolerance: Annotated[float, Option(metavar="SHARE", help="The bracket's final relative width.")] = 1e-3,
    workers: WorkerCount = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Find the value of a key at which stability is lost."""
    scenario = scenario_from(source, changes)
    with progress_bar("Bisecting") as progress:
        found = swaynet.threshold(
            scenario,
            vary,
            between,
            seeds,
            tolerance=tolerance,
            workers=workers,
            cluster=cluster,
            progress=progress,
        )
    show([found.verdict], found, as_json)


def reproduce(
    experiment: Annotated[
        str | None,
        Argument(
            metavar="[EXPERIMENT]", help="gaussian, spam, leaf, b-connected or all-influence. Default: all."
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
    claims = [f"{claim.verdict:>16}  {claim.experiment}: {claim.claim}" for claim in done.claims]
    show([*claims, *done.notes, f"The page is {done.page}"], done, as_json)
