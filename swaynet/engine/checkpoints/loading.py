"""Finds the newest checkpoint from which a session can go on."""

from collections.abc import Iterator
from typing import NamedTuple

from swaynet.engine.checkpoints.saving import release, scenario_digest
from swaynet.engine.checkpoints.state import State, can_be_saved, restore
from swaynet.engine.control.session import Session
from swaynet.primitives.ticks import NEVER
from swaynet.records.changes import Moment
from swaynet.records.checkpoints import read_checkpoint
from swaynet.records.store import Store, part_name, strict_json


class History(NamedTuple):
    """A checkpoint, and the store that holds the log up to it."""

    checkpoint: State
    store: Store

    def resume(self, session: Session) -> None:
        names = map(part_name, range(_parts(self.checkpoint, session)))
        restore(session, self.checkpoint, (self.store.read(name) or b"" for name in names))


def newest_history(session: Session, store: Store, notes: list[str]) -> History | None:
    """Returns the one that saves a session, which has not begun, most time. `notes` hears of useless ones."""
    found = max(
        _serving(session, store, notes) if can_be_saved(session) else (),
        key=lambda checkpoint: (checkpoint["tick"], checkpoint["values"]["world.updates"]),
        default=None,
    )
    return (found and History(found, store)) or None


def _serving(session: Session, store: Store, notes: list[str]) -> Iterator[State]:
    for name in store.checkpoints():
        checkpoint = read_checkpoint(store.read(name) or b"")
        if checkpoint is None:
            notes.append(f"{name} is damaged, or is from another installation. That costs only time.")
        elif checkpoint["release"] != release():
            notes.append(f"{name} is from other versions of swaynet or its libraries, and is not used.")
        elif serves(checkpoint, session) and _parts(checkpoint, session) <= len(store.parts()):
            yield checkpoint


def serves(checkpoint: State, session: Session) -> bool:
    """Tells whether a session that has not begun would pass through this very state."""
    is_readable = checkpoint.get("release") == release()
    return is_readable and _has_same_past(session, checkpoint) and _precedes_changes(session, checkpoint)


def _parts(checkpoint: State, session: Session) -> int:
    return 0 if session.model.recording.events == "off" else checkpoint["log"][0]


def _has_same_past(session: Session, checkpoint: State) -> bool:
    model = session.model
    ends = [model.steps or NEVER, NEVER if model.until is None else model.until]
    is_longer = all(new >= old for new, old in zip(ends, checkpoint["ends"], strict=True))
    return (
        checkpoint["scenario"] == scenario_digest(model)
        and (ends == checkpoint["ends"] or (is_longer and not checkpoint["end_has_shown"]))
        and (
            model.recording.events == "off"
            or checkpoint["events"] == [model.recording.events, model.recording.theta]
        )
    )


def _precedes_changes(session: Session, checkpoint: State) -> bool:
    """Tells whether it holds the first of the planned changes, and the time for the next has not passed."""
    planned, made, tick = (
        [one.change for one in session.script.planned],
        checkpoint["changes"],
        checkpoint["tick"],
    )
    if strict_json(planned[: len(made)]) != strict_json(made):
        return False
    if len(planned) == len(made) or planned[len(made)].tick > tick:
        return True
    # A row of `record.every` may have to wait for a change that follows its instant.
    has_row = (
        session.model.recording.next_row(tick) == tick
        and checkpoint["values"]["metrics:next_grid_tick"] > tick
    )
    return planned[len(made)][:2] == (tick, Moment.AFTER) and not has_row
