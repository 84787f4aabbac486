"""A task's rows, and how some of them become a batch."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from swaynet.agents.populations.drawn_rows import DrawnRows
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.users_lines import blaming

Collate = Callable[[list[Any]], Any]


class Rows(Protocol):
    def __len__(self) -> int: ...

    def batch(self, rows: Ints, key: int) -> Any:
        """Returns these rows as the user's functions take them. Any draws depend on the `key` alone."""


class TaskRows(NamedTuple):
    """Agent i trains on rows start[i] up to stop[i], and its gradient is multiplied by weights[i]."""

    train: Rows
    test: Rows
    start: Ints
    stop: Ints
    weights: Floats


class ItemRows:
    """The items of data sets, which `collate` joins: by default as PyTorch's loaders do."""

    def __init__(self, items: DrawnRows, collate: Collate | None) -> None:
        self._items, self._collate = items, collate

    def __len__(self) -> int:
        return len(self._items)

    def batch(self, rows: Ints, key: int) -> Any:
        return self._items.read(rows, key, self._joined)

    def _joined(self, items: list[Any]) -> Any:
        if self._collate is not None:
            with blaming("population.collate", "it", self._collate):
                return self._collate(items)
        with blaming(
            self._items.key, "stacking its items", remedy="Give items of one shape, or population.collate."
        ):
            return torch.utils.data.default_collate(items)


class ArrayRows:
    """The `chosen` rows of arrays of one length. A batch has a tensor of each, with floats of `dtype`.

    Of one array that `is_bare`, and so came in no tuple, a batch is just that tensor.
    """

    def __init__(self, arrays: Sequence[np.ndarray], chosen: Ints, dtype: torch.dtype, is_bare: bool) -> None:
        self._arrays, self._chosen, self._dtype, self._is_bare = arrays, chosen, dtype, is_bare

    def __len__(self) -> int:
        return len(self._chosen)

    def batch(self, rows: Ints, key: int) -> Any:
        chosen = self._chosen[rows]
        tensors = (torch.from_numpy(array[chosen]) for array in self._arrays)
        # A copy in PyTorch's own memory, since some kernels round by its alignment.
        batch = [one.to(self._dtype if one.is_floating_point() else one.dtype, copy=True) for one in tensors]
        return batch[0] if self._is_bare else batch
