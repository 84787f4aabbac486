"""A deployment's files: their rows, bucketed by message, and what became of each line."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from swaynet.importing.spill import ROWS_IN_A_BUCKET, Spill
from swaynet.network.graph import SERVER, natural_key
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.wording import counted
from swaynet.records.buffer import FULL_SCHEMA
from swaynet.scenarios.files.accounting import USED
from swaynet.scenarios.files.event_logs import (
    AGENT_EVENTS,
    MESSAGE_EVENTS,
    OWN,
    LogRows,
    present,
    read_log_rows,
)
from swaynet.scenarios.files.log_columns import PEERS, ROLES
from swaynet.scenarios.files.long_logs import in_pieces
from swaynet.scenarios.files.records import CUT_OFF
from swaynet.scenarios.files.sheet import unlike_spellings
from swaynet.scenarios.schema.files import MeasurementsFile
from swaynet.scenarios.schema.validation import validated

_BYTES_OF_A_ROW = {".gz": 8, ".bz2": 8, ".xz": 8, ".parquet": 8}
_EVENT = pl.col("event")
_SCHEMA: dict[str, Any] = {
    **{name: kind for name, kind in FULL_SCHEMA.items() if name != "tick"},
    **dict.fromkeys((*ROLES, "clock"), pl.String),
    **dict.fromkeys(PEERS, pl.List(pl.String)),
    "identity": pl.UInt64,
}
_ON_EVERY_UPDATE = {"theta": "the agent's last one", "waited": "0"}
_ALWAYS = ("agent", "sender", "receiver", "version", "sent_at", "reason", "message", "identity")


class Sources:
    """Reads all files at once. `given` are the columns that have a value, and `events` counts each kind."""

    def __init__(self, paths: Sequence[Path], keys: Mapping[str, Any], scratch: Path) -> None:
        self.paths, self._spill = paths, Spill(scratch)
        self.given, self.events, self.warnings = set[str](), Counter[str](), list[str]()
        self.in_seconds, self.is_export, self.own = False, True, dict[str, None]()
        self.cut_off = Counter[str]()  # for each agent, how many of its files end in the middle of a line
        self._readings: list[tuple[LogRows, Counter[str], dict[str, None]]] = []
        self._ids: dict[str, str] = {}  # an export has indices, with the names beside them
        self.first_versions: dict[str, int] = {}  # the lowest that each agent sent
        self._dimension = 0
        self._lacking = {column: Counter[str]() for column in _ON_EVERY_UPDATE}  # by the first such line
        self._switches = [pl.DataFrame(schema={"time": pl.Float64, "event": pl.String, "agent": pl.String})]
        sizes = (
            path.stat().st_size // _BYTES_OF_A_ROW.get(path.suffix, 25) for path in paths if path.is_file()
        )
        self._buckets = sum(sizes) // (2 * ROWS_IN_A_BUCKET) + 1
        for number, path in enumerate(paths):
            self._read(number, validated(MeasurementsFile, {"file": str(path), **keys}))
        if not self.events.keys() & {"send", "deliver", "update"}:
            raise InputError(
                f"`files`: no event is a send, a deliver or an update. "
                f"They are: {first_few(self.events)}. Rename them."
            )
        if self.events["send"] and not (self.events["deliver"] or self.events["drop"] or self.is_export):
            raise InputError(
                f"`files`: nothing is ever delivered. The events are: {first_few(self.events, 9)}. "
                "Name an arrival deliver."
            )
        for column, stands_in in _ON_EVERY_UPDATE.items():
            if column in self.given and "process" not in self.given and (lacking := self._lacking[column]):
                self.warnings.append(
                    f"{column} is missing or not finite on {counted(sum(lacking.values()), 'update')}, such "
                    f"as {next(iter(lacking))}. There {stands_in} stands in."
                )
        self.ids = sorted(self._ids, key=natural_key)
        self.names = [self._ids[one] for one in self.ids]
        for problem in unlike_spellings(self.names):
            raise InputError(f"`files`: {problem}")

    @property
    def has_server(self) -> bool:
        return "process" in self.given and self.names[-1] == SERVER

    @property
    def switches(self) -> pl.DataFrame:
        """The crashes and recoveries."""
        return pl.concat(self._switches)

    def buckets(self) -> Iterator[pl.DataFrame]:
        """Yields the rows. All that are about one message, or one update, come together."""
        for rows in self._spill.buckets():
            lacking = [name for name in (*_ALWAYS, *sorted(self.given)) if name not in rows]
            yield rows.with_columns(
                pl.lit(None, _SCHEMA.get(name, pl.Float64)).alias(name) for name in lacking
            )

    def place(self, file: int, line: int) -> str:
        return f"{self._name_of(file)}, line {line}"

    def notes(self, left_out: Mapping[tuple[int, str], int]) -> Iterator[str]:
        """Says what became of each file's lines. `left_out` counts some that were read, by file and why."""
        for number, (first, counts, ignored) in enumerate(self._readings):
            merged = {reason: count for (file, reason), count in left_out.items() if file == number and count}
            told = replace(first, line_counts=dict(counts)).describe(merged).strip()
            yield from first.notes
            yield f"{self._name_of(number)}: {told}" + (
                f" Ignored: {first_few(ignored, 9)}." if ignored else ""
            )

    def _name_of(self, file: int) -> str:
        path = self.paths[file]
        return path.name if [one.name for one in self.paths].count(path.name) == 1 else str(path)

    def _read(self, number: int, section: MeasurementsFile) -> None:
        counts, ignored, clocks, first = Counter[str](), dict[str, None](), set[str](), None
        for piece in in_pieces(section, "`files`", read_log_rows):
            first = first or replace(piece, events=piece.events.clear(), lines=piece.lines[:0])
            counts.update(piece.line_counts or {USED: len(piece.lines)})
            ignored |= dict.fromkeys(piece.ignored)
            self.warnings += [warning for warning in piece.warnings if warning not in self.warnings]
            self.in_seconds |= piece.in_seconds
            self.is_export &= piece.is_export
            clocks.update(piece.events["clock"].drop_nulls().unique())
            self._add(piece.events.with_columns(file=pl.lit(number, pl.Int32)))
        assert first is not None
        self._readings.append((first, counts, ignored))
        if counts[CUT_OFF]:
            self.cut_off.update(clocks)

    def _require_one_dimension(self, rows: pl.DataFrame) -> None:
        lengths = rows.select(pl.col("theta").list.len(), "file", "line").drop_nulls()
        for length, file, line in lengths.unique("theta", maintain_order=True).rows():
            if length != (self._dimension or length) or not length:
                raise InputError(
                    f"{self.place(file, line)}: theta has {counted(length, 'number')}, "
                    f"and {self._dimension} elsewhere. Log it whole."
                )
            self._dimension = length

    def _add(self, rows: pl.DataFrame) -> None:
        if "theta" in rows:
            self._require_one_dimension(rows)
        self.events.update(dict(rows["event"].value_counts().rows()))
        for column, counts in self._lacking.items():
            if len(
                bare := rows.filter(_EVENT == "update", pl.col(column).is_null() if column in rows else True)
            ):
                counts[self.place(*bare["file", "line"].row(0))] += len(bare)
        if "version" in rows and "sender" in rows:
            sends = rows.filter(event="send").group_by("sender").agg(pl.col("version").min()).drop_nulls()
            for sender, version in sends.rows():
                self.first_versions[sender] = min(version, self.first_versions.get(sender, version))
        known = rows.filter(_EVENT.is_in([*MESSAGE_EVENTS, *AGENT_EVENTS]))
        for role in (role for role in ROLES[:3] if role in rows):
            # A spreadsheet's formula has been made text by an apostrophe.
            name = (
                pl.col(f"{role}_name").str.replace(r"^'([=+\-@\t\r])", "$1")
                if f"{role}_name" in rows
                else pl.col(role)
            )
            self._ids |= dict(known.select(id=role, name=name).drop_nulls().unique().rows())
        rows = rows.select(name for name in rows.columns if rows[name].count() and not name.endswith("_name"))
        self.given.update(name for name in rows.columns if name in _SCHEMA or name.startswith(OWN))
        self.own |= dict.fromkeys(name for name in rows.columns if name.startswith(OWN))
        ends = [name for name in ("sender", "receiver", "agent") if name in rows]
        if len(switches := rows.filter(_EVENT.is_in(["crash", "recover"]))):
            self._switches.append(switches.select("time", "event", "agent"))
        who = pl.coalesce(ends).hash() if ends else pl.lit(0, pl.UInt64)
        version = pl.col("version").cast(pl.UInt64) if "version" in rows else None
        which = pl.coalesce(version, present("identity"), pl.col("line").cast(pl.UInt64))
        self._spill.add(rows, (who ^ which.hash()) % self._buckets)
