"""What edge lists and contact traces have in common: two columns of node names."""

import re

import numpy as np
import polars as pl

from swaynet.network.graph import natural_key
from swaynet.primitives.structs import IntRows
from swaynet.scenarios.files.accounting import COMMENT
from swaynet.scenarios.files.delimited import COMMENT_LINE, in_quotes
from swaynet.scenarios.files.headers import without_totals
from swaynet.scenarios.files.numerals import SPREADSHEET_ERROR, is_number, is_word, mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, normalised

_FRAGMENT = r"""^[^"]*"[^"]*$|\([^)]*$|\{[^}]*$|^[^{]*\}|\{['"}]|^[^:]+:$|\n"""
_AS_FLOAT = re.compile(r"\d+\.0+|\d+(\.\d+)?[eE]\+\d+")
_SMALL_NUMBER = r"^(0|[1-9][0-9]{0,6})$"
_SAVETXT = r"^-?\d\.\d+e\+\d\d$"


def without_commented_rows(sheet: Sheet) -> Sheet:
    """Returns the sheet without rows that start with `#x`, unless `#x` is a node's name."""
    first = sheet.column(0)
    hashed = first.str.contains("^[#%]") & ~first.str.contains(SPREADSHEET_ERROR)
    if not hashed.any() or sheet.cells.width < 2:
        return sheet
    second = sheet.column(1)
    is_name = first.is_in(second.implode()) | second.str.contains("^[#%]")
    if not mostly_numbers(first.filter(~hashed)):
        names = pl.concat([first, second])
        # A row that was commented out names a known node behind its mark.
        fits = (
            hashed & pl.Series(sheet.widths == sheet.usual_width) & ~first.str.slice(1).is_in(names.implode())
        )
        repeated = names.filter(names.is_duplicated()).implode()
        is_name |= fits & (first.is_in(repeated) | second.is_in(repeated))
        below_top = (np.cumsum(~hashed.to_numpy()) > 0) | is_number(sheet.cells.to_series(-1)).to_numpy()
        sheet.refuse(
            (fits & ~is_name).to_numpy() & below_top,
            "this could be a comment, or an edge whose first node starts with # or %. "
            "Put a space after the mark of a comment, or the node in the second column.",
        )
    comments = (hashed & ~is_name).to_numpy()
    if comments.all():
        raise sheet.document.error("the file has no rows but comments. Give a file with data in it.")
    return sheet.leave_out(comments, COMMENT).without_margins()


def without_totals_of_pairs(sheet: Sheet) -> Sheet:
    """Returns the sheet without a last row of totals. Beside another name, Total is a node."""
    return sheet if is_word(pl.Series(sheet.cells.row(-1)))[1:].any() else without_totals(sheet)


def overlap(one: pl.Series, other: pl.Series) -> float:
    """Returns the share of two columns' values that both hold. It is high for the two ends of edges."""
    one, other = one.unique(), other.unique()
    return float(one.is_in(other.implode()).sum()) / max(len(one), len(other))


def node_pairs(sheet: Sheet, columns: tuple[int, int]) -> tuple[list[str], IntRows]:
    """Uses the rows, and returns the names in natural order and each row as a pair of their indices."""
    sheet.use()
    document, ends = sheet.document, [sheet.column(index) for index in columns]
    sheet.refuse((ends[0] == "") | (ends[1] == ""), "this row lacks a node. Give two, or remove it.")
    if all(end.str.contains(_SMALL_NUMBER).all() for end in ends):
        # Nothing can be amiss with these, and counting them is much faster than hashing text.
        numbers = np.column_stack([end.cast(pl.Int32).to_numpy() for end in ends])
        used = np.bincount(numbers.ravel()) > 0
        return list(map(str, np.flatnonzero(used).tolist())), (np.cumsum(used) - 1)[numbers]
    distinct = pl.concat(ends).unique().sort()
    if distinct.str.contains(_SAVETXT).all() and (distinct.cast(float) % 1 == 0).all():
        ends = [end.cast(float).cast(pl.Int128, strict=False).cast(str).fill_null(end) for end in ends]
        distinct = pl.concat(ends).unique()

    def refuse(name: str, problem: str) -> None:
        sheet.refuse((ends[0] == name) | (ends[1] == name), problem)

    numbered = is_number(distinct).any() and not is_word(distinct).any()
    for name in distinct.filter(
        ~is_number(distinct) if numbered else distinct.str.contains(SPREADSHEET_ERROR)
    ):
        refuse(name, f"{name!r} stands where a node should. Correct the row, or remove it.")
    if sheet.separator and document.source.separator is None:
        _refuse_split_names(sheet, ends, max(columns))
        for name in distinct.filter(distinct.str.contains(_FRAGMENT))[:20]:
            if in_quotes(name) not in document.text or (sheet.separator in name and "\n" in name):
                refuse(name, f"the node {name!r} looks like a piece of something else. {split_remedy(sheet)}")
    for name in distinct.filter(distinct.str.contains(COMMENT_LINE.pattern))[:20] if sheet.separator else ():
        if hidden := re.search(f"(?m)^{re.escape(name + str(sheet.separator))}", document.text):
            line = document.text.count("\n", 0, hidden.start()) + 1
            raise document.error(
                f"this looks like a comment, but {name!r} is a node. Put it in quotes.", line
            )

    names = sorted(distinct, key=natural_key)
    spellings: dict[str, str] = {}
    for name in () if document.source.case_sensitive else names:
        other = spellings.setdefault(
            f"{float(name):.17g}" if _AS_FLOAT.fullmatch(name) else normalised(name), name
        )
        if other != name:
            refuse(
                name,
                f"{name!r} and {other!r} differ only in letter case, width, notation or a full stop. "
                "Spell them alike if they are one node, "
                "or set case_sensitive = true beside file if they are two.",
            )
    indices = [end.cast(pl.Enum(names)).to_physical().to_numpy() for end in ends]
    return names, np.column_stack(indices).astype(np.int64)


def _refuse_split_names(sheet: Sheet, ends: list[pl.Series], last: int) -> None:
    """Refuses a row that a separator within a name made longer, or that another separator made shorter."""
    usual = sheet.named_width
    if sheet.header and usual < sheet.cells.width and (sheet.column(usual) != "").all():
        usual = sheet.usual_width  # the header only lacks a name
    odd = sheet.widths != usual
    if not odd.any() or is_number(pl.concat(ends).unique()).all():
        return
    longer = sheet.cells[:, usual:].select(pl.any_horizontal(False, pl.all() != "")).to_series().to_numpy()
    longer = np.broadcast_to(longer, len(sheet))
    known = pl.concat([end.filter(~longer & (sheet.widths >= usual)) for end in ends]).implode()
    new = [~end.is_in(known) for end in ends]
    marked = [fresh & end.str.contains(r"[,;|\t]") for fresh, end in zip(new, ends, strict=True)]
    spilled = sheet.column(min(last + 1, sheet.cells.width - 1))
    spills = (spilled.is_in(known) & ~is_number(spilled)) | new[0] | new[1]
    sheet.refuse(
        (longer & spills.to_numpy()) | ((sheet.widths < usual) & (marked[0] | marked[1]).to_numpy()),
        f"this row does not have the others' {usual} cells, so its nodes are in doubt. {split_remedy(sheet)}",
    )


def split_remedy(sheet: Sheet) -> str:
    mark = {" ": "space", "\t": "tab"}.get(sheet.separator or "", sheet.separator)
    return (
        f'Put the names in double quotes, or set separator beside file: "{mark}" takes the cells as they are.'
    )
