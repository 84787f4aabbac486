"""Which edges or agents matter most: each is failed in turn, beside a run in which none is."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from swaynet.agents.lies.attacks import Attack
from swaynet.comparison.harms import Harms, harm_entry, harm_order
from swaynet.engine.control.session import Progress
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.evaluator import Evaluator
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import Folder, as_choice, as_count, as_time
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.records.answers import Block, Picture
from swaynet.records.store import strict_json
from swaynet.records.summary import Record
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import storable, to_plain
from swaynet.scenarios.scenario import ScenarioLike, load
from swaynet.studies.paired_runs import PairedRuns, Parts, edge_names, with_one_graph
from swaynet.tables.goals import Objective

_MOST_SETS_LISTED = 20


class WeakPoints(Harms):
    """What `weakest` found. A notebook shows it with its picture.

    An entry has `failed` (a list of names, or of pairs of names), the mean `harm` with its 95% interval `low`
    to `high`, and how many seeds `diverged` or `stalled`. A failure that makes a run diverge has no harm.

    Attributes:
        verdict: the answer in words.
        ranking: an entry for each edge or agent, the most harmful first.
        worst, worst_sets: the entry of the worst set, and those of the worst 20.
        lead: the worst set's harm less the next one's, seed by seed, as an entry.
        baseline: the metric's mean when nothing fails.
        exhaustive, sets_tried: whether all sets were tried, and how many were.
        notes: what else to know in reading it.
        name, fail, attack, metric, more_is_better, at, until, time_unit, seeds, up_to: what was asked.
    """

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        yield Picture(self.picture, "The harm that each failure does.", wide=True)

    def picture(self) -> bytes:
        """Returns `plot_weakest` as a PNG file."""
        from swaynet.plots.harms import SIZE, plot_weakest
        from swaynet.plots.style import figure_bytes, new_figure

        figure = new_figure(SIZE)
        plot_weakest(self, figure.subplots())
        return figure_bytes(figure)


def weakest(
    scenario: ScenarioLike,
    fail: str = "edges",
    seeds: int = 5,
    out: Folder | None = None,
    *,
    attack: str | Mapping[str, object] | Attack | None = None,
    up_to: int = 1,
    at: float = 0.0,
    until: float | None = None,
    metric: str | None = None,
    budget: int = 5000,
    workers: int | None = None,
    cluster: Cluster = None,
    force: bool = False,
    progress: Progress | None = None,
) -> WeakPoints:
    """Fails each edge or agent in turn, and ranks them by the harm that this does.

    The harm is how much worse a metric ends than with the same seed and no failure.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        fail: "edges", which are cut, or "agents", which crash.
        seeds: how many, counted up from the scenario's own.
        out: a folder for the runs, weakest.json and weakest.png. The same call there resumes.
        attack: with it, "agents" lie by this attack, and do not crash.
        up_to: also find the worst set of at most this many.
        at, until: the times at which the failure begins and ends. By default it lasts the whole run.
        metric: the harm is how much worse this is at the end. "max:NAME" says that more is better.
            By default it is the error, a classifier's worst accuracy, or a task's worst loss.
        budget: the most runs to spend. It must allow for each single edge or agent. If it does not allow
            for every set, they are searched.
        workers, cluster, force, progress: as for `sweep`.

    >>> chain = load("ring").set({"agents.count": 4, "network.topology": "path", "steps": 50})
    >>> found = weakest(chain, "agents", seeds=2, metric="dropped", workers=1)
    >>> sorted(entry.failed for entry in found.ranking[:2])
    [['1'], ['2']]
    """
    base, notes = with_one_graph(load(scenario), seeds := as_count(seeds, "seeds"))
    up_to = as_count(up_to, "up_to")
    fail = as_choice(fail, "fail", ("edges", "agents"))
    of_edges, at = fail == "edges", as_time(at, "at", least=0, most=MAX_TIME)
    end = {} if until is None else {"until": as_time(until, "until", above=at, most=MAX_TIME)}
    if attack is not None and of_edges:
        raise InputError('`attack`: only agents can lie. Give `fail="agents"`.')
    lie = {} if attack is None else {"kind": "lie", "attack": attack}
    # A liar is left out of the metrics from the start, so its run shares no past.
    evaluator = Evaluator(
        base,
        seeds,
        budget=budget,
        workers=workers,
        cluster=cluster,
        progress=progress,
        shared_until=0 if lie else at,
    )
    model, notes = evaluator.check({}), notes + evaluator.notes
    usual = model.population.usual_harm()
    graph, objective = model.network.graph, Objective.parse(usual if metric is None else metric)
    if not (of_edges or lie or model.agents.sync or model.until is not None):
        notes.append("With an agent down, the others make up its steps. To compare at one time, set until.")

    def names(failed: Parts) -> Sequence[str | list[str]]:
        return edge_names(graph, failed) if of_edges else [graph.names[agent] for agent in failed]

    def failing(failed: Parts) -> Change:
        fault = {"kind": "cut" if of_edges else "crash", fail: names(failed), "at": at, **end, **lie}
        return {f"faults.{len(base.settings.faults)}": fault if failed else None}

    def entry(failed: Parts) -> Record:
        return harm_entry(names(failed), runs.harms(failed), runs.statuses(failed))

    def ranked(sets: Sequence[Parts]) -> list[Parts]:
        return sorted(sets, key=lambda failed: (*harm_order(entry(failed)), len(failed), failed))

    runs, parts = PairedRuns(evaluator, objective, failing), len(graph.edges) if of_edges else graph.count
    if parts < 1 + (not of_edges):
        raise InputError(
            f"`fail`: the graph has {'no edge' if of_edges else 'one agent'}. Give one with more."
        )
    up_to = min(up_to, parts - (not of_edges))  # with every agent down there is nothing to measure
    and_sets = " and one set of each size" if up_to > 1 else ""
    evaluator.require_room(parts + up_to, f"failing each of {parts:,} {fail}{and_sets}", "use fewer seeds")
    exhaustive = all(_count_of_sets(parts, size) < evaluator.room for size in range(1, up_to + 1))
    evaluator.expected_runs = seeds * (1 + _count_of_sets(parts, up_to) if exhaustive else evaluator.room)
    try:
        evaluator.check(failing((0,)))  # the others differ only in their names
    except InputError as error:
        failure = "edges cut" if of_edges else "agents lying" if lie else "agents down"
        raise InputError(f"With one of the {failure}: {error}") from None
    evaluator.require_metrics({objective.metric: "metric"}, [failing((0,))])

    with evaluator.storing(out, force) as folder:
        runs.run_baseline()
        if at > (last := min(result.numbers["time"] for result in runs.results[()])):
            raise InputError(
                f"`at`: the run ends at time {last:g}, before anything fails. Give an earlier time."
            )
        latest: list[Parts] = []
        for size in range(1, up_to + 1):
            room = evaluator.room // (up_to - size + 1)
            if size == 1 or exhaustive or math.comb(parts, size) <= room:
                latest = list(itertools.combinations(range(parts), size))
            else:
                latest = _promising_sets(graph, of_edges, ranked(latest), room)
            runs.run(latest)
        worst, *others = tried = ranked([failed for failed in runs.results if failed])
        found = WeakPoints(
            name=base.settings.name,
            fail=fail,
            **({"attack": storable(to_plain(attack, "attack", Path.cwd(), {}))} if lie else {}),
            metric=objective.metric,
            more_is_better=objective.more_is_better,
            time_unit=base.settings.time_unit,
            at=at,
            until=end.get("until"),
            seeds=seeds,
            up_to=up_to,
            baseline=float(runs.values(()).mean()),
            ranking=[entry(failed) for failed in tried if len(failed) == 1],
            worst=entry(worst),
            worst_sets=[entry(failed) for failed in tried[:_MOST_SETS_LISTED]],
            exhaustive=exhaustive,
            sets_tried=len(tried),
            lead=harm_entry([], runs.harms(worst) - runs.harms(others[0]), []) if others else None,
            notes=notes,
        )
        found.graph = graph
        found["verdict"] = " ".join(found.lines())
        files = {}
        if out is not None:
            files = {"weakest.json": strict_json(found).encode(), "weakest.png": found.picture()}
        folder.finish(files)
    return found


def _count_of_sets(parts: int, up_to: int) -> int:
    return sum(math.comb(parts, size) for size in range(1, up_to + 1))


def _promising_sets(graph: Graph, of_edges: bool, smaller: Sequence[Parts], most: int) -> list[Parts]:
    """Sets with one part more than those in `smaller`, which come worst first.

    Parts that are harmless alone can split the graph together, so up to half are sets that split it.
    The others extend the worst sets.
    """
    parts = len(graph.edges) if of_edges else graph.count
    extended = (_with(failed, part) for failed in smaller for part in range(parts) if part not in failed)
    chosen: dict[Parts, None] = {}
    for candidates, room in ((_splitting(graph, of_edges, smaller), most // 2), (extended, most)):
        for candidate in candidates:
            if len(chosen) >= room:
                break
            chosen[candidate] = None
    return list(chosen)


def _splitting(graph: Graph, of_edges: bool, smaller: Sequence[Parts]) -> Iterator[Parts]:
    """Yields the sets in which the added part splits the graph only now that the others are gone."""
    import networkx as nx

    edges = graph.edges.tolist()

    def splitters(failed: Parts) -> set[int]:
        if not of_edges:
            rest = nx.Graph(edge for edge in edges if not set(edge) & set(failed))
            return set(nx.articulation_points(rest))
        kept = [(*edge, number) for number, edge in enumerate(edges) if number not in failed]
        rest = nx.MultiGraph(kept)
        return {number for bridge in nx.bridges(rest) for number in rest.get_edge_data(*bridge)}

    anyway = splitters(())
    for failed in smaller:
        yield from (_with(failed, part) for part in sorted(splitters(failed) - anyway))


def _with(failed: Parts, part: int) -> Parts:
    return tuple(sorted((*failed, part)))
