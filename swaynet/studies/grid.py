"""The cells of a sweep: every combination of the varied values, each checked before any run starts."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swaynet.engine.resuming import Fork
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.engine.scripting.simulation import Setup
from swaynet.primitives.arguments import as_count, refusal
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above
from swaynet.primitives.units import in_base_units
from swaynet.scenarios.building.model import build
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.plain import to_plain, users_objects
from swaynet.scenarios.scenario import Scenario
from swaynet.studies.branches import SharedPast, Start
from swaynet.studies.labels import SETUP, code_in, labelled

Cell = tuple[int, ...]


@dataclass(frozen=True)
class Grid:
    """A cell is a tuple with a position in each key's values. `labels` name the values in the results."""

    scenario: Scenario
    values: dict[str, list[Any]]
    labels: dict[str, list[Any]]
    seeds: range
    setup: Setup | None = None
    engine: str | None = None
    start: Start | None = None
    past: SharedPast | None = None

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        vary: Mapping[str, Iterable[Any]],
        seeds: int,
        setup: Setup | None = None,
        engine: str | None = None,
        start: Start | None = None,
    ) -> "Grid":
        """The checked grid, with its input files inside it, so that workers need no disk."""
        if not isinstance(vary, Mapping) or not all(isinstance(key, str) for key in vary):
            raise refusal(vary, "vary", "a dict from keys to lists, such as {'network.loss': [0, 0.1]}")
        listed = {_folded(key): _listed(_folded(key), values) for key, values in vary.items()}
        listed = {key: [_as_number(scenario, key, one) for one in values] for key, values in listed.items()}
        if len(listed) < len(vary):
            raise InputError("--vary: a key is given twice. List all its values in one --vary.")
        if "seed" in listed:
            raise InputError("--vary: the seed varies by itself. Give the number of seeds with --seeds.")
        first, count = scenario.settings.seed, as_count(seeds, "--seeds")
        runs = count * math.prod(map(len, listed.values()))
        refuse_above(MAX_SWEEP_RUNS, runs, "--vary", "runs", "Use fewer values or seeds.")
        _check_parameters(setup, list(listed), scenario)
        distinct = {key: labelled(key, values) for key, values in listed.items()}
        values = {key: list(by_label.values()) for key, by_label in distinct.items()}
        labels = {key: list(by_label) for key, by_label in distinct.items()}
        return cls(scenario, values, labels, range(first, first + count), setup, engine, start).validated()

    @property
    def cells(self) -> list[Cell]:
        return list(itertools.product(*(range(len(values)) for values in self.values.values())))

    @property
    def users_code(self) -> list[object]:
        varied = [
            item for key, values in self.values.items() for value in values for item in code_in(key, value)
        ]
        return [*users_objects(self.scenario.to_dict()), *filter(None, [self.setup]), *varied]

    def scenario_of(self, cell: Cell, seed: int) -> Scenario:
        changes = {
            key: value for key, value in _picked(self.values, cell).items() if not key.startswith(SETUP)
        }
        return self.scenario.set(changes | {"seed": seed})

    def stored_scenario_of(self, cell: Cell, seed: int) -> Scenario:
        """The scenario with which a run begins. A branch makes its cell's changes later."""
        return self.branch_of(cell, seed).scenario if self.start else self.scenario_of(cell, seed)

    def branch_of(self, cell: Cell, seed: int) -> Fork:
        assert self.start is not None
        return self.start.branch(_picked(self.values, cell), seed)

    def parameters_of(self, cell: Cell) -> dict[str, Any]:
        picked = _picked(self.values, cell).items()
        return {key.removeprefix(SETUP): value for key, value in picked if key.startswith(SETUP)}

    def labels_of(self, cell: Cell) -> dict[str, Any]:
        return _picked(self.labels, cell)

    def validated(self) -> "Grid":
        grid, files = self, dict[str, InputFile]()
        for cell in self.cells:
            try:
                model = build(grid.stored_scenario_of(cell, self.seeds[0]))
                choose_engine(self.engine, scripted=self.setup is not None)
            except InputError as error:
                where = ", ".join(f"{key}={label}" for key, label in self.labels_of(cell).items())
                raise InputError(f"{error} (In the cell {where}.)" if where else str(error)) from None
            if not model.files.keys() <= files.keys():
                files |= model.files
                grid = replace(grid, scenario=grid.scenario.carrying(files))
        return grid


def _picked(by_key: dict[str, list[Any]], cell: Cell) -> dict[str, Any]:
    return {key: options[position] for (key, options), position in zip(by_key.items(), cell, strict=True)}


def _folded(key: str) -> str:
    """The key in lower case, but for a parameter of `setup`."""
    folded = key.strip().casefold()
    return SETUP + key.strip()[len(SETUP) :] if folded.startswith(SETUP) else folded


def _listed(key: str, values: Any) -> list[Any]:
    """A key's values as plain data with absolute paths, which mean the same on every worker."""
    if (
        isinstance(values, str | Mapping)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) == 0
    ):
        raise refusal(values, key, "a list of values")
    last = key.rsplit(".")[-1]
    listed = list(itertools.islice(values, MAX_SWEEP_RUNS + 1))
    if not listed:
        raise InputError(f"{key}: there are no values. Give at least one.")
    as_given = last in ("data", "test_data") or key.startswith(SETUP)
    return listed if as_given else [to_plain(value, last, Path.cwd(), {}) for value in listed]


def _as_number(scenario: Scenario, key: str, value: Any) -> Any:
    """A value with a unit as the scenario reads it, so that tables and plots have numbers to sort by."""
    has_unit = isinstance(value, str) and not key.startswith(SETUP) and in_base_units(value) is not value
    return scenario.set({key: value}).get(key) if has_unit else value


def _check_parameters(setup: Setup | None, keys: list[str], scenario: Scenario) -> None:
    names = [key.removeprefix(SETUP) for key in keys if key.startswith(SETUP)]
    if setup is None:
        for name in names:
            raise InputError(
                f"{SETUP}{name}: there is no setup to take it. Give one, from Python, with setup=."
            )
        return
    try:
        signature = inspect.signature(setup)
    except ValueError:  # a built-in function need not say what it takes
        return
    taken = list(signature.parameters)[1:]
    for key in keys:
        if key in map(str.casefold, taken) and key not in type(scenario.settings).model_fields:
            raise InputError(
                f"{key}: this is no key of a scenario. For setup's parameter, write '{SETUP}{key}'."
            )
    try:
        signature.bind(None, **dict.fromkeys(names))
    except TypeError as error:
        unknown = [name for name in names if name not in taken]
        remedy = (
            suggest(unknown[0], taken)
            if unknown and taken
            else f"It gets the simulation, and each '{SETUP}NAME' of vary."
        )
        raise InputError(f"setup: {error}. {remedy}") from None
