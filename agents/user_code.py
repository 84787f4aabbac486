"""Calling the rules and populations that users write."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.structs import Floats


def as_vector(value: object, dimension: int, method: str) -> Floats:
    if value is None:
        raise ValueError(f"{method}() returned None; it must return an array of shape ({dimension},)")
    vector = np.atleast_1d(np.asarray(value, float))
    if vector.shape != (dimension,):
        raise ValueError(f"{method}() returned shape {vector.shape}; it must return shape ({dimension},)")
    return vector


@contextmanager
def blame(owner: object, agent: int, step: int) -> Iterator[None]:
    """Says where a user's class failed, and keeps its traceback."""
    try:
        yield
    except Exception as error:
        raise UserCodeError(
            f"{type(owner).__name__} failed for agent {agent} at step {step}: {type(error).__name__}: {error}"
        ) from error
