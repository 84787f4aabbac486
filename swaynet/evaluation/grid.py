"""The cells of a sweep: every combination of the varied values, each checked before any run starts."""

import inspect
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.arms import arm_and_key, refuse_clash
from swaynet.evaluation.labels import SETUP, Label, labels_of, run_name
from swaynet.evaluation.trials import Baseline, Trial
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError, first_few, suggest
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above
from swaynet.primitives.units import in_base_units
from swaynet.records.sweep import ARM
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import to_plain
from swaynet.scenarios.populations.base import UsersData
from swaynet.scenarios.scenario import Scenario

Cell = dict[str, int]


@dataclass(frozen=True)
class Grid:
    """The values of some keys, with the `labels` that name them in the results.

    A cell has a position in the values of each key that it varies. Each of the `parts` gives positions, of
    which every combination is a cell. The values of ARM are changes, and their labels the arms' names.
    """

    baseline: Baseline
    values: dict[str, list[Any]]
    labels: dict[str, list[Label]]
    seeds: range
    parts: list[dict[str, list[int]]]

    @classmethod
    def of(
        cls,
        baseline: Baseline,
        vary: Mapping[str, Iterable[object]],
        seeds: range,
        arms: Mapping[str, Change],
    ) -> "Grid":
        """Returns the checked grid of every combination in each arm, with its input files inside it."""
        if not isinstance(vary, Mapping) or not all(isinstance(key, str) for key in vary):
            raise refusal(vary, "vary", "a dict from keys to lists, such as {'network.loss': [0, 0.1]}")
        scenario = baseline.scenario
        arms = {name: _arm(scenario, name, changes) for name, changes in arms.items()}
        listed: dict[str, dict[str | None, list[object]]] = defaultdict(dict)  # by key, and then by arm
        for text, given in vary.items():
            arm, key = arm_and_key(text, arms)
            key, changes = _folded(key), arms.get(arm or next(iter(arms), ""), {})
            if arm in listed[key]:
                raise InputError("`vary`: a key is given twice. List all its values in one `vary`.")
            listed[key][arm] = [_as_held(scenario, key, one, changes) for one in _listed(key, given)]
        if "seed" in listed:
            raise InputError("`vary`: the seed varies by itself. Give the number of seeds with `seeds`.")
        if ARM in listed:
            raise InputError("`vary`: arm is no key of a scenario. Give arms with `arms`.")
        values: dict[str, list[Any]] = {ARM: list(arms.values())} if arms else {}
        labels: dict[str, list[Label]] = {ARM: list(arms)} if arms else {}
        parts = [{ARM: [place]} for place in range(len(arms))] or [{}]
        for key, by_arm in listed.items():
            values[key], labels[key], places = _distinct(key, by_arm)
            for arm, part in zip(arms or [None], parts, strict=True):
                if own := places.get(arm) or places.get(None):
                    part[key] = own
                if arm and own and arm not in places:
                    refuse_clash(arm, arms[arm], key)
        runs = (seeds.stop - seeds.start) * sum(math.prod(map(len, part.values())) for part in parts)
        refuse_above(MAX_SWEEP_RUNS, runs, "`vary`", "runs", "Use fewer values or seeds.")
        for changes, part in zip(arms.values() or [{}], parts, strict=True):
            _check_parameters(baseline.setup, [*changes, *(key for key in part if key != ARM)], scenario)
        return cls(baseline, values, labels, seeds, parts).validated()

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
        places = list(range(len(changes)))
        groups = [places] if len(values) == 1 else [[place] for place in places]
        return cls(baseline, values, labels, seeds, [dict.fromkeys(values, group) for group in groups])

    @property
    def cells(self) -> list[Cell]:
        return [
            dict(zip(part, places, strict=True))
            for part in self.parts
            for places in itertools.product(*part.values())
        ]

    @property
    def changes(self) -> list[Change]:
        """Each cell's changes: its arm's, and then the varied keys, a table before the keys inside it."""

        def changes_of(cell: Cell) -> Change:
            picked = {key: self.values[key][cell[key]] for key in cell}
            arm = {key: value for key, value in picked.pop(ARM, {}).items() if key not in picked}
            outer = {key: picked[key] for key in sorted(picked, key=len) if encloses_any(key, picked)}
            return arm | outer | picked

        return list(map(changes_of, self.cells))

    @property
    def cell_labels(self) -> list[dict[str, Label]]:
        return [{key: self.labels[key][place] for key, place in cell.items()} for cell in self.cells]

    @property
    def arms(self) -> dict[Label, dict[str, Label]]:
        """The labels of each arm's changes."""
        named = zip(self.labels.get(ARM, ()), self.values.get(ARM, ()), strict=True)
        return {name: {key: labels_of(key, [arm[key]])[0] for key in arm} for name, arm in named}

    @property
    def requests(self) -> list[dict[str, Any]]:
        """The grid as sweep.json has it: as values of which every combination is wanted."""
        parts = (
            {key: [self.labels[key][place] for place in part[key]] for key in part} for part in self.parts
        )
        return [{"values": values, "seeds": [self.seeds.start, self.seeds.stop]} for values in parts]

    def trials(self, seeds: range | None = None, further: Change | None = None) -> list[Trial]:
        """Returns them seed by seed, so that a sweep that is cut short has a little of every cell.

        The runs that tune have other `seeds`, and may have `further` changes.
        """
        further = further or {}
        cells = [(a | further, b | further) for a, b in zip(self.cell_labels, self.changes, strict=True)]
        return [
            Trial(run_name(labels, seed), change, seed)
            for seed in seeds or self.seeds
            for labels, change in cells
        ]

    @property
    def notes(self) -> list[str]:
        """Says where the server's name has no effect."""
        keys, cells = dict[str, None](), dict[str, None]()
        for labels, change in zip(self.cell_labels, self.changes, strict=True):
            if idle := self.baseline.idle_keys(change, self.seeds[0]):
                keys |= dict.fromkeys(idle)
                cells |= dict.fromkeys(str(labels[key]) for key in (ARM, "agents.algorithm") if key in labels)
        which = f" ({first_few(cells)})" if cells else ""
        return [f"In cells without a server{which}, its name in {first_few(keys)} has no effect."] * bool(
            keys
        )

    def validated(self) -> "Grid":
        baseline = self.baseline
        for labels, change in zip(self.cell_labels, self.changes, strict=True):
            try:
                baseline = baseline.carrying(baseline.checked_model(change, self.seeds[0]).files)
            except InputError as error:
                where = ", ".join(f"{key}={label}" for key, label in labels.items())
                shared = [key for key in labels if sum(key in part for part in self.parts) > 1]
                blamed = [(f"{key}: unknown", f"{key.rpartition('.')[0]}: ") for key in shared]
                if ARM in labels and any(map(str(error).startswith, blamed)):
                    where += ". To vary a key in one arm alone, write 'ARM:KEY'"
                raise InputError(f"{error} (In the cell {where}.)" if where else str(error)) from None
        return replace(self, baseline=baseline)


