"""The commands that run a scenario, and go on from a run."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import swaynet
from swaynet.cli.options import (
    At,
    Changes,
    Engine,
    Force,
    Json,
    OutFolder,
    RunFolder,
    Source,
    assignments,
    scenario_from,
)
from swaynet.cli.output import progress_bar, show, tell
from swaynet.records.answers import Caution

_Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help="Threads for a classifier's gradients. Default: all cores, if those are costly.",
    ),
]


def run(
    source: Source,
    changes: Changes = None,
    out: OutFolder = None,
    engine: Engine = "simpy",
    threads: _Threads = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run a scenario, and say where the agents landed. With --json, give every number of its summary."""
    scenario, told = scenario_from(source, changes), list[str]()

    def warn(warning: str) -> None:
        told.append(warning)
        show([Caution(warning)])

    def accuracy() -> str:
        known = (name for name in ("test_accuracy", "test_loss") if latest.get(name) is not None)
        return next((f", {name.removeprefix('test_')} {latest[name]:.3f}" for name in known), "")

    latest: dict[str, float | None] = {}
    start = partial(swaynet.run, scenario, engine=engine or "simpy", force=force, threads=threads)
    start = partial(start, on_warning=warn, on_metrics=latest.update)
    _run_and_tell(start, out, scenario.settings.name, told, as_json, accuracy)


def resume(
    source: RunFolder,
    changes: Changes = None,
    at: At = None,
    out: OutFolder = None,
    engine: Engine = None,
    threads: _Threads = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Go on from a run, into a new folder: to its end, for more steps, or with a change from some time on.

    By default it uses the run's own engine.
    """
    stored, told = swaynet.open_run(source), list[str]()

    def note(text: str) -> None:
        told.append(text)
        tell(text)

    start = partial(swaynet.resume, stored, assignments(changes), at=at, engine=engine, on_note=note)
    _run_and_tell(partial(start, force=force, threads=threads), out, stored.summary.name, told, as_json)


def _run_and_tell(
    start: "Callable[..., swaynet.Run]",
    out: Path | None,
    name: str,
    told: list[str],
    as_json: bool,
    remark: Callable[[], str] = str,
) -> None:
    """Runs, and prints the outcome but for the notes and warnings that were `told` on the way."""
    from swaynet.records.course import worst_in_words
    from swaynet.records.overwriting import how_to_go_on
    from swaynet.records.summary import bias_warning
    from swaynet.records.verdict import verdict
    from swaynet.tables.classes import class_lines

    interruption = None
    with results_folder(out, name) as folder, progress_bar("Running", remark) as progress:
        try:
            done = start(out=folder, progress=progress)
        except swaynet.Interrupted as error:
            done, interruption = error.run, error
    summary = done.summary
    command = f"swaynet explain {shlex.quote(str(folder))}"
    warnings = [warning for warning in summary.warnings if warning not in (*told, summary.bias_warning)]
    warnings += [bias_warning(summary.imbalances, command)] if summary.bias_warning else []
    notes = [note for note in summary["notes"] if note not in told]
    lines = [
        *verdict(summary),
        *worst_in_words(summary, done.course),
        *class_lines(done),
        *notes,
        f"The files are in {folder}",
    ]
    lines += [how_to_go_on(folder)] if summary.status == "interrupted" else []
    result = (
        {**summary, "theta": None if summary.has_large_decisions else summary.theta, "path": str(folder)}
        if as_json
        else None
    )
    show([*lines, *map(Caution, warnings)], result, as_json)
    if interruption:
        raise interruption


@contextlib.contextmanager
def results_folder(out: Path | None, name: str) -> Iterator[Path]:
    """Yields `out`, or a new folder that is removed again if nothing is written to it."""
    from swaynet.primitives.arguments import as_path
    from swaynet.records.paths import new_folder

    had_runs = Path("runs").exists()
    folder = as_path(out, "out") if out else new_folder(name)
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            for made in () if out else (folder,) if had_runs else (folder, folder.parent):
                made.rmdir()
