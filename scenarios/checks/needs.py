"""Which of its rule's needs a scenario leaves unmet, and by what."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.rules.needs import Need
from swaynet.network.graph import parts
from swaynet.network.schedules import Cycle, Matching, OnePeer
from swaynet.network.weights import WEIGHT_TOLERANCE
from swaynet.scenarios.checks.traits import departures_from_lock_step, has_unequal_speeds, speed_faults
from swaynet.scenarios.estimates.deliveries import (
    as_far_as_it_runs,
    dead_arcs,
    gone_agents,
    keeps_rounds,
    loses_messages,
    silent_shares,
)
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys import keys_that, message_droppers

_SELDOM = 0.01
_FORGOTTEN = 0.05
_TIMING = Trait.DELAYS_MESSAGES | Trait.LIMITS_CAPACITY | Trait.SLOWS_AGENTS


class Unmet(NamedTuple):
    need: Need
    causes: list[str]

    def sentence(self, rule: str) -> str:
        need = self.need
        return f"The rule {rule} needs {need.wish}. With {' and '.join(self.causes)}, {need.otherwise}."


def unmet_needs(model: Model, needs: Iterable[Need] | None = None) -> list[Unmet]:
    """Returns those of the `needs` that the model denies: by default, of its rule's own."""
    model = as_far_as_it_runs(model)
    found = [
        Unmet(need, _CAUSES[need](model)) for need in (model.agents.rule.needs if needs is None else needs)
    ]
    return [unmet for unmet in found if unmet.causes]


def _named(found: dict[str, Any]) -> list[str]:
    return [name for name, applies in found.items() if applies]


def _mixed_rounds(model: Model) -> list[str]:
    agents, in_rounds = model.agents, keeps_rounds(model)
    # Whole edges may come and go, as long as both ends miss the same round.
    both_miss = not agents.reuse and not model.network.graph.directed
    # The ends of a cut that time out hold their other neighbours up, until those time out too.
    in_step = not agents.waits
    harmless = Trait.MOVES_TARGET | Trait.FALSIFIES | (_TIMING if in_rounds else Trait.NONE)
    spared = {
        "period": True,
        "defence": True,
        "dropout": both_miss and not (agents.waits and not agents.sync),
        "faults": all(
            fault.traits in harmless
            or (Trait.CUTS_EDGES in fault.traits and both_miss and in_step and not model.has_pipes)
            for fault in model.faults
        ),
        "loss": in_rounds and not loses_messages(model),
        "delay": in_rounds,
        "unequal speeds": in_rounds,
    }
    return [label for label in departures_from_lock_step(model) if not spared.get(label)]


def _absent_edges(model: Model) -> list[str]:
    return sorted(keys_that(Trait.REMOVES_EDGES, model, likely=True)) + _absences(model)


def _absences(model: Model) -> list[str]:
    return _named({"an absence": model.faults_that(Trait.CHANGES_MEMBERS)})


def _unsteady_edges(model: Model) -> list[str]:
    recurring = any(fault.recurs for fault in model.faults_that(Trait.CUTS_EDGES))
    return _absent_edges(model) + _named({"a cut that repeats": recurring})


def _long_silences(model: Model) -> list[str]:
    length = model.agents.rule.forget_after
    if length is None or length == np.inf:
        return []
    shares = np.where(dead_arcs(model), 0, silent_shares(model, length))
    if shares.max(initial=0) <= _SELDOM:
        return []
    return [f"{model.network.graph.arc_name(int(shares.argmax()))} often silent for longer than {length:g}"]


def _missed_messages(model: Model) -> list[str]:
    late = _named({"a timeout in sync": model.agents.sync and not keeps_rounds(model)})
    return _absent_edges(model) + message_droppers(model, likely=True) + late


def _missing_paths(model: Model) -> list[str]:
    graph, alive = model.network.graph, ~dead_arcs(model)
    if len(graph.parts()) > 1:
        return ["a graph in parts"]
    if alive.all():
        return []
    living_parts = (
        len(parts(graph.count, graph.sender[alive], graph.receiver[alive])) - gone_agents(model).sum()
    )
    return _named({"lasting silences that part the graph": living_parts > 1})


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
    return _named({"these weights": excess > WEIGHT_TOLERANCE})


