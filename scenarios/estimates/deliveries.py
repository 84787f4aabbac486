"""What can be said before a run of whether its messages arrive, and in time for their round."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from swaynet.primitives.durations import Law
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK, to_ticks, to_time
from swaynet.scenarios.estimates.loads import (
    crowded_rates,
    expected_duration,
    expected_size,
    holding_times,
    message_size,
    messages_per_update,
    update_rates,
)
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model

_ROUNDING = 1e-6
_RARE_SPELL = 5  # times the mean, which under 1% of exponential spells reach
_RARE = 1e-3  # lost messages in a whole run, on average


def as_far_as_it_runs(model: Model) -> Model:
    """Returns the model without the faults that begin after the end. Those that outlast the run never end."""
    if not model.faults:
        return model
    agents, times = model.agents, model.agents.compute_times
    end = np.inf if model.until is None else model.until
    if not (agents.waits or times.random.any()):
        unhindered = to_ticks(expected_duration(model) + times.means.max())
        hindrances = model.faults_that(Trait.STOPS_AGENTS | Trait.SLOWS_AGENTS)
        end = end if any(fault.begins <= unhindered for fault in hindrances) else min(end, unhindered)
    faults = [
        replace(fault, ends=None, every=None) if (fault.ends or 0) >= end else fault
        for fault in model.faults
        if fault.begins <= end
    ]
    return replace(model, faults=faults)


def dead_arcs(model: Model) -> np.ndarray:
    """Marks the arcs over which, from some time on, no message ever arrives."""
    network, graph = model.network, model.network.graph
    dead = (network.loss == 1) | (network.dropout.after_down == 1)
    if network.schedule is not None:
        dead |= network.schedule.shares(graph) == 0
    for fault in model.faults:
        if fault.silences_for_good and not fault.is_on_cables and Trait.STOPS_AGENTS not in fault.traits:
            dead[fault.targets] = True
    dead |= _dead_by_underlay_or_pipes(model)
    for _, arcs, _ in too_short_spells(model):
        dead[arcs] = True
    gone = gone_agents(model)
    return dead | gone[graph.sender] | gone[graph.receiver]


def _dead_by_underlay_or_pipes(model: Model) -> np.ndarray:
    network, lasting = model.network, [fault for fault in model.faults if fault.ends is None]
    rates = {pipe: rate for fault in lasting for pipe, rate in fault.pipe_rates(network).items()}
    dead = np.zeros(network.graph.arc_count, bool)
    if 0 in rates.values():
        is_paused = np.isin(np.arange(len(network.pipe_rates)), [pipe for pipe in rates if not rates[pipe]])
        dead |= network.paths().sums(is_paused) > 0
    silencing = [fault for fault in lasting if fault.silences_for_good and fault.is_on_cables]
    if silencing and (underlay := network.underlay):
        is_silent, is_cut = np.zeros((2, underlay.graph.arc_count), bool)
        for fault in silencing:
            is_silent[fault.targets] = True
            is_cut[fault.targets] |= Setting.CABLE_CUT in fault.effects
        routes = underlay.routes_without(is_cut & (underlay.reroute_after is not None))
        dead |= underlay.severed(routes, is_silent)
    return dead


def too_short_spells(model: Model) -> Iterator[tuple[int, Ints, float]]:
    """Yields each repeating cut or crash that lets no transfer end on some arcs, those, and its time up."""
    network, graph = model.network, model.network.graph
    if not network.has_pipes or model.faults_that(Trait.LIMITS_CAPACITY):  # a fault may raise a rate
        return
    for number, fault in enumerate(model.faults):
        is_reached = model.until is None or fault.begins <= model.until
        if not (fault.every and fault.ends and fault.spells is None and is_reached):
            continue
        is_struck = np.zeros(graph.arc_count, bool)
        if Setting.CUT in fault.effects:
            is_struck[fault.targets] = True
        elif Setting.CRASH in fault.effects:
            is_struck = np.isin(graph.sender, fault.targets) | np.isin(graph.receiver, fault.targets)
        elif (
            Setting.CABLE_CUT in fault.effects and network.underlay and network.underlay.reroute_after is None
        ):
            is_cut = np.isin(np.arange(network.underlay.graph.arc_count), fault.targets)
            is_struck = network.underlay.severed(network.underlay.routes, is_cut)
        time_up = to_time(fault.every - (fault.ends - fault.begins))
        if len(
            arcs := np.flatnonzero(is_struck & (network.rates * (time_up + ONE_TICK) < message_size(model)))
        ):
            yield number, arcs, time_up


def gone_agents(model: Model) -> np.ndarray:
    """Marks the agents that crash and never recover."""
    gone = np.zeros(model.count, bool)
    for fault in model.faults_that(Trait.STOPS_AGENTS):
        gone[fault.targets] |= fault.silences_for_good
    return gone


def loses_messages(model: Model) -> bool:
    """Tells whether `loss` is at all likely to strike every try of some message."""
    network = model.network
    if not (network.retries and network.loss.any()):
        return bool(network.loss.any())
    chances = network.loss * network.lost_again**network.retries
    return bool(chances.max() * expected_size(model)["messages"] > _RARE)


def silent_shares(model: Model, length: float) -> Floats:
    """Estimates the share of time that each arc has been silent for `length`, faults and queues apart."""
    network, senders = model.network, model.network.graph.sender
    rates = update_rates(model)[senders] * messages_per_update(model)
    spread = np.where(network.random_delays, network.mean_delays, 0)
    # A receiver looks only when it updates.
    pace = 1 / update_rates(model)[network.graph.receiver]
    unheard = (np.floor(length / pace + _ROUNDING) + 1) * pace
    sendings = np.floor(np.maximum(unheard - spread, 0) * rates + _ROUNDING)
    passes = (1 - network.lost_again ** (1 + network.retries)) * (1 - network.dropout.after_down)
    # As if a random compute time were exponential.
    misses = np.maximum(1 - passes, model.agents.compute_times.random[senders] / np.e)
    return misses**sendings


def starved_agents(model: Model) -> np.ndarray:
    """Marks the agents that recurring crashes hardly ever leave up for as long as a step takes."""
    shortest, starved = model.agents.compute_times.each(_shortest), np.zeros(model.count, bool)
    for fault in model.faults_that(Trait.STOPS_AGENTS):
        if Setting.CHURN in fault.effects and fault.ends is None:
            time_up = _RARE_SPELL * fault.effects[Setting.CHURN].mean_good
        elif Trait.SILENCES in fault.traits and fault.every and fault.ends:
            time_up = to_time(fault.every - (fault.ends - fault.begins))
        else:
            continue
        starved[fault.targets] |= shortest[fault.targets] >= time_up
    return starved


def may_queue(model: Model) -> bool:
    """Tells whether a sending can find its link still busy with the last one."""
    if not model.has_pipes:
        return False
    times = model.agents.compute_times
    if times.random.any() or model.faults_that(Trait.LIMITS_CAPACITY | Trait.SLOWS_AGENTS):
        return True
    between = times.means[model.network.graph.sender] * max(model.agents.rule.send_every, 1)
    return bool((_longest_sendings(model) > between + ONE_TICK / 4).any())


def keeps_rounds(model: Model) -> bool:
    """Tells whether each message that arrives at all is used by the update that follows its version."""
    agents, network, times = model.agents, model.network, model.agents.compute_times
    if agents.sync and agents.timeout is None:
        return True
    if times.random.any() or may_queue(model) or model.faults_that(Trait.SLOWS_AGENTS):
        return False
    slowest = max(times.means.max(), _longest_trip(model))
    longest_wait = to_ticks(min(slowest - times.means.min(), MAX_TIME))
    if longest_wait <= 0:
        return True
    # Where no round differs from another, none lasts longer than the slowest computation or trip.
    is_steady = not (network.random_delays.any() or network.loss.any() or network.uses_slots or model.faults)
    # A message that comes just at the timeout is too late.
    return agents.sync and is_steady and longest_wait < (agents.timeout or 0)


def _longest_sendings(model: Model) -> Floats:
    network = model.network
    retries = network.retries * (network.loss > 0)
    return holding_times(network, crowded_rates(network), (1 + retries) * message_size(model), retries)


def _longest_trip(model: Model) -> float:
    network = model.network
    total = np.zeros(network.graph.arc_count)
    for setting, durations in ((Setting.DELAY, network.delays), (Setting.JITTER, network.jitter)):
        meanwhile = [_longest(fault.effects[setting]) for fault in model.faults_on(setting)]
        total += np.maximum(0 if durations is None else durations.each(_longest), max([0, *meanwhile]))
    if underlay := network.underlay:
        meanwhile = [
            _longest(fault.effects[Setting.CABLE_DELAY]) for fault in model.faults_on(Setting.CABLE_DELAY)
        ]
        cables = np.maximum(underlay.delays.each(_longest), max([0, *meanwhile]))
        may_reroute = underlay.reroute_after is not None and model.faults_on(
            Setting.CABLE_CUT, Setting.CABLE_CHURN
        )
        total += cables.sum() if may_reroute else underlay.routes.sums(cables)
    return float((np.maximum(total, ONE_TICK) + _longest_sendings(model)).max(initial=0))


def _longest(duration: float | Law) -> float:
    if not isinstance(duration, Law):
        return duration
    return max(duration.parameters) if duration.kind in ("uniform", "empirical") else np.inf


def _shortest(law: Law) -> float:
    """Returns what nearly every draw reaches."""
    if law.kind == "lognormal":
        return law.parameters[0] * np.exp(-2 * law.parameters[1])
    return {"exponential": 0.0, "pareto": law.parameters[0]}.get(law.kind, min(law.parameters))
