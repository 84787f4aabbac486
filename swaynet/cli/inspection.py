"""The command that shows how a file would be read."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from swaynet.cli.options import FileKeys, Json, assignments
from swaynet.cli.output import show
from swaynet.primitives.wording import aligned, cut_to
from swaynet.records.answers import Caution

_WIDEST_CELL = 24


def inspect(
    file: Annotated[
        str, Argument(metavar="FILE", help="A graph, a trace, a matrix of delays, a log or a table.")
    ],
    use: Annotated[
        str | None,
        Option(
            "--as",
            metavar="USE",
            help="graph, trace, delays, measurements, table or arrays. Default: a guess.",
        ),
    ] = None,
    keys: FileKeys = None,
    as_json: Json = False,
) -> None:
    """Show how a file would be read, and the line that puts it into a scenario."""
    from swaynet.scenarios.files.accounting import as_keys
    from swaynet.scenarios.preview import preview

    given = {key.casefold(): value for key, value in assignments(keys).items() if value is not None}
    shown = preview(file, use, given)
    facts = [
        ("Read as", shown.use),
        ("With", ", ".join(as_keys(shown.chosen))),
        ("Counts", ", ".join(f"{name} {count:,}" for name, count in shown.counts.items())),
    ]
    rows = aligned([_cell(title) for title in shown.columns], [list(map(_cell, row)) for row in shown.rows])
    lines = [*aligned([], facts), "", *rows, "", *shown.notes, "", "In a scenario:", *shown.scenario]
    result = asdict(shown) | {"scenario": "\n".join(shown.scenario)}
    show([*lines, *map(Caution, shown.warnings)], result, as_json)


def _cell(value: str | float) -> str:
    text = " ".join(value.split()) if isinstance(value, str) else "" if value != value else f"{value:.10g}"
    return cut_to(text, _WIDEST_CELL)
