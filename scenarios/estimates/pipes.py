"""How full the pipes will be, for good and while a fault holds."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from swaynet.network.pipes import UNLIMITED, Paths
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import to_time
from swaynet.scenarios.estimates.deliveries import as_far_as_it_runs
from swaynet.scenarios.estimates.loads import (
    holding_times,
    message_size,
    messages_per_update,
    repeated_tries,
    update_rates,
)
from swaynet.scenarios.faults import RATES, Fault, Setting
from swaynet.scenarios.model import Model

_MOST_FAULTS_TRIED = 20


class Loads(NamedTuple):
    """Each pipe's load, and the `paths` that give it."""

    each: Floats
    paths: Paths

    @property
    def fullest(self) -> int:
        return int(self.each.argmax())

    @property
    def most(self) -> float:
        return float(self.each.max())


def pipe_loads(model: Model, wait: float = 0.0, meanwhile: Sequence[Fault] = ()) -> Loads:
    """Estimates the share of time that each pipe is asked to be busy, under the faults that last.

    Above 1 lines grow, unless `max_wait` drops messages or waiting holds the senders back. Each update is
    followed by this `wait`, and the faults `meanwhile` hold too.
    """
    faults = [fault for fault in as_far_as_it_runs(model).faults if fault.ends is None] + list(meanwhile)
    network, graph, rates = copy.copy(model.network), model.network.graph, model.network.pipe_rates.copy()
    for given in filter(None, (fault.pipe_rates(network) for fault in faults)):
        rates[list(given)] = list(given.values())
    carries = network.has_been_present & ~_marked(faults, graph.arc_count, Setting.CUT, Setting.EDGE_ABSENCE)
    is_down = _marked(faults, graph.count, Setting.CRASH, Setting.ABSENCE)
    carries &= ~(is_down[graph.sender] | is_down[graph.receiver])
    if network.underlay:
        underlay = network.underlay = copy.copy(network.underlay)
        is_cut = _marked(faults, underlay.graph.arc_count, Setting.CABLE_CUT)
        underlay.routes = underlay.routes_without(is_cut & (underlay.reroute_after is not None))
        carries &= ~underlay.severed(underlay.routes, is_cut)
    paths, resent = network.paths(), repeated_tries(network)
    sendings = update_rates(model, wait)[graph.sender] * messages_per_update(model)
    sendings *= (1 - network.dropout.shares) * carries
    bits = (1 + resent) * message_size(model)
    with np.errstate(all="ignore"):
        loads = np.nan_to_num(paths.loads(sendings * bits, len(rates)) / rates, posinf=np.inf)
        # Pauses between tries use no pipe, but may keep a line from emptying. That counts as its own pipe's.
        narrowest = paths.extremes(np.minimum, rates, UNLIMITED)
        pauses = (resent > 0) & (network.retry_after > 0) & (sendings > 0) & (narrowest > 0)
        loads[: len(bits)][pauses] = (sendings * holding_times(network, narrowest, bits, resent))[pauses]
    return Loads(loads, paths)


def _marked(faults: Sequence[Fault], count: int, *settings: Setting) -> np.ndarray:
    """Marks the targets that these faults hold throughout with one of the `settings`."""
    marks = np.zeros(count, bool)
    for fault in faults:
        if fault.spells is None and not fault.effects.keys().isdisjoint(settings):
            marks[fault.targets] = True
    return marks


def loads_during_faults(model: Model) -> dict[int, Loads]:
    """Returns the loads while each of the first few faults holds that end, and set a rate or cut a cable."""
    passing = [
        (number, fault)
        for number, fault in enumerate(model.faults)
        if fault.effects.keys() & {*RATES, Setting.CABLE_CUT}
        and fault.ends is not None
        and (model.until is None or fault.begins < model.until)
    ]
    return {number: pipe_loads(model, meanwhile=[fault]) for number, fault in passing[:_MOST_FAULTS_TRIED]}


def queue_warning(model: Model) -> str | None:
    agents, network = model.agents, model.network
    if not model.has_pipes:
        return None
    loads = pipe_loads(model, to_time(agents.timeout or 0) if agents.waits else 0.0).each
    overloaded, worst = int((loads > 1 + 1e-9).sum()), int(loads.argmax())
    pipe, given = network.pipe_name(worst), [fault.pipe_rates(network).get(worst) for fault in model.faults]
    if loads[worst] == np.inf and 0 in given:
        return f"The {pipe} gets the rate 0 for good, so nothing gets through it from then on."
    if not overloaded or network.max_wait is not None or (agents.waits and agents.timeout is None):
        return None
    others = f" {overloaded - 1:,} more {'pipe is' if overloaded == 2 else 'pipes are'} overloaded."
    return (
        f"A queue will grow without end: the {pipe} is given {loads[worst]:.3g} times what it can carry."
        f"{others * (overloaded > 1)} Raise the rate, send less, or set network.max_wait."
    )
