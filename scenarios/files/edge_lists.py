"""Edge lists: plain, with NetworkX's dictionaries, or with KONECT's first line."""

import ast
import contextlib
import itertools
import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import IntRows
from swaynet.scenarios.files.accounting import TITLE
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.graph_records import GraphRecords, read_attributes
from swaynet.scenarios.files.headers import RECEIVER, SENDER, TIME, FirstRow, named_column, split_header
from swaynet.scenarios.files.node_pairs import (
    node_pairs,
    overlap,
    split_remedy,
    without_commented_rows,
    without_totals_of_pairs,
)
from swaynet.scenarios.files.numerals import (
    CLOCK_OR_DATE,
    each_cell,
    is_empty,
    is_number,
    is_word,
    mostly_numbers,
    numeric_columns,
)
from swaynet.scenarios.files.quantities import Quantities, has_unit, read_columns, unit_in
from swaynet.scenarios.files.sheet import Sheet, read_sheet

_LABEL = re.compile("label|name")
_DICTIONARY = r"""[\s,;|](\{(?:['"].*)?\})\s*$"""


def has_dictionaries(document: Document) -> bool:
    return not document.is_workbook and bool(re.search(f"(?m){_DICTIONARY}", document.text[:100_000]))


def read_edge_list(sheet: Sheet) -> GraphRecords:
    sheet = without_commented_rows(sheet)
    _refuse_counts(sheet)
    sheet = without_totals_of_pairs(split_header(sheet, _is_header))
    document = sheet.document
    if sheet.cells.width < 2:
        raise document.error(
            "an edge list needs two nodes on each row. Separate them by a space, tab or comma."
        )
    ends = _node_columns(sheet)
    document.chosen["columns"] = [sheet.header[end] or end if sheet.header else end for end in ends]
    names, pairs = node_pairs(sheet, ends)
    _refuse_second_table(sheet, pairs, ends)
    attributes, unreadable = _attributes(sheet, [k for k in range(sheet.cells.width) if k not in ends])
    return GraphRecords(
        names, pairs, _stated_direction(sheet), attributes, unreadable=unreadable, one_to_a_line=True
    )


def read_dictionaries(document: Document) -> GraphRecords:
    """Reads NetworkX's default: two nodes, then their edge's attributes as Python prints them."""
    lines = pl.Series(document.text.split("\n"))
    sheet = read_sheet(document, lines.str.replace(_DICTIONARY, "").str.join("\n").item())
    printed = lines.str.extract(_DICTIONARY)
    sheet = sheet.leave_out(np.cumsum(printed.is_not_null().to_numpy())[sheet.lines - 1] == 0, TITLE)
    sheet.refuse(
        sheet.widths != 2,
        "this row does not have two nodes before its braces. If names hold spaces, "
        'write the file with delimiter="\\t", or as GraphML.',
    )
    names, pairs = node_pairs(sheet.without_margins(), (0, 1))
    printed = printed.gather(sheet.lines - 1).fill_null("{}")
    distinct = printed.unique(maintain_order=True)
    which = printed.cast(pl.Enum(distinct)).to_physical().to_numpy()
    parsed = [_dictionary(text) for text in distinct]
    sheet.refuse(
        np.array([one is None for one in parsed])[which], "the braces hold no dictionary. Correct it."
    )
    numbers, unreadable = read_attributes(
        [one or {} for one in parsed],
        lambda row: str(document.error("this edge", sheet.lines[(which == row).argmax()])),
    )
    attributes = {key: values[which] for key, values in numbers.items()}
    return GraphRecords(names, pairs, None, attributes, unreadable=unreadable, one_to_a_line=True)


def read_konect(document: Document) -> GraphRecords:
    sheet, directed = konect_sheet(document)
    names, pairs = node_pairs(sheet, (0, 1))
    attributes, unreadable = _attributes(sheet, list(range(2, sheet.cells.width)))
    attributes |= {name: attributes[k] for k, name in (("2", "weight"), ("3", "time")) if k in attributes}
    return GraphRecords(names, pairs, directed, attributes, unreadable=unreadable, one_to_a_line=True)


def konect_sheet(document: Document) -> tuple[Sheet, bool]:
    """Returns rows of node, node, weight and time, and whether they are directed."""
    kind = re.match(r"\s*% *(sym|asym|bip)\b", document.text.casefold())
    if kind is None:
        raise document.error("a KONECT file starts with % sym, % asym or % bip. Add that line.", 1)
    sheet = read_sheet(document)
    if sheet.cells.width < 2:
        raise document.error("an edge list needs two nodes on each row. Separate them by a space.")
    if kind[1] == "bip":  # each side numbers its nodes from 1
        sides = [pl.nth(k).str.replace(r"^(.)", f"{side} $1") for k, side in enumerate(("left", "right"))]
        sheet = replace(sheet, cells=sheet.cells.with_columns(sides))
    declared = re.match(r"\s*%.*\n% *(\d+) +\d+ +\d+ *\n", document.text)  # rows, and each side's nodes
    if declared and int(declared[1]) != len(sheet):
        document.warn(f"it says {declared[1]} rows, but has {len(sheet):,}. See whether a part is missing.")
    return sheet, kind[1] == "asym"


