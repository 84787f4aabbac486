"""Running a stored scenario again, and finding where the results part."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from swaynet.engine.control.session import Progress, Session
from swaynet.engine.model_changes import changes_since
from swaynet.engine.reruns import plan_changes, why_not_repeatable, with_own_code
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.records.agreement import TOLERANCES, differing_results, distance, part_by_rounding, precision_of
from swaynet.records.answers import Answer, Block
from swaynet.records.buffer import event_kinds
from swaynet.records.run import Run, RunLike
from swaynet.records.summary import CUT_SHORT, Record, versions
from swaynet.records.upgrade import settles_at_sending, unlogged_columns
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import ScenarioLike

_ORDER = ("tick", "event", "agent", "sender", "receiver", "version", "sent_at", "reason")


class Replay(Answer, Record):
    """What `replay` found.

    Attributes:
        verdict: the answer in words.
        agrees: whether inputs, events and results are the same: decisions up to rounding, all else exactly.
        events_compared: how many events were equal, before any that differs.
        first_difference: the `stored` and the `replayed` event that differ first, or None.
        differing_results, changed_inputs: the names of the results that differ, and of the input files.
        model_changes: the changes of the model that touch a run of an earlier release.
    """

    def blocks(self) -> Iterator[Block]:
        yield self.verdict


def replay(
    run: RunLike,
    *,
    engine: str | None = None,
    progress: Progress | None = None,
    scenario: ScenarioLike | None = None,
) -> Replay:
    """Runs a stored run's scenario again, and compares the two.

    A run that was cut short is compared as far as it got. What a script changed is changed again.

    Args:
        run: a run or its folder.
        engine: "simpy" or "compiled". By default the run's own.
        progress: is called now and then with the share that is done.
        scenario: for a stored run that used your own code, its scenario with that code.

    >>> import swaynet as sw
    >>> replay(sw.run(sw.load("ring").set({"steps": 4}))).verdict
    'The replay agrees: all 550 events and the results are the same.'
    """
    stored = with_own_code(run, scenario)
    summary = stored.summary
    if problem := why_not_repeatable(stored):
        raise InputError(problem)
    model = build(stored.scenario)
    hashes = stored.scenario.settings.inputs or {}
    changed = [path for path, file in model.files.items() if hashes.get(path, file.sha256) != file.sha256]
    cut_short = summary.status in CUT_SHORT
    compares_events = summary.events != "off" and not summary.processed
    if cut_short and not compares_events:
        raise InputError("This run was cut short and has no log to compare. Run its scenario.toml again.")
    # The last instant of a run that was cut short may be there only in part.
    before = _last_tick(stored) if cut_short else NEVER

    with tempfile.TemporaryDirectory(prefix="swaynet-") as folder:
        chosen = choose_engine(engine or summary.engine)
        session = Session(model, chosen, writer_at(folder, ()), progress=progress)
        plan_changes(session, stored, stored.scenario)
        session.advance(before)
        session.stop("the stored run ends here")
        again = session.finish()
        bits, is_same_code = precision_of(stored), model.code_digest == summary.get("code_digest", "")
        has_grown = is_same_code and part_by_rounding(stored, again)
        tolerance = sys.float_info.max if has_grown else TOLERANCES[bits]
        count, first = _first_difference(stored, again, before, tolerance) if compares_events else (0, None)
        results = [] if cut_short else differing_results(stored, again, tolerance)
        apart = 0.0 if cut_short else distance(stored.decisions, again.decisions)

    problems = [f"The input {path} has changed since the run." for path in changed]
    if first:
        problems.append(
            f"After {count:,} equal events, the first that differs is: "
            f"stored {_in_words(first['stored'])}; replayed {_in_words(first['replayed'])}."
        )
    problems += [f"The results differ in: {', '.join(results)}."] if results else []
    since = [change.text for change in changes_since(stored)]
    problems += [f"The decisions differ by up to {apart:.1g}."] if "theta" in results and apart < 1 else []
    newer = [f"{name} {old}" for name, old in summary.versions.items() if versions().get(name) != old]
    problems += [f"The run was made with other versions: {', '.join(newer)}."] if problems and newer else []
    if cut_short:
        agreement = f"The replay agrees, as far as the run got: all {count:,} events are the same."
    else:
        events = f"all {count:,} events and " if compares_events else ""
        agreement = f"The replay agrees: {events}the results are the same."
    if 0 < apart <= TOLERANCES[bits]:
        agreement += f" The decisions differ by up to {apart:.1g}, which is rounding at {bits} bits."
    elif apart:
        agreement += (
            f" The decisions differ by up to {apart:.1g}. That began as rounding at 32 bits, and grew."
        )
    verdict = " ".join(["The replay disagrees.", *problems]) if problems else agreement
    if since:
        verdict += f" The model has changed since the run was made: {'; '.join(since)}."
    return Replay(
        agrees=not problems,
        verdict=verdict,
        model_changes=since,
        changed_inputs=changed,
        events_compared=count,
        first_difference=first,
        differing_results=results,
    )


def _last_tick(run: Run) -> int:
    last = next(run.event_parts(["tick"], backwards=True), None)
    logged, summed_up = 0 if last is None else last["tick"][-1], to_ticks(run.summary.time)
    # After a kill the log may be ahead of the summary, and so of the stored changes of a script.
    return min(logged, summed_up if summed_up or run.summary.scripted else NEVER)


def _sorted_events(run: Run, before: int, columns: list[str]) -> Iterator[pl.DataFrame]:
    """Returns the model's events in pieces, sorted within each tick, where no order is promised."""
    kept = (pl.col("tick") < before) & pl.col("event").is_in(
        list(event_kinds(run.has_protocol))
    )  # not a script's own
    pieces = (piece.filter(kept).sort(_ORDER, maintain_order=True) for piece in run.instants(columns))
    return (piece for piece in pieces if len(piece))


