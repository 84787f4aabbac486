"""The runs that only choose a sweep's best values: their seeds, and the rows that they are scored on."""

from collections.abc import Mapping
from typing import Any, TypedDict

from swaynet.comparison.ranking import scores_at_stake
from swaynet.comparison.selection import require_seeds_to_tune
from swaynet.evaluation.grid import Grid
from swaynet.evaluation.labels import untuned
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS, refuse_above
from swaynet.records.sweep import ARM
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.populations.rows.splits import DRAWN_TEST_ROWS
from swaynet.tables.goals import Objective, parse_goals

_USUAL_SEEDS = 2
_HELD_OUT: Change = {"population.validation_fraction": 0.1}


class Tuning(TypedDict):
    """As sweep.json has it: the range of `seeds`, what these runs' `changes` are, and `notes` on them."""

    seeds: list[int]
    changes: Change
    notes: list[str]


def plan_tuning(grid: Grid, asked: Mapping[str, Any], is_new: bool) -> Tuning | None:
    """Returns the runs that choose, or None if the sweep's own seeds do. `is_new`: best_over is given now."""
    count = asked["tune_seeds"]
    if not asked["best_over"]:
        return None
    held_out = count != 0 and _must_hold_out(grid, asked)
    count = _USUAL_SEEDS * held_out if count is None else count
    if not count:
        if is_new:
            require_seeds_to_tune(len(grid.seeds))
        return None
    refuse_above(MAX_SWEEP_RUNS, count * len(grid.cells), "`tune_seeds`", "runs", "Use fewer.")
    # No sweep has seeds that reach so far, so more can be added while the choice stays.
    first, changes = grid.seeds[0] + MAX_SWEEP_RUNS, _HELD_OUT if held_out else {}
    try:
        models = (grid.baseline.checked_model(one | changes, first) for one in _unlike_populations(grid))
        is_drawn = held_out and any(DRAWN_TEST_ROWS in model.remarks.notes for model in models)
    except InputError as error:
        raise InputError(f"{error} (In the tuning runs, which `tune_seeds=0` does without.)") from None
    return Tuning(seeds=[first, first + count], changes=changes, notes=[DRAWN_TEST_ROWS] * is_drawn)


def _must_hold_out(grid: Grid, asked: Mapping[str, Any]) -> bool:
    """Tells whether the choice would read test rows. A branch cannot change the rows that its past had."""
    baseline, goals = grid.baseline, parse_goals(asked["goals"])
    metric = Objective.parse(asked["metrics"][0]).metric if asked["metrics"] else None
    if baseline.start or ((metric or goals) and not scores_at_stake(metric, goals)):
        return False
    changes = _unlike_populations(grid)
    sections = [baseline.scenario_of(change, grid.seeds[0]).settings.population for change in changes]
    populations = (baseline.checked_model(change, grid.seeds[0]).population for change in changes)
    return all(hasattr(section, "validation_fraction") for section in sections) and any(
        section.has_test_rows(population) and (metric or goals or population.why_no_points())
        for section, population in zip(sections, populations, strict=True)
    )


def _unlike_populations(grid: Grid) -> list[Change]:
    """Returns the changes of one cell for each population that the grid may have."""
    others = [key for key in grid.labels if not key.startswith((ARM, "population"))]
    cells = zip(grid.cell_labels, grid.changes, strict=True)
    return list({untuned(labels, others): change for labels, change in cells}.values())
