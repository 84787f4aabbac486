"""The `swaynet` command. Its commands import the heavy libraries only when they run."""

import atexit
import gc
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

import swaynet
from swaynet.cli import before_runs, fitting, inspection, on_results, running, studies
from swaynet.cli.app import app, with_flags
from swaynet.primitives import notices
from swaynet.primitives.errors import InputError, UserCodeError

MACHINE_FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

for command in (
    running.run,
    running.resume,
    before_runs.presets,
    before_runs.check,
    inspection.inspect,
    fitting.import_log,
    fitting.fit,
    studies.sweep,
    studies.threshold,
    studies.weakest,
    studies.strongest,
    on_results.events,
    on_results.explain,
    on_results.why,
    on_results.plot,
    studies.table,
    on_results.report,
    on_results.replay,
    studies.reproduce,
):
    name = "import" if command is fitting.import_log else None
    app.command(name, cls=on_results.PlotCommand if command is on_results.plot else None)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"swaynet {swaynet.__version__}")
        raise typer.Exit


@app.callback()
def _swaynet(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate learning agents, and the populations that react to them, on an unreliable network.

    Start with: swaynet run ring
    """


def main() -> None:
    """`swaynet`, or `python -m swaynet.cli`, runs a command.

    With --json it prints one strict JSON object, with null for NaN, and all else goes to standard error.

    Exit status:
        0: it ended by itself, also if the run diverged or stalled.
        1: the machine failed, as with a full disk, or a replay disagrees.
        2: bad input. One message names the key or line, and the remedy.
        130: Ctrl-C or SIGTERM. The run so far is stored whole.
    """
    notices.always = True
    gc.set_threshold(100_000)  # by default the collector takes a tenth of the time of imports
    atexit.register(gc.freeze)  # and it would go through every module again as the process ends
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, as by >&-
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="swaynet")
    except InputError as error:
        _leave(f"Error: {with_flags(str(error))}", BAD_INPUT)
    except UserCodeError as error:
        _leave("".join(traceback.format_exception(error)), BAD_INPUT)
    except KeyboardInterrupt:
        _leave("Interrupted.", INTERRUPTED)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        _leave(
            f"Error: {error.strerror or error}{where}. What was written before this is kept.", MACHINE_FAILED
        )
    except MemoryError:
        _leave("Error: out of memory. Use fewer agents or edges, or a machine with more.", MACHINE_FAILED)


def _leave(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