def _is_header(sheet: Sheet, first: FirstRow) -> bool | None:
    if len(sheet) < 2 or sheet.cells.width < 2:
        return first.names_two_ends and len(first.cells[0]) > 1
    if first.names_two_ends and not first.recurring and (first.words or len(first.cells[0]) != 1):
        return True
    if first.is_wordy:
        return None if first.recurring or _has_named_node(sheet, first) else True
    if first.recurring or first.numbers or numeric_columns(sheet.cells[:200]).any():
        return False
    return False if first.cells[0] in sheet.column(0)[1:] else None


def _has_named_node(sheet: Sheet, first: FirstRow) -> bool:
    """Tells whether the first row could be an edge to the one named node among numbered ones."""
    nodes = pl.concat(sheet.cells[1:, :2].get_columns())
    row = pl.Series(first.cells[:2])
    return bool(is_number(row).any() or row.is_in(nodes.implode()).sum() == 1)


def _node_columns(sheet: Sheet) -> tuple[int, int]:
    source = sheet.document.source
    if source.columns:
        return sheet.find(source.columns[0], "columns"), sheet.find(source.columns[1], "columns")
    one, other = named_column(sheet.header, SENDER), named_column(sheet.header, RECEIVER)
    if one is not None and other is not None:
        return one, other
    first = int(bool(sheet.header) and sheet.cells.width > 2 and (sheet.header or [""])[0] == "")
    ends = sheet.column(first), sheet.column(first + 1)
    fractions = [end[:200].str.contains(r"^-?\d*[.,]\d*[1-9]$").any() for end in ends]
    measured = fractions[0] != fractions[1] and not overlap(*ends) and mostly_numbers(ends[fractions[1]])
    if measured or named_column((sheet.header or ())[first + 1 :], _LABEL) == 0:
        raise sheet.document.error(
            f"column {sheet.title(first + (fractions[1] or not measured))} looks like "
            f"{'times or measurements' if measured else 'the labels in a list of nodes'}, not nodes. "
            "Name the nodes' columns beside file: columns = [node, node].",
            sheet.lines[0],
        )
    if sheet.cells.width > first + 2:
        _refuse_other_columns(sheet, first)
    return first, first + 1


def _refuse_other_columns(sheet: Sheet, first: int) -> None:
    """Refuses to take the first two columns for the nodes where something speaks against it."""
    one, other, third = (sheet.column(first + k) for k in range(3))
    if not sheet.header and len(np.unique(sheet.widths)) > 2 and sheet.document.format == PLAIN:
        further = pl.concat(sheet.cells[:, 2:].get_columns())
        if further.is_in([*pl.concat([one, other]).unique(), ""]).all():
            sheet.refuse(
                sheet.widths > 2,
                "this looks like a node and all its neighbours, which is not read. Write one edge on each "
                'row, or set format = "edgelist" beside file if the further cells are attributes.',
            )
    if is_word(third[:10_000]).any() and not sheet.header and sheet.document.source.separator is None:
        ragged = sheet.widths.min() < 3 or (np.ptp(sheet.widths) > 0 and is_number(third).any())
        spilled = third.filter(is_word(third)).is_in(pl.concat([one, other]).implode())
        if (
            (ragged and sheet.usual_width > 2)
            or spilled.any()
            or (sheet.separator == " " and not overlap(one, other))
        ):
            sheet.refuse(
                is_word(third),
                f"the third cell could be an attribute or part of a name. {split_remedy(sheet)}",
            )
    is_time = (
        named_column(sheet.header, TIME) in (first, first + 1)
        or any(end[:200].str.contains(CLOCK_OR_DATE).all() for end in (one, other))
        or (overlap(one, other) < 0.1 and one.n_unique() > 2 and overlap(other, third) > 0.5)
    )
    if is_time:
        raise sheet.document.ambiguity(
            f"{one[0]!r} or {other[0]!r} looks like a time or some other value, not a node. "
            "If the rows are contacts, use the file as a trace.",
            sheet.lines[0],
            {
                "if a value comes first": {"columns": (first + 1, first + 2)},
                "if the nodes do": {"columns": (first, first + 1)},
            },
        )


