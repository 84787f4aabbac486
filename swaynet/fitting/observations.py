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
from swaynet.scenarios.files.measurements import Measurements, marks_of_loss
from swaynet.scenarios.files.sheet import unlike_spellings
from swaynet.scenarios.files.times import SINCE_1970, SPREADSHEET_DAYS, start_of_a_log
from swaynet.tables.agents import COMPUTED, SKIPS_VERSIONS
from swaynet.tables.timeline import down_spells


class Direction(NamedTuple):
    """Whether each try was `lost`, and the `delays` of those that were not, both in the order of sending.

    A real log also gives the `times` of the tries, and perhaps the `bits` of those that arrived.
    """

    sender: str
    receiver: str
    lost: np.ndarray
    delays: Floats
    times: Floats = np.zeros(0)
    bits: Floats = np.zeros(0)


@dataclass
class Observations:
    """`outages` has each agent's rows of start and end, which is NaN if it lasts. `span` is the time seen.

    A real log also gives each agent's `activity`, the times at which it sent or updated, and perhaps its
    `compute_times`.
    """

    directions: list[Direction] = field(default_factory=list)
    outages: dict[str, FloatRows] = field(default_factory=dict)
    span: tuple[float, float] = (0.0, 0.0)
    activity: dict[str, Floats] = field(default_factory=dict)
    compute_times: dict[str, Floats] = field(default_factory=dict)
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
            table.refuse(*marks_of_loss(starts, ends))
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
    for problem in unlike_spellings(name for names in parts for name in names):
        raise table.file.error(problem)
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
            found.directions.append(Direction(names[0], names[1], lost, delays, times[:, 0].copy()))
    if repeats:
        found.notes.append(f"{table.file.name}: left out {counted(repeats, 'repeat')} of an earlier row.")
    if found.outages:
        times = np.concatenate([*found.outages.values()])
        found.span = float(np.nanmin(times)), float(np.nanmax(times))
    if found.directions:
        first = min(one.times[0] for one in found.directions)
        last = max(one.times[-1] for one in found.directions)
        origin, sent = start_of_a_log(first, last), defaultdict[str, list[Floats]](list)
        for one in found.directions:
            one.times[:] -= origin
            sent[one.sender].append(one.times)
        found.span = 0.0, last - origin
        found.activity = {name: np.unique(np.concatenate(own)) for name, own in sent.items()}
    return found


def observed_in_deployment(run: Run, nobody_waits: bool) -> Observations:
    """Leaves out the messages that were still under way at the end."""
    found, names, ends = _with_outages(run, []), run.summary.agents, ["sender", "receiver"]
    message, events = [*ends, "version", "sent_at"], run.events
    sizes = events.filter(event="send").select(*message[:3], "bits", sent_at="time").unique(message)
    fates = events.filter(pl.col("event").is_in(["deliver", "drop"])).select(
        *message, "time", lost=pl.col("event") == "drop"
    )
    fates = fates.join(sizes, message, "left", nulls_equal=True) if run.logs("bits") else fates
    for sender, receiver in run.links.select(ends).rows():  # one by one, since a log may be very long
        rows = fates.filter(sender=sender, receiver=receiver).sort("sent_at").collect(engine="streaming")
        if rows.is_empty():
            continue
        arrived = rows.filter(~pl.col("lost"))
        delays = (arrived["time"] - arrived["sent_at"]).round(9)
        bits = arrived.get_column("bits", default=pl.Series()).cast(pl.Float64)
        columns = (one.to_numpy() for one in (rows["lost"], delays, rows["sent_at"], bits))
        found.directions.append(Direction(names[sender], names[receiver], *columns))
    for agent, name in enumerate(names):
        acts = events.filter(pl.when(pl.col("event") == "send").then("sender").otherwise("agent") == agent)
        rows = acts.select("time", "event", "agent", "waited", "version").collect(engine="streaming")
        if len(times := rows.filter(pl.col("event").is_in(["send", "update"]))["time"].unique().sort()):
            found.activity[name] = times.to_numpy()
        lives = rows.filter(pl.col("event").is_in(["update", "crash", "recover"])).with_columns(
            computed=pl.when(~SKIPS_VERSIONS).then(COMPUTED)
        )
        if len(lives := lives.filter(event="update").drop_nulls("computed")):
            found.compute_times[name] = lives["computed"].to_numpy()
    if found.compute_times and (run.has_protocol or not (run.logs("waited") or nobody_waits)):
        found.compute_times = {}
        found.notes.append(
            "No compute times are fitted, since the log does not say how long each update waited."
        )
    return found


def _with_outages(run: Run, directions: list[Direction]) -> Observations:
    spells = down_spells(run).with_columns(pl.col("end").fill_null(np.nan))
    by_agent = sorted(spells.partition_by("agent", as_dict=True, include_key=False).items())
    outages = {run.summary.agents[agent]: rows.to_numpy() for (agent,), rows in by_agent}
    return Observations(directions, outages, (0.0, run.summary.time))


def _columns(table: Measurements) -> tuple[list[str], list[str]]:
    for whom, when in ((["agent"], ["from", "until"]), (["sender", "receiver"], ["sent", "received"])):
        if table.names.keys() >= set(whom) and table.numbers.keys() >= set(when):
            return whom, when
    raise table.file.error(
        "a log has the columns sender, receiver, sent and received, or else agent, from and until. To replay "
        'conditions over time, use a fault of the kind "trace".'
    )


def observed_in_run(run: Run) -> Observations:
    found = _with_outages(run, list(_directions(run)))
    if len(run.pipes) or len(run.nodes):
        found.notes.append(
            "The delays leave out the time in line and in transfer, and no rate or cable is fitted."
        )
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
