"""What can be said of a model at a glance: its size, and how it departs from rounds on perfect links."""

from enum import StrEnum

import numpy as np

from swaynet.primitives.ticks import ONE_TICK, to_time
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.checks.loads import message_size, messages_per_update, queue_totals, update_rates
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import storable
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import as_data
from swaynet.theory.equilibrium import Equilibrium, equilibrium


class Departure(StrEnum):
    """Why a run is not the recursion Θ ← W_k Θ − γ_k G. As text it is the whole reason."""

    label: str

    def __new__(cls, label: str, why: str) -> "Departure":
        member = str.__new__(cls, f"{label}: {why}")
        member._value_, member.label = f"{label}: {why}", label
        return member

    DELAY = "delay", "messages can take longer than a step, so agents mix with old or missing values"
    UNEQUAL_SPEEDS = "unequal speeds", "compute times differ or are random, so agents do not update in rounds"
    LOSS = "loss", "a lost message breaks the symmetry that keeps the agents' mean"
    DROPOUT = "dropout", "the mixing matrix is random"
    FAULTS = "faults", "the graph or the agents change during the run"
    REUSE = "reuse", "agents mix with old values from edges that the schedule leaves out"
    PERIOD = "period", "the schedule's slots are not the agents' rounds"
    MAX_STALENESS = "max_staleness", "agents wait for edges that the schedule leaves out"


def has_unequal_speeds(model: Model) -> bool:
    codes = model.agents.compute_times.codes
    lasting = [
        fault
        for fault in model.faults_on(Setting.SLOWNESS, Setting.CHURN)
        if fault.ends is None or fault.every
    ]
    return bool((codes != codes[0]).any()) or any(len(fault.targets) < model.count for fault in lasting)


def imbalances(model: Model) -> list[str]:
    """What may give some agents more say than others, and so move the point on which they agree."""
    agents, network = model.agents, model.network
    if (
        not agents.rule.send_every
        or agents.rule.catches_up is True
        or (agents.sync and agents.timeout is None)
    ):
        return []

    def uneven(values: np.ndarray) -> np.ndarray:
        """Against the way back, or in a directed graph against any other arc."""
        return values != (values[:1] if network.graph.directed else values[network.graph.reverse])

    uneven_delays = uneven(network.delays.codes) | (
        network.jitter is not None and uneven(network.jitter.codes)
    )
    steps_differ = agents.step_size.a1 is not None and not agents.step_size.by_time
    # A fixed delay only postpones messages. A random one, or a timeout, makes some go unused.
    links = (
        uneven(network.loss).any()
        or uneven(network.dropout.after_up).any()
        or (uneven_delays & (network.random_delays | agents.sync)).any()
        or (network.has_queues and uneven(_busy_times(model)).any())
    )
    one_way = ((network.loss == 1) & uneven(network.loss)).any()
    found = {
        "unequal links": one_way or (links and not agents.reuse),
        "unequal speeds": has_unequal_speeds(model) and (steps_differ or not agents.reuse),
    }
    return [name for name, applies in found.items() if applies]


def agents_differ(model: Model) -> bool:
    """Whether it matters whose population gets more say."""
    return bool(np.ptp(model.influence.gains) > 0) or model.population.may_differ_by_agent()


def equilibrium_of(model: Model) -> Equilibrium | None:
    """Where agents that never talk end up, if their populations have a closed form."""
    linear, rule = model.population.linear_model(), model.agents.rule
    return (
        equilibrium(linear.means, model.influence)
        if linear and not rule.send_every and rule.sees_shift
        else None
    )


def _busy_times(model: Model) -> np.ndarray:
    """How long one sending holds each arc's queue."""
    return queue_totals(model, message_size(model) / model.network.rates)


def _is_prompt(model: Model, round_ticks: int) -> bool:
    """Whether every message arrives within a round."""
    network = model.network
    if network.random_delays.any():
        return False
    if network.jitter is None and not network.has_queues:
        return bool((network.delays.codes <= round_ticks).all())
    delays = np.maximum(
        network.delays.times + (0 if network.jitter is None else network.jitter.times), ONE_TICK
    )
    return bool((delays + _busy_times(model) <= to_time(round_ticks) + ONE_TICK / 4).all())


def departures_from_lock_step(model: Model) -> list[Departure]:
    """Empty if the run is the recursion."""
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
    is_scheduled = network.schedule is not None
    found = {
        Departure.DELAY: round_ticks is not None and not timeless and not _is_prompt(model, round_ticks),
        Departure.UNEQUAL_SPEEDS: round_ticks is None and not timeless,
        Departure.LOSS: network.loss.any(),
        Departure.DROPOUT: network.dropout.share_down > 0,
        Departure.FAULTS: bool(model.faults),
        Departure.REUSE: agents.reuse and is_scheduled,
        Departure.PERIOD: is_scheduled and not agents.sync and round_ticks not in (None, network.period),
        Departure.MAX_STALENESS: is_scheduled and agents.max_staleness is not None,
    }
    return [departure for departure, applies in found.items() if applies]


def rule_name(section: AgentsSection) -> str:
    rule = storable(as_data(section.algorithm))
    return rule["model"] if isinstance(rule, dict) and "model" in rule else spell(rule)


def expected_duration(model: Model) -> float:
    """About how much time a run takes, if nobody waits."""
    by_steps = np.inf if model.steps is None else model.steps / update_rates(model).mean()
    return float(min(by_steps, np.inf if model.until is None else to_time(model.until)))


def expected_size(model: Model) -> dict[str, int]:
    """About how many updates, messages and logged events a run makes, if nobody waits."""
    updates = update_rates(model) * expected_duration(model)
    messages = float((updates + 1)[model.network.graph.sender] @ messages_per_update(model))
    events = updates.sum() + 2 * messages if model.recording.events == "all" else 0
    return {"updates": round(updates.sum()), "messages": round(messages), "events": round(events)}