def encloses_any(key: str, others: Iterable[str]) -> bool:
    return any(other.startswith(f"{key}.") for other in others)


def _arm(scenario: Scenario, name: str, changes: Change) -> Change:
    """Returns an arm's changes in the form of varied values."""
    plain = {_folded(key): _listed(_folded(key), [value])[0] for key, value in changes.items()}
    if len(plain) < len(changes) or "seed" in plain:
        what = "the seed, which all arms share" if "seed" in plain else "a key twice"
        raise InputError(f"`arms`: {name!r} sets {what}. Remove it there.")
    return {key: _as_data(scenario, key, value) for key, value in plain.items()}


def _distinct(
    key: str, by_arm: dict[str | None, list[object]]
) -> tuple[list[object], list[Label], dict[str | None, list[int]]]:
    """Returns a key's distinct values, their labels, and the positions of each arm's among them."""
    values = [value for own in by_arm.values() for value in own]
    labels = labels_of(key, values)
    distinct, unread = dict(zip(labels, values, strict=True)), iter(labels)
    places = {label: place for place, label in enumerate(distinct)}
    own = {arm: list(dict.fromkeys(places[next(unread)] for _ in by_arm[arm])) for arm in by_arm}
    return list(distinct.values()), list(distinct), own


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


def _as_data(scenario: Scenario, key: str, value: object) -> object:
    is_data = key.removeprefix("population.") in scenario.settings.population.data_keys
    return UsersData(value) if is_data and not isinstance(value, UsersData | None) else value


def _as_held(scenario: Scenario, key: str, value: object, arm: Change) -> object:
    """Reads a task's data, or a value with a unit, as the scenario does: tables need numbers to sort by."""
    value = _as_data(scenario, key, value)
    has_unit = isinstance(value, str) and not key.startswith(SETUP) and in_base_units(value) is not value
    changes = {name: item for name, item in arm.items() if not name.startswith(SETUP)} | {key: value}
    return scenario.set(changes).get(key) if has_unit else value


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