def _first_difference(
    stored: Run, again: Run, before: int, tolerance: float
) -> tuple[int, dict[str, Any] | None]:
    has_moved = settles_at_sending(stored.summary) and "pipe" in again.event_schema
    left_out = (*unlogged_columns(stored.summary), *(("bits", "queued", "tries") if has_moved else ()))
    columns = [name for name in stored.event_schema if name not in left_out]
    streams = [_sorted_events(run, before, columns) for run in (stored, again)]
    nothing = stored.event_schema.to_frame().select(columns)
    heads, count = [nothing, nothing], 0
    while True:
        heads = [
            head if len(head) else next(stream, nothing) for head, stream in zip(heads, streams, strict=True)
        ]
        common = min(map(len, heads))
        equal = _equal_rows(heads[0][:common], heads[1][:common], tolerance)
        count, heads = count + equal, [head[equal:] for head in heads]
        if equal < common or not common:
            old, new = (
                {k: v for k, v in head.row(0, named=True).items() if v is not None} if len(head) else None
                for head in heads
            )
            return count, {"stored": old, "replayed": new} if old or new else None


def _equal_rows(one: pl.DataFrame, other: pl.DataFrame, tolerance: float) -> int:
    """Returns how many rows are alike before the first that is not."""
    firsts = [len(one)]
    for name in one.columns:
        unlike: Iterable[int] = one[name].ne_missing(other[name]).arg_true()
        if name == "theta":
            unlike = (row for row in unlike if distance(one[name][row], other[name][row]) > tolerance)
        firsts.append(next(iter(unlike), len(one)))
    return min(firsts)


def _in_words(event: dict[str, Any] | None) -> str:
    if event is None:
        return "nothing more"
    details = ", ".join(
        f"{key} {value}" for key, value in event.items() if key not in ("event", "time", "tick")
    )
    return f"{event['event']} at time {event['time']:g} ({details})"
