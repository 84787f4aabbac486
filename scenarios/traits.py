"""What a model has that the paper's lock-step rounds and perfect links do not."""

import numpy as np

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.scenarios.model import Model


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
