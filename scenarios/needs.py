"""Which of its rule's needs a scenario leaves unmet, and by what."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.rules.needs import Need
from swaynet.network.schedules import Cycle, OnePeer
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.model import Model
from swaynet.scenarios.traits import Departure, departures_from_lock_step, has_unequal_speeds

_TOLERANCE = 1e-6


class Unmet(NamedTuple):
    need: Need
    causes: list[str]

    def sentence(self, rule: str) -> str:
        need = self.need
        return f"The rule {rule} needs {need.wish}. With {' and '.join(self.causes)}, {need.otherwise}."


def unmet_needs(model: Model, needs: Iterable[Need] | None = None) -> list[Unmet]:
    """By default, of the rule's own `needs`."""
    found = [
        Unmet(need, _CAUSES[need](model))
        for need in declared(model.agents.rule.needs if needs is None else needs)
    ]
    return [unmet for unmet in found if unmet.causes]


def declared(needs: Any) -> list[Need]:
    """A rule from before there were needs may use the attribute for something else."""
    return [need for need in needs if isinstance(need, Need)] if isinstance(needs, list | tuple | set) else []


def _named(found: dict[str, Any]) -> list[str]:
    return [name for name, applies in found.items() if applies]


def _mixed_rounds(model: Model) -> list[str]:
    agents = model.agents
    # Whole edges may come and go, as long as both ends miss the same round.
    in_rounds = agents.sync or agents.compute_times.common_ticks is not None
    both_miss = in_rounds and not agents.reuse and not model.network.graph.directed
    is_patient = agents.sync and agents.timeout is None
    harmless = {Setting.MEAN, Setting.SENSITIVITY, *[Setting.CUT] * both_miss}
    harmless |= {Setting.DELAY, Setting.JITTER, Setting.BANDWIDTH, Setting.SLOWNESS} if is_patient else set()
    spared = {
        Departure.PERIOD: True,
        Departure.DROPOUT: both_miss,
        Departure.FAULTS: all(fault.effects.keys() <= harmless for fault in model.faults),
        Departure.DELAY: is_patient,
        Departure.UNEQUAL_SPEEDS: is_patient,
    }
    return [departure.label for departure in departures_from_lock_step(model) if not spared.get(departure)]


def _missed_messages(model: Model) -> list[str]:
    agents, network = model.agents, model.network
    late = {Departure.DELAY, Departure.UNEQUAL_SPEEDS} & set(departures_from_lock_step(model))
    delaying = model.faults_on(Setting.DELAY, Setting.JITTER, Setting.BANDWIDTH, Setting.SLOWNESS)
    return _named(
        {
            "a schedule": network.schedule is not None,
            "loss": network.loss.any(),
            "dropout": network.dropout.share_down > 0,
            "max_wait": network.max_wait is not None and model.has_queues,
            "faults": any(fault.drops_messages for fault in model.faults),
            "a timeout in sync": agents.sync and agents.timeout is not None and (late or delaying),
        }
    )


def dead_arcs(model: Model) -> np.ndarray:
    """Those over which, from some time on, no message ever arrives."""
    network, graph = model.network, model.network.graph
    dead = (network.loss == 1) | (network.dropout.after_down == 1)
    if network.schedule is not None:
        dead |= network.schedule.shares(graph) == 0
    for fault in model.faults:
        if fault.silences_for_good and fault.crashes:
            dead |= np.isin(graph.sender, fault.targets) | np.isin(graph.receiver, fault.targets)
        elif fault.silences_for_good:
            dead[fault.targets] = True
    return dead


def _lasting_silence(model: Model, one_way: bool = False) -> list[str]:
    dead, graph = dead_arcs(model), model.network.graph
    if one_way:
        dead = dead & ~(dead[graph.reverse] & (graph.reverse >= 0))
    arcs = np.flatnonzero(dead)
    others = f" and {len(arcs) - 1:,} more" if len(arcs) > 1 else ""
    return [f"{graph.arc_name(arcs[0])}{others} silent for good"] if len(arcs) else []


def _unbalanced_weights(model: Model) -> list[str]:
    network, graph = model.network, model.network.graph
    schedule, arcs, weights = network.schedule, np.arange(graph.arc_count), network.weights
    slots: Any = 0
    if graph.directed and isinstance(schedule, Cycle):
        arcs, slots = schedule.edges, np.unique(schedule.slots, return_inverse=True)[1]
        weights = schedule.slot_weights(graph) if network.reweight else weights[arcs]
    elif isinstance(schedule, OnePeer):
        if np.ptp(graph.degree):
            return ["one-peer slots of unequal lengths"]
        slots, weights = schedule.ranks(graph), np.ones(len(arcs)) if network.reweight else weights
    elif network.reweight:
        return []
    ends = np.concatenate(
        [graph.sender[arcs] + graph.count * slots, graph.receiver[arcs] + graph.count * slots]
    )
    places = np.unique(ends, return_inverse=True)[1] if np.ndim(slots) else ends
    excess = np.abs(np.bincount(places, np.concatenate([weights, -weights]))).max(initial=0)
    return _named({"these weights": excess > _TOLERANCE})


def _asymmetric_weights(model: Model) -> list[str]:
    network, back = model.network, model.network.graph.reverse
    differ = np.abs(network.weights - np.where(back >= 0, network.weights[back], 0)) > _TOLERANCE
    one_way_slots = network.graph.directed and network.uses_slots
    return _named({"these weights": differ.any(), "arcs that come and go alone": one_way_slots})


def _degrees(model: Model) -> list[str]:
    degrees = np.concatenate([model.network.graph.degree, model.network.graph.in_degree])
    return _named({f"degrees from {degrees.min()} to {degrees.max()}": np.ptp(degrees)})


_CAUSES: dict[Need, Callable[[Model], list[str]]] = {
    Need.SAME_ROUND: _mixed_rounds,
    Need.EVERY_MESSAGE: _missed_messages,
    Need.LINKS_RETURN: _lasting_silence,
    Need.TWO_WAY_SILENCE: lambda model: _lasting_silence(model, one_way=True),
    Need.STRONGLY_CONNECTED: lambda model: _named({"a graph in parts": len(model.network.graph.parts()) > 1}),
    Need.BALANCED_WEIGHTS: _unbalanced_weights,
    Need.SYMMETRIC_WEIGHTS: _asymmetric_weights,
    Need.EQUAL_SPEEDS: lambda model: _named(
        {"unequal speeds": has_unequal_speeds(model) and not model.agents.sync}
    ),
    Need.EQUAL_DEGREES: _degrees,
    Need.UNDIRECTED: lambda model: _named({"network.directed": model.network.graph.directed}),
    Need.ASYNC: lambda model: _named({"sync": model.agents.sync}),
}
