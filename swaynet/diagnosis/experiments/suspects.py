"""The suspects of a run: its impairments, each of which a rerun can do without."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.wording import number, rounded
from swaynet.records.changes import changes_in
from swaynet.records.run import Run
from swaynet.scenarios.impairments import NOBODY, Change, Impairment, Trait
from swaynet.scenarios.network_keys import NETWORK_KEYS, describe_link
from swaynet.tables.reading import changed_by_script, faults_of

SCRIPT = "script"  # as a key of a change: the rerun is made without the script's changes


def find_suspects(run: Run, graph: Graph, accepts: Callable[[Change], bool]) -> list[Impairment]:
    """`accepts` tells whether the scenario can be run with a change."""
    links = run.scenario.settings.network.links
    return [
        *faults_of(run, graph),
        *(describe_link(link, graph, f"network.links.{place}") for place, link in enumerate(links)),
        *_network_keys(run, graph),
        *_compute_time(run, graph),
        *_timeout(run, accepts),
        *_script(run, graph),
    ]


def without(suspects: Iterable[Impairment]) -> Change:
    """The change that removes them all. Later rows of a list go first, so that others keep their numbers."""
    ordered = sorted(suspects, key=lambda one: -int(one.key.removeprefix(one.family).lstrip(".") or -1))
    return {key: value for suspect in ordered for key, value in suspect.removal.items()}


def fitting_timeout(run: Run) -> float:
    """About the shortest timeout in which the slowest agent's message nearly always arrives."""
    computing = np.minimum(run.agents["compute_time"].to_numpy(), 1e9)
    delays = run.links["delay"].to_numpy()
    if "bits" in run.links.columns:
        delays = delays + (run.links["bits"] / run.links["sent"].clip(1) / run.links["bandwidth"]).to_numpy()
    longest = computing.max() - computing.min() + delays.max(initial=0)
    return rounded(min(2 * longest + computing.min() / 2, 1e9))


def _network_keys(run: Run, graph: Graph) -> Iterator[Impairment]:
    """A key that gives each link its own value singles out the senders of those far slower than most."""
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
    named = [NOBODY]
    for change in [] if run.changes is None else changes_in(run.changes):
        # A call on the network starts with a link's two ends, and any other with its agents.
        given = change.arguments[: 2 if change.call.startswith("network.") else 1]
        named += [np.ravel(part) for part in given if part is not None and change.call != "stop"]
    agents = np.unique(np.concatenate(named)).astype(np.int64)
    some = agents if len(agents) < graph.count else NOBODY
    yield Impairment(SCRIPT, "the script's changes", {SCRIPT: None}, agents=some, absence="without them")


def _compute_time(run: Run, graph: Graph) -> Iterator[Impairment]:
    """Its harmless value is the typical agent's mean."""
    given, means = run.scenario.get("agents.compute_time"), run.agents["compute_time"].to_numpy()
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
    yield Impairment(
        "agents.compute_time",
        title if len(agents) else "the random compute times",
        {"agents.compute_time": typical},
        Trait.SLOWS_AGENTS,
        agents,
        absence="at equal speeds",
    )


def _timeout(run: Run, accepts: Callable[[Change], bool]) -> Iterator[Impairment]:
    """Where agents could otherwise wait for ever, its harmless value is one that fits the network."""
    agents, key = run.scenario.settings.agents, "agents.timeout"
    if agents.timeout is not None and agents.waits:
        harmless = None if accepts({key: None}) else fitting_timeout(run)
        if harmless != agents.timeout:
            absence = "without it" if harmless is None else f"with a timeout of {number(harmless)}"
            title = f"the timeout of {number(agents.timeout)}"
            yield Impairment(key, title, {key: harmless}, absence=absence, is_secondary=True)
