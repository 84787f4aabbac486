"""Calls the scheduler up to each fault, planned change and row of metrics, and ends the run."""

from dataclasses import dataclass

from swaynet.engine.control.faults import Faults
from swaynet.engine.control.script import Script
from swaynet.engine.control.watch import EventWatcher
from swaynet.engine.core.world import MILESTONE, PAUSED, World
from swaynet.engine.recording.metrics import MetricRows
from swaynet.engine.recording.remarks import why_stalled
from swaynet.engine.schedulers.base import Scheduler
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.primitives.ticks import NEVER
from swaynet.scenarios.model import Model


@dataclass
class MainLoop:
    model: Model
    world: World
    scheduler: Scheduler
    faults: Faults
    metrics: MetricRows
    script: Script
    watch: EventWatcher
    lives: ProtocolScheduler | None  # the scheduler, if it runs a protocol
    status: str | None = None
    because: str | None = None

    def __post_init__(self) -> None:
        steps = self.model.steps
        self._last_update = NEVER if steps is None else min(steps * self.model.learners, NEVER)
        self.pause_before(NEVER)

    def end_after(self, updates: int) -> None:
        """Ends the run with the instant that reaches this count. Unlike `steps`, it holds no agent back."""
        self._last_update = min(self._last_update, max(updates, 1))

    def pause_before(self, tick: int) -> None:
        """Has `proceed` return with `has_paused` once all before `tick` is done. That changes no result."""
        self._pause_limit, self.has_paused = NEVER if tick == NEVER else tick - 1, False

    @property
    def share_done(self) -> float:
        world = self.world
        return min(max(world.updates / self._last_update, world.now / max(world.horizon, 1)), 1.0)

    def end(self, status: str, because: str) -> None:
        if self.status is None:
            self.status, self.because = status, because

    def proceed(self, tick: int, updates: int) -> bool:
        """Calls the scheduler once. Returns False once `tick` or `updates` has been reached."""
        world, metrics, script = self.world, self.metrics, self.script
        ending = self.lives.ending if self.lives and self.lives.ending.because else None
        last_tick, goal = min(tick, world.horizon), min(NEVER if ending else self._last_update, updates)
        # An instant that ends the run, or that a script has yet to see, is not left.
        stays_in_instant = (
            self.watch.has_news or script.is_within_an_instant or world.diverged or world.updates >= goal
        ) or (ending.is_over if ending else world.has_made_all_rounds)
        if not stays_in_instant and self._is_stuck(tick):
            self._rest_at(last_tick)
            return False
        planned_limit = script.planned[0].limit if script.planned else NEVER
        limit = min(world.now if stays_in_instant else last_tick, self.faults.next_tick - 1, planned_limit)
        world.next_milestone = 0 if self.watch.is_on else min(metrics.next_updates, goal)
        self._measure_changes()
        outcome = self.scheduler.run(min(limit, metrics.next_grid_tick, self._pause_limit))
        self._measure_changes()
        if self.status is not None or outcome == PAUSED or (world.must_pause and outcome != MILESTONE):
            return True
        if outcome != MILESTONE and not stays_in_instant and self._is_at_pause(last_tick):
            self.has_paused = True
        elif planned_limit < world.now:  # its instant has only begun
            script.make_next_change()
        elif outcome == MILESTONE or stays_in_instant:
            return self._close_instant(updates)
        elif metrics.next_grid_tick <= limit and (tick < world.horizon or self._has_future()):
            self.scheduler.move_to(metrics.next_grid_tick)
            metrics.add_grid_row()
        elif script.planned and (
            script.planned[0].tick <= last_tick and script.planned[0].tick < self.faults.next_tick
        ):
            self.scheduler.move_to(script.planned[0].tick)
            script.settled_at = script.planned[0].limit
            script.make_next_change()
        elif self.faults.next_tick <= last_tick and not self._is_stuck(tick):
            self.scheduler.move_to(self.faults.next_tick)
            self.apply_faults()
        else:
            self._rest_at(last_tick)
            return False
        return True

    def _is_at_pause(self, last_tick: int) -> bool:
        """Tells whether the next thing to do, after the scheduler has become idle, lies past the pause."""
        planned = self.script.planned[0].tick if self.script.planned else NEVER
        ahead = min(self.metrics.next_grid_tick, self.faults.next_tick, planned, last_tick)
        return self._pause_limit < ahead

    def _close_instant(self, updates: int) -> bool:
        world, script = self.world, self.script
        script.settled_at, script.is_within_an_instant = world.now, False
        if world.updates >= self.metrics.next_updates:
            self.metrics.add_steps_row()
        if self.watch.wake():
            return True
        if script.planned and script.planned[0].tick == world.now:
            script.make_next_change()
            return True
        if world.diverged:
            self.end("diverged", "a decision passed 1e12 in size or was not finite")
        elif self.lives:
            self._follow_ending(self.lives)
        elif world.updates >= self._last_update or world.has_made_all_rounds:
            self.end("finished", "it reached steps")
        return world.updates < updates

    def _follow_ending(self, lives: ProtocolScheduler) -> None:
        ending = lives.ending
        if self.world.updates >= self._last_update:
            lives.begin_to_end("it reached steps")
        if ending.because and ending.is_over:
            self.end("finished", ending.because)
        fruitless, ending.fruitless = ending.fruitless, None
        may_change = self.faults.single_changes or self.script.planned or lives.has_script_events()
        if fruitless and self.model.until is None and not may_change:
            since, what = fruitless
            # A fault that repeats may be all that holds the agents up, until it has come round.
            if self.world.now - since >= max((fault.every or 0 for fault in self.model.faults), default=0):
                self.end("stalled", f"{what}; {why_stalled(self.model, self.world, lives)}".rstrip("; "))

    def apply_faults(self) -> None:
        if self.faults.next_tick == self.world.now:
            self.metrics.add_fault_row(self.faults.apply_due())

    def _measure_changes(self) -> None:
        if calls := self.script.take_unmeasured():
            self.metrics.add_fault_row(calls)

    def _rest_at(self, tick: int) -> None:
        """Pauses or ends the run, where nothing more is due up to `tick`."""
        world = self.world
        self.script.settled_at, self.script.is_within_an_instant = tick, False
        if tick < world.horizon:  # a pause: the script may yet bring a stalled run back to life
            self.scheduler.move_to(tick)
        elif self.model.until is not None and (world.last_active == tick or self._has_future()):
            self.scheduler.move_to(tick)
            self.end("finished", "it reached until")
        else:
            world.now = world.last_active
            self.end("stalled", why_stalled(self.model, world, self.lives))

    def _is_stuck(self, tick: int) -> bool:
        """Tells whether the run has stalled, with only faults that recur for ever to keep it going."""
        return tick >= self.world.horizon and self.faults.are_futile and not self._has_future()

    def _has_future(self) -> bool:
        return bool(
            self.world.has_messages_to_come
            or self.scheduler.has_agents_due
            or self.faults.have_future
            or self.scheduler.has_script_events()
            or self.script.planned
            or self.script.outlasts_the_agents
        )
