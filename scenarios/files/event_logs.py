"""A deployment's log, with a row for each event, message or update, as rows of events."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Ints
from swaynet.primitives.units import TIME
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.document import Document, read
from swaynet.scenarios.files.formats import JSON_LINES, PLAIN
from swaynet.scenarios.files.headers import without_totals
from swaynet.scenarios.files.inputs import Source
from swaynet.scenarios.files.log_columns import DURATIONS, PEERS, ROLES, heads_a_log, log_columns
from swaynet.scenarios.files.measured_columns import Columns, below_header
from swaynet.scenarios.files.measurements import marks_of_loss, read_numbers
from swaynet.scenarios.files.numerals import is_empty, is_number
from swaynet.scenarios.files.quantities import read_columns
from swaynet.scenarios.files.records import CUT_OFF, ends_open, sheet_of_json_lines, sheet_of_parquet
from swaynet.scenarios.files.sheet import Sheet, read_sheet
from swaynet.scenarios.files.times import SINCE_1970, holds_dates, with_whole_dates

OWN = "own:"  # in front of a user's numbers
MESSAGE_EVENTS = ("send", "deliver", "drop")
AGENT_EVENTS = ("update", "timeout", "crash", "recover")
_SPELLINGS = {
    "sent": "send",
    **dict.fromkeys(("delivered", "receive", "received", "recv"), "deliver"),
    "dropped": "drop",
}
_WHOLE = {
    "version": pl.Int64,
    "bits": pl.Int64,
    "bytes": pl.Int64,
    "tries": pl.Int32,
    "process": pl.Int32,
    "message": pl.Int64,
}
_LISTS = {
    "used_versions": pl.Int64,
    "used_weights": pl.Float64,
    "theta": pl.Float64,
    **dict.fromkeys(PEERS, pl.String),
}
_TEXTS = ("event", *ROLES, "reason", "pipe", "tag", "details", *(f"{role}_name" for role in ROLES))
_FLAGS = {**dict.fromkeys(("true", "1", "yes"), True), **dict.fromkeys(("false", "0", "no"), False)}
_EVENT = pl.col("event")


@dataclass(frozen=True)
class LogRows(Reading):
    """The `events`, each with its `line` and the agent by whose `clock` it is timed. Agents are names.

    It has only the columns that were given. `is_export`: swaynet wrote it, so it tells of every drop.
    """

    events: pl.DataFrame
    lines: Ints
    in_seconds: bool
    is_export: bool
    ignored: tuple[str, ...]

    def sizes(self) -> dict[str, int]:
        return {"rows": len(self.lines)}


def present(*names: str) -> pl.Expr:
    """Selects those of these columns that a table has."""
    return pl.selectors.by_name(*names, require_all=False).as_expr()


def read_log_rows(source: Source) -> LogRows:
    sheets = {PLAIN: _sheet_of_text, JSON_LINES: sheet_of_json_lines, "parquet": sheet_of_parquet}
    if source.format is None and Document(source).format == "node-link":  # a single line looks like any JSON
        source = replace(source, format=JSON_LINES)
    return read(source, {name: lambda file, of=of: _rows(of(file)) for name, of in sheets.items()}, "a log")


def _sheet_of_text(document: Document) -> Sheet:
    *whole, last, _ = document.text.split("\n") if not document.is_workbook else ["", ""]
    is_open = ends_open(document)
    ends_in_quotes = is_open and last.count('"') % 2
    sheet = with_whole_dates(read_sheet(document, "\n".join([*whole, ""]) if ends_in_quotes else None))
    given = document.source.columns or ()
    renamed = (
        {column.casefold(): name for name, column in given if isinstance(column, str)}
        if given and isinstance(given[0], tuple)
        else {}
    )
    sheet = without_totals(
        below_header(sheet, lambda cells: heads_a_log([renamed.get(cell.casefold(), cell) for cell in cells]))
    )
    if ends_in_quotes:
        return replace(sheet, claimed={**sheet.claimed, CUT_OFF: np.array([len(whole) + 1])})
    if is_open and len(sheet) > 1 and sheet.widths[-1] < sheet.named_width and sheet.lines[-1] > len(whole):
        sheet = sheet.leave_out(sheet.lines == sheet.lines[-1], CUT_OFF)
    if sheet.named_width < sheet.cells.width:
        spilled = sheet.cells[:, sheet.named_width :].select(pl.any_horizontal(pl.all() != "")).to_series()
        sheet.refuse(spilled, "this row has more cells than there are columns. Correct it.")
    return sheet


def _rows(sheet: Sheet) -> LogRows:
    columns, document = log_columns(sheet), sheet.document
    if document.format != "parquet":
        sheet.use()
    kind = _kind(sheet, columns)
    cells, in_seconds = _times(sheet, columns)
    table = pl.DataFrame(cells | _values(sheet, columns)).fill_nan(None)
    table = table.with_columns(line=sheet.lines + document.source.file.offset)
    if "bytes" in columns:
        table = table.with_columns(bits=pl.coalesce(present("bits"), 8 * pl.col("bytes"))).drop("bytes")
    if kind == "update":
        table = table.with_columns(event=pl.lit("update"))
    elif kind == "event":
        table = _with_roles(table, "tick" in columns)
    own, ignored = _own_numbers(sheet, columns, table["event"] == "update" if kind != "message" else None)
    table = _of_messages(sheet, table) if kind == "message" else _checked(sheet, table.with_columns(own))
    return LogRows(table, sheet.lines, in_seconds, "tick" in columns, ignored)


def _kind(sheet: Sheet, columns: Columns) -> str:
    kinds = {
        "event": ("time", "event"),
        "message": ("sender", "receiver", "sent", "received"),
        "update": ("agent", "version", "time"),
    }
    for kind, needed in kinds.items():
        if columns.keys() >= {*needed} and (kind != "update" or "sender" not in columns):
            return kind
    if "event" not in columns and columns.keys() & {"sent", "received"}:
        likely = "message"
    else:
        likely = "event" if columns.keys() & {"event", "sender", "receiver"} else "update"
    missing = next(name for name in kinds[likely] if name not in columns)
    raise sheet.document.error(
        f"it has no column {missing}, and a row for each {likely} needs {', '.join(kinds[likely])}. It has "
        f"{first_few(sheet.header or ['no headings'], 12)}. Add it, "
        f'or say which column it is, as with columns = {{ {missing} = "NAME" }}.',
        max(int(sheet.lines[0]) - (sheet.document.format == PLAIN), 1),
    )


def _times(sheet: Sheet, columns: Columns) -> tuple[dict[str, np.ndarray], bool]:
    """Returns the moments and the durations, and whether they are known to be seconds."""
    moments: Columns = {name: columns[name] for name in ("time", "sent", "received") if name in columns}
    found, calendar = read_numbers(sheet, moments)
    if calendar:
        name, latest = next(iter(moments)), max(np.nanmax(times, initial=0) for times in found.values())
        place = moments[name].place
        unit = (
            "days" if calendar != SINCE_1970 else "ms" if latest < 1e14 else "us" if latest < 1e17 else "ns"
        )
        raise sheet.document.error(
            f"the times have no unit, and look like {calendar}. Give their unit in the heading, or as with "
            f'columns = {{ "{name} ({unit})" = {sheet.header[place] if sheet.header else place!r} }}.',
            sheet.lines[0],
        )
    units = [one.unit for one in moments.values() if one.unit]
    durations = {name: columns[name] for name in DURATIONS if name in columns}
    for name, cells in zip(
        durations, read_columns(sheet, dict(durations.values()), list(durations)), strict=True
    ):
        found[name] = cells.values(TIME)
        if (
            any(TIME.parse(f"1 {unit}") != 1 for unit in units)
            and not (cells.own or cells.stated)
            and np.nansum(found[name])
        ):
            raise sheet.document.error(
                f"the times are in {units[0]}, and {name} has no unit. Give it one, as in '{name} (ms)'."
            )
        sheet.refuse(found[name] < 0, f"{name} is below 0. Correct it.")
    first = sheet.column(next(iter(moments.values())).place)
    return found, bool(units) or holds_dates(first) or bool(first[:1].str.contains(r"[a-df-zµ]$").any())


def _values(sheet: Sheet, columns: Columns) -> dict[str, pl.Series]:
    found: dict[str, pl.Series] = {}
    for name, (place, _) in columns.items():
        cells = sheet.column(place)
        if name in _TEXTS:
            found[name] = cells.replace("", None)
        elif name in _WHOLE or name == "step_size":
            values = sheet.numbers([place])[0]
            is_odd = (values < 0) | (values > 2**53) | ((values % 1 > 0) & (name in _WHOLE))
            sheet.refuse(is_odd, f"{name} is no {'whole ' * (name in _WHOLE)}number from 0 on. Correct it.")
            found[name] = pl.Series(values).fill_nan(None).cast(_WHOLE.get(name, pl.Float64))
        elif name == "late":
            found[name] = cells.str.to_lowercase().replace_strict(
                _FLAGS, default=None, return_dtype=pl.Boolean
            )
            sheet.refuse(
                found[name].is_null() & ~is_empty(cells), "late is neither true nor false. Correct it."
            )
        elif name in _LISTS:
            found[name] = _lists(sheet, place, name)
    return found


def _lists(sheet: Sheet, place: int, name: str) -> pl.Series:
    """Reads cells such as [1, 2]. One without brackets is a list of one."""
    cells, kind = sheet.column(place), _LISTS[name]
    if kind != pl.String and not cells.str.starts_with("[").any():
        values = pl.Series(sheet.numbers([place])[0]).fill_nan(None).cast(kind)
        return pl.select(pl.when(values.is_not_null()).then(pl.concat_list(values))).to_series()
    items = cells.replace("", None).str.extract_all(
        r""""[^"]*"|'[^']*'|[^\[\],;"'\s](?:[^\[\],;]*[^\[\],;\s])?"""
    )
    items = items.list.eval(pl.element().str.strip_chars("\"'"))
    if kind == pl.String:
        return items
    is_odd = pl.element().cast(kind, strict=False).is_null() & (pl.element() != "null")
    sheet.refuse(
        items.list.eval(is_odd).list.any().fill_null(False), f"{name} is no list of numbers. Correct it."
    )
    return items.cast(pl.List(kind), strict=False)


