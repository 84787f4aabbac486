"""The numbers that a population scores and a rule reports, for the metrics."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from swaynet.agents.rules.base import Rule
from swaynet.agents.user_code import ask
from swaynet.engine.core.world import World
from swaynet.primitives.structs import Floats
from swaynet.records.summary import RESERVED_NAMES
from swaynet.scenarios.model import Model


class GuestNumbers:
    """They decide nothing, so a method that fails costs its numbers and a warning, and not the run."""

    def __init__(self, model: Model, world: World) -> None:
        reports = world.desk is not None and type(world.desk.owner).report is not Rule.report
        self._model, self._desk = model, world.desk if reports else None
        self._names: dict[str, None] = {}
        self._failures: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return list(self._names)

    @property
    def warnings(self) -> list[str]:
        return list(self._failures.values())

    def numbers(self, mean: Floats, taken: Collection[str]) -> dict[str, float | None]:
        population, desk = self._model.population, self._desk
        if desk is None and not hasattr(population, "scores"):
            return {}
        found: dict[str, float] = {}
        if hasattr(population, "scores"):
            gains = self._model.influence.gains
            found |= self._ask(
                population, "scores", lambda: ask(population, "scores", mean.copy(), gains), taken
            )
        if desk is not None and type(desk.owner).report is not Rule.report:
            found |= self._ask(
                desk.owner, "report", lambda: desk.owner.report(desk.all_agents()), {*taken, *found}
            )
        self._names |= dict.fromkeys(found)
        return dict.fromkeys(self._names) | found

    def _ask(
        self, owner: object, method: str, call: Callable[[], Any], taken: Collection[str]
    ) -> dict[str, float]:
        try:
            with np.errstate(all="ignore"):
                answer = call()
            if not isinstance(answer, Mapping | None):
                raise TypeError(f"it returned {type(answer).__name__}, and must return a dict of numbers")
            for name in answer or ():
                if not str(name).isidentifier() or name in taken or name in RESERVED_NAMES:
                    raise ValueError(f"{name!r} is taken, or is no Python name; choose another")
            return {name: np.asarray(value, float).item() for name, value in (answer or {}).items()}
        except Exception as error:
            where = f"{type(owner).__name__}.{method}()"
            self._failures.setdefault(
                where, f"{where} failed, so its numbers are missing: {type(error).__name__}: {error}."
            )
            return {}
