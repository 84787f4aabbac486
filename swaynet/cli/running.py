"""The command that runs a scenario."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import swaynet
from swaynet.cli.options import (
    Changes,
    Engine,
    Force,
    Json,
    OutFolder,
    Source,
    scenario_from,
)
from swaynet.cli.output import progress_bar, show


def run(
    source: Source,
    changes: Changes = None,
    out: OutFolder = None,
    engine: Engine = "simpy",
    threads: Annotated[
        int | None,
        typer.Option(
            min=1, help="Threads for a classifier's gradients. Default: all cores, if those are costly."
        ),
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a scenario, and say where the agents landed."""
    from swaynet.records.summary import bias_warning
    from swaynet.records.verdict import verdict
    from swaynet.tables.classes import class_lines

    scenario, interruption = scenario_from(source, changes), None
    told: list[str] = []

    def warn(warning: str) -> None:
        told.append(warning)
        show([], None, False, [warning])

    with results_folder(out, scenario.settings.name) as folder, progress_bar("Running") as progress:
        try:
            done = swaynet.run(
                scenario,
                folder,
                engine=engine or "simpy",
                force=force,
                progress=progress,
                on_warning=warn,
                threads=threads,
            )
        except swaynet.Interrupted as error:
            done, interruption = error.run, error
    summary = done.summary
    command = f"swaynet explain {shlex.quote(str(folder))}"
    warnings = [warning for warning in summary.warnings if warning not in (*told, summary.bias_warning)]
    warnings += [bias_warning(summary.imbalances, command)] if summary.bias_warning else []
    lines = [*summary["notes"], *class_lines(done), *verdict(summary), f"The files are in {folder}"]
    result = (
        {**summary, "theta": None if summary.has_large_decisions else summary.theta, "path": str(folder)}
        if as_json
        else None
    )
    show(lines, result, as_json, warnings)
    if interruption:
        raise interruption


@contextlib.contextmanager
def results_folder(out: Path | None, name: str) -> Iterator[Path]:
    """`out`, or a new folder that is removed again if nothing is written to it."""
    from swaynet.primitives.arguments import as_path
    from swaynet.records.paths import new_folder

    had_runs = Path("runs").exists()
    folder = as_path(out, "--out") if out else new_folder(name)
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            for made in () if out else (folder,) if had_runs else (folder, folder.parent):
                made.rmdir()