def _own_numbers(
    sheet: Sheet, columns: Columns, is_update: pl.Series | None
) -> tuple[list[pl.Series], tuple[str, ...]]:
    """Returns the further columns that updates have numbers in, and the headings of all others."""
    own, ignored = [], []
    for place in sorted({*range(len(sheet.header or ()))} - {one.place for one in columns.values()}):
        cells, heading = sheet.column(place), (sheet.header or ())[place]
        kept = is_update is not None and (is_update & ~is_empty(cells)).fill_null(False)
        if isinstance(kept, pl.Series) and kept.any() and heading and is_number(cells.filter(kept)).all():
            values = replace(sheet, cells=cells.set(~kept, "").to_frame(), header=(heading,)).numbers([0])[0]
            own.append(
                pl.Series(OWN + re.sub(r"\W+", "_", heading.casefold()).strip("_"), values).fill_nan(None)
            )
        elif heading and not is_empty(cells).all():
            ignored.append(heading)
    return own, tuple(ignored)


def _with_roles(table: pl.DataFrame, is_export: bool) -> pl.DataFrame:
    """Spells the events as swaynet does. A node's own file may name it as the `agent` of its messages too."""
    table = table.rename({"sent": "sent_at"}, strict=False).drop("received", strict=False)
    table = table.with_columns(pl.lit(None, pl.String).alias(role) for role in ROLES[:3] if role not in table)
    if is_export:
        return table
    folded = _EVENT.str.to_lowercase().replace(_SPELLINGS)
    table = table.with_columns(
        event=pl.when(folded.is_in([*MESSAGE_EVENTS, *AGENT_EVENTS])).then(folded).otherwise(_EVENT)
    )
    is_message = _EVENT.is_in(MESSAGE_EVENTS)
    return table.with_columns(
        *(pl.coalesce(end, pl.when(is_message).then("agent")).alias(end) for end in ("sender", "receiver")),
        clock=pl.col("agent"),
        agent=pl.when(~is_message).then("agent"),
    )


