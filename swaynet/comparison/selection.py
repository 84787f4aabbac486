"""A part of a sweep: some of its cells, or each cell at its best value of a key."""

import contextlib
import math
import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from swaynet.metrics.optimum import AIMS, Aim
from swaynet.primitives.errors import InputError, first_few, suggest
from swaynet.primitives.wording import cell_label, counted
from swaynet.records.sweep import FAILED, Sweep, SweepLike, read_sweep
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.plain import flattened
from swaynet.tables.goals import MET, Objective, parse_goals, require_metric

Keys: TypeAlias = str | Sequence[str] | None
Where: TypeAlias = Mapping[str, Any] | None
RULE_KEY = "agents.algorithm"


class Rank(NamedTuple):
    """How some runs rank, where less is better. Shares of runs without a result count before any mean."""

    diverged: float
    goal_missed: float
    time_to_goal: float
    without_value: float
    mean: float


class Selection(Sweep):
    """A part of a sweep. `tuned` keys were chosen and have left `keys`. `remarks` say what is left out."""

    def __init__(self, sweep: Sweep) -> None:
        self._store, self.path, self.summary = sweep._store, sweep.path, sweep.summary
        self.keys, self.results, self.goals = sweep.keys, sweep.results, parse_goals(sweep.summary.goals)
        part = sweep if isinstance(sweep, Selection) else None
        self.whole: Sweep = part.whole if part else sweep
        self.tuned: list[str] = list(part.tuned if part else ())
        self.remarks: list[str] = list(part.remarks if part else ())
        self.warnings: list[str] = list(part.warnings if part else ())
        self.at_edge: set[tuple[object, ...]] = set(part.at_edge if part else ())

    @property
    def metric_names(self) -> list[str]:
        labels = (*self.whole.keys, "seed")
        return [
            name for name, dtype in self.results.schema.items() if dtype != pl.String and name not in labels
        ]

    def objectives(self, metrics: Sequence[str] | None = None) -> list[Objective]:
        """Returns the objectives that are asked for, or else those that the sweep was run with."""
        asked = [metrics] if isinstance(metrics, str) else metrics or self.summary.metrics or ()
        parsed = [Objective.parse(text, self.goals) for text in dict.fromkeys(asked)]
        for objective in parsed:
            require_metric(objective.metric, self.metric_names, "metric")
        return parsed

    @property
    def aim(self) -> Aim:
        """The point by which all cells are judged: the optimum if any rule seeks it."""
        sought = self.summary.seeks
        return AIMS["optimum" if "optimum" in sought else "nash" if sought == ["nash"] else "stable"]

    def usual_objective(self) -> Objective:
        """Returns the default. Tuning takes the error, as agents that disagree can have a small gap."""
        names = [goal.metric for goal in self.goals] + (
            [self.aim.error] if self.summary.best_over or self.tuned else []
        )
        known = [
            name
            for name in (
                *names,
                self.aim.gap,
                "gap",
                "test_accuracy",
                "train_accuracy",
                "test_loss",
                "train_loss",
            )
            if name in self.metric_names and self.results[name].count()
        ]
        return (self.objectives() or [Objective.parse([*known, "consensus_error"][0], self.goals)])[0]

    def name_cell(self, row: Mapping[str, Any], *others: str) -> str:
        return ", ".join(f"{key} = {cell_label(row[key])}" for key in (*self.keys, *others))


def select(
    sweep: SweepLike, where: Where = None, best_over: Keys = None, metric: str | None = None
) -> Selection:
    """Returns the cells that match `where`, each at its best value of `best_over` by `metric`."""
    opened = read_sweep(sweep)
    if isinstance(opened, Selection) and not where and best_over is None:
        return opened
    chosen = Selection(opened)
    if not isinstance(where or {}, Mapping):
        raise InputError(f"`where`: got {where!r}. Give a dict, such as {{'network.loss': [0, 0.1]}}.")
    for key, wanted in (where or {}).items():
        _keep(chosen, find_key(key, chosen.keys, "where"), wanted)
    by_default = best_over is None and not isinstance(opened, Selection)
    tuned = find_keys(chosen.summary.best_over if by_default else best_over, chosen.keys, "best_over")
    if by_default and tuned and chosen.results["seed"].n_unique() < 2:
        chosen.remarks.append("No best value is chosen, since fewer than two seeds have been run.")
    elif tuned := [key for key in tuned if chosen.results[key].n_unique() > 1]:
        _tune(chosen, tuned, metric)
    return chosen


