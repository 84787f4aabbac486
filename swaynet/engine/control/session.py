"""One run from start to end, on either engine: its parts, signals and errors, flushing and storing."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from swaynet.engine.control.faults import Faults
from swaynet.engine.control.main_loop import MainLoop
from swaynet.engine.control.script import Script
from swaynet.engine.control.signals import Interrupted, deferring_signals
from swaynet.engine.control.watch import EventWatcher
from swaynet.engine.core.world import World
from swaynet.engine.recording.measures import Measures
from swaynet.engine.recording.metrics import MetricRows
from swaynet.engine.recording.recorder import Recorder
from swaynet.engine.schedulers.choice import make_scheduler
from swaynet.engine.schedulers.environment import AgentProcess
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.primitives.arguments import as_count
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import NEVER, to_time
from swaynet.records.changes import Change
from swaynet.records.log import EventLog
from swaynet.records.processors import Processors
from swaynet.records.run import Run
from swaynet.records.store import Writer
from swaynet.records.summary import INCOMPLETE, has_live_script
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario

Progress = Callable[[float], None]
FLUSH_SECONDS = 5.0
_MOST_THREADS = 1024
_SIGNALLED = "it was stopped by a signal"


class Session:
    """Sets a run up, advances it and stores it. It closes `store` at the end, or if it fails to start.

    `planned` are the changes that it will be given to make, and `origin` has further keys for its summary.
    """

    def __init__(
        self,
        model: Model,
        engine: str,
        store: Writer,
        *,
        scripted: bool = False,
        planned: Sequence[Change] = (),
        origin: Mapping[str, Any] | None = None,
        processors: Processors | None = None,
        progress: Progress | None = None,
        given: Scenario | None = None,
        threads: int | None = None,
    ) -> None:
        self.model, self.store, self._progress = model, store, progress
        self.processors = processors or Processors()
        self.has_ended = False  # nothing more can be recorded
        self._signalled = self._is_writing = self._is_advancing = False
        self.script = Script()
        self._run: Run | None = None
        self._given = given  # so that the run knows the user's code
        self._origin: dict[str, Any] = {"scripted": scripted, "processed": bool(processors)}
        self._origin |= origin or {}
        if model.code_digest:  # now, since running may change what the code reads
            self._origin["code_digest"] = model.code_digest
        # It is called between two calls of the scheduler, and told whether a signal stops the run there.
        self.observer: Callable[[Session, bool], None] | None = None
        try:
            # A script may wait for any event, so its buffer has room for all.
            roomy = replace(model, recording=replace(model.recording, events="all")) if scripted else model
            self.world = World.of(
                roomy, None if threads is None else as_count(threads, "threads", 1, _MOST_THREADS)
            )
            has_protocol = bool(model.agents.protocol)
            self.log = EventLog(self.world.log, model.recording.events, store, self.processors, has_protocol)
            self.scheduler = make_scheduler(engine, self.world, model, self.log)
            self._origin["engine"] = self.scheduler.name
            self.lives = self.scheduler if isinstance(self.scheduler, ProtocolScheduler) else None
            self.watch = EventWatcher(self.world, self.log)
            self.measures = Measures(model, self.world, self.lives)
            self.faults = Faults(
                model, self.world, self.scheduler, self.log, self.measures.populations_changed
            )
            self.metrics = MetricRows(model, self.world, self.measures)
            self._recorder = Recorder(
                model,
                self.world,
                self.measures,
                self.metrics,
                store,
                self._origin_so_far,
                self.script,
                planned,
            )
            self.loop = MainLoop(
                model,
                self.world,
                self.scheduler,
                self.faults,
                self.metrics,
                self.script,
                self.watch,
                self.lives,
            )
            self.metrics.add_steps_row()
            self.loop.apply_faults()
            # Only a folder could be left half written.
            with deferring_signals(self._on_signal, lambda: True) if store.folder else nullcontext():
                self._recorder.begin()
        except BaseException:
            store.close()
            raise
        self._flushed_at = time.monotonic()
        if self._signalled:
            self.advance()

    @property
    def status(self) -> str | None:
        return self.loop.status

    def advance(self, tick: int = NEVER, updates: int = NEVER, pause: Callable[[], bool] = bool) -> None:
        """Runs through the instant `tick`, or the one that reaches `updates`, or to the end.

        It returns sooner if `pause` is true after a call of the scheduler.
        """
        with self.script.exclusively("advance"):
            self.require_at_rest()
            if self.has_ended:
                return
            self._is_advancing = True
            self.script.has_let_go |= tick == updates == NEVER and pause is bool
            try:
                with (
                    self.world.population_state.running(),
                    deferring_signals(self._on_signal, lambda: self._is_writing or self.log.is_flushing),
                ):
                    self._advance(tick, updates, pause)
            except KeyboardInterrupt:
                if not self._signalled:
                    raise
            finally:
                self._is_advancing = False
        if self._signalled:
            self.stop(_SIGNALLED)
            raise Interrupted(self.finish())
        if self.processors.error is not None:
            raise self.processors.error

    def require_at_rest(self) -> None:
        with self.script.exclusively("advance"):
            if self._is_advancing:
                raise InputError(
                    "advance: a process cannot advance the run that it is in. Yield env.timeout(…) there."
                )

    @property
    def acting_agent(self) -> int | None:
        """The agent in whose turn a user's rule or population has called."""
        process = getattr(getattr(self.scheduler, "env", None), "active_process", None)
        return process.agent if isinstance(process, AgentProcess) else None

    @contextmanager
    def open_to(self, call: str) -> Iterator[None]:
        """Admits a script's call that adds to the records, or refuses it."""
        with self.script.exclusively(call):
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
        self.loop.end("interrupted", because)
        self.pause()

    def finish(self) -> Run:
        self._store_results()
        if self._run is None:
            self._run = Run(self.store.close(), self._given)
        return self._run

    def _advance(self, tick: int, updates: int, pause: Callable[[], bool]) -> None:
        try:
            self.log.note_context()
            while self.status is None and self.loop.proceed(tick, updates):
                self.log.note_context()
                self._between_calls()
                if pause():
                    break
            self.scheduler.move_to(self.world.now)
        except BaseException as error:
            self.script.has_let_go = False  # the error may have struck one of its processes
            self.stop(_SIGNALLED if self._signalled else _in_words(error))
            with suppress(OSError):  # the first error is the one to tell
                self._store_results()
            raise
        if self.status is not None:
            self._store_results()

    def _store_results(self) -> None:
        """Writes the results. The summary says how the run ended only if all else has been written."""
        if self.has_ended:
            return
        loop = self.loop
        assert loop.status is not None
        self._is_writing = self.has_ended = True
        try:
            status, loop.status = loop.status, INCOMPLETE
            self.log.flush()
            if self.processors.error is not None:
                status, loop.because = "interrupted", _processor_failure(self.processors.error)
            if self.log.is_whole:
                self.metrics.add_last_row()
                self._recorder.end(status, loop.because, self.watch.warnings)
                loop.status = status
        finally:
            self.log.close()
            if self.status == INCOMPLETE and self.store.folder is None:
                self._recorder.flush()  # a folder already has one
            self.store.close()
            self._is_writing = False

    def _origin_so_far(self) -> dict[str, Any]:
        if has_live_script(self._origin) and not self.script.has_ended:
            return self._origin | {"script_known_until": to_time(self.world.now)}
        return self._origin

    def _on_signal(self) -> None:
        self._signalled = True
        self.pause()

    def _between_calls(self) -> None:
        world = self.world
        if world.must_pause:
            world.must_pause = 0
            world.make_room_for_messages()
            self.log.make_room()
        is_stored = self.store.folder is not None
        if (is_stored or self.processors) and time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self.log.flush()
            if is_stored:
                self._recorder.flush()
            self._flushed_at = time.monotonic()
        if self.processors.error is not None:
            self.stop(_processor_failure(self.processors.error))
        if self._progress is not None:
            was_within, self.script.is_within_an_instant = self.script.is_within_an_instant, True
            self._progress(self.loop.share_done)
            self.script.is_within_an_instant = was_within
        is_stopping = self._signalled
        if self.observer is not None and self.status is None:
            self.observer(self, is_stopping)
        if is_stopping:
            self.stop(_SIGNALLED)


def _in_words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _processor_failure(error: Exception) -> str:
    return f"a processor raised {_in_words(error)}. Later events are unprocessed, and lack details and theta"
