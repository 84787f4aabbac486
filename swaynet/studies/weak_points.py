"""Which edges or agents matter most: each is failed in turn, beside a run in which none is."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.comparison.harms import Harms, harm_entry, harm_order
from swaynet.engine.control.session import Progress
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import Folder, as_choice, as_count, as_function, as_time
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_SWEEP_RUNS, MAX_TIME
from swaynet.primitives.ticks import to_ticks
from swaynet.primitives.wording import counted
from swaynet.records.notebooks import as_html
from swaynet.records.store import strict_json
from swaynet.records.sweep import FAILED
from swaynet.scenarios.building.model import build
from swaynet.scenarios.plain import storable, to_plain
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.studies.branches import SharedPast
from swaynet.studies.grid import Grid
from swaynet.studies.labels import labelled, run_name
from swaynet.studies.results import Row
from swaynet.studies.runner import require_metrics, require_metrics_early, run_missing, without_log
from swaynet.studies.sweep_folder import SweepFolder
from swaynet.studies.workers import Workers
from swaynet.tables.goals import Objective

_MOST_SETS_LISTED = 20
Failed = tuple[int, ...]  # numbers of edges or of agents, in order


class WeakPoints(Harms):
    """What `weakest` returns. It shows its picture in a notebook."""

    def picture(self) -> bytes:
        from swaynet.plots.harms import SIZE, plot_weakest
        from swaynet.plots.style import figure_bytes, new_figure

        figure = new_figure(SIZE)
        plot_weakest(self, figure.subplots())
        return figure_bytes(figure)

    def _repr_html_(self) -> str:
        return as_html(self.lines(), self.tables(), self.picture())


def weakest(
    scenario: ScenarioLike,
    fail: str = "edges",
    seeds: int = 5,
    out: Folder | None = None,
    *,
    attack: Any = None,
    up_to: int = 1,
    at: float = 0.0,
    until: float | None = None,
    metric: str | None = None,
    budget: int = 5000,
    workers: int | None = None,
    cluster: Any = None,
    force: bool = False,
    progress: Progress | None = None,
) -> WeakPoints:
    """Fails each edge or agent in turn, and ranks them by the harm that this does.

    `ranking` has an entry for each, the most harmful first, and `worst` is that of the worst set. An entry
    has `failed` (a list of names, or of pairs of names) and `harm`, with its 95% interval `low` to `high`.
    `exhaustive` says whether every set was tried, and `verdict` says it all in words.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        fail: "edges", which are cut, or "agents", which crash.
        seeds: how many, counted up from the scenario's own.
        out: a folder for the runs, weakest.json and weakest.png. The same call there resumes.
        attack: with it, "agents" lie by this attack, and do not crash.
        up_to: also find the worst set of at most this many.
        at, until: the times at which the failure begins and ends. By default it lasts the whole run.
        metric: the harm is how much worse this is at the end. "max:NAME" says that more is better.
            By default it is the error, or a classifier's worst accuracy.
        budget: the most runs to spend. It must allow for each single edge or agent.
        workers, cluster, force, progress: as for `sweep`.

    >>> chain = load("ring").set({"agents.count": 4, "network.topology": "path", "steps": 50})
    >>> found = weakest(chain, "agents", seeds=2, metric="dropped", workers=1)
    >>> sorted(entry.failed for entry in found.ranking[:2])
    [['1'], ['2']]
    """
    usual = "worst_accuracy" if load(scenario).get("population.kind") == "classifier" else "error"
    pool, objective = Workers(workers, cluster), Objective.parse(usual if metric is None else metric)
    of_edges, seeds = as_choice(fail, "--fail", ("edges", "agents")) == "edges", as_count(seeds, "--seeds")
    up_to, budget = as_count(up_to, "--up-to"), as_count(budget, "--budget", most=MAX_SWEEP_RUNS)
    span = {"at": as_time(at, "--at", least=0, most=MAX_TIME)}
    span |= {} if until is None else {"until": as_time(until, "--until", above=span["at"], most=MAX_TIME)}
    as_function(progress, "progress")
    if attack is not None and of_edges:
        raise InputError("--attack: only agents can lie. Give --fail agents.")
    lie = {} if attack is None else {"kind": "lie", "attack": attack}
    base, on_the_log = without_log(load(scenario))
    base, notes = with_one_graph(base, seeds)
    notes += on_the_log
    model = build(base)
    if not (of_edges or lie or model.agents.sync or model.until is not None):
        notes.append("With an agent down, the others make up its steps. To compare at one time, set until.")
    trials = Trials(
        base.carrying(model.files),
        model.network.graph,
        of_edges,
        span | lie,
        seeds,
        objective,
        pool,
        progress,
    )
    parts = len(trials.graph.edges) if of_edges else trials.graph.count
    if parts < 1 + (not of_edges):
        raise InputError(
            f"--fail: the graph has {'no edge' if of_edges else 'one agent'}. Give one with more."
        )
    if (parts + 1) * seeds > budget:
        raise InputError(
            f"--budget: failing each of {parts:,} {fail} for {counted(seeds, 'seed')} takes "
            f"{(parts + 1) * seeds:,} runs, and the budget is {budget:,}. Give more, or use fewer seeds."
        )
    up_to = min(up_to, parts - (not of_edges))  # with every agent down there is nothing to measure
    sets = budget // seeds - 1
    if up_to > 1 and sets - parts < up_to - 1:
        raise InputError(
            f"--budget: the single {fail} take {(parts + 1) * seeds:,} runs, "
            "which leaves none for sets. Give more."
        )
    exhaustive = all(_count_of_sets(parts, size) <= sets for size in range(1, up_to + 1))
    trials.expected = 1 + (_count_of_sets(parts, up_to) if exhaustive else sets)
    require_metrics_early({objective.metric: "--metric"}, trials.grid([(0,)]))

    with SweepFolder(out, trials.base.sources, force) as folder:
        trials.run([()], folder)
        trials.check_baseline()
        latest: list[Failed] = []
        for size in range(1, up_to + 1):
            room = (sets + 1 - len(trials.rows)) // (up_to - size + 1)
            if size == 1 or exhaustive or math.comb(parts, size) <= room:
                latest = list(itertools.combinations(range(parts), size))
            else:
                latest = _promising_sets(trials.graph, of_edges, trials.ranked(latest), room)
            trials.run(latest, folder)
        tried = trials.ranked([failed for failed in trials.rows if failed])
        plain_attack = lie and to_plain(attack, "attack", Path.cwd(), {})
        found = WeakPoints(
            name=base.settings.name,
            fail="edges" if of_edges else "agents",
            **({"attack": storable(plain_attack)} if lie else {}),
            metric=objective.metric,
            more_is_better=objective.more_is_better,
            time_unit=base.settings.time_unit,
            at=span["at"],
            until=span.get("until"),
            seeds=seeds,
            up_to=up_to,
            baseline=float(trials.values(()).mean()),
            ranking=[trials.entry(failed) for failed in tried if len(failed) == 1],
            worst=trials.entry(tried[0]),
            worst_sets=[trials.entry(failed) for failed in tried[:_MOST_SETS_LISTED]],
            exhaustive=exhaustive,
            sets_tried=len(tried),
            lead=harm_entry([], trials.harms(tried[0]) - trials.harms(tried[1]), [])
            if len(tried) > 1
            else None,
            notes=notes,
        )
        found.graph = trials.graph
        found["verdict"] = " ".join(found.lines())
        files = {}
        if out is not None:
            files = {"weakest.json": strict_json(found).encode(), "weakest.png": found.picture()}
        folder.save("finished", files)
    return found


@dataclass
class Trials:
    """A sweep over one more fault, which grows by rounds. `rows` has each set's runs, in order of seed."""

    base: Scenario
    graph: Graph
    of_edges: bool
    keys: dict[str, Any]  # of each fault, beside whom it names
    seeds: int
    objective: Objective
    pool: Workers
    progress: Progress | None
    expected: int = 1
    rows: dict[Failed, list[Row]] = field(default_factory=dict)

    def grid(self, sets: Sequence[Failed]) -> Grid:
        """A cell for each set. They differ only in their names, so checking one checks all."""
        key, faults = f"faults.{len(self.base.settings.faults)}", [self._fault(failed) for failed in sets]
        try:
            checked = Grid.of(self.base, {key: faults[:1]}, self.seeds)
        except InputError as error:
            failure = (
                "edges cut" if self.of_edges else "agents lying" if "attack" in self.keys else "agents down"
            )
            raise InputError(f"With one of the {failure}: {error}") from None
        # A liar is left out of the metrics from the start, so its run shares no past.
        shares = self.keys["at"] and "attack" not in self.keys
        past = SharedPast(checked.scenario, to_ticks(self.keys["at"])) if shares else None
        return Grid(
            checked.scenario, {key: faults}, {key: list(labelled(key, faults))}, checked.seeds, past=past
        )

    def run(self, sets: Sequence[Failed], folder: SweepFolder) -> None:
        def report(share: float) -> None:
            if self.progress is not None:
                self.progress(min((len(self.rows) + share * len(sets)) / self.expected, 1.0))

        if not sets:
            return
        grid = folder.request(self.grid(sets))
        run_missing(grid, folder, self.pool, report)
        for failed, cell in zip(sets, grid.cells, strict=True):
            self.rows[failed] = [folder.rows[run_name(grid.labels_of(cell), seed)] for seed in grid.seeds]
            for row in (row for row in self.rows[failed] if row.status == FAILED):
                raise InputError(f"A run failed: {row.texts['error']}. The same command tries it again.")

    def check_baseline(self) -> None:
        rows, name = self.rows[()], self.objective.metric
        require_metrics({name: "--metric"}, rows)
        if any(row.status == "diverged" for row in rows):
            raise InputError(
                "The scenario diverges although nothing fails, so no harm can be measured. "
                "Make it converge first."
            )
        if np.isnan(self.values(())).any():
            raise InputError(
                f"--metric: {name} has no value here, as when no stable point is known. "
                "Give another, such as consensus_error."
            )
        if self.keys["at"] > (end := min(row.numbers["time"] for row in rows)):
            raise InputError(
                f"--at: the run ends at time {end:g}, before anything fails. Give an earlier time."
            )

    def values(self, failed: Failed) -> np.ndarray:
        return np.array([row.numbers.get(self.objective.metric) for row in self.rows[failed]], float)

    def harms(self, failed: Failed) -> np.ndarray:
        diverged = [row.status == "diverged" for row in self.rows[failed]]
        return np.where(diverged, np.nan, self.objective.sign * (self.values(failed) - self.values(())))

    def entry(self, failed: Failed) -> Any:
        return harm_entry(self.names(failed), self.harms(failed), [row.status for row in self.rows[failed]])

    def ranked(self, sets: Sequence[Failed]) -> list[Failed]:
        """The sets with the worst first, and of equals the smaller."""
        return sorted(sets, key=lambda failed: (*harm_order(self.entry(failed)), len(failed), failed))

    def names(self, failed: Failed) -> list[Any]:
        names = self.graph.names
        return [
            [names[end] for end in self.graph.edges[part]] if self.of_edges else names[part]
            for part in failed
        ]

    def _fault(self, failed: Failed) -> dict[str, Any] | None:
        if not failed:
            return None
        targets = self.names(failed)
        return (
            {"kind": "cut", "edges": targets, **self.keys}
            if self.of_edges
            else {"kind": "crash", "agents": targets, **self.keys}
        )


