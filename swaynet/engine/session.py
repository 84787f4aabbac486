"""One run from start to end, on either engine: faults, metrics, flushing, and when and why it stops."""

import contextlib
import time
from collections.abc import Callable

from swaynet.engine.diagnosis import why_stalled
from swaynet.engine.faults import Faults
from swaynet.engine.measures import Measures
from swaynet.engine.metrics import Metrics
from swaynet.engine.recorder import Recorder
from swaynet.engine.scheduler import make_scheduler
from swaynet.engine.signals import Interrupted, deferring_signals
from swaynet.engine.world import IDLE, MILESTONE, World
from swaynet.primitives.arguments import Folder as Folder
from swaynet.primitives.ticks import NEVER
from swaynet.records.log import EventLog
from swaynet.records.processors import Processors
from swaynet.records.run import Run
from swaynet.records.store import Writer
from swaynet.records.summary import INCOMPLETE
from swaynet.scenarios.model import Model

Progress = Callable[[float], None]
FLUSH_SECONDS = 5.0


class Session:
    """It closes `store` when the run has ended, or has failed to start."""

    def __init__(
        self,
        model: Model,
        engine: str,
        store: Writer,
        *,
        scripted: bool = False,
        processors: Processors | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.model, self._store, self._progress = model, store, progress
        self.processors = processors or Processors()
        self.status: str | None = None
        self.has_ended = False  # nothing more can be recorded
        self._because: str | None = None
        self._last_update = NEVER if model.steps is None else min(model.steps * model.count, NEVER)
        self._signalled = self._is_writing = False
        self._run: Run | None = None
        origin = {"engine": engine, "scripted": scripted, "processed": bool(processors)}
        try:
            self.world = World.of(model)
            self.scheduler = make_scheduler(engine, self.world, model)
            self.log = EventLog(self.world.log, store, self.processors)
            self.faults = Faults(model, self.world, self.scheduler, self.log)
            self.measures = Measures(model, self.world)
            self.metrics = Metrics(model, self.world, self.measures)
            self._recorder = Recorder(model, self.world, self.measures, self.metrics, store, origin)
            self.metrics.add_steps_row()
            with deferring_signals(self._on_signal, lambda: True):
                self._recorder.begin()
        except BaseException:
            store.close()
            raise
        self._flushed_at = time.monotonic()
        if self._signalled:
            self.advance()

    def advance(self, tick: int = NEVER, updates: int = NEVER) -> None:
        """Runs through the instant `tick`, or the one that reaches `updates`, or to the end."""
        if self.has_ended:
            return
        try:
            with deferring_signals(self._on_signal, lambda: self._is_writing or self.log.is_flushing):
                self._advance(tick, updates)
        except KeyboardInterrupt:
            if not self._signalled:
                raise
        if self._signalled:
            raise Interrupted(self.finish())
        if self.processors.error is not None:
            raise self.processors.error

    def stop(self, because: str) -> None:
        self._end("interrupted", because)
        self.world.must_pause = 1  # makes the scheduler return before its next event

    def finish(self) -> Run:
        self._store_results()
        if self._run is None:
            self._run = Run(self._store.close())
        return self._run

    def _advance(self, tick: int, updates: int) -> None:
        try:
            while self.status is None and self.world.updates < updates and self._proceed(tick, updates):
                self._between_calls()
        except BaseException as error:
            self.stop(_in_words(error))
            with contextlib.suppress(OSError):  # the first error is the one to tell
                self._store_results()
            raise
        if self.status is not None:
            self._store_results()

    def _store_results(self) -> None:
        """The summary says how the run ended only if all else has been written."""
        if self.has_ended:
            return
        assert self.status is not None
        self._is_writing = self.has_ended = True
        try:
            status, self.status = self.status, INCOMPLETE
            self.log.flush()
            if self.processors.error is not None:
                status, self._because = "interrupted", _processor_failure(self.processors.error)
            if self.log.is_whole:
                self.metrics.add_last_row()
                self._recorder.end(status, self._because)
                self.status = status
        finally:
            self.log.close()
            if self.status == INCOMPLETE and self._store.folder is None:
                self._recorder.checkpoint()  # a folder already has one
            self._store.close()
            self._is_writing = False

    def _on_signal(self) -> None:
        self._signalled = True
        self.stop("it was stopped by a signal")

    def _end(self, status: str, because: str) -> None:
        if self.status is None:
            self.status, self._because = status, because

    def _proceed(self, tick: int, updates: int) -> bool:
        """One call of the scheduler. Returns False once `tick` has been reached."""
        world, metrics, last_tick = self.world, self.metrics, min(tick, self.world.horizon)
        world.next_milestone = min(metrics.next_updates, self._last_update, updates)
        limit, grid_tick = min(last_tick, self.faults.next_tick - 1), metrics.next_grid_tick
        self.log.note_context()
        outcome = self.scheduler.run(min(limit, grid_tick))
        if self.status is not None:
            return False
        if outcome == MILESTONE:
            if world.diverged:
                self._end("diverged", "a decision passed 1e12 in size or was not finite")
            elif world.updates >= self._last_update:
                self._end("finished", "it reached steps")
            elif world.updates >= metrics.next_updates:
                metrics.add_steps_row()
        elif outcome == IDLE and grid_tick <= limit and (tick < world.horizon or self._has_future()):
            self.scheduler.move_to(grid_tick)
            metrics.add_grid_row()
        elif outcome == IDLE:
            if self.faults.next_tick > last_tick:
                self._rest_at(last_tick)
                return False
            self.scheduler.move_to(self.faults.next_tick)
            self.faults.apply_due()
            metrics.add_fault_row(["any"])
        return True

    def _rest_at(self, tick: int) -> None:
        """Nothing more is due up to `tick`."""
        world = self.world
        if tick < world.horizon:  # a pause: the script may yet bring a stalled run back to life
            self.scheduler.move_to(tick)
        elif self.model.until is not None and (world.last_active == tick or self._has_future()):
            self.scheduler.move_to(tick)
            self._end("finished", "it reached until")
        else:
            world.now = world.last_active
            self._end("stalled", why_stalled(self.model, world))

    def _has_future(self) -> bool:
        return bool(
            self.world.travelling
            or (self.world.agents.due < NEVER).any()
            or self.faults.next_tick < NEVER
            or self.scheduler.has_script_events()
        )

    def _between_calls(self) -> None:
        world = self.world
        if world.must_pause:
            world.must_pause = 0
            world.make_room_for_messages()
            self.log.make_room()
        is_stored = self._store.folder is not None
        if (is_stored or self.processors) and time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self.log.flush()
            if is_stored:
                self._recorder.checkpoint()
            self._flushed_at = time.monotonic()
        if self.processors.error is not None:
            self.stop(_processor_failure(self.processors.error))
        if self._progress is not None:
            self._progress(
                min(max(world.updates / self._last_update, world.now / max(world.horizon, 1)), 1.0)
            )


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _processor_failure(error: Exception) -> str:
    return f"a processor raised {_in_words(error)}, and the events from there on are stored unprocessed"
