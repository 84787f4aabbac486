"""changes.parquet: what a script changed and when, as data that can be applied again without its code."""

import json
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from swaynet.primitives.ticks import to_time
from swaynet.records.store import strict_json

_SCHEMA = {"tick": pl.Int64, "moment": pl.String, "call": pl.String, "arguments": pl.String}


class Moment(StrEnum):
    """Where a change fell among the messages and updates of its instant."""

    BEFORE = "before"  # before those that had not happened by the change before it
    AFTER = "after"
    WITHIN = "within"  # their order is not promised, so this cannot be found again


class Change(NamedTuple):
    tick: int
    moment: Moment
    call: str  # such as "network.cut"
    arguments: list[Any]


def changes_table(changes: Sequence[Change]) -> pl.DataFrame:
    rows = [(tick, moment.value, call, strict_json(arguments)) for tick, moment, call, arguments in changes]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    return table.insert_column(0, pl.Series("time", to_time(table["tick"].to_numpy())))


def changes_in(table: pl.DataFrame) -> list[Change]:
    rows = table.select(*_SCHEMA).iter_rows()
    return [Change(tick, Moment(moment), call, json.loads(text)) for tick, moment, call, text in rows]
