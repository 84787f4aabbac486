"""Runs some calls of a user's compiled method as Python too, and refuses if the results differ.

Those are the first few calls, and then ever rarer ones, so that a slip which shows late is found too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.primitives.callbacks import Call, PythonHook
from swaynet.primitives.divergence import has_run_away
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import quietly
from swaynet.primitives.structs import BoundKernel, Counter, Hook, Struct
from swaynet.primitives.user_compiler.objects import OwnArray

Cells = Mapping[str, tuple[np.ndarray, Any]]  # what a call may change, by name: an array and an index

_FIRST_CALLS = 4
_BYTES_PER_GAP = 1 << 20  # each check copies the object's own arrays, so large ones make checks rarer
# Sums in another order differ by rounding, and NumPy keeps 32 bits where Numba widens to 64.
_TOLERANCE, _TOLERANCE_IN_32_BITS, _NEGLIGIBLE = 1e-6, 1e-4, 1e-9


@dataclass
class CrossCheck:
    """One method both ways. `cells(agent)` gives what a call may change, beside the object's `own_arrays`."""

    name: str
    compiled: BoundKernel
    in_python: Call
    cells: Callable[[int], Cells]
    own_arrays: list[OwnArray]
    theta: np.ndarray

    def hook(self) -> BoundKernel:
        """Returns the hook that takes the compiled one's place."""
        gaps = sum(own.array.nbytes for own in self.own_arrays) // _BYTES_PER_GAP
        first_calls = 1 if gaps else _FIRST_CALLS
        schedule = _Schedule(
            compiled=self.compiled, both_ways=PythonHook(self), first_calls=first_calls, growth=3 + gaps
        )
        return BoundKernel(_call_and_check, schedule)

    def __call__(self, agent: int) -> None:
        """Makes one call both ways from the same state, and leaves the compiled one's results."""
        if has_run_away(self.theta[agent]):  # the two ways overflow at different sizes
            self.compiled(agent)
            return
        cells = {**self.cells(agent), **{own.name: (own.array, ...) for own in self.own_arrays}}
        before = {name: np.array(array[index]) for name, (array, index) in cells.items()}
        for own in self.own_arrays:
            own.update_original()
        quietly(self.in_python, agent)
        expected = {name: np.array(array[index]) for name, (array, index) in cells.items()}
        expected |= {own.name: np.array(own.original) for own in self.own_arrays}
        for name, (array, index) in cells.items():
            array[index] = before[name]
        self.compiled(agent)
        for name, (array, index) in cells.items():
            if not np.array_equal(array[index], expected[name]):
                self._compare(agent, name, np.array(array[index], float), expected[name], before[name])

    def _compare(
        self, agent: int, name: str, found: np.ndarray, expected: np.ndarray, before: np.ndarray
    ) -> None:
        is_narrow = np.float32 in (self.theta.dtype, *(own.array.dtype for own in self.own_arrays))
        sizes = np.abs(np.concatenate([expected, before, self.theta[agent]], axis=None))
        scale = sizes[np.isfinite(sizes)].max(initial=0)
        allowed = (_TOLERANCE_IN_32_BITS if is_narrow else _TOLERANCE) * scale + _NEGLIGIBLE
        differs = ~np.isclose(found, expected, rtol=0, atol=allowed, equal_nan=True)
        if differs.any():
            raise UserCodeError(
                f"{self.name} differs from Python when it is compiled: for agent {agent}, {name} has "
                f"{found[differs][0]:.10g} where Python gives {expected[differs][0]:.10g}. Look for whole "
                "numbers in place of floats and lists in place of arrays. Or set `compiled = False` in the "
                "class to run it as Python."
            )


class _Schedule(Struct):
    compiled: Hook
    both_ways: Hook
    first_calls: int
    growth: int
    calls: Counter
    next_check: Counter


def _call_and_check(schedule: _Schedule, agent: int) -> None:
    schedule.calls += 1
    if schedule.calls < schedule.next_check:
        schedule.compiled(agent)
        return
    if schedule.calls >= schedule.first_calls:
        schedule.next_check = schedule.growth * schedule.calls + 1
    schedule.both_ways(agent)
