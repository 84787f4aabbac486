"""The two questions of `weakest`, each as a search and then a measurement on fresh seeds."""

import math
from typing import Any

from swaynet.comparison.harms import harm_entry
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS
from swaynet.primitives.wording import counted
from swaynet.records.summary import Record
from swaynet.studies.failures import CALM, Outage
from swaynet.studies.outage_runs import OutageRuns
from swaynet.studies.outage_search import OutageSearch

BUDGET, _BUDGET_FOR_A_GOAL = 5000, 1000
_CONFIRMED, _FRESH_FOR_A_SEED = 3, 4


def share_budget(
    search: OutageSearch, runs: OutageRuns, first_moments: int, moments: int, up_to: int, is_given: bool
) -> range:
    """Shares the budget out, and returns the fresh seeds. Those yield where it is tight."""
    evaluator, parts, each = runs.evaluator, runs.failures.count, len(search.seeds)
    seeds, shrinking = len(evaluator.seeds), search.runs_to_shrink(up_to) * bool(runs.goals)
    least = 2 * seeds * bool(runs.goals) + (parts * first_moments + up_to) * each + shrinking
    what = f"failing each of {parts:,} {' and '.join(dict.fromkeys(runs.failures.kinds_of((0, parts - 1))))}"
    what += f" at {first_moments} moments" * (first_moments > 1) + " and one set of each size" * (up_to > 1)
    what += ", and shrinking what is found," * bool(runs.goals)
    if least > evaluator.most_runs:
        raise InputError(
            f"`budget`: {what} for {counted(seeds, 'seed')} takes {least:,} runs, and the budget is "
            f"{evaluator.most_runs:,}. Give more, or use fewer seeds."
        )
    if runs.goals and not is_given:
        evaluator.most_runs = min(max(_BUDGET_FOR_A_GOAL, 2 * least), BUDGET)
    everything = seeds + search.count_of_sets(up_to) * moments * each + shrinking
    budget, sets = evaluator.most_runs, 1 + (2 if runs.goals else _CONFIRMED)
    spare = (
        budget - everything if everything <= budget and not runs.goals else min(budget - least, budget // 5)
    )
    count = min(_FRESH_FOR_A_SEED * seeds, spare // sets)
    count *= count > 1
    search.kept_back = count * sets + shrinking
    evaluator.expected_runs = min(budget, everything + count * sets)
    # No study has seeds that reach so far.
    return range(start := evaluator.seeds[0] + MAX_SWEEP_RUNS, start + count)


def most_harmful(
    search: OutageSearch, runs: OutageRuns, up_to: int, fresh: range
) -> tuple[Outage | None, dict[str, Any]]:
    """Returns the worst outage, if its harm stands out. Only a clear lead on fresh seeds reorders."""
    search.explore(up_to)
    top, seeds = list(search.tried().values())[:_CONFIRMED], fresh or search.seeds
    runs.run(top, seeds)

    def lead(one: Outage, other: Outage) -> Record:
        return harm_entry([], runs.harms(one, seeds) - runs.harms(other, seeds), [])

    standing = [one for one in top if runs.stands_out(one, search.seeds, seeds)]
    for other in standing[1:]:
        if (lead(other, standing[0]).low or 0) > 1e-9 * abs(runs.harms(other, seeds).mean()):
            standing = [other, *(one for one in standing if one != other)]
    top = list(dict.fromkeys([*standing, *top]))
    facts: dict[str, Any] = {"confirmed": [runs.entry(one, seeds) for one in top]}
    if not standing:
        return None, facts
    return top[0], facts | {"worst": facts["confirmed"][0], "lead": lead(*top[:2]) if top[1:] else None}


def least_that_breaks(
    search: OutageSearch, runs: OutageRuns, up_to: int, fresh: range, is_thorough: bool, end: float
) -> tuple[Outage | None, dict[str, Any]]:
    """Returns the least outage that breaks the goal, or else the nearest. None if it is missed anyway."""
    calm = [one.breaks_goal for one in runs.of(CALM, runs.evaluator.seeds)]
    if calm[0] or 2 * sum(calm) >= len(calm):
        return None, {}
    least, found = None, search.explore(up_to)
    while found:
        least = search.without_needless_parts(found)
        found = search.explore(len(least.parts) - 1) if is_thorough and least.parts[1:] else None
    chosen, facts = [least or next(iter(search.tried().values()))], {}
    if least:
        if least.lasting or runs.has_course:
            chosen.insert(0, search.shortest(least, min(least.lasting or math.inf, end - least.at)))
        fewer = len(chosen[0].parts) - 1
        tried = sum(len(parts) <= fewer for parts in search.tried())
        facts["smaller"] = Record(
            sets=search.count_of_sets(fewer), tried=tried, exhaustive=search.has_tried_all(fewer)
        )
    seeds = fresh or (runs.evaluator.seeds if least else search.seeds)
    runs.run(chosen, seeds)
    entries = [Record(runs.entry(one, seeds), breaks_goal=bool(least)) for one in dict.fromkeys(chosen)]
    return chosen[0], facts | {"worst": entries[0], "confirmed": entries}
