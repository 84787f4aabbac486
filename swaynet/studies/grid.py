"""The cells of a sweep: every combination of the varied values, each checked before any run starts."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swaynet.engine.scheduler import choose_engine
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.building.model import build
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.plain import storable, to_plain
from swaynet.scenarios.scenario import Scenario

_LONGEST_LABEL = 120


@dataclass(frozen=True)
class Grid:
    """A cell is a tuple with a position in each key's values. `labels` name the values in the results."""

    scenario: Scenario
    values: dict[str, list[Any]]
    labels: dict[str, list[Any]]

    @classmethod
    def of(cls, scenario: Scenario, vary: Mapping[str, Iterable[Any]], seeds: int) -> "Grid":
        if not (isinstance(seeds, int) and seeds >= 1):
            raise InputError(f"--seeds: got {seeds!r}. Give the number of seeds, 1 or more.")
        listed = {key.strip().casefold(): _listed(key, values) for key, values in vary.items()}
        if "seed" in listed:
            raise InputError("--vary: the seed varies by itself. Give the number of seeds with --seeds.")
        runs = seeds * math.prod(map(len, listed.values()))
        refuse_above(MAX_SWEEP_RUNS, runs, "--vary", "runs", "Use fewer values or seeds.")
        distinct = {key: {_label(key, value): value for value in values} for key, values in listed.items()}
        return cls(
            scenario,
            {key: list(by_label.values()) for key, by_label in distinct.items()},
            {key: list(by_label) for key, by_label in distinct.items()},
        )

    @property
    def cells(self) -> list[tuple[int, ...]]:
        return list(itertools.product(*(range(len(values)) for values in self.values.values())))

    def scenario_of(self, cell: tuple[int, ...]) -> Scenario:
        return self.scenario.set(_picked(self.values, cell))

    def labels_of(self, cell: tuple[int, ...]) -> dict[str, Any]:
        return _picked(self.labels, cell)

    def validated(self, engine: str | None, scripted: bool) -> "tuple[Grid, dict[str, InputFile]]":
        """The grid with its input files inside it, so that workers need no disk, and those files."""
        grid, files = self, dict[str, InputFile]()
        for cell in self.cells:
            try:
                model = build(grid.scenario_of(cell))
                choose_engine(engine, model, scripted)
            except InputError as error:
                where = ", ".join(f"{key}={label}" for key, label in self.labels_of(cell).items())
                raise InputError(f"{error} (In the cell {where}.)" if where else str(error)) from None
            if not model.files.keys() <= files.keys():
                files |= model.files
                grid = Grid(grid.scenario.carrying(files), self.values, self.labels)
        return grid, files


def run_name(labels: Mapping[str, Any], seed: int) -> str:
    """It depends on the values alone, so a run keeps its name when the sweep is extended."""
    return digest([sorted(labels.items()), seed])


def _picked(by_key: dict[str, list[Any]], cell: tuple[int, ...]) -> dict[str, Any]:
    return {key: options[position] for (key, options), position in zip(by_key.items(), cell, strict=True)}


def _listed(key: str, values: Any) -> list[Any]:
    """As plain data with absolute paths, which mean the same on every worker."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{key}: got {values!r}. Give a list of values.")
    last = key.rsplit(".")[-1].casefold()
    listed = list(itertools.islice(values, MAX_SWEEP_RUNS + 1))
    if not listed:
        raise InputError(f"{key}: there are no values. Give at least one.")
    return listed if last == "data" else [to_plain(value, last, Path.cwd(), {}) for value in listed]


def _label(key: str, value: Any) -> Any:
    """A number as itself, and all else as it would be typed. 1 and 1.0 are one value."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    last = key.rsplit(".")[-1]
    plain = storable({last: to_plain(value, last, Path.cwd(), {})})[last]
    if isinstance(plain, dict) and plain.get("kind") == "custom":
        plain = str(plain.get("model")).removeprefix("__main__.")
    text = spell(plain)
    return text if len(text) <= _LONGEST_LABEL else f"{text[:40]}… {digest(text)[:8]}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
