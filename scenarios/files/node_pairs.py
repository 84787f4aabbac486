"""What edge lists and contact traces have in common: two columns of node names."""

import re

import numpy as np
import polars as pl

from swaynet.network.graph import natural_key
from swaynet.primitives.structs import IntRows
from swaynet.scenarios.files.numerals import mostly_numbers
from swaynet.scenarios.files.sheet import Sheet, loosely

_END = r"(node|agent|person|user|vertex|site|city|host|id|name)?"
SENDER_WORD = re.compile(rf"{_END}(source|src|from|sender|start|origin|u|i|a|1){_END}")
RECEIVER_WORD = re.compile(rf"{_END}(target|dst|dest|destination|to|receiver|end|v|j|b|2){_END}")


def named_column(header: tuple[str, ...] | None, word: re.Pattern[str]) -> int | None:
    """The first column whose name is such a word, punctuation and letter case aside."""
    names = [re.sub(r"[\W_]", "", name.casefold()) for name in header or ()]
    return next(
        (index for index, name in enumerate(names) if word.fullmatch(name) and not name.isdigit()), None
    )


def without_commented_rows(sheet: Sheet) -> Sheet:
    """A row that starts with `#x` is a comment, unless `#x` is a node's name."""
    first = sheet.column(0)
    hashed = first.str.contains("^[#%]")
    if not hashed.any() or sheet.cells.width < 2:
        return sheet
    comments = hashed & ~first.is_in(sheet.column(1).implode())
    if not mostly_numbers(first.filter(~hashed)):
        known = pl.concat([first, sheet.column(1)]).implode()
        fits = pl.Series(sheet.widths == np.median(sheet.widths))
        unsure = comments & fits & sheet.column(1).is_in(_other_names(sheet, hashed))
        unsure &= ~first.str.slice(1).is_in(known)
        comments &= ~unsure  # its other end is a known node, and no node has its name without the #
    return sheet.keep(~comments.to_numpy())


def _other_names(sheet: Sheet, hashed: pl.Series) -> pl.Series:
    return pl.concat([sheet.column(0).filter(~hashed), sheet.column(1).filter(~hashed)]).implode()


def node_pairs(sheet: Sheet, columns: tuple[int, int], case_sensitive: bool) -> tuple[list[str], IntRows]:
    """The names in natural order, and each row as a pair of indices into them."""
    ends = [sheet.column(index) for index in columns]
    lacking = ((ends[0] == "") | (ends[1] == "")).arg_true()
    if len(lacking):
        raise sheet.file.error("this row lacks a node. Give two, or remove it.", sheet.lines[lacking[0]])
    names = sorted(pl.concat(ends).unique(), key=natural_key)
    spellings: dict[str, str] = {}
    for name in () if case_sensitive else names:
        other = spellings.setdefault(loosely(name), name)
        if other != name:
            raise sheet.file.error(
                f"{name!r} and {other!r} differ only in letter case, width or a full stop. "
                "Spell them alike if they are one node, "
                "or set case_sensitive = true beside file if they are two.",
                sheet.lines[((ends[0] == name) | (ends[1] == name)).arg_true()[0]],
            )
    indices = [end.cast(pl.Enum(names)).to_physical().to_numpy() for end in ends]
    return names, np.column_stack(indices).astype(np.int64)
