"""Calls a rule, a population, an attack or a defence: compiled if it allows that, and blamed for errors."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.cross_check import Cells, CrossCheck
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import COMPILES, quietly, takes_short_route
from swaynet.primitives.streams import Stream
from swaynet.primitives.structs import BoundKernel, Floats, Struct, struct_of
from swaynet.primitives.user_compiler.checks import call_python
from swaynet.primitives.user_compiler.objects import (
    OwnArray,
    compile_user_kernel,
    marked_struct,
    user_struct,
)

Call = Callable[[int], None]  # it takes an agent's index
_TO_SEE_THE_LINE = ". To see the line, set `compiled = False` in the class."


class UserCode:
    """A run's rule or population, and the `table` through which kernels reach it and its arrays.

    `methods` are those that the kernels call, and `purpose` keys its draws.
    """

    def __init__(
        self,
        owner: Any,
        methods: tuple[str, ...],
        fields: Mapping[str, Any],
        seed: int,
        purpose: int,
        may_compile: bool = True,
    ) -> None:
        self.owner, self.name, self.is_compiled = (
            owner,
            type(owner).__name__,
            may_compile and bool(owner.compiled),
        )
        self.is_short = self.is_compiled and takes_short_route(owner)
        self.keeps_only_arrays = self.is_compiled  # so that a checkpoint can hold its state
        self.users_struct: Any = None
        self._arrays: list[OwnArray] = []
        fields = {**fields, "stream": Stream.of(seed, purpose)}
        if self.is_compiled and COMPILES:
            struct = marked_struct(owner) if self.is_short else user_struct(owner, methods, self._arrays)
            fields["owner"] = self._struct = struct
            self.users_struct = None if self.is_short else struct
        self.table = struct_of("Table", fields, not self.is_short)
        vars(self.table)["owner"] = owner  # for kernels that run as Python; compiled ones see the struct

    def compiled(self, method: str, kernel: Any) -> BoundKernel:
        """Returns the hook for a kernel that calls the owner's `method`."""
        route = None if self.is_short else partial(compile_user_kernel, getattr(type(self.owner), method))
        return BoundKernel(kernel, self.table, route)

    def cross_checked(self, hook: BoundKernel, in_python: Any, cells: Callable[..., Cells]) -> BoundKernel:
        """Returns a hook that now and then compares this one with `in_python`, unless the owner is marked.

        `cells` gives what they may change. Like a kernel, both functions take the table and an agent.
        """
        if self.is_short or not COMPILES:
            return hook
        in_python, cells = partial(in_python, self.table), partial(cells, self.table)
        return CrossCheck(self.name, hook, in_python, cells, self._arrays, self.table.agent_theta).hook()

    def hook(self, method: str, kernel: Any, cells: Callable[..., Cells]) -> BoundKernel:
        """Returns a hook for either engine: compiled and cross-checked, or else one that calls Python."""
        if self.is_compiled:
            return self.cross_checked(self.compiled(method, kernel), kernel, cells)
        call = partial(quietly, kernel, self.table)
        callback = _Callback(address=id(call))
        vars(callback)["_call"] = call  # an address alone would not keep it alive
        return BoundKernel(_call_back, callback)

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls one of the owner's optional methods as plain Python."""
        for own in self._arrays:
            own.update_original()
        return ask(self.owner, method, *arguments)

    def failure(self, agent: int, step: int, error: Exception) -> UserCodeError:
        """Returns what to raise in place of an error that came out of one of the owner's methods."""
        text = f"{self.name} failed for agent {agent} at step {step}: {type(error).__name__}: {error}"
        if self.is_compiled and COMPILES:
            text = text.splitlines()[0].rstrip(".") + _TO_SEE_THE_LINE
        failure = UserCodeError(text)
        failure.__cause__ = error
        return failure


class _Callback(Struct):
    address: int


def _call_back(callback: _Callback, agent: int) -> None:
    call_python(callback.address, agent)


def as_vector(value: object, dimension: int, method: str) -> Floats:
    """Returns what `method` gave as a vector of this length, or raises `ValueError`."""
    if value is None:
        raise ValueError(f"{method}() returned None; it must return an array of shape ({dimension},)")
    vector = np.array(value, float, copy=None, ndmin=1)
    if vector.shape != (dimension,):
        raise ValueError(f"{method}() returned shape {vector.shape}; it must return shape ({dimension},)")
    return vector


def ask(owner: object, method: str, *arguments: Any) -> Any:
    """Calls an optional method, with as many of the arguments as it takes. Returns None if there is none."""
    function = getattr(owner, method, None)
    return function(*arguments[: len(inspect.signature(function).parameters)]) if callable(function) else None
