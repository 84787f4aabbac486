"""The command that fits a network to measurements."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import swaynet
from swaynet.cli.options import FileKeys, Json, assignments
from swaynet.cli.output import show
from swaynet.records.answers import Caution, as_text


def fit(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A log of messages, outages or pings, or a run's folder.", readable=False
        ),
    ],
    keys: FileKeys = None,
    as_json: Json = False,
) -> None:
    """Turn a log of messages or outages into a scenario's lines, with the fit's figures as comments."""
    found = swaynet.fit(file, **{key.casefold(): value for key, value in assignments(keys).items()})
    text = as_text(block for block in found.blocks() if not isinstance(block, Caution))
    comments = [f"# {line}".strip() for line in text.splitlines()]
    result = {
        "changes": found,
        "comparison": found.comparison.to_dicts(),
        "notes": found.notes,
        "warnings": found.warnings,
    }
    show([*comments, "", found.to_toml(), *map(Caution, found.warnings)], result, as_json)
