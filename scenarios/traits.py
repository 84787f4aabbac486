"""What can be said of a model at a glance: its size, and how it departs from rounds on perfect links."""

import numpy as np

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.network.schedules import Cycle
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import storable
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import as_data


def imbalances(model: Model) -> list[str]:
    """What may give some agents more say than others, and so move the point on which they agree."""
    agents, network = model.agents, model.network
    if not agents.rule.send_every or (agents.sync and agents.timeout is None):
        return []
    speeds = agents.compute_times
    back = network.graph.reverse
    uneven_delays = network.delays.codes != network.delays.codes[back]
    steps_differ = agents.step_size.a1 is not None and not agents.step_size.by_time
    # A fixed delay only postpones messages. A random one, or a timeout, makes some go unused.
    links = (network.loss != network.loss[back]).any() or (
        uneven_delays & (network.delays.random | agents.sync)
    ).any()
    one_way = ((network.loss == 1) & (network.loss[back] < 1)).any()
    found = {
        "unequal links": one_way or (links and not agents.reuse),
        "unequal speeds": (speeds.codes != speeds.codes[0]).any() and (steps_differ or not agents.reuse),
    }
    return [name for name, applies in found.items() if applies]


def agents_differ(model: Model) -> bool:
    """Whether it matters whose population gets more say."""
    population = model.population
    if np.ptp(model.influence.gains) > 0:
        return True
    if isinstance(population, Gaussian):
        return bool(np.ptp(population.means, axis=0).any())
    return not isinstance(population, Logistic) or bool(np.ptp(population.start))


def departures_from_lock_step(model: Model) -> list[str]:
    """Why the run is not the recursion Θ ← W_k Θ − γ_k G. Empty if it is."""
    agents, network = model.agents, model.network
    round_ticks = agents.compute_times.common_ticks
    prompt = (
        round_ticks is not None
        and not network.delays.random.any()
        and (network.delays.codes <= round_ticks).all()
    )
    # `sync` makes up for any timing, unless something else reads the clock.
    timeless = (
        agents.sync
        and agents.timeout is None
        and model.influence.kind == "local"
        and not agents.step_size.by_time
        and model.until is None
    )
    found = {
        "delay: messages can take longer than a step, so agents mix with old or missing values": (
            round_ticks is not None and not prompt and not timeless
        ),
        "unequal speeds: compute times differ or are random, so agents do not update in rounds": (
            round_ticks is None and not timeless
        ),
        "loss: a lost message breaks the symmetry that keeps the agents' mean": network.loss.any(),
        "dropout: the mixing matrix is random": network.dropout.share_down > 0,
        "faults: the graph or the agents change during the run": bool(model.faults),
        "reuse: agents mix with old values from edges that the schedule leaves out": (
            agents.reuse and network.schedule is not None
        ),
        "period: the schedule's slots are not the agents' rounds": (
            network.schedule is not None and not agents.sync and round_ticks not in (None, network.period)
        ),
        "max_staleness: agents wait for edges that the schedule leaves out": (
            network.schedule is not None and agents.max_staleness is not None
        ),
    }
    return [reason for reason, applies in found.items() if applies]


def threats_to_tracking(model: Model) -> list[str]:
    """What makes the two ends of an edge mix different versions, which breaks gradient tracking."""
    agents = model.agents
    found = [reason.partition(":")[0] for reason in departures_from_lock_step(model)]
    # Whole edges may come and go, as long as both ends miss the same round.
    in_rounds = agents.sync or agents.compute_times.common_ticks is not None
    harmless = {"period", *(("dropout", "faults") if in_rounds and not agents.reuse else ())}
    if any(fault.crash for fault in model.faults):
        harmless -= {"faults"}
    if agents.sync and agents.timeout is None:
        harmless |= {"delay", "unequal speeds"}
    return [name for name in found if name not in harmless]


def rule_name(section: AgentsSection) -> str:
    rule = storable(as_data(section.algorithm))
    return rule["model"] if isinstance(rule, dict) and "model" in rule else spell(rule)


def expected_size(model: Model) -> dict[str, int]:
    """About how many updates, messages and logged events a run makes, if nobody waits."""
    agents, graph, schedule = model.agents, model.network.graph, model.network.schedule
    means = agents.compute_times.means
    speeds = np.maximum(1 / (np.full(model.count, means.max()) if agents.sync else means), 1e-18)
    by_steps = np.inf if model.steps is None else model.steps / speeds.mean()
    updates = speeds * min(by_steps, np.inf if model.until is None else to_time(model.until))
    scheduled = 1.0 if schedule is None else min(model.count / 2 / max(len(graph.edges), 1), 1) * 0.85
    if isinstance(schedule, Cycle):
        scheduled = len(schedule.edges) / (schedule.length * max(len(graph.edges), 1))
    every = agents.rule.send_every
    messages = float((updates + 1) @ graph.degree) * scheduled / every if every else 0
    events = updates.sum() + 2 * messages if model.recording.events == "all" else 0
    return {"updates": round(updates.sum()), "messages": round(messages), "events": round(events)}
