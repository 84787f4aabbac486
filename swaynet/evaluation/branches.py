"""Runs of a study that share their past: branches of a stored run, and failures that begin late."""

import time
from dataclasses import dataclass
from typing import Any, Self

from swaynet.engine.checkpoints.loading import History
from swaynet.engine.reruns import with_own_code
from swaynet.engine.resuming import WHOLE_RUN_KEYS, Fork
from swaynet.evaluation.labels import digest
from swaynet.primitives.ticks import to_time
from swaynet.records.run import RunLike, open_run
from swaynet.records.store import Store
from swaynet.scenarios.live_changes import root_of
from swaynet.scenarios.plain import comparable, storable, users_objects
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load

ARGUMENTS_BY_STORED_KEY = {
    "--at": "`at`",
    "--from": "`start`",
    "record.during": "the span that is judged, which `during` or the start of a failure sets",
}
_WORTH_SHARING = 0.01  # seconds. A shorter past is made again sooner than it is restored


@dataclass(frozen=True)
class BranchPoint:
    """Where all runs of a sweep leave a stored run, and the changes that they have in `common`."""

    fork: Fork
    common: dict[str, Any]

    @classmethod
    def of(cls, start: RunLike, at: float | None, scenario: ScenarioLike | None) -> tuple[Self, Store]:
        """Returns it, and the run's files. Keys in which `scenario` differs from the run's are common."""
        run = open_run(start)
        given = run.scenario if scenario is None else load(scenario)
        # A run stores these as they turned out, and a scenario may leave them open.
        filled = ("agents.count", "network.period", "population.dimension", "inputs")
        given = given.set({key: run.scenario.get(key) for key in filled if given.get(key) is None})
        old, new = (comparable(storable(one.to_dict())) for one in (run.scenario, given))
        differing = sorted(key for key in old | new if old.get(key) != new.get(key))
        roots = [key if key in WHOLE_RUN_KEYS else root_of(key) for key in differing]
        if users_objects(given.to_dict()):
            run = with_own_code(run, given.set({key: run.scenario.get(key) for key in roots}))
        asked = [key for key in given.changed_keys if key.split(".")[0] == "record"]
        whole = {"record.events": "off"} | {key: given.get(key) for key in asked}
        whole |= {key: given.get(key) for key in roots if key in WHOLE_RUN_KEYS}
        common = {key: given.get(key) for key in roots if key not in whole}
        return cls(Fork.of(run, at).branch(whole), common), run.store

    @property
    def scenario(self) -> Scenario:
        return self.fork.scenario.set(self.common)

    @property
    def fingerprint(self) -> dict[str, Any]:
        fork = self.fork
        return {
            "--at": fork.tick,
            "--from": digest([comparable(storable(fork.scenario.to_dict())), fork.changes]),
        }

    def branch(self, changes: dict[str, Any], seed: int) -> Fork:
        """Returns a branch. With the run's own seed, it meets the luck that the run had."""
        common = {key: value for key, value in self.common.items() if key != "seed"}
        luck = {} if seed == self.fork.scenario.settings.seed else {"seed": seed}
        return self.fork.branch(common | changes | luck)


class SharedPast:
    """The time before a tick, in which the runs of one seed are all like a run of one scenario."""

    def __init__(self) -> None:
        # Only the last is kept, since a study goes seed by seed, and moment by moment.
        self._asked: tuple[int, int] | None = None
        self._history: History | None = None
        self._is_made = False

    def history(self, scenario: Scenario, tick: int, seed: int, engine: str | None) -> History | None:
        """Returns the state at `tick`. It is made when a second run asks, since one alone gains nothing."""
        if (seed, tick) != self._asked:
            self._asked, self._history, self._is_made = (seed, tick), None, False
        elif not self._is_made:
            started, self._is_made = time.monotonic(), True
            # Like the runs that go on from it, it has a row due as their fault begins.
            history = Fork(scenario.set({"seed": seed, "record.after": [to_time(tick)]}), tick, []).history(
                engine
            )
            self._history = history if time.monotonic() - started > _WORTH_SHARING else None
        return self._history
