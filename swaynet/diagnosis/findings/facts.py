"""What a run's own records show: which agents, which links, when, and who waited for whom."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import CLOSE
from swaynet.diagnosis.experiments.suspects import SCRIPT
from swaynet.diagnosis.findings.finding import share
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK
from swaynet.primitives.wording import number, percent, point
from swaynet.scenarios.checks.needs import Unmet
from swaynet.scenarios.estimates.loads import queue_totals
from swaynet.scenarios.faults import FaultImpairment, FaultSection
from swaynet.scenarios.impairments import Impairment, Trait
from swaynet.tables.links import busy_times
from swaynet.tables.reading import dropped_shares, has_full_log

_NOTABLE = 0.03  # of the whole say
_MORE = 1.1  # a ratio below which two shares are taken as alike


def about_suspects(evidence: Evidence, suspects: Sequence[Impairment]) -> Iterator[str]:
    """Of the first few. Where there are several, a line about a row of a list starts with its key."""
    lines = (
        f"{one.key}: {line}" if len(suspects) > 1 and one.family != one.key else line
        for one in suspects[:3]
        for line in _about_suspect(evidence, one)
    )
    yield from dict.fromkeys(lines)


def _about_suspect(evidence: Evidence, suspect: Impairment) -> Iterator[str]:
    if isinstance(suspect, FaultImpairment):
        yield from _fault(evidence, suspect.fault)
        yield from _larger_steps(evidence, suspect.agents)
    if suspect.key == "agents.compute_time" and len(suspect.agents):
        yield _speeds(evidence, suspect.agents)
    elif suspect.key == SCRIPT:
        yield _script(evidence)
    elif is_congested(evidence, suspect):
        yield _queues(evidence, suspect.arcs)
    elif _acts_on_links(suspect) and evidence.graph.arc_count:
        yield from _links(evidence, suspect.arcs)


def _acts_on_links(suspect: Impairment) -> bool:
    """Whether it is a key of the network that shows in the links' drops and delays."""
    shows = suspect.traits & (Trait.DROPS_MESSAGES | Trait.DELAYS_MESSAGES | Trait.COMES_AND_GOES)
    is_plain_key = suspect.key.startswith("network.") and not suspect.is_secondary
    return is_plain_key and (bool(shows) or suspect.arcs is not None)


def about_waiting(evidence: Evidence, suspected: Ints | None = None) -> Iterator[str]:
    """Waits are passed on, so those for the `suspected` agents are told, if there are some."""
    summary, graph, waits = evidence.summary, evidence.graph, evidence.waits
    if has_full_log(evidence.run) and waits.waited:
        line = f"The agents spend {percent(waits.waited / graph.count / summary.time)} of the time waiting"
        most = suspected if suspected is not None and len(suspected) else _most(waits.awaited)
        part = waits.awaited[most].sum() / waits.waited
        yield (
            f"{line}, and {percent(part)} of that directly for {graph.named(most)}."
            if part > 0.25
            else f"{line}."
        )
    if waits.timeouts:
        most = _most(waits.missed)
        whom = f", most often on {graph.named(most)}" if len(most) else ""
        part = percent(waits.timeouts / max(summary.updates, 1))
        yield f"In {part} of the updates an agent gave up waiting{whom}."
    counts = summary.messages
    if waits.timeouts and counts.late:
        yield f"{percent(counts.late / counts.delivered)} of the messages that arrived came too late to use."


def about_say(evidence: Evidence, say: Floats, when: str = "In the long run") -> Iterator[str]:
    loud = unequal_agents(say)
    if abs(say[loud].sum() - len(loud) / len(say)) > _NOTABLE:
        yield (
            f"{when}, {evidence.graph.named(loud)} {'has' if len(loud) == 1 else 'have'} "
            f"{percent(say[loud].sum())} of the say, where an equal share is {percent(len(loud) / len(say))}."
        )


def about_heading(evidence: Evidence) -> Iterator[str]:
    limit, stable, now = evidence.predicted_point, evidence.stable_point, point(evidence.outcome.mean)
    if limit is not None and stable is not None and evidence.distance(limit, stable) <= CLOSE / 2:
        yield f"Their mean is {now}, and heads for the stable point, {point(stable)}."
    elif limit is not None:
        beside = "" if stable is None else f", where the stable point is {point(stable)}"
        yield f"Their mean is {now}, and heads for {point(limit)}{beside}."
    elif stable is not None and evidence.summary.status != "diverged":
        yield f"Their mean is {now}, and the stable point is {point(stable)}."


