"""How long a run takes, how many messages it sends, and how busy they keep its pipes."""

from typing import Any

import numpy as np

from swaynet.agents.rules.base import layout_of, usual_bits
from swaynet.network.description import Network
from swaynet.network.pipes import UNLIMITED
from swaynet.network.transmission import scaled_size
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.model import Model


def message_size(model: Model) -> int:
    network, precision = model.network, model.agents.precision
    return scaled_size(
        usual_bits(model.agents.rule, model.dimension, precision)
        + precision * model.population.agent_buffers().size,
        network.model_bits,
        network.model_size,
    )


def messages_per_update(model: Model) -> Floats:
    """Returns how many messages an update of its sender puts on each arc, on average."""
    rule, graph, schedule = model.agents.rule, model.network.graph, model.network.schedule
    shares = np.ones(graph.arc_count) if schedule is None else schedule.shares(graph)
    most = layout_of(rule).most_receivers
    if most is not None:
        shares = shares / np.maximum(np.bincount(graph.sender, shares, graph.count) / most, 1)[graph.sender]
    return shares / rule.send_every if rule.send_every else 0 * shares


def update_rates(model: Model, wait: float = 0.0) -> Floats:
    """Returns each agent's updates per unit of time, if each takes its compute time and then this `wait`."""
    means = model.agents.compute_times.means + wait
    keeps_in_step = model.agents.sync and not wait
    return np.maximum(1 / (np.full(model.count, means.max()) if keeps_in_step else means), 1e-18)


def crowded_rates(network: Network) -> Floats:
    """Returns the least rate that each arc ever gets: its equal share of a pipe that all its arcs use."""
    if not network.has_pipes:
        return network.rates
    paths = network.paths()
    users = paths.loads(network.has_been_present, len(network.pipe_rates))
    return paths.extremes(np.minimum, network.pipe_rates / np.maximum(users, 1), UNLIMITED)


def repeated_tries(network: Network) -> Floats:
    """Returns, for each arc, how many tries follow a message's first, on average."""
    first_lost, lost_again = network.loss, network.lost_again
    with np.errstate(invalid="ignore", divide="ignore"):
        repeats = np.where(
            lost_again < 1, (1 - lost_again**network.retries) / (1 - lost_again), network.retries
        )
    if network.retries:  # after a burst that retries have sat out, the next first try is likely to pass
        gave_up = lost_again**network.retries * (network.bursts[:, 1] - network.bursts[:, 0])
        first_lost = np.where(network.bursts[:, 0] > 0, network.bursts[:, 0] / (1 - gave_up), first_lost)
    return first_lost * repeats


def holding_times(network: Network, rates: Floats, bits: Any, resent: Any) -> Floats:
    """Returns how long each line is held by these `bits`, and by a pause before each try `resent`."""
    with np.errstate(all="ignore"):
        return np.where(np.isinf(rates), 0, bits / rates + resent * to_time(network.retry_after))


def expected_duration(model: Model) -> float:
    """Estimates how much time a run takes, if nobody waits."""
    by_steps = np.inf if model.steps is None else model.steps / update_rates(model).mean()
    return float(min(by_steps, np.inf if model.until is None else to_time(model.until)))


def expected_size(model: Model) -> dict[str, int]:
    """Estimates how many updates, messages and logged events a run makes, if nobody waits."""
    updates = update_rates(model) * expected_duration(model)
    messages = float((updates + 1)[model.network.graph.sender] @ messages_per_update(model))
    events = updates.sum() + 2 * messages if model.recording.events == "all" else 0
    return {"updates": round(updates.sum()), "messages": round(messages), "events": round(events)}