def find_key(key: object, keys: Sequence[str], argument: str) -> str:
    """Returns a varied key by its whole name, or by an ending that no other has."""
    text = str(key).strip().casefold()
    text = RULE_KEY if text == "rule" and RULE_KEY in keys else text
    exact = [one for one in keys if one == key] or [one for one in keys if one.casefold() == text]
    found = exact or [one for one in keys if one.casefold().endswith(f".{text}")]
    if len(found) != 1:
        remedy = suggest(text, found or keys) if keys else "Vary it with `vary`."
        raise InputError(f"`{argument}`: {key!r} is not one of the varied keys. {remedy}")
    return found[0]


def find_keys(given: Keys, keys: Sequence[str], argument: str) -> list[str]:
    listed = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    names = [name for text in listed for name in str(text).split(",") if name.casefold() != "none"]
    return list(dict.fromkeys(find_key(name, keys, argument) for name in names))


def kind_of(label: object) -> str:
    """Returns the name of the rule or law in a label, without its parameters."""
    return name_and_parameters(label)[0] or str(label)


def name_and_parameters(label: object) -> tuple[str | None, list[str]]:
    """Returns the kind of a table of keys, or the class of a user's object, with its parameters in words.

    A stored sweep has only the label: a table as TOML, or an object as it would be called.
    """
    if call := re.match(r"(?:[\w<>]+\.)*(\w+)\((.*?)(?:\)[^)]*)?$", str(label)):
        return call[1], re.split(r", (?=\w+=)", call[2]) if ")" in str(label) else []
    kind = re.match(r'\{kind = "([\w-]+)"', str(label))
    if kind is None:
        return None, []
    with contextlib.suppress(tomllib.TOMLDecodeError):  # a very long value is stored in part
        table = flattened(tomllib.loads(f"table = {label}")["table"])
        named = [(key.rpartition(".")[2], cell_label(item)) for key, item in table.items() if key != "kind"]
        return kind[1], [item if key == "kind" else f"{key} {item}" for key, item in named]
    return kind[1], []


def _keep(chosen: Selection, key: str, wanted: Any) -> None:
    labels = chosen.results[key].unique(maintain_order=True).to_list()
    several = hasattr(wanted, "__iter__") and not isinstance(wanted, str | Mapping)
    kept = []
    for value in wanted if several else [wanted]:
        text = spell(value).casefold()
        found = [label for label in labels if spell(label).casefold() == text] or [
            label for label in labels if text in (cell_label(label).casefold(), kind_of(label).casefold())
        ]
        if not found:
            raise InputError(
                f"`where`: {key} is never {spell(value)}. "
                f"Choose from {first_few(map(cell_label, labels), 12)}."
            )
        kept += found
    chosen.results = chosen.results.filter(pl.col(key).is_in(kept))
    if set(kept) != set(labels):
        chosen.remarks.append(f"Only {key} = {first_few(map(cell_label, dict.fromkeys(kept)), 8)}.")


def require_seeds_to_tune(seeds: int) -> None:
    if seeds < 2:
        raise InputError("`best_over`: one seed cannot both choose and report. Give `seeds=2` or more.")