def _asymmetric_weights(model: Model) -> list[str]:
    network, back = model.network, model.network.graph.reverse
    differ = np.abs(network.weights - np.where(back >= 0, network.weights[back], 0)) > WEIGHT_TOLERANCE
    one_way_slots = network.graph.directed and network.uses_slots
    return _named({"these weights": differ.any(), "arcs that come and go alone": one_way_slots})


def _degrees(model: Model) -> list[str]:
    """Names the degrees that differ. Where a schedule repeats, each slot's own graph counts."""
    graph, schedule = model.network.graph, model.network.schedule
    if isinstance(schedule, Matching):
        return []
    if isinstance(schedule, Cycle) and not graph.directed:
        ends = graph.edges[schedule.edges] + graph.count * schedule.slots[:, None]
        _, which, counts = np.unique(ends.ravel(), return_inverse=True, return_counts=True)
        degrees, where = counts[which].reshape(ends.shape), " in a slot"
    else:
        both = np.column_stack([graph.degree, graph.in_degree])
        degrees, where = np.hstack([both[graph.sender], both[graph.receiver]]), ""
    uneven = degrees[np.ptp(degrees, axis=1) > 0]
    return [f"degrees from {uneven.min()} to {uneven.max()}{where}"] if len(uneven) else []


def _unequal_speeds(model: Model) -> list[str]:
    agents = model.agents
    on_average = np.ptp(agents.compute_times.means) > 0 or speed_faults(model)
    waiting_evens_out = agents.waits and (agents.timeout is None or keeps_rounds(model))
    return _named({"unequal speeds": has_unequal_speeds(model) and on_average and not waiting_evens_out})


def _unequal_step_sizes(model: Model) -> list[str]:
    step = model.agents.step_size
    by_own_count = not step.is_constant and not step.by_time
    return [*_unequal_speeds(model), 'clock = "own"'] if by_own_count and _unequal_speeds(model) else []


def _wider_influence(model: Model) -> list[str]:
    influence, matrix = model.influence, model.influence.matrix
    if matrix is None:
        reaches_others = influence.kind == "all" and model.count > 1 and influence.sensitivity.any()
    else:
        reaches_others = (influence.sensitivity * (abs(matrix).sum(axis=1) - abs(matrix.diagonal()))).any()
    return _named({f"the influence {influence.kind!r}": reaches_others})


def _long_memory(model: Model) -> list[str]:
    memory, hold = model.influence.memory, getattr(model.agents.rule, "hold", 1)
    if memory**hold <= _FORGOTTEN:
        return []
    enough = np.ceil(np.log(_FORGOTTEN) / np.log(memory))
    return [f"a memory of {memory:g}, which takes a hold of {enough:,.0f}"]


_CAUSES: dict[Need, Callable[[Model], list[str]]] = {
    Need.SAME_ROUND: _mixed_rounds,
    Need.STEADY_EDGES: _unsteady_edges,
    Need.EVERY_MESSAGE: _missed_messages,
    Need.SAME_MEMBERS: _absences,
    Need.LINKS_RETURN: _lasting_silence,
    Need.TWO_WAY_SILENCE: lambda model: _lasting_silence(model, one_way=True),
    Need.SHORT_SILENCES: _long_silences,
    Need.STRONGLY_CONNECTED: _missing_paths,
    Need.BALANCED_WEIGHTS: _unbalanced_weights,
    Need.SYMMETRIC_WEIGHTS: _asymmetric_weights,
    Need.EQUAL_SPEEDS: _unequal_speeds,
    Need.EQUAL_STEP_SIZES: _unequal_step_sizes,
    Need.EQUAL_DEGREES: _degrees,
    Need.LOCAL_INFLUENCE: _wider_influence,
    Need.SHORT_MEMORY: _long_memory,
    Need.LOSS: lambda model: _named({type(model.population).__name__: not model.population.has_loss()}),
    Need.UNDIRECTED: lambda model: _named({"network.directed": model.network.graph.directed}),
    Need.ASYNC: lambda model: _named({"sync": model.agents.sync}),
}
