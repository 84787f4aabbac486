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
    format: str | None = None  # the reader knows the choices
    separator: Annotated[str, PlainValidator(_separator)] | None = None
    decimal: Annotated[str, PlainValidator(_decimal)] | None = None
    encoding: Annotated[str, PlainValidator(_encoding)] | None = None
    skip: Index | None = None
    sheet: Annotated[int | str, either("a name, or an index from 0", number=Index, text=str)] | None = None


class FileSection(FileKeys):
    file: str


class MeasurementsFile(FileSection):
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
    header: StrictBool | None = None
    day_first: StrictBool | None = None