def about_parts(evidence: Evidence) -> Iterator[str]:
    groups, theta = evidence.live_parts, evidence.summary.theta
    decisions = None if theta is None else np.array(theta, float)
    described = [
        evidence.graph.named(group)
        + ("" if decisions is None else f" at {point(decisions[group].mean(axis=0))}")
        for group in groups[:4]
    ]
    yield f"Nothing passes between {len(groups):,} parts: {'; '.join(described)}{'; …' * (len(groups) > 4)}."


def about_held(evidence: Evidence) -> Iterator[str]:
    arcs = first_few(map(evidence.graph.arc_name, evidence.held_arcs))
    yield f"{arcs} stopped delivering, and the last value is still mixed in at every update."


def about_crashed(evidence: Evidence) -> Iterator[str]:
    yield (
        f"Down at the end: {evidence.graph.named(np.flatnonzero(evidence.crashed))}. The mean decision, "
        f"{point(evidence.summary.theta_mean)}, counts them; the others' is {point(evidence.outcome.mean)}."
    )


def about_needs(evidence: Evidence, needs: Sequence[Unmet]) -> Iterator[str]:
    return (unmet.sentence(evidence.settings.agents.algorithm.kind) for unmet in needs)


def about_weight(evidence: Evidence) -> Iterator[str]:
    time, weight = drained_weight(evidence) or (0, 1)
    yield (
        f"The rule divides by a weight, and at time {number(time)} the least had fallen to "
        f"{number(weight, 2)}: there a step is far too large."
    )
    if "mean" in evidence.run.agents.columns:
        yield f"The populations are not unstable: their average gain is {number(evidence.gains.mean(), 3)}."


def drained_weight(evidence: Evidence) -> tuple[float, float] | None:
    """When a rule's `least_weight` was at its least, and that weight, if it ever made a step overshoot."""
    metrics, step = evidence.run.metrics, evidence.step_size
    if "least_weight" not in metrics.columns:
        return None
    sizes = step.at(np.maximum(metrics["time" if step.by_time else "steps"].to_numpy(), 1))
    drained = metrics.filter(pl.col("least_weight") < pl.Series(np.minimum(sizes, 0.1)))
    return drained.sort("least_weight").select("time", "least_weight").row(0) if len(drained) else None


def is_congested(evidence: Evidence, suspect: Impairment) -> bool:
    """Whether it sets what links can carry, and a message takes them half a computation's time or more."""
    links = evidence.run.links
    if Trait.LIMITS_CAPACITY not in suspect.traits or "bits" not in links.columns:
        return False
    spent = (pl.col("queued") + pl.col("bits") / pl.col("bandwidth")) / pl.col("sent").clip(1)
    chosen = links if suspect.arcs is None else links[suspect.arcs]
    longest = chosen.select(spent.max()).item() or 0
    quickest = evidence.run.agents["compute_time"].to_numpy().min()
    return longest > quickest / 2 or isinstance(suspect, FaultImpairment)


def unequal_agents(say: Floats) -> Ints:
    """Those with more than an equal share of the say, or those with less if they are far fewer."""
    loud, quiet = np.flatnonzero(say * len(say) > _MORE), np.flatnonzero(say * len(say) * _MORE < 1)
    if 0 < 2 * len(quiet) < len(loud) or not len(loud):
        return quiet if len(quiet) <= 5 else quiet[np.argsort(say[quiet], kind="stable")]
    return loud if len(loud) <= 5 else loud[np.argsort(-say[loud], kind="stable")]


def is_over(evidence: Evidence, suspect: Impairment) -> bool:
    """A shift does its harm as it begins, since the stable point moves with it."""
    if not isinstance(suspect, FaultImpairment) or suspect.fault.every:
        return False
    return Trait.MOVES_TARGET in suspect.traits or suspect.fault.end <= evidence.summary.time


def _most(amounts: np.ndarray) -> Ints:
    """The agents that stand out, if some do."""
    order = np.argsort(-amounts, kind="stable")
    return order[
        : np.count_nonzero(amounts > max(2 * np.median(amounts), 1.5 * amounts.mean(), 0.7 * amounts.max()))
    ]


def _fault(evidence: Evidence, fault: FaultSection) -> Iterator[str]:
    start, end = number(fault.at, 6), number(fault.until, 6)
    if fault.every:
        yield f"It holds from time {start} to {end}, and again every {number(fault.every, 6)}."
    elif fault.end > evidence.summary.time:
        yield f"It began at time {start}, and still holds at the end."
    else:
        line, metrics = f"It held from time {start} to {end}", evidence.run.metrics
        then = metrics.filter(pl.col("time") == fault.until).to_dict().get("error", pl.Series()).drop_nulls()
        yield (
            f"{line}, which left them {share(math.sqrt(then[0]) / evidence.scale)} away."
            if len(then)
            else f"{line}."
        )


