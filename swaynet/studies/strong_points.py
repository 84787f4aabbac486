"""Which links to add: each spare edge is connected in turn, beside a run without it."""

import numpy as np

from swaynet.comparison.gains import StrongPoints
from swaynet.comparison.harms import harm_entry
from swaynet.engine.control.session import Progress
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.spans import SpanLike, judged_during
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import Folder, as_count
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Floats
from swaynet.records.course import span_in_words
from swaynet.records.store import strict_json
from swaynet.records.summary import Record
from swaynet.scenarios.building.graph import given_graph
from swaynet.scenarios.building.measurements import kilometres
from swaynet.scenarios.building.spares import listed_pairs
from swaynet.scenarios.building.underlay import build_underlay
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.scenarios.schema.network import GraphFile
from swaynet.studies.paired_runs import PairedRuns, Parts, edge_names, with_one_graph
from swaynet.tables.goals import GoalsLike, Objective, parse_goals, time_unmet

_KEY = "network.connected"


def strongest(
    scenario: ScenarioLike,
    add: int = 1,
    seeds: int = 3,
    out: Folder | None = None,
    *,
    metric: str | None = None,
    goal: GoalsLike = None,
    during: SpanLike = None,
    cost: str | None = None,
    budget: int = 3000,
    workers: int | None = None,
    cluster: Cluster = None,
    force: bool = False,
    progress: Progress | None = None,
) -> StrongPoints:
    """Adds spare edges one at a time, each time the one that helps most.

    Each is the best in its turn, beside runs with the same seeds without it. That need not give the best set.

    Args:
        scenario: a scenario, a file, a preset's name or a dict. Without `network.spare`, any edge is one.
        add: how many. It adds fewer if no further edge helps, or once the goal is met.
        seeds: how many, counted up from the scenario's own.
        out: a folder for the runs and strongest.json. The same call there resumes.
        metric: what is to get better. By default it is the goal's, or else as for `weakest`.
        goal: such as "worst_gap<=0.1". An edge with which more seeds meet it goes first.
        during: a span, as for `sweep`. The metric is then its worst value there.
        cost: "distance", or an attribute in the file of spare edges. They then go by their gain for it.
        budget: the most runs to spend. Later rounds try as many of the best edges as it allows.
        workers, cluster, force, progress: as for `sweep`.

    >>> chain = load("ring").set({"agents.count": 3, "network.topology": "path", "steps": 20})
    >>> strongest(chain, metric="max:sent", workers=1).added
    [['0', '2']]
    """
    goals, add = parse_goals(goal), as_count(add, "add")
    base, notes = with_one_graph(judged_during(load(scenario), during))
    seeds = as_count(seeds, "seeds")
    evaluator = Evaluator(base, seeds, budget=budget, workers=workers, cluster=cluster, progress=progress)
    if span := base.get("record.during"):
        words = span_in_words(span, base.settings.time_unit)
        notes.append(
            f"The metric is its worst value {words}{', and the goal must hold throughout' * bool(goals)}."
        )
    model = evaluator.check({})
    graph, usual = model.network.graph, goals[0].metric if goals else model.population.usual_harm()
    if graph.server is not None:
        raise InputError(
            "agents.algorithm: all talk only to its server, so no edge can be added. Use another."
        )
    objective = Objective.parse(metric or usual, goals)
    spares, costs = _candidates(evaluator.baseline.scenario, graph, cost)
    count, connected = len(spares.edges), base.get(_KEY) or ()

    def connecting(chosen: Parts) -> Change:
        return {_KEY: [*connected, *edge_names(spares, chosen)]}

    evaluator.require_room(
        count + min(add, count), f"trying each of {count:,} spare edges", "list fewer in network.spare"
    )
    evaluator.expected_runs = seeds * min(evaluator.room, add * count + 1)
    try:
        evaluator.check(connecting((0,)))  # the others differ only in their names
    except InputError as error:
        raise InputError(f"With a new edge: {error}") from None
    evaluator.require_metrics(
        {objective.metric: "metric", **{one.metric: "goal" for one in goals}}, [connecting((0,))]
    )
    runs = PairedRuns(evaluator, objective, connecting)

    def met(chosen: Parts) -> int:
        return sum(bool(goals and result.meets(goals)) for result in runs.results[chosen])

    def entry(chosen: Parts, edge: int) -> Record:
        after = (*chosen, edge)
        found = harm_entry([], runs.harms(chosen) - runs.harms(after), runs.statuses(after))
        value = float(runs.values(after).mean())
        unmet = [time_unmet(goals, course) for one in runs.results[after] if goals and (course := one.course)]
        return Record(
            edge=edge_names(spares, (edge,))[0],
            gain=found.harm,
            low=found.low,
            high=found.high,
            value=value if np.isfinite(value) and not found.diverged else None,
            diverged=found.diverged,
            cost=None if cost is None else float(costs[edge]),
            seeds_that_meet_the_goal=met(after) if goals else None,
            time_unmet=float(np.mean(unmet)) if unmet else None,
        )

    with evaluator.storing(out, force) as folder:
        runs.run_baseline()
        chosen: Parts = ()
        left, rounds, ranking, exhaustive = list(range(count)), list[Record](), list[Record](), True
        while left and len(chosen) < add and met(chosen) < seeds:
            room = evaluator.room // (add - len(chosen)) if chosen else count
            tried, exhaustive = left[: max(room, 1)], exhaustive and room >= len(left)
            runs.run([(*chosen, edge) for edge in tried])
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
        found = StrongPoints(
            name=base.settings.name,
            metric=objective.metric,
            goals=list(map(str, goals)),
            goal_met=met(chosen) == seeds if goals else None,
            cost=cost,
            seeds=seeds,
            add=add,
            directed=graph.directed,
            baseline=float(runs.values(()).mean()),
            added=[one.edge for one in rounds],
            rounds=rounds,
            ranking=ranking,
            exhaustive=exhaustive,
            notes=notes + evaluator.notes,
        )
        found["verdict"] = " ".join(found.lines())
        folder.finish({} if out is None else {"strongest.json": strict_json(found).encode()})
    return found