def _checked(sheet: Sheet, table: pl.DataFrame) -> pl.DataFrame:
    needs = {
        "event": pl.lit(True),
        "time": pl.lit(True),
        **dict.fromkeys(("sender", "receiver"), _EVENT.is_in(MESSAGE_EVENTS)),
        "agent": _EVENT.is_in(AGENT_EVENTS),
        "version": _EVENT.is_in([*MESSAGE_EVENTS, "update"]),
    }
    for name, needing in needs.items():
        lacks = table.select(
            needing & (pl.col(name).is_null() if name in table else _EVENT.is_not_null())
        ).to_series()
        sheet.refuse(
            lacks.fill_null(False),
            f"this row has no {name}. Give one, or say which column it is, "
            f'as with columns = {{ {name} = "NAME" }}.',
        )
    if "sender" not in table:
        return table.with_columns(clock="agent")
    is_loop = _EVENT.is_in(MESSAGE_EVENTS) & (pl.col("sender") == pl.col("receiver"))
    sheet.refuse(
        table.select(is_loop).to_series().fill_null(False),
        "this row does not name two ends. Give both, and log a broadcast as a send for each receiver.",
    )
    on_arrival = _EVENT.is_in(["deliver", "receive"]) | (
        pl.col("reason").eq_missing("crashed") if "reason" in table else False
    )
    usual = pl.coalesce(pl.when(on_arrival & pl.col("agent").is_null()).then("receiver"), "agent", "sender")
    return table.with_columns(clock=pl.coalesce(present("clock"), usual))


def _of_messages(sheet: Sheet, table: pl.DataFrame) -> pl.DataFrame:
    """Returns each message's sending, and its delivery or drop."""
    for name in ("sender", "receiver", "sent"):
        sheet.refuse(table[name].is_null(), f"this row has no {name}. Give one, or remove the row.")
    sheet.refuse(table["sender"] == table["receiver"], "the sender is its own receiver. Name both ends.")
    sheet.refuse(*marks_of_loss(table["sent"].to_numpy(), table["received"].to_numpy()))
    # Without a version, only its times tell one message from another.
    times = pl.struct("sent") if "version" in table else pl.struct("sent", "received")
    kept = present("sender", "receiver", "version", "line", "identity")
    table, is_lost = table.with_columns(identity=times.hash()), pl.col("received").is_null()
    sends = table.select(kept, present("bits"), time="sent", event=pl.lit("send"), clock="sender")
    ends = table.select(
        kept,
        time=pl.coalesce("received", "sent"),
        sent_at="sent",
        event=pl.when(is_lost).then(pl.lit("drop")).otherwise(pl.lit("deliver")),
        clock=pl.when(is_lost).then("sender").otherwise("receiver"),
    )
    return pl.concat([sends, ends], how="diagonal")