def _larger_steps(evidence: Evidence, agents: Ints) -> Iterator[str]:
    """On its own clock, an agent that has lost updates has a larger step size than the others."""
    step, updates = evidence.step_size, evidence.run.agents["updates"].to_numpy()
    agents = agents[~evidence.crashed[agents]]
    if (
        step.a1 is None
        or step.by_time
        or evidence.settings.agents.mode == "sync"
        or not 0 < len(agents) < len(updates)
    ):
        return
    ratio = (step.a1 + np.delete(updates, agents).mean()) / (step.a1 + max(updates[agents].mean(), 1))
    if ratio > 1.5:
        who = evidence.graph.named(agents)
        yield f"With fewer updates made, the step size of {who} is {number(ratio, 2)} times the others'."


def _script(evidence: Evidence) -> str:
    changes = evidence.run.changes
    if changes is None:
        return "What the script changed was not kept."
    calls = first_few(
        f"{call} ×{count:,}" for call, count in changes.group_by("call", maintain_order=True).len().rows()
    )
    first, last = (number(changes["time"][place], 6) for place in (0, -1))
    when = f"at time {first}" if first == last else f"from time {first} to {last}"
    return f"The script called {calls}, {when}."


def _queues(evidence: Evidence, arcs: Ints | None) -> str:
    links, model = evidence.run.links, evidence.model
    busy = busy_times(evidence.run, model) / max(evidence.summary.time, ONE_TICK)
    links = links.with_row_index("arc").with_columns(
        wait=pl.col("queued") / (pl.col("sent") - pl.col("dropped")).clip(1),
        busy=busy if model is None else queue_totals(model, busy),
    )
    chosen = links if arcs is None else links[arcs]
    link = chosen.sort("wait", "busy", descending=True, maintain_order=True).row(0, named=True)
    found = {
        f"it is given {percent(link['busy'])} of what it can carry": link["busy"] > 1.05,
        f"it is busy {percent(min(link['busy'], 1))} of the time": 0 < link["busy"] <= 1.05,
        f"a message waits {number(link['wait'], 3)} for its turn on average": link["wait"],
        f"{percent(link['dropped'] / max(link['sent'], 1))} of the messages are dropped": link["dropped"],
    }
    listed = "; ".join(fact for fact, applies in found.items() if applies) or "nothing waits"
    return f"On the worst direction, {evidence.graph.arc_name(link['arc'])}, {listed}."


def _speeds(evidence: Evidence, agents: Ints) -> str:
    table = evidence.run.agents
    times, updates = table["compute_time"].to_numpy(), table["updates"].to_numpy()
    others = np.delete(np.arange(len(times)), agents)
    line = (
        f"A computation takes {number(times[agents].mean(), 3)} at {evidence.graph.named(agents)}, "
        f"and {number(times[others].mean(), 3)} at the others."
    )
    ratio = updates[agents].mean() / max(updates[others].mean(), 1)
    if ratio * _MORE < 1:
        own_clocks = evidence.step_size.a1 is not None and not evidence.step_size.by_time
        line += f" So {evidence.graph.named(agents)} made only {percent(ratio)} as many updates"
        line += ", at step sizes that stay larger." if own_clocks else "."
    return line


def _links(evidence: Evidence, arcs: Ints | None) -> Iterator[str]:
    graph, links = evidence.graph, evidence.run.links
    chosen = np.arange(graph.arc_count) if arcs is None else arcs
    sent, dropped, delays = (links[name].to_numpy()[chosen] for name in ("sent", "dropped", "delay"))
    facts = []
    if dropped.any():
        facts.append(f"{percent(dropped.sum() / sent.sum())} of the messages were dropped")
    if len(chosen) and delays.mean() > 1e-6:
        facts.append(f"the mean delay is {number(delays.mean(), 3)}")
    if facts and len(chosen) == graph.arc_count:
        yield f"Over all links, {' and '.join(facts)}."
    elif facts:
        worst = chosen[np.argsort(-dropped_shares(evidence.run)[chosen].round(1), kind="stable")]
        yield f"On {first_few([*map(graph.arc_name, worst[:8]), *worst[8:]], 8)}, {' and '.join(facts)}."
