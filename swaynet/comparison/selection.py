"""A part of a sweep: some of its cells, or each cell at its best value of a key."""

import contextlib
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from swaynet.comparison.ranking import Best, Rank, best_of, ranks_of, scores_at_stake
from swaynet.metrics import METRICS
from swaynet.metrics.optimum import AIMS, Aim
from swaynet.primitives.errors import InputError, first_few, suggest
from swaynet.primitives.wording import cell_label, counted
from swaynet.records.course import span_in_words
from swaynet.records.sweep import ARM, FAILED, Sweep, SweepLike, read_sweep
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.plain import flattened
from swaynet.tables.goals import Objective, parse_goals, require_metric

Keys: TypeAlias = str | Sequence[str] | None
Where: TypeAlias = Mapping[str, Any] | None
RULE_KEY = "agents.algorithm"
RIVAL_KEYS = (ARM, RULE_KEY)


class Selection(Sweep):
    """A part of a sweep. `tuned` keys were chosen and have left `keys`. `remarks` say what is left out."""

    def __init__(self, sweep: Sweep) -> None:
        self._store, self.path, self.summary = sweep._store, sweep.path, sweep.summary
        self.keys, self.results, self.goals = sweep.keys, sweep.results, parse_goals(sweep.summary.goals)
        part = sweep if isinstance(sweep, Selection) else None
        self.whole: Sweep = part.whole if part else sweep
        self.tuning = sweep.tuning
        self.tuned: list[str] = list(part.tuned if part else ())
        self.remarks: list[str] = list(part.remarks if part else ())
        if not part and (span := self.summary.get("during")):
            words = span_in_words(span, self.summary["time_unit"])
            and_goal = ", and a goal must hold throughout" * bool(self.goals)
            self.remarks.append(f"Runs are judged by their worst value {words}{and_goal}.")
        self.warnings: list[str] = list(part.warnings if part else ())
        self.at_edge: dict[tuple[object, ...], list[str]] = dict(part.at_edge if part else {})

    @property
    def rival(self) -> str | None:
        """The key whose values compete: the arm, or else the rule."""
        keys = [key for key in RIVAL_KEYS if key in self.keys]
        return next((key for key in keys if self.results[key].n_unique() > 1), next(iter(keys), None))

    @property
    def arm_keys(self) -> list[str]:
        """The keys whose values are not the same in all arms."""
        shown = set(self.results[ARM]) if ARM in self.keys else set()
        tried: dict[tuple[str, object], set[object]] = defaultdict(set)
        for values in (request["values"] for request in self.summary.requests if shown):
            for key in self.keys:
                tried[key, values[ARM][0]].update(values.get(key, ()))
        return [
            key for key in self.keys if key != ARM and len({frozenset(tried[key, arm]) for arm in shown}) > 1
        ]

    def all_values(self, key: str) -> pl.Series:
        """Returns the values that a key has in the whole sweep, whatever is filtered out."""
        return pl.concat([self.whole.tuning[key], self.whole.results[key]]).unique(maintain_order=True)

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
        keys = [key for key in (*self.keys, *others) if row[key] is not None]
        return ", ".join(f"{key} = {cell_label(row[key])}" for key in keys)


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
    filters = [(find_key(key, chosen.keys, "where"), wanted) for key, wanted in (where or {}).items()]
    is_whole = not isinstance(opened, Selection)
    by_default = best_over is None and is_whole
    tuned = find_keys(chosen.summary.best_over if by_default else best_over, chosen.keys, "best_over")
    if is_whole and chosen.summary.tuning:
        tuned = _follow_tuning_runs(chosen, filters, tuned)
    else:
        for key, wanted in filters:
            _keep(chosen, key, wanted)
    if by_default and tuned and chosen.results["seed"].n_unique() < 2:
        chosen.remarks.append("No best value is chosen, since fewer than two seeds have been run.")
    elif tuned := [key for key in tuned if chosen.results[key].n_unique() > 1]:
        _tune_on_half(chosen, tuned, metric)
    return chosen


