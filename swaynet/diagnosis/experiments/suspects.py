"""The suspects of a run: its impairments, each of which a rerun can do without."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from swaynet.evaluation.trials import SCRIPT
from swaynet.network.graph import Graph
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number, rounded
from swaynet.records.changes import changes_in
from swaynet.records.run import Run
from swaynet.scenarios.building.optimizer import is_plain_sgd
from swaynet.scenarios.faults import FaultImpairment
from swaynet.scenarios.impairments import NOBODY, Change, Impairment, Trait
from swaynet.scenarios.lookup import initial_vectors
from swaynet.scenarios.network_keys import NETWORK_KEYS, describe_link
from swaynet.tables.links import TIME_IN_TRANSFER
from swaynet.tables.reading import (
    agents_wait,
    changed_by_script,
    faults_of,
    judged_in,
    learners_of,
    liars_of,
    period_of,
    scale_of,
)

_MANY = 4
MOST_NAMED = 3  # one by one, in a sentence
_OUTLYING = 10  # times the stable point's size


def find_suspects(run: Run, graph: Graph, accepts: Callable[[Change], bool]) -> list[Impairment]:
    """Returns all that might be to blame. `accepts` tells whether the scenario runs with a change."""
    links = run.scenario.settings.network.links
    rows = [describe_link(link, graph, f"network.links.{place}") for place, link in enumerate(links)]
    return [
        *_faults(run, graph),
        *(
            rows if len(rows) > _MANY else [replace(row, noun="") for row in rows]
        ),  # a few are tried one by one
        *_network_keys(run, graph),
        *_compute_time(run, graph),
        *_timeout(run, accepts),
        *_quorum(run),
        *_defence(run),
        *_optimizer(run),
        *_script(run, graph),
        *_population(run, graph, accepts),
        *_initial(run, graph),
    ]


def without(suspects: Iterable[Impairment]) -> Change:
    """Returns the change that removes them all. A list's later rows go first, so others keep their place."""
    removals = {key: value for suspect in suspects for key, value in suspect.removal.items()}
    rows = {key: int(place) for key in removals if (place := key.rpartition(".")[2]).isdigit()}
    return {key: removals[key] for key in sorted(removals, key=lambda key: -rows.get(key, -1))}


def by_kind(suspects: Iterable[Impairment], whole_lists: bool = False) -> list[list[Impairment]]:
    """Groups the faults of each kind, and the rows of `links` that do the same, or else all its rows."""
    groups: dict[str, list[Impairment]] = {}
    for one in suspects:
        other = one.family if whole_lists else one.noun or one.key
        groups.setdefault(one.fault.kind if isinstance(one, FaultImpairment) else other, []).append(one)
    return list(groups.values())


def as_named(suspects: Sequence[Impairment]) -> list[Impairment]:
    """Returns them as an answer names them: many faults of a kind, or rows of `links` alike, as one."""
    named: list[Impairment] = []
    for kind in by_kind(suspects):
        if len(kind) > MOST_NAMED:
            if isinstance(first := kind[0], FaultImpairment):
                title = f"{len(kind):,} {first.fault.kind} faults"
            else:
                ways = dict.fromkeys(way for one in kind for way in one.ways)
                title = f"the {first.noun} on {first_few(ways, 6)}"
            kind = [Impairment(first_few(one.key for one in kind), title, without(kind))]
        named += kind
    return named


def same_judged(run: Run) -> Change:
    """Returns what keeps a rerun's metrics to the same agents, although its liars may be honest."""
    return {"record.judged": np.flatnonzero(judged_in(run)).tolist()} if len(liars_of(run)) else {}


def fitting_timeout(run: Run) -> float:
    """Returns about the shortest timeout in which the slowest agent's message nearly always arrives."""
    computing = np.minimum(learners_of(run)["compute_time"].to_numpy(), 1e9)
    delays = run.links.select(pl.col("delay") + TIME_IN_TRANSFER).to_numpy()
    if run.has_protocol:  # a request, the work that it asks for, and the answer
        steps = run.scenario.get("agents.algorithm.local_steps") or 1
        return rounded(min(1.5 * (steps * computing.max() + 2 * delays.max(initial=0)), 1e9))
    longest = computing.max() - computing.min() + delays.max(initial=0)
    return rounded(min(2 * longest + computing.min() / 2, 1e9))


def _faults(run: Run, graph: Graph) -> Iterator[Impairment]:
    """Yields the faults. Many of one kind on the same links or agents are one, which ends as the last."""
    alike: dict[str, list[FaultImpairment]] = {}
    for one in faults_of(run, graph):
        removal = one.removal | (same_judged(run) if Trait.FALSIFIES in one.traits else {})
        alike.setdefault(one.title, []).append(replace(one, removal=removal))
    for title, faults in alike.items():
        if len(faults) <= _MANY:
            yield from faults
        else:
            last = max(faults, key=lambda one: one.fault.end)
            yield replace(
                last, key=faults[0].key, title=f"{title}, {len(faults):,} times", removal=without(faults)
            )


def _quorum(run: Run) -> Iterator[Impairment]:
    if run.has_protocol and (quorum := run.scenario.get(key := "agents.algorithm.quorum")):
        yield Impairment(key, f"the quorum of {quorum:,}", {key: None}, is_setting=True)


def _defence(run: Run) -> Iterator[Impairment]:
    """Yields the defence only where nobody lies, since doing without it is otherwise no remedy."""
    if run.scenario.settings.agents.defence and not len(liars_of(run)):
        yield Impairment("agents.defence", "the defence", {"agents.defence": None}, is_setting=True)


