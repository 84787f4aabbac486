"""Rows that stay in the user's data set, and are read each time that they are drawn."""

import copy
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from swaynet.primitives.global_chance import GlobalChance, repeated
from swaynet.primitives.structs import Ints
from swaynet.primitives.users_lines import blaming

SCORING_KEY = 0  # rows that are scored are always read under this
_READING = 0x5EED  # sets a data set's draws apart from a module's
_ONE_READER = threading.RLock()  # a data set may hold an open file


class DrawnRows:
    """Some of the rows of data sets that lie one after another. `key` names them in messages."""

    def __init__(self, datasets: Sequence[Any], key: str) -> None:
        self.datasets, self.key = list(datasets), key
        self._chance: GlobalChance | None = None
        self.sizes = np.array([len(dataset) for dataset in datasets])
        self._ends = np.cumsum(self.sizes)
        self._chosen: Ints | None = None

    def __len__(self) -> int:
        return int(self._ends[-1]) if self._chosen is None else len(self._chosen)

    def __getitem__(self, rows: Ints) -> Self:
        """Returns these of its rows, still unread."""
        some = copy.copy(self)
        some._chosen = rows if self._chosen is None else self._chosen[rows]
        return some

    @repeated
    def read(self, rows: Ints, key: int, collate: Callable[[list[Any]], Any]) -> Any:
        """Returns what `collate` makes of these rows. The draws of both depend on the `key` alone."""
        rows = rows if self._chosen is None else self._chosen[rows]
        homes = self._ends.searchsorted(rows, "right")
        places, items = rows - (self._ends - self.sizes)[homes], list[Any]()

        def collated() -> Any:
            with blaming(self.key, lambda: f"reading item {places[len(items)]}"):
                for home, place in zip(homes.tolist(), places.tolist(), strict=True):
                    items.append(self.datasets[home][place])
            return collate(items)

        with _ONE_READER:
            if self._chance is None:  # the first reading is seeded in full, and shows what it draws from
                first = GlobalChance(seeds_all=True)
                batch = first.keyed(key + _READING, collated)
                self._chance = GlobalChance(drawn_from=first.seen)
                return batch
            return self._chance.keyed(key + _READING, collated)


class DrawnFeatures(DrawnRows):
    """The features of items that are (features, label), which stand in for a classifier's array of them."""

    def __init__(self, datasets: Sequence[Any], key: str, row: np.ndarray) -> None:
        super().__init__(datasets, key)
        self.row_shape, self.dtype = row.shape, row.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.row_shape

    def flat(self, rows: Ints, key: int) -> np.ndarray:
        return self.read(rows, key, self._stacked)

    def _stacked(self, items: list[Any]) -> np.ndarray:
        with blaming(self.key, "stacking its items"):
            stacked = np.stack([as_array(item[0]) for item in items])
            return stacked.reshape(len(items), int(np.prod(self.row_shape)))


def flat_rows(features: np.ndarray | DrawnFeatures, rows: Ints, key: int = SCORING_KEY) -> np.ndarray:
    """Returns these rows of a classifier's features, in whichever form it has them."""
    return features.flat(rows, key) if isinstance(features, DrawnFeatures) else features.take(rows, axis=0)


def as_array(values: object) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
