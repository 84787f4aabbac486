"""How a model departs from rounds on perfect links, and what may bias it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swaynet.primitives.ticks import ONE_TICK, to_time
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.estimates.loads import crowded_rates, holding_times, message_size
from swaynet.scenarios.faults import Fault, Setting
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys import NETWORK_KEYS
from swaynet.theory.equilibrium import Equilibrium, equilibrium, nash_point


def speed_faults(model: Model) -> list[Fault]:
    """Returns the faults that change how many updates an agent makes on average."""
    return model.faults_on(Setting.SLOWNESS, Setting.COMPUTE_TIME, Setting.CHURN)


def has_unequal_speeds(model: Model) -> bool:
    codes = model.agents.compute_times.codes
    lasting = [fault for fault in speed_faults(model) if fault.ends is None or fault.every]
    return bool((codes != codes[0]).any()) or any(len(fault.targets) < model.learners for fault in lasting)


def imbalances(model: Model) -> list[str]:
    """Returns what may give some agents more say than others, and so move the point on which they agree."""
    agents, network = model.agents, model.network
    if agents.protocol:  # it decides itself who has a say
        return []
    if not agents.rule.send_every or agents.rule.catches_up or (agents.sync and agents.timeout is None):
        return []

    counts = network.has_been_present

    def uneven(values: np.ndarray) -> np.ndarray:
        """Marks arcs that differ from the way back, or in a directed graph from any other arc."""
        others = values[counts][:1] if network.graph.directed else values[network.graph.reverse]
        return (values != others) & counts

    uneven_delays = uneven(network.delays.codes) | (
        network.jitter is not None and uneven(network.jitter.codes)
    )
    steps_differ = not agents.step_size.is_constant and not agents.step_size.by_time
    # A fixed delay only postpones messages. A random one, or a timeout, makes some go unused.
    links = (
        uneven(network.loss).any()
        or uneven(network.dropout.after_up).any()
        or (uneven_delays & (network.random_delays | agents.sync)).any()
        or (network.has_pipes and uneven(_busy_times(model)).any())
    )
    one_way = ((network.loss == 1) & uneven(network.loss)).any()
    found = {
        "unequal links": one_way or (links and not agents.reuse),
        "unequal speeds": has_unequal_speeds(model) and (steps_differ or not agents.reuse),
    }
    return [name for name, applies in found.items() if applies]


def agents_differ(model: Model) -> bool:
    """Tells whether it matters whose population gets more say."""
    return bool(np.ptp(model.influence.gains) > 0) or model.population.may_differ_by_agent()


def competitors_points(model: Model) -> dict[str, Equilibrium]:
    """Returns the `equilibrium` and `nash` point of agents that never talk, or the one a rule seeks."""
    linear, rule = model.population.linear_model(), model.agents.rule
    seeks_nash = rule.seeks == "nash"
    if not linear:
        unknown = Equilibrium(None, "it is known only for gaussian and pricing populations")
        return {"nash": unknown} if seeks_nash else {}
    if model.influence.absent and model.influence.kind != "local":
        unknown = Equilibrium(None, "it is not worked out while agents are absent")
        return {"nash": unknown} if seeks_nash or not rule.send_every else {}
    if not rule.send_every and rule.sees_shift:
        influence = model.influence
        return {"equilibrium": equilibrium(linear, influence), "nash": nash_point(linear, influence)}
    return {"nash": nash_point(linear, model.influence)} if seeks_nash else {}


def _busy_times(model: Model) -> np.ndarray:
    """Returns how long a message holds each arc's line, at most."""
    return holding_times(model.network, crowded_rates(model.network), message_size(model), 0)


def _is_prompt(model: Model, round_ticks: int) -> bool:
    """Tells whether every message arrives within a round."""
    network = model.network
    if network.random_delays.any():
        return False
    if network.jitter is None and not (network.has_pipes or network.underlay):
        return bool((network.delays.codes <= round_ticks).all())
    delays = network.delays.times + (0 if network.jitter is None else network.jitter.times)
    delays += network.underlay.routes.sums(network.underlay.delays.times) if network.underlay else 0
    return bool(
        (np.maximum(delays, ONE_TICK) + _busy_times(model) <= to_time(round_ticks) + ONE_TICK / 4).all()
    )


def departures_from_lock_step(model: Model) -> dict[str, str]:
    """Returns what keeps a run from being the recursion Θ ← W_k Θ − γ_k G, each with its reason."""
    agents, network = model.agents, model.network
    round_ticks = agents.compute_times.common_ticks
    # `sync` makes up for any timing, unless something else reads the clock.
    timeless = (
        agents.sync
        and agents.timeout is None
        and model.influence.kind == "local"
        and not agents.step_size.by_time
        and model.until is None
    )
    found = {}
    if round_ticks is None and not timeless:
        found["unequal speeds"] = "compute times differ or are random, so agents do not update in rounds"
    if round_ticks is not None and not timeless and not _is_prompt(model, round_ticks):
        found["delay"] = "messages can take longer than a step, so agents mix with old or missing values"
    found |= {
        key.name: key.breaks_lock_step for key in NETWORK_KEYS if key.breaks_lock_step and key.can_act(model)
    }
    if model.faults:
        found["faults"] = "the graph or the agents change during the run"
    if agents.defence:
        found["defence"] = "the defence changes how agents mix"
    if network.schedule is not None:
        if agents.reuse:
            found["reuse"] = "agents mix with old values from edges that the schedule leaves out"
        if not agents.sync and round_ticks not in (None, network.period):
            found["period"] = "the schedule's slots are not the agents' rounds"
        if agents.max_staleness is not None:
            found["max_staleness"] = "agents wait for edges that the schedule leaves out"
    return found


def rule_name(stored: Mapping[str, Any]) -> str:
    """Returns the name of the rule in a scenario as a run stores it."""
    rule = stored["agents"]["algorithm"]
    return rule["model"] if isinstance(rule, dict) and "model" in rule else spell(rule)
