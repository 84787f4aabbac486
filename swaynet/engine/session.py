"""One run from start to end, on either engine: faults, metrics, flushing, and when and why it stops."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from swaynet.engine.diagnosis import why_stalled
from swaynet.engine.environment import AgentProcess
from swaynet.engine.faults import Faults
from swaynet.engine.measures import Measures
from swaynet.engine.metrics import Metrics
from swaynet.engine.recorder import Recorder
from swaynet.engine.scheduler import make_scheduler
from swaynet.engine.script import Script
from swaynet.engine.signals import Interrupted, deferring_signals
from swaynet.engine.watch import Watch
from swaynet.engine.world import MILESTONE, PAUSED, World
from swaynet.primitives.arguments import Folder as Folder
from swaynet.primitives.errors import InputError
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
        self._signalled = self._is_writing = self._is_advancing = False
        self.script = Script()
        self._run: Run | None = None
        origin = {"engine": engine, "scripted": scripted, "processed": bool(processors)}
        try:
            # A script may wait for any event, so its buffer has room for all.
            roomy = replace(model, recording=replace(model.recording, events="all")) if scripted else model
            self.world = World.of(roomy)
            self.scheduler = make_scheduler(engine, self.world, model)
            self.log = EventLog(self.world.log, model.recording.events, store, self.processors)
            self.watch = Watch(self.world, self.log)
            self.measures = Measures(model, self.world)
            self.faults = Faults(
                model, self.world, self.scheduler, self.log, self.measures.populations_changed
            )
            self.metrics = Metrics(model, self.world, self.measures)
            self._recorder = Recorder(
                model, self.world, self.measures, self.metrics, store, origin, self.script.changes
            )
            self.metrics.add_steps_row()
            self._apply_faults()
            with deferring_signals(self._on_signal, lambda: True):
                self._recorder.begin()
        except BaseException:
            store.close()
            raise
        self._flushed_at = time.monotonic()
        if self._signalled:
            self.advance()

    def advance(self, tick: int = NEVER, updates: int = NEVER, pause: Callable[[], bool] = bool) -> None:
        """Runs through the instant `tick`, or the one that reaches `updates`, or to the end.

        It returns sooner if `pause` is true after a call of the scheduler.
        """
        with self.script.turn("advance"):
            self.require_at_rest()
            if self.has_ended:
                return
            self._is_advancing = True
            try:
                with deferring_signals(self._on_signal, lambda: self._is_writing or self.log.is_flushing):
                    self._advance(tick, updates, pause)
            except KeyboardInterrupt:
                if not self._signalled:
                    raise
            finally:
                self._is_advancing = False
        if self._signalled:
            raise Interrupted(self.finish())
        if self.processors.error is not None:
            raise self.processors.error

    def require_at_rest(self) -> None:
        with self.script.turn("advance"):
            if self._is_advancing:
                raise InputError(
                    "advance: a process cannot advance the run that it is in. Yield env.timeout(…) there."
                )

    @property
    def acting_agent(self) -> int | None:
        """The agent in whose turn a user's rule or population has called."""
        process = getattr(getattr(self.scheduler, "env", None), "active_process", None)
        return process.agent if isinstance(process, AgentProcess) else None

    @contextlib.contextmanager
    def open_to(self, call: str) -> Iterator[None]:
        """For a script's call that adds to the records."""
        with self.script.turn(call):
            if self.has_ended:
                raise InputError(f"{call}: the run has ended and is stored. Make changes before its end.")
            if self.log.is_flushing:
                raise InputError(f"{call}: a processor cannot steer the run. Use a process and sim.on.")
            yield

    def note_change(self, call: str, arguments: list[Any]) -> None:
        self.script.note(self.world.now, call, arguments, in_an_update=self.acting_agent is not None)
        self.pause()  # for a row of the metrics

    def pause(self, _: object = None) -> None:
        """Makes the scheduler return before its next event."""
        self.world.must_pause = 1

    def stop(self, because: str) -> None:
        self._end("interrupted", because)
        self.pause()

    def finish(self) -> Run:
        self._store_results()
        if self._run is None:
            self._run = Run(self._store.close())
        return self._run

    def _advance(self, tick: int, updates: int, pause: Callable[[], bool]) -> None:
        try:
            while self.status is None and self._proceed(tick, updates):
                self._between_calls()
                if pause():
                    break
            self.scheduler.move_to(self.world.now)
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
                self._recorder.end(status, self._because, self.watch.warnings)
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
        """One call of the scheduler. Returns False once `tick` or `updates` has been reached."""
        world, metrics, script = self.world, self.metrics, self.script
        last_tick, goal = min(tick, world.horizon), min(self._last_update, updates)
        # An instant that ends the run, or that a script has yet to see, is not left.
        lingers = (
            self.watch.has_news or script.is_within_an_instant or world.diverged or world.updates >= goal
        ) or world.has_made_all_rounds
        if not lingers and self._is_stuck(tick):
            self._rest_at(last_tick)
            return False
        cue_limit = script.cues[0].limit if script.cues else NEVER
        limit = min(world.now if lingers else last_tick, self.faults.next_tick - 1, cue_limit)
        world.next_milestone = 0 if self.watch.is_on else min(metrics.next_updates, goal)
        self._measure_changes()
        self.log.note_context()
        outcome = self.scheduler.run(min(limit, metrics.next_grid_tick))
        self._measure_changes()
        if self.status is not None or outcome == PAUSED or (world.must_pause and outcome != MILESTONE):
            return True
        if cue_limit < world.now:  # its instant has only begun
            script.cues.popleft().act()
        elif outcome == MILESTONE or lingers:
            return self._close_instant(updates)
        elif metrics.next_grid_tick <= limit and (tick < world.horizon or self._has_future()):
            self.scheduler.move_to(metrics.next_grid_tick)
            metrics.add_grid_row()
        elif script.cues and (
            script.cues[0].tick <= last_tick and script.cues[0].tick < self.faults.next_tick
        ):
            cue = script.cues.popleft()
            self.scheduler.move_to(cue.tick)
            cue.act()
        elif self.faults.next_tick <= last_tick and not self._is_stuck(tick):
            self.scheduler.move_to(self.faults.next_tick)
            self._apply_faults()
        else:
            self._rest_at(last_tick)
            return False
        return True

    def _close_instant(self, updates: int) -> bool:
        world, script = self.world, self.script
        script.settled_at, script.is_within_an_instant = world.now, False
        if world.updates >= self.metrics.next_updates:
            self.metrics.add_steps_row()
        if self.watch.wake():
            return True
        if script.cues and script.cues[0].tick == world.now:
            script.cues.popleft().act()
            return True
        if world.diverged:
            self._end("diverged", "a decision passed 1e12 in size or was not finite")
        elif world.updates >= self._last_update or world.has_made_all_rounds:
            self._end("finished", "it reached steps")
        return world.updates < updates

    def _apply_faults(self) -> None:
        if self.faults.next_tick == self.world.now:
            self.metrics.add_fault_row(self.faults.apply_due())

    def _measure_changes(self) -> None:
        if calls := self.script.take_unmeasured():
            self.metrics.add_fault_row(calls)

    def _rest_at(self, tick: int) -> None:
        """Nothing more is due up to `tick`."""
        world = self.world
        self.script.settled_at, self.script.is_within_an_instant = tick, False
        if tick < world.horizon:  # a pause: the script may yet bring a stalled run back to life
            self.scheduler.move_to(tick)
        elif self.model.until is not None and (world.last_active == tick or self._has_future()):
            self.scheduler.move_to(tick)
            self._end("finished", "it reached until")
        else:
            world.now = world.last_active
            self._end("stalled", why_stalled(self.model, world))

    def _is_stuck(self, tick: int) -> bool:
        """Faults that recur for ever must not keep a stalled run going."""
        return tick >= self.world.horizon and self.faults.are_futile and not self._has_future()

    def _has_future(self) -> bool:
        return bool(
            self.world.has_messages_to_come
            or (self.world.agents.due < NEVER).any()
            or self.faults.have_future
            or self.scheduler.has_script_events()
            or self.script.cues
            or self.script.outlasts_the_agents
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
            was_within, self.script.is_within_an_instant = self.script.is_within_an_instant, True
            self._progress(
                min(max(world.updates / self._last_update, world.now / max(world.horizon, 1)), 1.0)
            )
            self.script.is_within_an_instant = was_within


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _processor_failure(error: Exception) -> str:
    return f"a processor raised {_in_words(error)}, and the events from there on are stored unprocessed"