def _candidates(scenario: Scenario, graph: Graph, cost: str | None) -> tuple[Graph, Floats]:
    """Returns the spare edges as a graph, and the cost of each."""
    given, inputs = scenario.settings.network.spare or "all", Inputs(scenario.carried, [], [])
    pairs = listed_pairs(given, graph, "network.spare", inputs)
    is_new = graph.arcs(*pairs.T) < 0
    spares = Graph(graph.count, pairs[is_new], graph.names, graph.directed)
    costs = np.ones(len(spares.edges))
    if not len(costs):
        raise InputError("network.spare: the graph has every edge already. Give a sparser one.")
    if str(cost).casefold() == "distance":
        records = given_graph(scenario.settings, inputs)
        if section := scenario.settings.network.underlay:  # which says where the agents stand
            underlay = build_underlay(section, graph, inputs)[0]
            degrees = None if underlay.coordinates is None else underlay.coordinates[underlay.place]
            records = (
                records if degrees is None else GraphRecords(graph.names, graph.edges, coordinates=degrees)
            )
        costs = kilometres(spares.edges, graph, records, "`cost`")
    elif cost is not None and isinstance(given, GraphFile):
        values = inputs.load(read_graph, given, "network.spare").attribute(cost, "`cost`")
        costs[spares.edge_of_arc[spares.arcs(*pairs[is_new].T)]] = values[is_new].values(scale=1)
    elif cost is not None:
        raise InputError(
            f'`cost`: only a file has attributes. Give network.spare = {{file = "…"}} with a column {cost}.'
        )
    for one, other in spares.edges[~(costs > 0)][:1]:
        raise InputError(
            f"`cost`: the edge between {graph.names[one]} and {graph.names[other]} has no {cost} above 0. "
            "Give it one, or leave it out of network.spare."
        )
    return spares, costs
