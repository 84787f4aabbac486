"""The keys that may stand beside any `file`. Each overrules a guess about how to read it."""

from typing import Annotated, Any

from pydantic import PlainValidator, StrictBool

from swaynet.scenarios.schema.validation import Index, Section, either, problem

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_DECIMAL_MARKS = {"point": ".", "comma": ","}


def _separator(value: Any) -> str:
    mark = {**SEPARATORS, "\\t": "\t"}.get(str(value).casefold(), value)
    if not isinstance(mark, str) or len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n':
        raise problem(f'got {value!r}. Give one mark such as ";", or "tab" or "space".')
    return mark


def _decimal(value: Any) -> str:
    mark = _DECIMAL_MARKS.get(str(value).casefold(), value)
    if mark not in (".", ","):
        raise problem(f'got {value!r}. Give "." or ",".')
    return str(mark)


def _encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise problem(f'{value!r} is not known. Give one such as "utf-8" or "windows-1252".') from None
    return str(value)


class FileKeys(Section):
    """The keys that say how a file is read."""

    format: str | None = None
    """The name of the file's format: by default that is told from the file."""
    separator: Annotated[str, PlainValidator(_separator)] | None = None
    """The mark between cells, or `tab` or `space`: by default the one that fits best."""
    decimal: Annotated[str, PlainValidator(_decimal)] | None = None
    """The decimal mark, a point or a comma: by default the one that the numbers show."""
    encoding: Annotated[str, PlainValidator(_encoding)] | None = None
    """The text's encoding, such as `windows-1252`, if it is not Unicode."""
    skip: Index | None = None
    """How many lines to leave out at the top: by default any titles."""
    sheet: Annotated[int | str, either("a name, or an index from 0", number=Index, text=str)] | None = None
    """A workbook's sheet, by name or index: by default the only one that holds a table."""


class FileSection(FileKeys):
    """A table that names a file."""

    file: str
    """The file's path, which in a scenario file is relative to that file."""


class MeasurementsFile(FileSection):
    """A log or a trace of measurements."""

    columns: (
        Annotated[
            list[str] | dict[str, int | str],
            either(
                'a list such as ["time", "bandwidth (Mbps)"], or a table such as {time = "ts", delay = 3}',
                listed=list[str],
                table=dict[
                    str, Annotated[int | str, either("a name, or an index from 0", number=Index, text=str)]
                ],
            ),
        ]
        | None
    ) = None
    """What the columns hold, and their units: a list in their order, or a table of headings or indices."""
    header: StrictBool | None = None
    """Whether the first row names the columns: by default that is told from the rows."""
    day_first: StrictBool | None = None
    """Whether a date such as 01/02/2024 has the day before the month."""
