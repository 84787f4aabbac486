"""The cells of a sweep: every combination of the varied values, each checked before any run starts."""

import inspect
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.labels import SETUP, Label, labelled, labels_of, run_name
from swaynet.evaluation.trials import Baseline, Trial
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above
from swaynet.primitives.units import in_base_units
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import to_plain
from swaynet.scenarios.populations.base import UsersData
from swaynet.scenarios.scenario import Scenario

Cell = tuple[int, ...]


@dataclass(frozen=True)
class Grid:
    """The values of some keys, with the `labels` that name them in the results.

    A cell has a position in each key's values. The grid has every such cell, unless some are `listed`.
    """

    baseline: Baseline
    values: dict[str, list[object]]
    labels: dict[str, list[Label]]
    seeds: range
    listed: list[Cell] | None = None

    @classmethod
    def of(cls, baseline: Baseline, vary: Mapping[str, Iterable[object]], seeds: range) -> "Grid":
        """Returns the checked grid of every combination, with its input files inside it."""
        if not isinstance(vary, Mapping) or not all(isinstance(key, str) for key in vary):
            raise refusal(vary, "vary", "a dict from keys to lists, such as {'network.loss': [0, 0.1]}")
        scenario = baseline.scenario
        listed = {_folded(key): _listed(_folded(key), values) for key, values in vary.items()}
        listed = {key: [_as_held(scenario, key, one) for one in values] for key, values in listed.items()}
        if len(listed) < len(vary):
            raise InputError("`vary`: a key is given twice. List all its values in one `vary`.")
        if "seed" in listed:
            raise InputError("`vary`: the seed varies by itself. Give the number of seeds with `seeds`.")
        runs = (seeds.stop - seeds.start) * math.prod(map(len, listed.values()))
        refuse_above(MAX_SWEEP_RUNS, runs, "`vary`", "runs", "Use fewer values or seeds.")
        _check_parameters(baseline.setup, list(listed), scenario)
        distinct = {key: labelled(key, values) for key, values in listed.items()}
        values = {key: list(by_label.values()) for key, by_label in distinct.items()}
        labels = {key: list(by_label) for key, by_label in distinct.items()}
        return cls(baseline, values, labels, seeds).validated()

    @classmethod
    def listing(
        cls, baseline: Baseline, changes: Sequence[Change], seeds: range, earlier: Sequence[Change]
    ) -> "Grid":
        """Returns a cell for each change. Objects are labelled apart from those in `earlier` changes."""
        values = {key: [change[key] for change in changes] for key in changes[0]}
        labels = {
            key: labels_of(key, [*(change[key] for change in earlier), *own])[len(earlier) :]
            for key, own in values.items()
        }
        return cls(baseline, values, labels, seeds, [(place,) * len(values) for place in range(len(changes))])

    @property
    def cells(self) -> list[Cell]:
        return self.listed or list(itertools.product(*(range(len(own)) for own in self.values.values())))

    @property
    def changes(self) -> list[Change]:
        return [_picked(self.values, cell) for cell in self.cells]

    @property
    def cell_labels(self) -> list[dict[str, Label]]:
        return [_picked(self.labels, cell) for cell in self.cells]

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The grid as sweep.json has it: as values of which every combination is wanted."""
        parts = [self.labels]
        if self.listed and len(self.labels) > 1:
            parts = [{key: [label] for key, label in labels.items()} for labels in self.cell_labels]
        return [{"values": values, "seeds": [self.seeds.start, self.seeds.stop]} for values in parts]

    def trials(self) -> list[Trial]:
        """Returns them seed by seed, so that a sweep that is cut short has a little of every cell."""
        cells = list(zip(self.cell_labels, self.changes, strict=True))
        return [
            Trial(run_name(labels, seed), change, seed) for seed in self.seeds for labels, change in cells
        ]

    def validated(self) -> "Grid":
        baseline = self.baseline
        for labels, change in zip(self.cell_labels, self.changes, strict=True):
            try:
                baseline = baseline.carrying(baseline.checked_model(change, self.seeds[0]).files)
            except InputError as error:
                where = ", ".join(f"{key}={label}" for key, label in labels.items())
                raise InputError(f"{error} (In the cell {where}.)" if where else str(error)) from None
        return replace(self, baseline=baseline)


def _picked(by_key: dict[str, list[Any]], cell: Cell) -> dict[str, Any]:
    return {key: options[position] for (key, options), position in zip(by_key.items(), cell, strict=True)}


def _folded(key: str) -> str:
    """Returns the key in lower case, but for a parameter of `setup`."""
    folded = key.strip().casefold()
    return SETUP + key.strip()[len(SETUP) :] if folded.startswith(SETUP) else folded


def _listed(key: str, values: object) -> list[object]:
    """Returns a key's values as plain data with absolute paths, which mean the same on every worker."""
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
    as_given = last in ("data", "test_data", "labels") or key.startswith(SETUP)
    return listed if as_given else [to_plain(value, last, Path.cwd(), {}) for value in listed]


def _as_held(scenario: Scenario, key: str, value: object) -> object:
    """Reads a task's data, or a value with a unit, as the scenario does: tables need numbers to sort by."""
    if key.removeprefix("population.") in scenario.settings.population.data_keys and value is not None:
        return value if isinstance(value, UsersData) else UsersData(value)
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
