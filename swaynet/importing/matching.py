"""Joins each message's sending to its fate, and each timeout to its update, and refuses what contradicts."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from swaynet.importing.sources import Sources
from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.event_logs import AGENT_EVENTS, MESSAGE_EVENTS

_EVENT = pl.col("event")
_MESSAGE = ["sender", "receiver", "key"]
_A_CLOCKS_DIGIT = 1e-6


class Matched(NamedTuple):
    """A bucket's `rows`, in which each fate has its `sent_at`, and the sends that have `no_fate`.

    A fate `is_sure` of its sending, unless that version was sent more than once and it does not say when.
    """

    rows: pl.DataFrame
    no_fate: pl.DataFrame


def lead(role: str, offsets: Mapping[str, float]) -> pl.Expr:
    return pl.col(role).replace_strict(offsets, default=0.0, return_dtype=pl.Float64)


class Matcher:
    """`offsets` are the clocks' leads. `left_out` counts the rows taken away, by file and reason."""

    def __init__(self, sources: Sources, offsets: Mapping[str, float]) -> None:
        self._sources, self._offsets, self.left_out = sources, offsets, Counter[tuple[int, str]]()
        self._excused = dict(sources.cut_off)  # so many deliveries from each may lack their sending

    def match(self, rows: pl.DataFrame) -> Matched:
        rows = self._without_repeats(rows.sort("file", "line"))
        keyed = rows.with_columns(key=pl.struct("version", "message", "identity").hash())
        sends = keyed.filter(event="send").with_row_index("send")
        fates = self._with_sendings(keyed.filter(_EVENT.is_in(["deliver", "drop"])), sends)
        others = self._with_timeouts(rows.filter(~_EVENT.is_in(MESSAGE_EVENTS)))
        whole = pl.concat([sends, fates, others], how="diagonal").drop("send", "key", "identity")
        return Matched(whole, sends.join(fates, "send", "anti").drop("send", "key", "identity"))

    def _leave_out(self, rows: pl.DataFrame, marked: pl.Expr, reason: str) -> pl.DataFrame:
        # A row of a table of messages has become two events.
        gone = rows.filter(marked, (_EVENT != "send") | pl.col("identity").is_null())
        self.left_out.update({(file, reason): count for file, count in gone["file"].value_counts().rows()})
        return rows.filter(~marked)

    def _without_repeats(self, rows: pl.DataFrame) -> pl.DataFrame:
        alike = pl.struct(
            "event", "time", "agent", "sender", "receiver", "version", "message", "identity", "sent_at"
        )
        is_repeat = ~alike.is_first_distinct() & _EVENT.is_in([*MESSAGE_EVENTS, *AGENT_EVENTS])
        if self._sources.is_export:  # which may have the same twice in an instant, but not in two files
            is_repeat &= pl.col("file") != pl.col("file").first().over(alike)
        return self._leave_out(rows, is_repeat, "repeat")

    def _with_sendings(self, fates: pl.DataFrame, sends: pl.DataFrame) -> pl.DataFrame:
        """Of several sendings of a version, a fate takes that at its `sent_at`, or the last before it."""
        sendings = sends.select(*_MESSAGE, "send", at="time").sort("at")
        arrival = pl.col("time") - lead("clock", self._offsets) + lead("sender", self._offsets)
        fates = fates.with_columns(at=pl.coalesce(pl.col("sent_at") + _A_CLOCKS_DIGIT, arrival)).sort("at")
        options: dict[str, Any] = {"on": "at", "by": _MESSAGE, "check_sortedness": False}
        before, after = (
            fates.select(*_MESSAGE, "at").join_asof(sendings, strategy=way, **options)["send"]
            for way in ("backward", "forward")
        )
        fates = fates.with_columns(send=before.fill_null(after)).drop("at").sort("time", "file", "line")
        for row in fates.filter(pl.col("send").is_null()).sort("file", "line").iter_rows(named=True):
            if not self._excused.get(row["sender"]):
                raise self._never_sent(row)
            self._excused[row["sender"]] -= 1
        fates = self._leave_out(fates, pl.col("send").is_null(), "whose sending was cut off")
        firsts = {f"first_{name}": pl.col(name).first().over("send") for name in ("file", "line", "event")}
        later = fates.with_columns(**firsts).filter(~pl.col("send").is_first_distinct())
        clashes = later.filter((pl.col("file") != pl.col("first_file")) | (pl.col("first_event") != _EVENT))
        for row in clashes.sort("file", "line").iter_rows(named=True):
            raise self._contradiction(row, f"what became of {self._message(row)}")
        fates = self._leave_out(fates, ~pl.col("send").is_first_distinct(), "delivered twice")
        is_only = sends.select(pl.struct(_MESSAGE).is_unique()).to_series().gather(fates["send"])
        return fates.with_columns(
            sent_at=sends["time"].gather(fates["send"]), is_sure=pl.col("sent_at").is_not_null() | is_only
        )

    def _never_sent(self, row: dict[str, Any]) -> InputError:
        first = self._sources.first_versions.get(row["sender"])
        remedy = "Give the sender's file too, or remove this line."
        if first is not None and (row["version"] or 0) < first:
            remedy = (
                f"That sender's log begins at version {first:,}. Give its earlier files too, or cut all "
                "files to the time that they all cover."
            )
        elif first is not None:
            remedy = "Log a send for each receiver, spelled as here, or remove this line."
        return InputError(
            f"{self._sources.place(row['file'], row['line'])}: {self._message(row)} is "
            f"{'delivered' if row['event'] == 'deliver' else 'dropped'}, and no line tells of its sending. "
            f"{remedy}"
        )

    def _with_timeouts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives a timeout the time of its update, as swaynet logs it, and marks that with `gave_up`."""
        updates, step = rows.filter(event="update"), ["agent", "version"]
        if "process" in self._sources.given:  # a protocol's waits are no part of its updates
            return rows.with_columns(gave_up=False)
        firsts = {f"first_{name}": pl.col(name).first().over(step) for name in ("file", "line")}
        for row in (
            updates.with_columns(**firsts)
            .filter(pl.col("file") != pl.col("first_file"))
            .iter_rows(named=True)
        ):
            raise self._contradiction(row, f"when {self._name(row['agent'])} made version {row['version']:,}")
        timeouts = rows.filter(event="timeout").sort("time")
        made = updates.select(*step, "time", made="time").sort("time")
        timeouts = timeouts.join_asof(made, on="time", by=step, strategy="nearest", check_sortedness=False)
        timeouts = timeouts.with_columns(time=pl.coalesce("made", "time")).drop("made")
        given_up = timeouts.select(*step, "time", gave_up=True).unique()
        rest = rows.filter(_EVENT != "timeout").join(given_up, [*step, "time"], "left")
        return pl.concat([rest, timeouts], how="diagonal")

    def _name(self, agent: str) -> str:
        return self._sources.names[self._sources.ids.index(agent)]

    def _message(self, row: dict[str, object]) -> str:
        what = "a message" if row["version"] is None else f"version {row['version']:,}"
        return f"{what} from {self._name(str(row['sender']))} to {self._name(str(row['receiver']))}"

    def _contradiction(self, row: dict[str, int], about: str) -> InputError:
        places = (self._sources.place(row[f"{which}file"], row[f"{which}line"]) for which in ("first_", ""))
        return InputError(
            f"{' and '.join(places)} contradict each other on {about}. "
            "Give the files of one run only, or correct a line."
        )