def with_one_graph(scenario: Scenario, seeds: int) -> tuple[Scenario, list[str]]:
    """Fixes a random graph's seed, with a note, since an edge's harm means something only in one graph."""
    topology, first = scenario.settings.network.topology, scenario.settings.seed
    if seeds == 1 or getattr(topology, "seed", first) is not None:
        return scenario, []
    return scenario.set({"network.topology.seed": first}), [
        f"The graph is random: every seed runs on that of seed {first}."
    ]


def _count_of_sets(parts: int, up_to: int) -> int:
    return sum(math.comb(parts, size) for size in range(1, up_to + 1))


def _promising_sets(graph: Graph, of_edges: bool, smaller: Sequence[Failed], most: int) -> list[Failed]:
    """Sets with one part more than those in `smaller`, which come worst first.

    Parts that are harmless alone can split the graph together, so up to half are sets that split it.
    The others extend the worst sets.
    """
    parts = len(graph.edges) if of_edges else graph.count
    extended = (_with(failed, part) for failed in smaller for part in range(parts) if part not in failed)
    chosen: dict[Failed, None] = {}
    for candidates, room in ((_splitting(graph, of_edges, smaller), most // 2), (extended, most)):
        for candidate in candidates:
            if len(chosen) >= room:
                break
            chosen[candidate] = None
    return list(chosen)


def _splitting(graph: Graph, of_edges: bool, smaller: Sequence[Failed]) -> Iterator[Failed]:
    """The sets in which the added part splits the graph only now that the others are gone."""
    import networkx as nx

    edges = graph.edges.tolist()

    def splitters(failed: Failed) -> set[int]:
        if not of_edges:
            rest = nx.Graph(edge for edge in edges if not set(edge) & set(failed))
            return set(nx.articulation_points(rest))
        kept = [(*edge, number) for number, edge in enumerate(edges) if number not in failed]
        rest = nx.MultiGraph(kept)
        return {number for bridge in nx.bridges(rest) for number in rest.get_edge_data(*bridge)}

    anyway = splitters(())
    for failed in smaller:
        yield from (_with(failed, part) for part in sorted(splitters(failed) - anyway))


def _with(failed: Failed, part: int) -> Failed:
    return tuple(sorted((*failed, part)))
