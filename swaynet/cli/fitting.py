"""The commands that take measurements of a real deployment."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import swaynet
from swaynet.cli.options import FileKeys, Force, Json, OutFolder, TwinScenario, assignments
from swaynet.cli.output import show
from swaynet.cli.running import results_folder
from swaynet.records.answers import Caution, as_text


def import_log(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE…", help="Events, messages or updates, or a folder of them.", readable=False),
    ],
    keys: FileKeys = None,
    out: OutFolder = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a run folder of a real deployment's log: delimited text, Parquet or JSON lines."""
    with results_folder(out, "deployment") as folder:
        done = swaynet.import_log(files, folder, force=force, **_file_keys(keys))
    lines = [*done.blocks(), *done.summary["notes"], f"The files are in {folder}"]
    show(lines, {**done.summary, "path": str(folder)}, as_json)


def fit(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A log of messages, outages, ping or iperf3, or a run's folder.",
            readable=False,
        ),
    ],
    keys: FileKeys = None,
    scenario: TwinScenario = None,
    as_json: Json = False,
) -> None:
    """Turn a log of messages or outages into a scenario's lines, with the fit's figures as comments.

    With --scenario it prints the whole twin.
    """
    found = swaynet.fit(file, scenario=scenario, **_file_keys(keys))
    text = as_text(block for block in found.blocks() if not isinstance(block, Caution))
    comments = [f"# {line}".strip() for line in text.splitlines()]
    result = {
        "changes": found,
        "comparison": found.comparison.to_dicts(),
        "likeness": None if found.likeness is None else found.likeness.to_dicts(),
        "notes": found.notes,
        "warnings": found.warnings,
    }
    show([*comments, "", (found.twin or found).to_toml(), *map(Caution, found.warnings)], result, as_json)


def _file_keys(keys: list[str] | None) -> dict[str, Any]:
    return {key.casefold(): value for key, value in assignments(keys).items()}
