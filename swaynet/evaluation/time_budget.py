"""A budget of seconds. Its runs are made in this process, where the clock can stop them."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from loky import cpu_count

from swaynet.engine.control.session import Progress
from swaynet.evaluation.runner import Runner
from swaynet.evaluation.trials import Baseline, Output, Trial
from swaynet.primitives.arguments import as_number
from swaynet.primitives.errors import InputError, UserCodeError

_SECONDS_TO_JUDGE = 0.06  # a run's speed, before its end is foreseen
_COSTLY = 0.5  # seconds for one run, above which the user is told, and several go at once
_LEAST_BUSY = 0.25  # so much of the time counts in any case, or code that only waits would have no limit


class OutOfTime(Exception):
    """Raised where a run does not fit. `needed` is about how many seconds it would have taken."""

    def __init__(self, needed: float = math.inf) -> None:
        self.needed = needed


class _Stopwatch:
    """Gives the processor time since it was made as `work`, and as `seconds` with threads counted once."""

    def __init__(self) -> None:
        self._wall, self._work = time.monotonic(), time.process_time()

    @property
    def work(self) -> float:
        return max(time.process_time() - self._work, _LEAST_BUSY * (time.monotonic() - self._wall))

    @property
    def seconds(self) -> float:
        return min(time.monotonic() - self._wall, self.work)


@dataclass
class TimeBudget:
    """The `seconds` that runs may take in all. Compiling does not count, nor does waiting for a busy machine.

    A run is stopped as soon as it is plain that it will not end in time or, without `gives_up_early`, only
    when the time is up. Where runs are costly, `on_costly` is told the seconds of one, and `progress` the
    share that is spent. `work_each` is the processor time of the costliest run, and no run is charged more.
    """

    seconds: float
    gives_up_early: bool = True
    progress: Progress | None = None
    on_costly: Callable[[float], object] | None = None
    spent: float = field(default=0.0, init=False)
    runs: int = field(default=0, init=False)
    seconds_each: float = field(default=0.0, init=False)
    work_each: float = field(default=0.0, init=False)
    _longest: float = field(default=0.0, init=False)
    _compiled: set[tuple[object, ...]] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.seconds = as_number(self.seconds, "budget", least=0, finite=False)

    @property
    def at_once(self) -> int:
        """How many runs are worth making side by side."""
        return cpu_count() if self.seconds_each > _COSTLY else 1

    def can_afford(self, runs: int) -> bool:
        return runs * self.seconds_each <= self.seconds - self.spent

    def make(self, baseline: Baseline, trial: Trial, within: float = math.inf) -> Output:
        """Makes a run, or raises OutOfTime if it needs more than is left, or than `within` seconds."""
        allowed, watch, timed = min(within, self.seconds - self.spent), _Stopwatch(), None
        if allowed <= 0:
            raise OutOfTime
        try:
            return (timed := _TimedRun(self, Runner(baseline, threads=None), trial)).make(allowed)
        finally:
            self.spent += watch.seconds
            # A later run with a limit of its own may have another length. Short stretches foretell little.
            if (
                timed
                and timed.share
                and (within == math.inf or self.runs == 1)
                and timed.work > self._longest
            ):
                self._longest = timed.work
                self.work_each = max(self.work_each, timed.set_up + timed.work / timed.share)

    def make_side_by_side(
        self, baseline: Baseline, trials: Sequence[Trial]
    ) -> Iterator[tuple[Trial, Output]]:
        """Yields those that it makes on a thread each. The compiled engine leaves Python free meanwhile."""
        while len(trials) > 1 and self.at_once > 1 and self.can_afford(1):
            watch, batch, trials = _Stopwatch(), trials[: self.at_once], trials[self.at_once :]
            timed = []
            for trial in batch:
                with suppress(InputError, UserCodeError):  # which `make` raises when it is asked for
                    timed.append((trial, _TimedRun(self, Runner(baseline), trial)))
            left = self.seconds - self.spent
            with ThreadPoolExecutor() as pool:
                made = [(trial, pool.submit(run.make, left)) for trial, run in timed if run.is_compiled]
            self.spent += watch.seconds
            yield from ((trial, output.result()) for trial, output in made if not output.exception())
            if not made:
                return

    def charge_set_up(self, kernels: tuple[object, ...], watch: _Stopwatch) -> float:
        """Returns a set-up's work. The first with these kernels is given back: it may have had to compile."""
        if kernels in self._compiled:
            return watch.work
        self._compiled.add(kernels)
        self.spent -= watch.seconds
        return 0.0

    def note_progress(self, so_far: float, needed: float) -> None:
        """Notes how far a run is. The first one tells what each costs."""
        if self.runs == 1:
            self.seconds_each = needed
            if needed > _COSTLY < so_far and self.on_costly:
                self.on_costly(needed)
                self.on_costly = None
        if self.progress and self.seconds_each > _COSTLY:
            self.progress(min((self.spent + so_far) / self.seconds, 1))


class _TimedRun:
    """A run that watches the clock. After the work of its `set_up`, `work` has made a `share` of it."""

    def __init__(self, budget: TimeBudget, runner: Runner, trial: Trial) -> None:
        watch, self._budget = _Stopwatch(), budget
        self._mark: tuple[float, float] | None = None
        self._running: _Stopwatch | None = None
        self.share = self.work = self._allowed = self._needed = 0.0
        self.ready = runner.prepare(trial, self._watch)
        self.is_compiled = False
        kernels = tuple[object, ...]()
        if session := self.ready.session:
            session.advance(0)  # which may have to compile
            self.is_compiled, model = session.world.keeps_only_arrays, session.model
            kernels = (type(model.agents.rule), type(model.network.schedule), model.has_pipes)
            kernels += (type(model.agents.optimizer), type(model.agents.defence), bool(model.attacks))
        self.set_up = budget.charge_set_up(kernels, watch)

    def make(self, allowed: float) -> Output:
        self._budget.runs += 1
        self._running, self._allowed = _Stopwatch(), allowed
        output = self.ready.make()
        seconds, self.share, self.work = self._running.seconds, 1.0, self._running.work
        self._budget.note_progress(seconds, seconds)
        return output

    def _watch(self, share: float) -> None:
        """Gives up early after two slow stretches in a row. One alone may be a pause of the machine."""
        if self._running is None:
            return
        now, self.share, self.work = self._running.seconds, share, self._running.work
        since, share_then = self._mark = self._mark or (now, share)
        is_late = now > self._allowed
        # The first run tells what all cost, so it is watched for longer.
        stretch = max(_SECONDS_TO_JUDGE, min(self._allowed / 10, _COSTLY) * (self._budget.runs == 1))
        if share < 1 and (now - since > stretch or is_late):
            needed = now + (now - since) * (1 - share) / max(share - share_then, 1e-12)
            self._budget.note_progress(now, min(needed, self._needed or needed))
            if is_late or (self._budget.gives_up_early and min(needed, self._needed) > self._allowed):
                raise OutOfTime(min(needed, self._needed or needed))
            self._mark, self._needed = (now, share), needed
