"""Calls a rule, a population, an optimizer, an attack or a defence: through hooks, compiled or not."""

import inspect
from collections.abc import Callable, Mapping, Set
from functools import partial
from typing import Any

import numpy as np

from swaynet.agents.cross_check import Cells, CrossCheck
from swaynet.primitives.callbacks import PythonHook
from swaynet.primitives.errors import UserCodeError, message_of
from swaynet.primitives.jit import COMPILES, quietly, takes_short_route
from swaynet.primitives.streams import Stream
from swaynet.primitives.structs import BoundKernel, DynamicStruct, Floats, struct_of
from swaynet.primitives.user_compiler.objects import (
    OwnArray,
    compile_user_kernel,
    marked_struct,
    names_in_methods,
    user_struct,
)

Step = Callable[[DynamicStruct, int], None]  # it takes the table and an agent
_TO_SEE_THE_LINE = ". To see the line, set `compiled = False` in the class."


class UserCode:
    """A run's rule, population or the like, and the `table` by which kernels reach it and its arrays.

    `methods` are those that kernels call: with none, nothing is compiled. `purpose` keys its draws.
    `names` has every name in its compiled code, and is None for code that runs as Python.
    """

    shows_warnings = False  # NumPy's, in code that runs as Python. Compiled code has none either

    def __init__(
        self, owner: Any, methods: tuple[str, ...], fields: Mapping[str, Any], seed: int, purpose: int
    ) -> None:
        self.owner, self.name = owner, type(owner).__name__
        self.is_compiled = bool(methods and owner.compiled) and COMPILES
        self.is_short = self.is_compiled and takes_short_route(owner)
        self.keeps_only_arrays = self.is_compiled  # so that a checkpoint can hold its state
        self.names: Set[str] | None = None
        self.users_struct: DynamicStruct | None = None
        self.stream = Stream.of(seed, purpose)
        self._arrays: list[OwnArray] = []
        fields = {**fields, "stream": self.stream}
        if self.is_short:
            self.names = names_in_methods(owner)
            # Held here, or its memory would be freed: below, the table keeps only its address.
            fields["owner"] = self._marked_struct = marked_struct(owner)
        elif self.is_compiled:
            self.names = names = set(methods)
            fields["owner"] = self.users_struct = user_struct(owner, names, self._arrays)
        self.table = struct_of("Table", fields, not self.is_short)
        vars(self.table)["owner"] = owner  # for kernels that run as Python; compiled ones see the struct

    def hook(
        self,
        method: str,
        kernel: Step,
        cells: Callable[[DynamicStruct, int], Cells] | None,
        in_python: Step | None = None,
    ) -> BoundKernel:
        """Returns the hook for a `kernel` that calls the owner's `method`.

        It calls `in_python`, by default the kernel itself, if the owner is not compiled. A user's compiled
        kernel is compared with that now and then, in the `cells` that they may change.
        """
        if self.is_short:
            return BoundKernel(kernel, self.table)
        call = partial(in_python or kernel, self.table)
        if not self.is_compiled:
            return PythonHook(call if self.shows_warnings else partial(quietly, call))
        hook = BoundKernel(
            kernel, self.table, partial(compile_user_kernel, getattr(type(self.owner), method))
        )
        if cells is None:
            return hook
        theta = self.table.agent_theta
        return CrossCheck(self.name, hook, call, partial(cells, self.table), self._arrays, theta).hook()

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls one of the owner's optional methods as plain Python."""
        for own in self._arrays:
            own.update_original()
        return ask(self.owner, method, *arguments)

    def failure(self, agent: int, step: int, error: Exception) -> UserCodeError:
        """Returns what to raise in place of an error that came out of one of the owner's methods."""
        text = f"{self.name} failed for agent {agent} at step {step}: {message_of(error)}"
        if self.is_compiled:
            text = text.splitlines()[0].rstrip(".") + _TO_SEE_THE_LINE
        failure = UserCodeError(text)
        failure.__cause__ = error
        return failure


def as_vector(value: object, dimension: int, method: str) -> Floats:
    """Returns what `method` gave as a vector of this length, or raises `ValueError`."""
    if value is None:
        raise ValueError(f"{method}() returned None; it must return an array of shape ({dimension},)")
    vector = np.array(value, float, copy=None, ndmin=1)
    if vector.shape != (dimension,):
        raise ValueError(f"{method}() returned shape {vector.shape}; it must return shape ({dimension},)")
    return vector


def as_loss(value: Any, method: str) -> float:
    """Returns what `method` gave as one number, or raises `ValueError`."""
    if isinstance(value, float):
        return value
    if value is None or np.size(value) != 1:
        raise ValueError(f"{method}() returned {value!r}; it must return one number")
    return np.asarray(value, float).item()


def ask(owner: object, method: str, *arguments: Any) -> Any:
    """Calls an optional method, with as many of the arguments as it takes. Returns None if there is none."""
    function = getattr(owner, method, None)
    return function(*arguments[: len(inspect.signature(function).parameters)]) if callable(function) else None


def overrides(owner: object, method: Callable[..., object]) -> bool:
    """Tells whether an object has something of its own in place of this method of its base class."""
    return getattr(getattr(owner, method.__name__), "__func__", None) is not method