def _tune(chosen: Selection, tuned: list[str], metric: str | None) -> None:
    """Keeps each cell's best values. Other seeds report them, since the best of many noisy means flatters."""
    seeds = chosen.results["seed"].unique().sort().to_list()
    require_seeds_to_tune(len(seeds))
    choosing, reporting = seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]
    chosen.keys, chosen.tuned = [key for key in chosen.keys if key not in tuned], chosen.tuned + tuned
    asked = chosen.objectives(metric)
    objective, by_goal = (asked or [chosen.usual_objective()])[0], bool(chosen.goals and not asked)
    trials, best, at_edge, hopeless = chosen.results.filter(pl.col("seed").is_in(choosing)), [], [], []
    for cell in trials.partition_by(chosen.keys) if chosen.keys else [trials]:
        ranked = [
            (Rank(*runs.select(_ranking(objective, by_goal)).row(0)), runs.row(0, named=True))
            for runs in cell.partition_by(tuned)
        ]
        top, row = min(ranked, key=lambda entry: entry[0])
        best.append(row)
        equals = [other for rank, other in ranked if rank == top]
        if top.mean == math.inf:
            hopeless.append(row)
        elif any(all(_is_edge(one[key], cell[key]) for one in equals) for key in tuned) and len(equals) < len(
            ranked
        ):
            at_edge.append(row)
    columns = chosen.results.select(*chosen.keys, *tuned).schema
    picks = pl.DataFrame([{key: row[key] for key in columns} for row in best], columns)
    reported = chosen.results.filter(pl.col("seed").is_in(reporting))
    chosen.results = picks.join(reported, on=list(columns), maintain_order="left_right").select(
        reported.columns
    )
    names, aim = " and ".join(tuned), "meeting the goal most often, then soonest," if by_goal else objective
    chosen.remarks.append(
        f"Each cell has its best {names}, chosen for {aim} on {_seeds(choosing)} "
        f"and reported on {_seeds(reporting)}."
    )
    for cells, what in (
        (at_edge, f"the best {names} is at the edge of the values tried, so a better one may lie beyond"),
        (hopeless, f"no {names} gave a value of {objective.metric}, so none is best"),
    ):
        if cells:
            chosen.warnings.append(
                f"In {len(cells)} of {counted(len(best), 'cell')}{_shared(chosen, cells)} {what}."
            )
    chosen.at_edge |= {tuple(row[key] for key in chosen.keys) for row in at_edge}


def _shared(chosen: Selection, cells: list[dict[str, Any]]) -> str:
    """Returns what these cells have in common, or for the rule which ones they have."""
    values = {key: list(dict.fromkeys(cell_label(cell[key]) for cell in cells)) for key in chosen.keys}
    parts = [
        f"{key} = {' or '.join(found)}"
        for key, found in values.items()
        if len(found) == 1 or (key == RULE_KEY and len(found) <= 3)
    ]
    return f" (with {', '.join(parts)})" if parts else ""


def cell_ranks(chosen: Selection, objective: Objective) -> list[Rank]:
    """Returns the rank of each cell, in the order of the tables."""
    ranking = _ranking(objective, by_goal=False)
    cells = chosen.results.group_by(pl.lit(0).alias("cell"), *chosen.keys, maintain_order=True)
    return [Rank(*row[-len(ranking) :]) for row in cells.agg(ranking).rows()]


def _ranking(objective: Objective, by_goal: bool) -> list[pl.Expr]:
    """Returns the fields of `Rank`, for a group of runs."""
    status, goal = pl.col("status"), [-pl.col(MET).fill_null(False).mean(), pl.col("time_to_goal").mean()]
    values = pl.when(~status.is_in(["diverged", FAILED])).then(pl.col(objective.metric).cast(pl.Float64))
    fields = [
        status.eq("diverged").mean(),
        *(goal if by_goal else [pl.lit(0.0)] * 2),
        values.is_null().mean(),
        values.mean() * objective.sign,
    ]
    return [
        field.fill_null(math.inf).alias(f" {name}") for name, field in zip(Rank._fields, fields, strict=True)
    ]


def _is_edge(value: object, tried: pl.Series) -> bool:
    return tried.dtype.is_numeric() and value in (tried.min(), tried.max())


def _seeds(seeds: list[int]) -> str:
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"