def _refuse_counts(sheet: Sheet) -> None:
    """Refuses a first row that may hold the counts of nodes and edges, as in some collections."""
    top, source = [cell for cell in sheet.cells.row(0) if cell], sheet.document.source
    if source.skip is not None or source.header or len(sheet) < 4 or not all(map(str.isdecimal, top)):
        return
    nodes, edges, differs = int(top[0]), int(top[-1]), len(top) != sheet.widths[1]
    if differs and len(top) == 2 and nodes + edges == len(sheet) - 1:
        raise sheet.document.error(
            f"it says {nodes} and {edges}, so a list of nodes comes before the edges. Keep only the edges.",
            sheet.lines[0],
        )
    if edges != len(sheet) - 1 or len(top) < 2 or source.columns:
        return
    named = set(pl.concat(sheet.cells[1:, :2].get_columns()))
    if nodes >= len(named) and (differs or not named >= set(top[:2]) or top[0] == top[1]):
        raise sheet.document.ambiguity(
            "this row could be an edge, or the counts of nodes and edges.",
            sheet.lines[0],
            {"for counts": {"skip": int(sheet.lines[0])}, "for an edge": {"skip": 0}},
        )


def _refuse_second_table(sheet: Sheet, pairs: IntRows, ends: tuple[int, int]) -> None:
    """Refuses a row of words that are no other row's nodes, if it stands above numbers or after a gap."""
    rows = np.flatnonzero((np.bincount(pairs.ravel())[pairs] == 1).all(axis=1)[1:-1]) + 1
    if not len(rows):
        return
    cells = sheet.cells[rows]
    words, has_number = each_cell(cells, is_word), each_cell(cells, _is_quantity).any(axis=0)
    numeric = each_cell(sheet.cells[:200], _is_quantity).mean(axis=1) > 0.5
    gaps = np.diff(sheet.lines)
    is_header = (gaps[rows - 1] > gaps.min()) | words[numeric].any(axis=0)
    for row in rows[is_header & ~has_number & words[list(ends)].all(axis=0)][:1]:
        raise sheet.document.error(
            "this looks like the header of a second table. Keep only the edges, with no gap between them.",
            sheet.lines[row],
        )


def _is_quantity(cells: pl.Series) -> pl.Series:
    numbers = is_number(cells)
    return numbers if numbers.all() else numbers | has_unit(cells)


def _attributes(sheet: Sheet, columns: list[int]) -> tuple[dict[str, Quantities], dict[str, str]]:
    """Returns the columns of numbers, and for each unreadable one the error to raise if it is used."""
    if not columns:
        return {}, {}
    titles = {k: (sheet.header[k] if sheet.header else "") or str(k) for k in columns}
    cells, uses = sheet.cells[:, columns], Counter(titles.values())
    counts, units = each_cell(cells, _is_quantity).sum(axis=1), {k: unit_in(titles[k]) for k in columns}
    numeric = {
        k: units[k]
        for k in itertools.compress(columns, 2 * counts > (~each_cell(cells, is_empty)).sum(axis=1))
    }
    usual, attributes, unreadable, together = sheet.named_width, {}, {}, {}
    with contextlib.suppress(InputError):  # one column may show the decimal mark of another
        together = dict(zip(numeric, read_columns(sheet, numeric), strict=True))
    for k in itertools.compress(columns, counts):
        try:
            if uses[titles[k]] > 1:
                raise sheet.document.error(f"two columns are named {titles[k]!r}. Give each its own name.")
            if sheet.separator == "," and k < usual < sheet.cells.width:
                spilled = sheet.column(usual).str.contains(r"^\d+$")
                sheet.refuse(
                    spilled, "this row has a cell too many. If that is a decimal comma, use a point."
                )
            attributes[titles[k]] = together[k] if k in together else read_columns(sheet, {k: units[k]})[0]
        except InputError as error:
            unreadable[titles[k]] = str(error)
    return attributes, unreadable


def _stated_direction(sheet: Sheet) -> bool | None:
    """Returns False if Gephi's column Type says Undirected. Directed is its default, and says nothing."""
    column = named_column(sheet.header, re.compile("type"))
    undirected = column is not None and (sheet.column(column).str.to_lowercase() == "undirected").all()
    return False if undirected else None


def _dictionary(text: str) -> dict[str, object] | None:
    """Reads a printed dictionary without executing it. Values such as inf stay text."""
    text = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text)
    if '"' not in text:
        with contextlib.suppress(ValueError, RecursionError):  # ten times as fast, where it applies
            return dict(json.loads(text.replace("'", '"')))
    try:
        tree: Any = ast.parse(text, mode="eval").body
        return {
            key.value: value.value if isinstance(value, ast.Constant) else ast.unparse(value)
            for key, value in zip(tree.keys, tree.values, strict=True)
        }
    except (SyntaxError, ValueError, AttributeError, RecursionError, MemoryError):
        return None