def best_runs(sweep: Sweep) -> list[str]:
    """Returns the name of a tuning run with each cell's best values."""
    if (aim := _aim_of_tuning(sweep)) is None:
        return []
    return [str(best.run["run"]) for best in _bests(sweep.tuning, sweep.keys, sweep.summary.best_over, *aim)]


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
    labels = chosen.results[key].drop_nulls().unique(maintain_order=True).to_list()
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
    chosen.results = chosen.results.filter(pl.col(key).is_in(kept) | pl.col(key).is_null())
    if set(kept) != set(labels):
        chosen.remarks.append(f"Only {key} = {first_few(map(cell_label, dict.fromkeys(kept)), 8)}.")


def require_seeds_to_tune(seeds: int) -> None:
    if seeds < 2:
        raise InputError(
            "`best_over`: one seed cannot both choose and report. Give `seeds=2` or more, or `tune_seeds=1`."
        )


def _tune_on_half(chosen: Selection, tuned: list[str], metric: str | None) -> None:
    """Keeps each cell's best values. Other seeds report them, since the best of many noisy means flatters."""
    seeds = chosen.results["seed"].unique().sort().to_list()
    require_seeds_to_tune(len(seeds))
    is_choosing = pl.col("seed").is_in(seeds[: len(seeds) // 2])
    trials, chosen.tuned = chosen.results.filter(is_choosing), chosen.tuned + tuned
    aim = _aim(chosen, metric)
    chosen.results = chosen.results.filter(~is_choosing)
    _keep_best(chosen, trials, tuned, *aim)


def _follow_tuning_runs(chosen: Selection, filters: list[tuple[str, object]], asked: list[str]) -> list[str]:
    """Keeps the cells that the tuning runs chose, or those runs if no key is `asked`. Returns the rest."""
    tuned, tuning = chosen.summary.best_over, chosen.summary.tuning
    if asked and (not set(tuned) <= set(asked) or any(key in tuned for key, _ in filters)):
        raise InputError(
            f"`best_over`: tuning runs chose {' and '.join(tuned)}, and only the best ran on the sweep's "
            'seeds. Leave that choice as it is, or give `best_over="none"` to see the tuning runs.'
        )
    chosen.results = chosen.tuning
    for key, wanted in filters:
        _keep(chosen, key, wanted)
    if not asked:
        scored = ", scored on a tenth of the training rows and not on the test rows" * bool(tuning["changes"])
        chosen.remarks.append(f"These are the tuning runs{scored}.")
        return []
    chosen.tuning, chosen.results, chosen.tuned = chosen.results, chosen.whole.results, list(tuned)
    if aim := _aim_of_tuning(chosen.whole):
        _keep_best(chosen, chosen.tuning, tuned, *aim)
    else:
        chosen.keys, chosen.results = [key for key in chosen.keys if key not in tuned], chosen.results.clear()
        chosen.remarks.append("No best value is chosen, since no tuning run has given a result.")
    return [key for key in asked if key not in tuned]


def _aim(chosen: Selection, metric: str | None = None) -> tuple[Objective, bool]:
    """Returns what is best, and whether meeting the goal comes before that."""
    asked = chosen.objectives(metric)
    return (asked or [chosen.usual_objective()])[0], bool(chosen.goals and not asked)


def _aim_of_tuning(sweep: Sweep) -> tuple[Objective, bool] | None:
    """Returns the aim by the tuning runs alone, so that it never changes. None if they lack its metric."""
    trials = Selection(sweep)
    trials.results = sweep.tuning
    with contextlib.suppress(InputError):
        return None if (sweep.tuning["status"] == FAILED).all() else _aim(trials)
    return None


def _bests(
    trials: pl.DataFrame, keys: list[str], tuned: list[str], objective: Objective, by_goal: bool
) -> list[Best]:
    cells = trials.partition_by(others) if (others := [key for key in keys if key not in tuned]) else [trials]
    return [best_of(cell, tuned, objective, by_goal) for cell in cells if len(cell)]


def _keep_best(
    chosen: Selection, trials: pl.DataFrame, tuned: list[str], objective: Objective, by_goal: bool
) -> None:
    """Keeps the results with each cell's best values in the `trials`, and says how those were chosen."""
    bests = _bests(trials, chosen.keys, tuned, objective, by_goal)
    chosen.keys, reported = [key for key in chosen.keys if key not in tuned], chosen.results
    columns = reported.select(*chosen.keys, *tuned).schema
    picks = pl.DataFrame([{key: best.run[key] for key in columns} for best in bests], columns)
    matching: dict[str, Any] = {"on": list(columns), "nulls_equal": True, "maintain_order": "left_right"}
    chosen.results = picks.join(reported, **matching).select(reported.columns)
    next_to_it = "for longest" if chosen.summary.get("during") else "soonest"
    names, aim = (
        " and ".join(tuned),
        f"meeting the goal most often, then {next_to_it}," if by_goal else objective,
    )
    tuning = chosen.summary.tuning if trials["run"].is_in(chosen.tuning["run"].implode()).all() else None
    by = counted(trials["seed"].n_unique(), "further seed") if tuning else _seeds(trials)
    on = f" and reported on {_seeds(reported)}" if len(reported) else ""
    chosen.remarks.append(f"Each cell has its best {names}, chosen for {aim} on {by}{on}.")
    scores = scores_at_stake(None if by_goal else objective.metric, chosen.goals)
    if tuning and tuning["changes"]:
        chosen.remarks += ["The tuning runs held out a tenth of the training rows, and were scored on those."]
        chosen.remarks += tuning["notes"]
    elif scores:
        chosen.warnings += _test_rows_seen(trials, scores, has_remedy=not tuning)
    beyond = "is at the edge of the values tried, so a better one may lie beyond"
    for cells, what in (
        (
            picks.join(reported, how="anti", **matching).to_dicts(),
            f"the best {names} has not been run on the sweep's seeds yet, so nothing is shown",
        ),
        (
            [best.run for best in bests if best.hopeless],
            f"no {names} gave a value of {objective.metric}, so none is best",
        ),
        *(([best.run for best in bests if key in best.at_edge], f"the best {key} {beyond}") for key in tuned),
    ):
        if cells:
            chosen.warnings.append(
                f"In {len(cells)} of {counted(len(bests), 'cell')}{_shared(chosen, cells)} {what}."
            )
    chosen.at_edge |= {
        tuple(one.run[key] for key in chosen.keys): one.at_edge for one in bests if one.at_edge
    }


def _test_rows_seen(trials: pl.DataFrame, scores: list[str], has_remedy: bool) -> list[str]:
    """Returns the warning that is owed if a choice by these scores read the test rows."""
    if not any(name in trials and trials[name].count() for name in ("test_accuracy", "test_loss")):
        return []
    own = "" if any(name in METRICS for name in scores) else f" if {' or '.join(scores)} is taken on them"
    remedy = " A sweep with tune_seeds can hold out training rows instead." * has_remedy
    return [f"The choice saw the test rows{own}, so their scores may flatter.{remedy}"]


def _shared(chosen: Selection, cells: list[dict[str, Any]]) -> str:
    """Returns what these cells have in common, or for the arm and the rule which ones they have."""
    values = {key: list(dict.fromkeys(cell_label(cell[key]) for cell in cells)) for key in chosen.keys}
    parts = [
        f"{key} = {' or '.join(found)}"
        for key, found in values.items()
        if len(found) <= (4 if key in RIVAL_KEYS else 1) and all(cell[key] is not None for cell in cells)
    ]
    return f" (with {', '.join(parts)})" if parts else ""


def cell_ranks(chosen: Selection, objective: Objective) -> list[Rank]:
    """Returns the rank of each cell, in the order of the tables."""
    return ranks_of(chosen.results, chosen.keys, objective, by_goal=False)


def _seeds(runs: pl.DataFrame) -> str:
    first, *others = runs["seed"].unique().sort()
    return f"seeds {first} to {others[-1]}" if others else f"seed {first}"
