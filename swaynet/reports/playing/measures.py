"""A number by which the player colours agents, links or cables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.wording import rounded

_OVERFLOWED = 1e300  # for infinity, which JSON lacks


@dataclass
class Measure:
    """`values` has a row for each frame, or for each of its own `times`, or just one for the whole run.

    Its `unit` is "share", "time" or "". Colours go from `best` to `worst`, or from low to high if neither
    `is_better`. `curves` have rows of a time and a value. `sentence` has {} for one value.
    """

    title: str
    values: FloatRows
    unit: str = ""
    best: float = 0
    worst: float = 1
    is_log: bool = False
    is_better: bool = True
    is_about_pipes: bool = False  # which have sentences of their own
    sentence: str = ""
    times: Floats | None = None
    curves: dict[str, FloatRows] = field(default_factory=dict)

    def data(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "values": short(self.values),
            "unit": self.unit,
            "range": short(np.array([[self.best, self.worst]]))[0],
            "isLog": self.is_log,
            "isBetter": self.is_better,
            "isAboutPipes": self.is_about_pipes,
            "sentence": self.sentence or f"Its {self.title} is {{}}",
            "times": None if self.times is None else self.times.tolist(),
            "curves": [{"name": name, "points": short(rows, 6)} for name, rows in self.curves.items()],
        }


def short(grid: np.ndarray, digits: int = 3) -> list[list[float | None]]:
    """Returns rows of short numbers, with None for NaN."""
    rows = np.asarray(grid, float).clip(-_OVERFLOWED, _OVERFLOWED).tolist()
    return [[rounded(value, digits) or 0 if value == value else None for value in row] for row in rows]


def finite_range(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