def _optimizer(run: Run) -> Iterator[Impairment]:
    if not is_plain_sgd(run.scenario.settings.agents.optimizer):
        key = "agents.optimizer"
        yield Impairment(key, "the optimizer", {key: None}, absence="with plain SGD", is_setting=True)


def _population(run: Run, graph: Graph, accepts: Callable[[Change], bool]) -> Iterator[Impairment]:
    if run.scenario.get("population.memory"):
        effect = "It makes them follow the decisions slowly."
        yield Impairment(
            "population.memory", "the populations' memory", {"population.memory": None}, effect=effect
        )
    even: Change = {"population.partition": "even", "agents.count": graph.learners}
    if isinstance(run.scenario.get("population.partition"), dict) and accepts(even):
        yield Impairment(
            "population.partition",
            "the uneven split of the data",
            even,
            absence="with an even split",
            is_secondary=True,
            effect="It pulls the agents apart.",
        )


def _initial(run: Run, graph: Graph) -> Iterator[Impairment]:
    """Yields agents that start far from the others. Their harmless start is the median."""
    given, dimension = run.scenario.settings.agents.initial, len(run.summary.stable_point or ())
    if isinstance(given, float) or not dimension:
        return
    initial = initial_vectors(given, graph, dimension)[: graph.learners]
    median = np.quantile(initial, 0.5, axis=0, method="lower")
    outliers = np.flatnonzero(np.linalg.norm(initial - median, axis=1) > _OUTLYING * scale_of(run))
    if len(outliers):
        start = float(median[0]) if not np.ptp(median) else [median.tolist()] * graph.learners
        yield Impairment(
            "agents.initial",
            f"the far start of {graph.named(outliers)}",
            {"agents.initial": start},
            agents=outliers,
            is_setting=True,
            effect="It drags the others along, and the run is too short to get over it.",
        )


def _network_keys(run: Run, graph: Graph) -> Iterator[Impairment]:
    """Yields the keys. One with a value for each link names the senders of those far slower than most."""
    section = run.scenario.settings.network
    for key in NETWORK_KEYS:
        if found := key.describe(section, graph):
            times = key.slowness(run.links) if graph.arc_count and not section.links else None
            if times is not None:
                worst = np.argsort(-times, kind="stable")[: np.count_nonzero(times > 2 * np.median(times))]
                found = replace(found, agents=np.array(list(dict.fromkeys(graph.sender[worst])), np.int64))
            yield found


def _script(run: Run, graph: Graph) -> Iterator[Impairment]:
    if not changed_by_script(run):
        return
    named, keys = [NOBODY], list[str]()
    for change in [] if run.changes is None else changes_in(run.changes):
        # A call on a link or a cable starts with its two ends, and most others with their agents.
        has_two_ends = change.call.startswith("network.") and not change.call.endswith("link")
        given = change.arguments[: 2 if has_two_ends else 1]
        keys += given[0] if change.call == "set" else ()
        named += [np.ravel(part) for part in given if isinstance(part, int | list)]
    agents = np.unique(np.concatenate(named)).astype(np.int64)
    is_branch = keys and run.changes is not None and (run.changes["call"] == "set").all()
    title = f"the change of {first_few(dict.fromkeys(keys), 3)}" if is_branch else "the script's changes"
    yield Impairment(SCRIPT, title, {SCRIPT: None}, agents=agents if len(agents) < graph.learners else NOBODY)


def _compute_time(run: Run, graph: Graph) -> Iterator[Impairment]:
    """Yields unequal or random compute times. Their harmless value is the typical agent's mean."""
    given, means = run.scenario.get("agents.compute_time"), learners_of(run)["compute_time"].to_numpy()
    entries = given if isinstance(given, list) else [given]
    if isinstance(given, dict) and "agents" in given:
        entries = [given.get("default", 1), *given["agents"].values()]
    if np.ptp(np.minimum(means, 1e18)) == 0 and all(isinstance(entry, int | float) for entry in entries):
        return
    # A law whose mean is infinite has a minimum.
    least = min((entry.get("minimum", 1.0) for entry in entries if isinstance(entry, dict)), default=1.0)
    typical = float(np.quantile(np.where(np.isfinite(means), means, least), 0.5, method="lower"))
    slow, fast = np.flatnonzero(means > typical), np.flatnonzero(means < typical)
    slow = slow[np.argsort(-means[slow], kind="stable")]
    agents = (slow if len(slow) else fast) if len(slow) < len(means) else NOBODY
    title = f"the {'slow' if len(slow) else 'fast'} computing of {graph.named(agents)}"
    removal, network = {"agents.compute_time": typical}, run.scenario.settings.network
    if network.schedule or network.dropout or any(link.dropout for link in network.links):
        removal["network.period"] = period_of(run)  # by default it would follow the compute times
    yield Impairment(
        "agents.compute_time",
        title if len(agents) else "the random compute times",
        removal,
        Trait.SLOWS_AGENTS,
        agents,
        absence="at equal speeds",
    )


def _timeout(run: Run, accepts: Callable[[Change], bool]) -> Iterator[Impairment]:
    """Yields the timeout. If agents could wait for ever, its harmless value is one that just fits."""
    agents, key = run.scenario.settings.agents, "agents.timeout"
    if agents.timeout is not None and agents_wait(run):
        is_needed = run.has_protocol and (run.summary.messages.dropped or run.scenario.settings.faults)
        harmless = None if accepts({key: None}) and not is_needed else fitting_timeout(run)
        if harmless != agents.timeout:
            absence = "" if harmless is None else f"with a timeout of {number(harmless)}"
            title = f"the timeout of {number(agents.timeout)}"
            yield Impairment(key, title, {key: harmless}, absence=absence, is_secondary=True)
