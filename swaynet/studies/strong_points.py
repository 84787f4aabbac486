"""Which links to add: each spare edge is connected in turn, beside a run without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from swaynet.comparison.gains import Gains
from swaynet.comparison.harms import harm_entry
from swaynet.engine.control.session import Progress
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import Folder, as_count, as_function
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS
from swaynet.primitives.structs import Floats
from swaynet.primitives.wording import counted
from swaynet.records.store import strict_json
from swaynet.records.summary import Record
from swaynet.scenarios.building.graph import given_graph
from swaynet.scenarios.building.measurements import kilometres
from swaynet.scenarios.building.model import build
from swaynet.scenarios.building.spares import listed_pairs
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.scenarios.schema.network import GraphFile
from swaynet.studies.grid import Grid
from swaynet.studies.labels import labelled
from swaynet.studies.runner import require_metrics_early, without_log
from swaynet.studies.sweep_folder import SweepFolder
from swaynet.studies.weak_points import Failed, Trials, with_one_graph
from swaynet.studies.workers import Workers
from swaynet.tables.goals import GoalsLike, Objective, are_met, parse_goals

_KEY = "network.connected"


def strongest(
    scenario: ScenarioLike,
    add: int = 1,
    seeds: int = 3,
    out: Folder | None = None,
    *,
    metric: str | None = None,
    goal: GoalsLike = None,
    cost: str | None = None,
    budget: int = 3000,
    workers: int | None = None,
    cluster: Any = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Gains:
    """Adds spare edges one at a time, each time the one that helps most.

    `added` has them in that order, as pairs of names. `rounds` has an entry for each, with its `gain`, the
    95% interval `low` to `high`, and the metric's `value` then. `ranking` has one for each edge alone.

    Args:
        scenario: a scenario, a file, a preset's name or a dict. Without `network.spare`, any edge is one.
        add: how many. It adds fewer if no further edge helps, or once the goal is met.
        seeds: how many, counted up from the scenario's own.
        out: a folder for the runs and strongest.json. The same call there resumes.
        metric: what is to get better. By default it is the goal's, or else "error".
        goal: such as "worst_gap<=0.1". An edge with which more seeds meet it goes first.
        cost: "distance", or an attribute in the file of spare edges. They then go by their gain for it.
        budget: the most runs to spend. Later rounds try as many of the best edges as it allows.
        workers, cluster, force, progress: as for `sweep`.

    >>> chain = load("ring").set({"agents.count": 3, "network.topology": "path", "steps": 20})
    >>> strongest(chain, metric="max:sent", workers=1).added
    [['0', '2']]
    """
    pool, goals = Workers(workers, cluster), parse_goals(goal)
    objective = Objective.parse(metric or (goals[0].metric if goals else "error"), goals)
    add, seeds = as_count(add, "--add"), as_count(seeds, "--seeds")
    budget, progress = as_count(budget, "--budget", most=MAX_SWEEP_RUNS), as_function(progress, "progress")
    base, on_the_log = without_log(load(scenario))
    base, notes = with_one_graph(base, seeds)
    notes += on_the_log
    model = build(base)
    base, graph = base.carrying(model.files), model.network.graph
    spares, costs = _candidates(base, graph, cost)
    count, sets = len(spares.edges), budget // seeds - 1
    if sets < count + min(add, count) - 1:
        raise InputError(
            f"--budget: trying each of {count:,} spare edges for {counted(seeds, 'seed')} takes "
            f"{(count + min(add, count)) * seeds:,} runs, and the budget is {budget:,}. Give more, "
            "or list fewer in network.spare."
        )
    trials = _Additions(
        base, spares, True, {"at": 0}, seeds, objective, pool, progress, min(sets, add * count) + 1
    )
    require_metrics_early(
        {objective.metric: "--metric", **{one.metric: "--goal" for one in goals}}, trials.grid([(0,)])
    )

    def met(chosen: Failed) -> int:
        return sum(
            bool(goals and are_met(goals, {**row.numbers, "status": row.status}))
            for row in trials.rows[chosen]
        )

    def entry(chosen: Failed, edge: int) -> Record:
        after = (*chosen, edge)
        found = harm_entry(
            [], trials.harms(chosen) - trials.harms(after), [row.status for row in trials.rows[after]]
        )
        value = float(trials.values(after).mean())
        return Record(
            edge=trials.names((edge,))[0],
            gain=found.harm,
            low=found.low,
            high=found.high,
            value=value if np.isfinite(value) and not found.diverged else None,
            diverged=found.diverged,
            cost=None if cost is None else float(costs[edge]),
            seeds_that_meet_the_goal=met(after) if goals else None,
        )

    with SweepFolder(out, base.sources, force) as folder:
        trials.run([()], folder)
        trials.check_baseline()
        chosen: Failed = ()
        left, rounds, ranking, exhaustive = list(range(count)), list[Record](), list[Record](), True
        while left and len(chosen) < add and met(chosen) < seeds:
            room = (sets + 1 - len(trials.rows)) // (add - len(chosen)) if chosen else count
            tried, exhaustive = left[: max(room, 1)], exhaustive and room >= len(left)
            trials.run([(*chosen, edge) for edge in tried], folder)
            entries = {edge: entry(chosen, edge) for edge in tried}
            worth = {
                edge: -np.inf if one.gain is None else one.gain / costs[edge] for edge, one in entries.items()
            }
            best, *others = sorted(
                tried, key=lambda edge: (entries[edge].diverged, -met((*chosen, edge)), -worth[edge], edge)
            )
            ranking = ranking or [entries[edge] for edge in (best, *others)]
            if entries[best].diverged or (worth[best] <= 0 and met((*chosen, best)) <= met(chosen)):
                break
            chosen, left = (*chosen, best), others + left[len(tried) :]
            rounds.append(entries[best])
        found = Gains(
            name=base.settings.name,
            metric=objective.metric,
            goals=list(map(str, goals)),
            goal_met=met(chosen) == seeds if goals else None,
            cost=cost,
            seeds=seeds,
            add=add,
            directed=graph.directed,
            baseline=float(trials.values(()).mean()),
            added=[one.edge for one in rounds],
            rounds=rounds,
            ranking=ranking,
            exhaustive=exhaustive,
            notes=notes,
        )
        found["verdict"] = " ".join(found.lines())
        folder.save("finished", {} if out is None else {"strongest.json": strict_json(found).encode()})
    return found


@dataclass
class _Additions(Trials):
    """A sweep over the edges that are connected. Its `graph` has the spare edges alone."""

    def grid(self, sets: Sequence[Failed]) -> Grid:
        edges = [[*(self.base.get(_KEY) or ()), *self.names(chosen)] for chosen in sets]
        checked = Grid.of(self.base, {_KEY: edges[:1]}, self.seeds)
        return Grid(checked.scenario, {_KEY: edges}, {_KEY: list(labelled(_KEY, edges))}, checked.seeds)


def _candidates(scenario: Scenario, graph: Graph, cost: str | None) -> tuple[Graph, Floats]:
    """The spare edges as a graph, and the cost of each."""
    given, inputs = scenario.settings.network.spare or "all", Inputs(scenario.carried, [], [])
    pairs = listed_pairs(given, graph, "network.spare", inputs)
    is_new = graph.arcs(*pairs.T) < 0
    spares = Graph(graph.count, pairs[is_new], graph.names, graph.directed)
    costs = np.ones(len(spares.edges))
    if not len(costs):
        raise InputError("network.spare: the graph has every edge already. Give a sparser one.")
    if str(cost).casefold() == "distance":
        costs = kilometres(spares.edges, graph, given_graph(scenario.settings, inputs), "--cost")
    elif cost is not None and isinstance(given, GraphFile):
        values = inputs.load(read_graph, given, "network.spare").attribute(cost, "--cost")
        costs[spares.edge_of_arc[spares.arcs(*pairs[is_new].T)]] = values[is_new].values(scale=1)
    elif cost is not None:
        raise InputError(
            f'--cost: only a file has attributes. Give network.spare = {{file = "…"}} with a column {cost}.'
        )
    for one, other in spares.edges[~(costs > 0)][:1]:
        raise InputError(
            f"--cost: the edge between {graph.names[one]} and {graph.names[other]} has no {cost} above 0. "
            "Give it one, or leave it out of network.spare."
        )
    return spares, costs
