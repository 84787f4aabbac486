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
    evaluator, parts, seeds = runs.evaluator, runs.failures.count, len(runs.evaluator.seeds)
    what = f"failing each of {parts:,} {' and '.join(runs.failures.kinds)}"
    what += f" at {first_moments} moments" * (first_moments > 1) + " and one set of each size" * (up_to > 1)
    shrinking, confirmed = 0, _CONFIRMED
    if runs.goals:
        what += ", and shrinking what is found,"
        shrinking, confirmed = search.runs_to_shrink(up_to) + seeds * runs.runs_each, 2
    least = seeds + (parts * first_moments + up_to - 1) * search.runs_each + shrinking
    everything = seeds + search.count_of_sets(up_to) * moments * search.runs_each + shrinking
    if least > (budget := evaluator.most_runs):
        raise InputError(
            f"`budget`: {what} for {counted(seeds, 'seed')} takes {least:,} runs, and the budget is "
            f"{budget:,}. Give more, or use fewer seeds."
        )
    if runs.goals and not is_given:
        budget = evaluator.most_runs = min(max(_BUDGET_FOR_A_GOAL, 2 * least), BUDGET)
    is_exhaustive, for_a_seed = everything <= budget and not runs.goals, 1 + confirmed * runs.runs_each
    spare = budget - everything if is_exhaustive else min(budget - least, budget // 5)
    count = min(_FRESH_FOR_A_SEED * seeds, spare // for_a_seed)
    count = count if count >= _FRESH_FOR_A_SEED else 0  # fewer would tell less than those that chose
    search.kept_back = count * for_a_seed + shrinking
    evaluator.expected_runs = min(budget, everything + count * for_a_seed)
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

    for other in top[1:]:
        if (lead(other, top[0]).low or 0) > 1e-9 * abs(runs.harms(other, seeds).mean()):
            top = [other, *(one for one in top if one != other)]
    facts: dict[str, Any] = {"confirmed": [runs.entry(one, seeds) for one in top]}
    if not any(runs.stands_out(one, search.seeds, seeds) for one in top):
        return None, facts
    return top[0], facts | {"worst": facts["confirmed"][0], "lead": lead(*top[:2]) if top[1:] else None}


def least_that_breaks(
    search: OutageSearch,
    runs: OutageRuns,
    up_to: int,
    fresh: range,
    end: float,
    *,
    is_thorough: bool,
    keeps_metric: bool,
) -> tuple[Outage | None, dict[str, Any]]:
    """Returns the least outage that breaks the goal, or else the nearest. None if it is missed anyway."""
    if runs.mostly_breaks(CALM, search.seeds) or runs.mostly_breaks(CALM, runs.evaluator.seeds):
        if not keeps_metric:
            runs.tell_of_the_goal_at_stake(CALM, runs.evaluator.seeds)
        return None, {}
    least, found = None, search.explore(up_to)
    while found:
        least = search.without_needless_parts(found)
        found = search.explore(len(least.parts) - 1) if is_thorough and least.parts[1:] else None
    chosen, facts = [least or search.nearest()], {}
    if least:
        if least.lasting or runs.has_course:
            chosen.insert(0, search.shortest(least, min(least.lasting or math.inf, end - least.at)))
        fewer = len(chosen[0].parts) - 1
        tried = sum(len(parts) <= fewer for parts in search.tried())
        facts["smaller"] = Record(
            sets=search.count_of_sets(fewer), tried=tried, exhaustive=search.has_tried_all(fewer)
        )
    runs.run(chosen, seeds := fresh or runs.evaluator.seeds)
    if not keeps_metric:
        runs.tell_of_the_goal_at_stake(chosen[0], seeds)
    entries = [runs.entry(one, seeds) for one in dict.fromkeys(chosen)]
    for entry in entries:
        entry["breaks_goal"] |= bool(least)
    return chosen[0], facts | {"worst": entries[0], "confirmed": entries}
