"""What stands around a sheet's data: titles, the header, a row of units, and totals."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.units import quantity_of
from swaynet.scenarios.files.accounting import HEADER, TITLE
from swaynet.scenarios.files.numerals import (
    CLOCK_OR_DATE,
    each_cell,
    is_empty,
    is_number,
    is_word,
    numeric_columns,
)
from swaynet.scenarios.files.sheet import Sheet

_TOP_ROWS = 200
_UNIT = re.compile(
    r"(?i)|:?-+:?|[–%$€£¥]|\[.*\]|\(.*\)|[nµumkc]?[smg]|sec|min|h|m?l|k?hz|v|k?wh?|[kmg]b(ps)?|usd|eur"
)
_END = r"(node|agent|person|user|vertex|site|city|host|id|name)?"
SENDER = re.compile(rf"{_END}(source|src|from|sender|start|origin|u|i|a|1){_END}")
RECEIVER = re.compile(rf"{_END}(target|dst|dest|destination|to|receiver|end|v|j|b|2){_END}")
TIME = re.compile(r"t|ts|when|(date|time|datetime|timestamp)(s|sec|seconds|ms|utc)?|seconds")
BEGINS = re.compile(r"(t|time)?(start|starts|begin|begins|onset)(time|s|ms)?")
ENDS = re.compile(r"(t|time)?(end|ends|stop|until|terminus)(time|s|ms)?")


@dataclass(frozen=True)
class FirstRow:
    """How a row compares with the columns below it."""

    cells: tuple[str, ...]
    words: int  # above columns of numbers
    numbers: int  # likewise
    recurring: int  # cells above columns of text that are found again in such a column

    @classmethod
    def of(cls, sheet: Sheet) -> "FirstRow":
        cells = sheet.cells.row(0)
        rest, row = sheet.cells.filter(~_equal_to(sheet, cells)), pl.Series(cells)
        numeric = pl.Series(numeric_columns(rest[:_TOP_ROWS]) | numeric_columns(rest[1:3]))
        texts = pl.concat([row[:0], *itertools.compress(rest, ~numeric)])
        found = texts.filter(texts.is_in(row.filter(~numeric & (row != "")).implode()))
        words, numbers = int((is_word(row) & numeric).sum()), int((is_number(row) & numeric).sum())
        return cls(cells, words, numbers, found.n_unique())

    @property
    def is_wordy(self) -> bool:
        return self.words > 0 and self.words >= self.numbers

    @property
    def names_two_ends(self) -> bool:
        return None not in (named_column(self.cells, SENDER), named_column(self.cells, RECEIVER))


def named_column(header: tuple[str, ...] | None, word: re.Pattern[str]) -> int | None:
    """Returns the first column whose name is such a word, punctuation and letter case aside."""
    names = [re.sub(r"[\W_]", "", name.casefold()) for name in header or ()]
    return next((k for k, name in enumerate(names) if word.fullmatch(name) and not name.isdigit()), None)


def heads_edges(cells: Sequence[str]) -> bool:
    """Tells whether a row has words such as from and to. A matrix may be labelled a, b or node1, node2."""
    words = tuple(cell for cell in cells[:4] if len(cell) > 1 and cell.isalpha())
    return None not in (named_column(words, SENDER), named_column(words, RECEIVER))


def split_header(sheet: Sheet, is_header: Callable[[Sheet, FirstRow], bool | None]) -> Sheet:
    """Returns the rows of data. `is_header` judges the first below the titles, with None for doubt."""
    document, whole, titles = sheet.document, sheet, 0
    sheet = whole = _with_corner(sheet)
    while document.source.skip is None and titles < min(len(whole) - 1, _TOP_ROWS) and _is_title(sheet):
        titles += 1
        sheet = whole.below(titles, TITLE)
    sheet = _with_corner(sheet.without_margins()) if titles else sheet
    first, header = FirstRow.of(sheet), document.source.header
    header = document.chosen["header"] = is_header(sheet, first) if header is None else header
    if header is None:
        raise document.ambiguity(
            f"the row that starts with {first.cells[0]!r} could be a header or data.",
            sheet.lines[0],
            {"for a header": {"header": True}, "for data": {"header": False}},
        )
    for row in range(0 if header else titles):
        if _could_be_data(whole.cells.row(row), sheet):
            raise document.ambiguity(
                "this row does not fit the others, and could be a title or data.",
                whole.lines[row],
                {"for a title": {"skip": int(whole.lines[titles - 1])}, "for data": {"skip": 0}},
            )
    if not header:
        return sheet
    body = sheet.below(1, HEADER)
    if first.words or not (first.numbers or first.recurring):  # it cannot be data, and joined files repeat it
        body = body.leave_out(_equal_to(body, first.cells), HEADER)
    if len(body) > 1 and are_units(body.cells.row(0)) and (first.words or "--" in body.cells[0, 0]):
        body = body.below_units()
    if not len(body):
        raise document.error("the file has a header and no rows. Give a file with data in it.")
    return replace(body, header=first.cells)


def without_totals(sheet: Sheet) -> Sheet:
    """Returns the sheet without a last row that is named Total."""
    first = sheet.column(0)
    named = (
        len(sheet) > 1 and first[-1].casefold() in ("total", "totals", "sum") and first[-1] not in first[:-1]
    )
    return sheet.leave_out(sheet.lines == sheet.lines[-1], "totals") if named else sheet


def are_units(cells: tuple[str, ...]) -> bool:
    # Single letters alone are more likely the names of nodes.
    known = all(_UNIT.fullmatch(cell) or quantity_of(cell) for cell in cells)
    return known and not all(cell.isalpha() for cell in cells[:2])


def _is_title(sheet: Sheet) -> bool:
    cells = sheet.cells.row(0)
    filled = [cell for cell in cells if cell]
    width = int(np.median(sheet.widths[1:_TOP_ROWS]) + 0.5)
    if len(filled) == 1:
        return width > 1 and bool(sheet.widths[0] == 1 or is_word(pl.Series(cells[:1]))[0])
    first = FirstRow.of(sheet)
    if not is_word(pl.Series(filled[:1]))[0] or (first.names_two_ends and sheet.separator != " "):
        return False
    if sheet.widths[0] != width and len(filled) != width:
        # A ragged row of data starts with a node, or has its numbers in the right places.
        is_data = first.recurring > 1 or (first.numbers >= max(width - 2, 1) and not first.words)
        return not is_data and not (first.names_two_ends and len(filled) < width)
    if len(sheet) < 3 or first.names_two_ends or first.recurring or are_units(sheet.cells.row(1)):
        return False
    second = FirstRow.of(sheet.below(1, TITLE))
    names = [cell for cell in second.cells if cell]
    is_header = second.is_wordy and not second.numbers and len(set(names)) == len(names) >= len(filled)
    return is_header and not second.recurring and bool(cells[0])


def _could_be_data(title: tuple[str, ...], body: Sheet) -> bool:
    cells = [cell for cell in title if cell]
    words = pl.Series(re.findall(r"[^\s,;|]+", " ".join(cells)), dtype=pl.String)
    if len(words) < 2:
        return False
    text = body.document.text if body.separator == "," else ""
    if len(cells) > 1 and all(map(str.isidentifier, cells)) and ",".join(cells) in text:
        return True  # a header above rows that decimal commas have made longer
    top = body.cells[:_TOP_ROWS]
    texts = ~(
        numeric_columns(top) | each_cell(top, lambda block: block.str.contains(CLOCK_OR_DATE)).any(axis=1)
    )
    if 1 < len(cells) < len(texts) and is_word(pl.Series(cells)).all() and all(texts[: len(cells)]):
        return True
    known = pl.concat([words[:0], *itertools.compress(body.cells, texts)])
    spaced = " ".join(cells).split()
    pieces = pl.Series([*cells, *spaced, *words])
    recurs = pieces.is_in(known.implode()).any() and len(spaced) <= len(texts) + 3
    return bool(recurs or (is_number(words) | is_empty(words)).all())


def _with_corner(sheet: Sheet) -> Sheet:
    """Adds the header's first cell, which R leaves out above the quoted numbers of the rows."""
    if len(sheet) < 2 or sheet.cells.width < 3 or (sheet.widths[1:] != sheet.widths[0] + 1).any():
        return sheet
    cells, side = sheet.cells.row(0), sheet.cells.to_series()[1:].cast(pl.Int64, strict=False)
    if not is_word(pl.Series(cells[:-1])).all() or side.has_nulls() or not (side.diff()[1:] > 0).all():
        return sheet
    if sheet.document.is_workbook or f'\n"{side[0]}"' not in sheet.document.text:
        counts_up = side[0] in (0, 1) and (side.diff()[1:] == 1).all()
        if sheet.separator == " " or not counts_up or sheet.document.source.skip is not None:
            return sheet
        raise sheet.document.ambiguity(
            "this row has one cell fewer than the others, whose first cells could be row numbers or data. "
            "If it is a header, give every column a name.",
            sheet.lines[0],
            {"for a title": {"skip": int(sheet.lines[0])}},
        )
    top = pl.DataFrame([("", *cells[:-1])], sheet.cells.schema, orient="row")
    return replace(sheet, cells=top.vstack(sheet.cells[1:]), widths=np.r_[len(cells), sheet.widths[1:]])


def _equal_to(sheet: Sheet, row: tuple[str, ...]) -> np.ndarray:
    """Marks the rows that have these cells."""
    equal = (sheet.column(0) == row[0]).to_numpy(writable=True)
    equal[equal] = (sheet.cells.filter(equal).to_numpy() == np.array(row, object)).all(axis=1)
    return equal
