"""When a run writes checkpoints, and what each says of the run that it belongs to."""

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any

from swaynet.engine.checkpoints.state import State, can_be_saved, size_of, state_of
from swaynet.engine.control.session import Session
from swaynet.primitives.release import sources_digest
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.records.checkpoints import CHECKPOINTS, checkpoint_bytes
from swaynet.records.summary import versions
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import comparable

_LEAST_SECONDS, _MOST_SECONDS = 3.0, 300.0
_RUNNING_PER_SAVING = 200  # so that they cost 0.5% of the time, and 1% more near the end
_NEAR_THE_END = 0.95
# A guess at the cost, until one has been written.
_SECONDS_FOR_ANY, _SECONDS_PER_ARC, _BYTES_PER_SECOND = 0.01, 3e-6, 3e8
Save = Callable[[Session, State], object]


class Checkpointer:
    """Writes a session's checkpoints: those of `record.checkpoint_at` to its store, the others to `save`."""

    def __init__(self, session: Session, save: Save | None) -> None:
        record = session.model.filled_in["record"]
        self._save, self._interval = save, record.get("checkpoint")
        ticks = {to_ticks(at) for at in record.get("checkpoint_at") or ()}
        self._ticks = sorted(tick for tick in ticks if tick > session.world.now)
        self._started = self._saved_at = time.monotonic()
        self._cost: float | None = None
        self._awaits_the_end = True
        self._plan(session)

    def __call__(self, session: Session, is_stopping: bool) -> None:
        if session.loop.has_paused:
            name = f"{CHECKPOINTS}at-{self._ticks.pop(0)}.npz"
            session.store.write(name, checkpoint_bytes(checkpoint_of(session)))
            self._plan(session)
        if self._save and (is_stopping or self._is_due(session)):
            started = time.monotonic()
            self._save(session, checkpoint_of(session))
            self._saved_at = time.monotonic()
            self._cost = self._saved_at - started

    def _plan(self, session: Session) -> None:
        session.loop.pause_before(self._ticks[0] if self._ticks else NEVER)

    def _is_due(self, session: Session) -> bool:
        now = time.monotonic()
        if now - self._started < min(_LEAST_SECONDS, self._interval or _LEAST_SECONDS):
            return False
        if self._cost is None:
            arcs = session.model.network.graph.arc_count
            self._cost = _SECONDS_FOR_ANY + arcs * _SECONDS_PER_ARC + size_of(session) / _BYTES_PER_SECOND
        patience = min(max(_RUNNING_PER_SAVING * self._cost, _LEAST_SECONDS), _MOST_SECONDS)
        if self._awaits_the_end and _share_of_the_first(session) >= _NEAR_THE_END:
            self._awaits_the_end = False
            if now - self._started >= patience / 2:
                return True
        return now - self._saved_at >= (self._interval or patience)


def keep_checkpoints(session: Session, save: Save | None = None) -> None:
    """Has a session write checkpoints, if it can. By default all go to its store, if that is a folder."""
    save = save or (_save_newest if session.store.folder else None)
    is_wanted = save or session.model.filled_in["record"].get("checkpoint_at")
    if is_wanted and can_be_saved(session) and not session.processors:
        session.observer = Checkpointer(session, save)


def checkpoint_of(session: Session) -> State:
    model = session.model
    return state_of(session) | {
        "scenario": scenario_digest(model),
        "release": release(),
        "events": [model.recording.events, model.recording.theta],
        "ends": [model.steps or NEVER, NEVER if model.until is None else model.until],
        "end_has_shown": session.world.end_has_shown,
    }


def scenario_digest(model: Model) -> str:
    """Stands for all that decides a run's course and its metrics, apart from where it ends."""
    keys = {key: value for key, value in comparable(model.filled_in).items() if key not in ("steps", "until")}
    rows = model.recording.per_decade, model.recording.every, model.recording.agent_scores
    parts = [keys, rows, model.recording.during, model.recording.marks, model.code_digest]
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def release() -> list[Any]:
    return [sources_digest(), versions()]


def _save_newest(session: Session, checkpoint: State) -> None:
    """Stores a checkpoint. One that the end has marked cannot serve a longer run, so it is kept apart."""
    name = "ending" if checkpoint["end_has_shown"] else "newest"
    session.store.write(f"{CHECKPOINTS}{name}.npz", checkpoint_bytes(checkpoint))


def _share_of_the_first(session: Session) -> float:
    """Returns how near the run is to the first sign of its end. In `sync`, that is the quickest agent's."""
    agents = session.world.agents
    return max(session.loop.share_done, int(agents.version.max()) / agents.last_version)
