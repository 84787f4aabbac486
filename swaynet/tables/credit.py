"""Say and pace: whose gradients the final decisions are made of.

Each agent's last version gets a credit of 1/n. Going backwards through the last quarter of the run, an
update with credit c adds c·γ to its agent's mass, passes c·w to each version that it used, and the
rest to its agent's previous version.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.network.graph import Graph
from swaynet.primitives.jit import entry, kernel
from swaynet.primitives.structs import Floats, Ints, Struct
from swaynet.records.run import Run
from swaynet.scenarios.building.agents import build_rule
from swaynet.scenarios.building.optimizer import is_plain_sgd
from swaynet.scenarios.schema.rules import CustomRule
from swaynet.tables.reading import has_full_log, mixes_plainly

_WINDOW = 0.25


@dataclass(frozen=True)
class Credit:
    """Say and pace. For each arc, `uses` counts updates that used it, and `news` their distinct values."""

    say: Floats
    pace: float
    uses: Ints
    news: Ints
    updates: Ints


class _BackwardPass(Struct):
    lowest: Ints  # each agent's first version in the window
    highest: Ints
    following: Ints  # the version that each agent's next update made
    offset: Ints
    credit: Floats
    mass: Floats
    uses: Ints
    news: Ints
    last_used: Ints
    # The updates of one part of the log, and the values that they used.
    agent: Ints
    version: Ints
    step_size: Floats
    first_used: Ints
    peer: Ints
    arc: Ints
    used_version: Ints
    weight: Floats


def credit_of(run: Run, graph: Graph) -> Credit | None:
    """Returns say and pace, for a run of DSGD-GD that mixes plainly and logged every update."""
    agents = run.settings.agents
    if run.is_measured or isinstance(agents.algorithm, CustomRule):
        return None
    if not (is_dsgd_gd(build_rule(agents)) and has_full_log(run)):
        return None
    if not is_plain_sgd(agents.optimizer):
        return None
    if run.summary.processed:
        logged = sum(int((part["event"] == "update").sum()) for part in run.event_parts(["event"]))
        if logged < run.summary.updates:
            return None
    return trace_credit(run, graph) if mixes_plainly(run) else None


def trace_credit(run: Run, graph: Graph) -> Credit | None:
    """Works out say and pace from the log. None if its last quarter holds no update with a step."""
    lowest, highest = np.full(graph.count, np.iinfo(np.int64).max), np.zeros(graph.count, np.int64)
    step_total = 0.0
    for updates in _last_updates(run, []):
        np.minimum.at(lowest, updates["agent"].to_numpy(), updates["version"].to_numpy())
        np.maximum.at(highest, updates["agent"].to_numpy(), updates["version"].to_numpy())
        step_total += float(updates["step_size"].sum())
    sizes = np.maximum(highest - lowest + 1, 0)
    if not step_total > 0:
        return None
    state = _BackwardPass(
        lowest=lowest,
        highest=highest,
        following=highest + 1,
        offset=np.cumsum(sizes) - sizes,
        credit=np.zeros(sizes.sum()),
        mass=np.zeros(graph.count),
        **{name: np.zeros(graph.arc_count) for name in ("uses", "news")},
        last_used=np.full(graph.arc_count, -1),
        **dict.fromkeys(("agent", "version", "step_size", "first_used"), ()),
        **dict.fromkeys(("peer", "arc", "used_version", "weight"), ()),
    )
    state.credit[np.cumsum(sizes)[sizes > 0] - 1] = 1 / graph.count
    for updates in _last_updates(run, ["used_peers", "used_versions", "used_weights"]):
        lengths = updates["used_peers"].list.len().to_numpy().astype(np.int64)
        state.agent, state.version, state.step_size = (
            updates[name].to_numpy() for name in ("agent", "version", "step_size")
        )
        state.first_used = np.append(0, np.cumsum(lengths))
        state.peer, state.used_version, state.weight = (
            updates[name].explode().drop_nulls().to_numpy()
            for name in ("used_peers", "used_versions", "used_weights")
        )
        state.arc = graph.arcs(state.peer, np.repeat(state.agent, lengths))
        if (state.arc < 0).any() or not len(state.arc) == len(state.weight) == len(state.used_version):
            return None  # a processor has rewritten the updates
        _pass_back(state)
    total = float(state.mass.sum())
    if not total > 0:
        return None
    return Credit(state.mass / total, total / (step_total / graph.count), state.uses, state.news, sizes)


def _last_updates(run: Run, columns: list[str]) -> Iterator[pl.DataFrame]:
    """Yields the last quarter's updates, part by part from the end of the log, which a summary may lag."""
    since = None
    for part in run.event_parts(["time", "event", "agent", "version", "step_size", *columns], backwards=True):
        if len(part):
            since = (1 - _WINDOW) * max(part["time"][-1], run.summary.time) if since is None else since
            yield part.filter(pl.col("event") == "update", pl.col("time") > since).drop_nulls()
            if part["time"][0] <= since:
                return


@entry
def _pass_back(state: _BackwardPass) -> None:
    for row in range(len(state.agent) - 1, -1, -1):
        agent, version = state.agent[row], state.version[row]
        credit = 0.0
        for skipped in range(version, state.following[agent]):  # an agent that recovers in `sync` skips some
            credit += state.credit[state.offset[agent] + skipped - state.lowest[agent]]
        state.following[agent] = version
        state.mass[agent] += credit * state.step_size[row]
        kept = credit
        for used in range(state.first_used[row], state.first_used[row + 1]):
            _give(state, state.peer[used], state.used_version[used], credit * state.weight[used])
            kept -= credit * state.weight[used]
            arc = state.arc[used]
            state.uses[arc] += 1
            state.news[arc] += state.last_used[arc] != state.used_version[used]
            state.last_used[arc] = state.used_version[used]
        _give(state, agent, version - 1, kept)


@kernel
def _give(state: _BackwardPass, agent: int, version: int, credit: float) -> None:
    """Passes credit to a version, unless that is from before the last quarter."""
    if state.lowest[agent] <= version <= state.highest[agent]:
        state.credit[state.offset[agent] + version - state.lowest[agent]] += credit
