"""What was observed of each direction and each agent: in a table of measurements, or in a run's log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import ONE_TICK
from swaynet.primitives.wording import counted
from swaynet.records.run import Run
from swaynet.scenarios.files.measurements import Measurements
from swaynet.scenarios.files.sheet import normalised
from swaynet.scenarios.files.times import SINCE_1970, SPREADSHEET_DAYS
from swaynet.tables.timeline import down_spells


class Direction(NamedTuple):
    """Whether each try was `lost`, and the `delays` of those that were not, both in the order of sending."""

    sender: str
    receiver: str
    lost: np.ndarray
    delays: Floats


@dataclass
class Observations:
    """`outages` has each agent's rows of start and end, which is NaN if it lasts. `span` is the time seen."""

    directions: list[Direction] = field(default_factory=list)
    outages: dict[str, FloatRows] = field(default_factory=dict)
    span: tuple[float, float] = (0.0, 0.0)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def observed_in_table(pieces: Iterable[Measurements]) -> Observations:
    found, parts = Observations(), defaultdict[tuple[str, ...], list[FloatRows]](list)
    for number, table in enumerate(pieces):
        whom, (begin, end) = _columns(table)
        if table.calendar == SPREADSHEET_DAYS and whom == ["agent"] and not number:
            found.warnings.append(f"{table.doubt} Without one, the means are in the file's own unit.")
        elif table.calendar == SINCE_1970 or (table.calendar and not number):
            raise InputError(table.doubt)
        starts, ends = table.numbers[begin], table.numbers[end]
        table.refuse(np.isnan(starts), f"this row has no {begin}. Give one, or remove the row.")
        if whom == ["agent"]:
            table.refuse(
                ends < starts, "the clock runs backwards here: it ends before it begins. Correct it."
            )
        else:
            is_loop = (table.names["sender"] == table.names["receiver"]).to_numpy()
            table.refuse(is_loop, "the sender is its own receiver. Correct the row, or remove it.")
            is_mark = np.isin(ends, (0, -1)) & (ends < starts)
            table.refuse(
                is_mark, "it is received at 0 or -1, before it is sent. Leave the cell empty if it was lost."
            )
        frame = pl.DataFrame({**{name: table.names[name] for name in whom}, "start": starts, "end": ends})
        if table.others is not None:  # so that rows which differ only there are no repeats
            frame = frame.with_columns(others=(table.others // 2**12).cast(float))
        for names, rows in frame.partition_by(whom, as_dict=True, include_key=False).items():
            parts[names].append(rows.to_numpy().copy())
        if not number:
            found.notes += [*table.notes, f"{table.file.name}: {table.describe()}"]
        elif number == 1:
            found.notes[-1] += " That counts the first lines, and the others were read alike."
        found.warnings += [warning for warning in table.warnings if warning not in found.warnings]
    spellings: dict[str, str] = {}
    for name in (name for names in parts for name in names):
        if (other := spellings.setdefault(normalised(name), name)) != name:
            raise table.file.error(
                f"{name!r} and {other!r} differ only in letter case, width or a full stop. Spell them alike."
            )
    repeats = 0
    for names in sorted(parts):
        rows = pl.DataFrame(np.concatenate(parts.pop(names)), orient="row")
        times = rows.unique(maintain_order=True).to_numpy()[:, :2]
        times, repeats = times[np.argsort(times[:, 0], kind="stable")], repeats + len(rows) - len(times)
        if len(names) == 1:
            found.outages[names[0]] = times
        else:
            lost = np.isnan(times[:, 1])
            # A float holds seconds since 1970 only to a microsecond.
            digits = int(-np.log10(np.spacing(max(np.nanmax(np.abs(times)), 1))))
            delays = (times[:, 1] - times[:, 0])[~lost].round(digits)
            found.directions.append(Direction(names[0], names[1], lost, delays))
    if repeats:
        found.notes.append(f"{table.file.name}: left out {counted(repeats, 'repeat')} of an earlier row.")
    if found.outages:
        times = np.concatenate([*found.outages.values()])
        found.span = float(np.nanmin(times)), float(np.nanmax(times))
    return found


def _columns(table: Measurements) -> tuple[list[str], list[str]]:
    for whom, when in ((["agent"], ["from", "until"]), (["sender", "receiver"], ["sent", "received"])):
        if table.names.keys() >= set(whom) and table.numbers.keys() >= set(when):
            return whom, when
    raise table.file.error(
        "a log has the columns sender, receiver, sent and received, or else agent, from and until. To replay "
        'conditions over time, use a fault of the kind "trace".'
    )


def observed_in_run(run: Run) -> Observations:
    names, spells = run.summary.agents, down_spells(run).with_columns(pl.col("end").fill_null(np.nan))
    outages = spells.partition_by("agent", as_dict=True, include_key=False)
    found = Observations(list(_directions(run)), span=(0.0, run.summary.time))
    if len(run.pipes) or len(run.nodes):
        found.notes.append(
            "The delays leave out the time in line and in transfer, and no rate or cable is fitted."
        )
    found.outages = {names[agent]: rows.to_numpy() for (agent,), rows in sorted(outages.items())}
    return found


def _directions(run: Run) -> Iterator[Direction]:
    """Leaves out the time in queues and on the link, and messages that never got onto it.

    Without a pipe a loss is logged as the message is sent, so one that is still under way was not lost. With
    one, a message counts once it has arrived or is lost.
    """
    retries, message = run.scenario.settings.network.retries, ["sender", "receiver", "version", "sent_at"]
    sends = run.events.filter(event="send").select(*message[:3], "bits", "queued", "tries", sent_at="time")
    in_line = (
        pl.col("queued") + pl.col("transfer") if "transfer" in run.event_schema else pl.lit(None, pl.Float64)
    )
    ends = run.events.filter(pl.col("event").is_in(["deliver", "drop"])).select(
        *message, "time", "reason", in_line=in_line, all_tries="tries"
    )
    on_the_link = pl.col("tries") * pl.col("bits") / pl.col("bandwidth")  # in an earlier release's run
    pauses = (pl.col("tries") - 1) * (retries.after if retries else 0)
    flight = (
        pl.col("time") - pl.col("sent_at") - pl.coalesce("in_line", pl.col("queued") + on_the_link + pauses)
    )
    # One that was broken off in line has had no flight, but for rounding.
    has_flown = flight > ONE_TICK / 2 + 1e-14 * pl.col("time")
    is_whole = pl.col("in_line").is_null() | pl.col("reason").fill_null("loss").eq("loss") | has_flown
    table = (
        sends.join(ends, on=message, how="left")
        .join(run.links.lazy().select("sender", "receiver", "bandwidth"), on=message[:2])
        .filter(pl.coalesce("tries", "all_tries") > 0, is_whole)
        .sort("sender", "receiver", "sent_at")
        .select(
            *message[:2],
            tries=pl.coalesce("tries", "all_tries"),
            lost=pl.col("reason").eq_missing("loss"),
            delay=flight.clip(0).round(8),
        )
        .collect()
    )
    for (sender, receiver), rows in table.partition_by(message[:2], as_dict=True).items():
        tries, is_lost = rows["tries"].to_numpy(), rows["lost"].to_numpy()
        lost = np.ones(tries.sum(), bool)
        lost[np.cumsum(tries) - 1] = is_lost
        delays = rows.filter(~is_lost)["delay"].drop_nulls().to_numpy()
        yield Direction(run.summary.agents[sender], run.summary.agents[receiver], lost, delays)
