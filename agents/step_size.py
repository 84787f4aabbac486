"""The step size γ as it changes with a clock. The kernels take one reading of the clock, or an array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Floats
from swaynet.primitives.users_lines import blaming, defined_at

_KEY = "agents.step_size"


@kernel
def decayed(a0: float, a1: float, power: float, clock: float) -> float:
    return a0 / (a1 + clock) if power == 1 else a0 / (a1 + clock) ** power


@kernel
def annealed(a0: float, final: float, start: float, end: float, clock: Any) -> Any:
    share = np.minimum(np.maximum((clock - start) / (end - start), 0.0), 1.0)
    return final + (a0 - final) * (1 + np.cos(np.pi * share)) / 2


@kernel
def warmed(step_size: Any, warmup: float, clock: Any) -> Any:
    return step_size * np.minimum(clock / warmup, 1.0) if warmup else step_size


@kernel
def dropped(step_size: Any, drops: Floats, factor: float, clock: Any) -> Any:
    for place in range(len(drops)):
        step_size = step_size * factor ** (1.0 * (clock > drops[place]))
    return step_size


@dataclass(frozen=True)
class StepSize:
    """γ = a0 / (a1 + clock)^power, a cosine from a0 to `final`, a0 times a `function`, or just a0.

    It rises from 0 during the `warmup`, and is multiplied by `factor` for each drop that is past.
    """

    a0: float
    a1: float | None = None
    by_time: bool = False
    power: float = 1.0
    drops: tuple[float, ...] = ()
    factor: float = 1.0
    warmup: float = 0.0
    cosine: float = 0.0
    final: float = 0.0
    function: Callable[[float], float] | str | None = None  # a stored run has only its name

    @property
    def is_constant(self) -> bool:
        return self.a1 is None and self.is_the_papers

    @property
    def is_the_papers(self) -> bool:
        """Whether it is constant or a0 / (a1 + clock), for which the theory has closed forms."""
        return self.power == 1 and not (self.drops or self.warmup or self.cosine or self.function)

    def at(self, clock: Any) -> Any:
        """Returns γ, which is NaN if only the name of its function is known."""
        if self.function:
            plain = self.a0 * np.vectorize(self._call, otypes=[float])(clock)
        elif self.cosine:
            plain = annealed(self.a0, self.final, self.warmup, self.cosine, clock)
        elif self.a1 is not None:
            plain = decayed(self.a0, self.a1, self.power, clock)
        else:
            plain = np.full(np.shape(clock), self.a0)
        return dropped(warmed(plain, self.warmup, clock), np.array(self.drops), self.factor, clock)

    def check(self) -> None:
        """Refuses a function that is not at hand, or fails at once."""
        if isinstance(self.function, str):
            raise InputError(
                f"{_KEY}: this scenario names the function {self.function}, and swaynet never imports code "
                "from a scenario. From Python, set it again, or hand a stored run its scenario=."
            )
        self.at(1)

    def _call(self, clock: float) -> float:
        if not callable(self.function):
            return np.nan
        with blaming(_KEY, f"at k = {clock:g} it", self.function):
            value = self.function(clock)
        if not (isinstance(value, int | float | np.integer | np.floating) and 0 <= value < np.inf):
            raise InputError(
                f"{_KEY}: at k = {clock:g} the function{defined_at(self.function)} returns {brief(value)}. "
                "Return a number from 0 on for every k: a fast agent may make more updates than `steps`."
            )
        return float(value)
