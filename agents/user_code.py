"""Calling rules and populations: compiled if they allow it, and with errors put down to them."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from swaynet.primitives.compiling.objects import as_struct, is_users, may_draw, users_part
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import COMPILES
from swaynet.primitives.streams import Stream, idle_stream
from swaynet.primitives.structs import Floats, Part, struct_of


class Guest:
    """A rule or a population, and the `table` through which kernels reach it and its arrays."""

    def __init__(
        self, owner: Any, compiles: bool, arrays: Mapping[str, Any], seed: int, purpose: int
    ) -> None:
        arrays = {**arrays, "stream": Stream.of(seed, purpose) if may_draw(owner) else idle_stream()}
        self.owner, self.compiles, self.is_users = owner, compiles, is_users(owner)
        if compiles and COMPILES:
            self.table = struct_of(
                "Table", {**arrays, "guest": as_struct(owner, self.is_users)}, self.is_users
            )
        else:
            self.table = struct_of("Table", arrays, self.is_users)
            vars(self.table)["guest"] = owner

    def part(self, kernel: Callable[..., None], method: str) -> Part | None:
        """`kernel` calls the owner's `method`. None if Python has to call it."""
        if not self.compiles:
            return None
        return (
            users_part(kernel, self.table, self.owner, method) if self.is_users else Part(kernel, self.table)
        )


def as_vector(value: object, dimension: int, method: str) -> Floats:
    if value is None:
        raise ValueError(f"{method}() returned None; it must return an array of shape ({dimension},)")
    vector = np.atleast_1d(np.asarray(value, float))
    if vector.shape != (dimension,):
        raise ValueError(f"{method}() returned shape {vector.shape}; it must return shape ({dimension},)")
    return vector


def failure(owner: object, agent: int, step: int, error: Exception, remedy: str = "") -> UserCodeError:
    where = f"{type(owner).__name__} failed for agent {agent} at step {step}"
    return UserCodeError(f"{where}: {type(error).__name__}: {error}{remedy}")


@contextmanager
def blame(owner: object, agent: int, step: int) -> Iterator[None]:
    """Says where a user's class failed, and keeps its traceback."""
    try:
        yield
    except Exception as error:
        raise failure(owner, agent, step, error) from error


def ask(owner: object, method: str, *arguments: Any) -> Any:
    """Calls an optional method, with as many of the arguments as it takes. None if there is none."""
    function = getattr(owner, method, None)
    return function(*arguments[: len(inspect.signature(function).parameters)]) if callable(function) else None
