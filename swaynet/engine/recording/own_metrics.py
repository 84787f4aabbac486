"""The numbers that a population scores and a rule or protocol reports, for the metrics."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.scorer import USERS
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.rules.base import Rule
from swaynet.agents.user_code import overrides
from swaynet.engine.core.world import World
from swaynet.engine.recording.counted import Counted
from swaynet.engine.schedulers.protocols.scheduler import ProtocolScheduler
from swaynet.metrics import BUILT_IN_NAMES
from swaynet.primitives.divergence import has_run_away
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats
from swaynet.records.summary import RESERVED_NAMES
from swaynet.scenarios.model import Model

Scored = tuple[dict[str, Any], dict[str, Floats]]  # a scorer's numbers: of the mean, and of each agent
_ALWAYS_TAKEN = RESERVED_NAMES | BUILT_IN_NAMES
_STATISTICS: dict[str, Any] = {"lowest": np.min, "median": np.median, "highest": np.max}


class OwnMetrics:
    """Asks for them. They decide nothing, so a method that fails costs its numbers and a warning.

    A name that is taken refuses the run, unless it first appears when the run is under way.
    """

    saved = ("_names", "_failures")

    def __init__(self, model: Model, world: World, lives: ProtocolScheduler | None) -> None:
        self._lives = lives
        self._influence, self._population, self._rule_state = (
            model.influence,
            world.population_state,
            world.rule_state,
        )
        self._agents = world.agents if model.recording.agent_scores else None
        self.of_agents: dict[str, Any] = {}  # each agent's own scores at the last row, if they are asked for
        self.overflows: list[str] = []  # the methods that raised OverflowError at the last row
        self._names: dict[str, None] = {}
        self._failures: dict[str, str] = {}
        self._has_begun = False
        self._has_scores = overrides(self._population.owner, Population.scores)
        self._has_report = overrides(
            *(lives.protocol, Protocol.report) if lives else (self._rule_state.owner, Rule.report)
        )

    @property
    def has_any(self) -> bool:
        return self._has_scores or self._has_report

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def warnings(self) -> list[str]:
        return list(self._failures.values()) + self._rule_state.warnings()

    def numbers(
        self, counted: Counted, mean: Floats, taken: Collection[str], scored: Scored | None = None
    ) -> dict[str, float | None]:
        """Returns every name so far with its number, if it has one now. The row has `taken` some names."""
        found = self._of_scorer(counted, taken, *scored) if scored else {}
        rule = self._rule_state
        rule.note_written_fields()
        self.overflows = []
        if self._has_scores:
            found |= self._ask_population(taken, mean, self._influence.gains)
            found |= self._each_agents(counted, list(found), taken)
        if self._has_report:
            lives = self._lives
            report = (
                partial(lives.protocol.report, lives.agents)
                if lives
                else partial(rule.ask, "report", rule.fields_of(counted.agents))
            )
            name = type(lives.protocol).__name__ if lives else rule.name
            found |= self._ask(f"{name}.report()", report, {*taken, *found})
        self._names |= dict.fromkeys(found)
        self._has_begun = True
        return self._names | found

    def _of_scorer(
        self,
        counted: Counted,
        taken: Collection[str],
        of_the_mean: dict[str, Any],
        of_agents: dict[str, Floats],
    ) -> dict[str, float]:
        """Returns the user's among the scorer's numbers. Each agent's own may have been skipped."""
        found: dict[str, Any] = {}
        for key in filter(lambda key: key.startswith(USERS), of_the_mean):
            name = key.removeprefix(USERS)
            own = {name: of_the_mean[key], **dict.fromkeys(f"{word}_{name}" for word in _STATISTICS)}
            if any(one in taken or one in _ALWAYS_TAKEN for one in own):
                self._refuse_name("population.scores", name)
            else:
                found |= own | (_statistics(counted, name, of_agents[key]) if key in of_agents else {})
        return found

    def _each_agents(self, counted: Counted, names: list[str], taken: Collection[str]) -> dict[str, float]:
        """Scores each agent's own decision under its own gain, and sums up those that are running."""
        if self._agents is None:
            return {}
        gains, overflows, found = self._influence.gains, list(self.overflows), dict[str, float]()
        rows = self._agents.theta if counted.server is None else [self._agents.theta[-1]] * len(gains)
        each = [
            self._ask_population(taken, theta, np.full(len(gains), gain))
            if is_judged or not has_run_away(theta)
            else {}
            for theta, gain, is_judged in zip(rows, gains, self._agents.is_judged, strict=False)
        ]
        self.overflows = overflows  # one agent's own score leaves the mean's whole
        for name in names:
            own = self.of_agents[USERS + name] = np.array([scores.get(name, np.nan) for scores in each])
            found |= _statistics(counted, name, own)
        return found

    def _ask_population(self, taken: Collection[str], theta: Floats, gains: Floats) -> dict[str, float]:
        population = self._population
        return self._ask(
            f"{population.name}.scores()", partial(population.ask, "scores", theta.copy(), gains), taken
        )

    def _ask(self, where: str, call: Callable[[], object], taken: Collection[str]) -> dict[str, float]:
        try:
            with np.errstate(all="ignore"):
                numbers = _as_numbers(call())
        except Exception as error:
            if isinstance(error, OverflowError) and where not in self.overflows:
                self.overflows.append(where)
            self._failures.setdefault(
                where, f"{where} failed, so its numbers are missing: {type(error).__name__}: {error}."
            )
            return {}
        for name in [name for name in numbers if name in taken or name in _ALWAYS_TAKEN]:
            self._refuse_name(where, name)
            del numbers[name]
        return numbers

    def _refuse_name(self, where: str, name: str) -> None:
        refusal = f"{where}: the name {name!r} is taken by another result. Use one such as 'my_{name}'."
        if not self._has_begun:
            raise InputError(refusal)
        self._failures.setdefault(name, refusal)


def _statistics(counted: Counted, name: str, each: Floats) -> dict[str, float]:
    statistics = _STATISTICS.items() if counted.are_running else ()
    return {f"{word}_{name}": float(statistic(each[counted.agents])) for word, statistic in statistics}


def _as_numbers(answer: object) -> dict[str, float]:
    if not isinstance(answer, Mapping | None):
        raise TypeError(f"it returned {type(answer).__name__}, and must return a dict of numbers")
    for name in answer or ():
        if not str(name).isidentifier():
            raise ValueError(f"{name!r} is no Python name; choose another")
    return {name: np.asarray(value, float).item() for name, value in (answer or {}).items()}
