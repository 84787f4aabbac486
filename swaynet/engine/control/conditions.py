"""Values that faults change for a while, and scripts for good: loss, delay, a mean, and so on."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.lies.attacks import Attack
from swaynet.engine.core.world import World
from swaynet.network.dropout import Spells
from swaynet.network.traces import TRACED
from swaynet.primitives.durations import Durations, DurationTable
from swaynet.primitives.structs import Ints
from swaynet.scenarios.faults import RATES, Fault, Setting
from swaynet.scenarios.impairments import NOBODY
from swaynet.scenarios.model import Model


class _Storage(NamedTuple):
    """The arrays that hold a setting, with a row for each target. Kernels read these same arrays."""

    arrays: tuple[np.ndarray, ...]
    assign: Callable[[Any, Any], None]


class _Overrides:
    """Tells which fault sets a setting for each target: of those that hold, the last in the list.

    Faults with the same targets share a heap, so a switch costs no more for the many that overlap it.
    """

    def __init__(self, faults: list[Fault], setting: Setting, bases: list[np.ndarray]) -> None:
        self.bases = bases
        groups: dict[bytes, int] = {}
        self._group_of = {
            number: groups.setdefault(fault.targets.astype(np.int64).tobytes(), len(groups))
            for number, fault in enumerate(faults)
            if setting in fault.effects
        }
        members = [np.frombuffer(targets, np.int64) for targets in groups]
        order = np.argsort(targets := np.concatenate(members), kind="stable")
        self._targets = targets[order]
        self._groups = np.repeat(np.arange(len(groups)), [*map(len, members)])[order]
        self._heaps: list[list[int]] = [[] for _ in groups]
        self._last = np.full(len(groups), -1)
        self.holding: set[int] = set()
        self._in_heap: set[int] = set()  # one that has ended leaves its heap only when it comes to the top

    def switch(self, number: int, is_on: bool) -> None:
        heap = self._heaps[self._group_of[number]]
        if is_on:
            self.holding.add(number)
            if number not in self._in_heap:
                self._in_heap.add(number)
                heappush(heap, -number)
        else:
            self.holding.remove(number)
        while heap and -heap[0] not in self.holding:
            self._in_heap.remove(-heappop(heap))
        self._last[self._group_of[number]] = -heap[0] if heap else -1

    def winners(self, targets: Ints) -> Ints:
        """Returns the number of the fault that counts for each target, or −1."""
        first, stop = (np.searchsorted(self._targets, targets, side) for side in ("left", "right"))
        counts, winners = stop - first, np.full(len(targets), -1)
        rows = np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)
        np.maximum.at(winners, np.repeat(np.arange(len(targets)), counts), self._last[self._groups[rows]])
        return winners


class Conditions:
    """Keeps each setting at its base value, unless a fault says otherwise."""

    def __init__(self, model: Model, world: World, on_new_populations: Callable[[], None]) -> None:
        self._model, self._world, self._on_new_populations = model, world, on_new_populations
        self._overrides: dict[Setting, _Overrides] = {}
        if tracks := [fault.effects[Setting.TRACE] for fault in model.faults_on(Setting.TRACE)]:
            self.prepare(Setting.JITTER)  # a traced delay takes the same path
            world.links.leave_plain_path()
            world.links.transmitter.follow(tracks)
        if model.has_pipes:
            world.follow_rates(model.network, NOBODY)

    def switch(self, number: int, fault: Fault, is_on: bool) -> None:
        for setting in fault.effects:
            if setting not in self._overrides:
                bases = [array.copy() for array in self._storage(setting).arrays]
                self._overrides[setting] = _Overrides(self._model.faults, setting, bases)
            self._overrides[setting].switch(number, is_on)
            self._settle(setting, fault.targets)

    def set_base(self, setting: Setting, targets: Any, value: Any) -> None:
        """Sets it for these arcs or agents. A fault that sets the same thing holds until its own end."""
        self._storage(setting).assign(targets, value)
        self._rebase(setting, targets, isinstance(value, Spells))

    def take_base(self, setting: Setting, targets: Ints, other: Model) -> None:
        """Sets it for these arcs or agents to what they have in an `other` model."""
        self.prepare(setting)
        ours, theirs = _values(self._model, setting), _values(other, setting)
        if isinstance(ours, Durations):
            for owners, duration in (theirs or Durations(len(ours.codes))).groups(targets):
                self._storage(setting).assign(owners, duration)
        else:
            for array, source in zip(ours, theirs, strict=True):
                array[targets] = source[targets]
        self._rebase(setting, targets, setting is Setting.LOSS and bool(other.network.bursts.any()))

    def prepare(self, setting: Setting) -> None:
        """Makes room for a setting that the run may have been built without."""
        network, world = self._model.network, self._world
        if setting is Setting.JITTER and network.jitter is None:
            network.jitter = Durations(network.graph.arc_count)
            world.links.add_jitter(network.jitter)
        if setting is Setting.SLOWNESS and not len(world.agents.slowness):
            world.agents.slowness = np.ones(self._model.count)

    def follow_faults(self) -> None:
        """Takes up the model's list of faults again. Those that have begun must have kept their numbers."""
        for setting in {setting for fault in self._model.faults for setting in fault.effects}:
            self.prepare(setting)
        if self._model.faults_on(Setting.LOSS):
            self._world.links.leave_plain_path()
        for setting, old in self._overrides.items():
            self._overrides[setting] = _Overrides(self._model.faults, setting, old.bases)
            for number in old.holding:
                self._overrides[setting].switch(number, True)

    def _rebase(self, setting: Setting, targets: Any, is_bursty: bool) -> None:
        if is_bursty:
            self._world.links.leave_plain_path()
        storage = self._storage(setting)
        if setting in self._overrides:
            for base, array in zip(self._overrides[setting].bases, storage.arrays, strict=True):
                base[targets] = array[targets]
        self._settle(setting, np.array(targets, np.int64, ndmin=1))

    def _settle(self, setting: Setting, targets: Ints) -> None:
        if overrides := self._overrides.get(setting):
            storage, winners = self._storage(setting), overrides.winners(targets)
            for base, array in zip(overrides.bases, storage.arrays, strict=True):
                array[targets] = base[targets]
            if setting in TRACED:
                self._world.links.transmitter.overrule(TRACED.index(setting), targets, winners >= 0)
            for number in np.unique(winners[winners >= 0]):
                storage.assign(targets[winners == number], self._model.faults[number].effects[setting])
        if setting in RATES:
            network = self._model.network
            self._world.follow_rates(network, targets + network.pipes[RATES[setting]].start)
        if setting is Setting.LOSS:
            self._world.links.transmitter.may_lose = True
        if setting in (Setting.MEAN, Setting.SENSITIVITY):
            self._on_new_populations()

    def _storage(self, setting: Setting) -> _Storage:
        links, agents = self._world.links, self._world.agents
        if setting is Setting.LIE and self._world.lies:
            return _attacks(self._model, self._world.lies.attack_of)
        tables = {
            Setting.DELAY: links.delays,
            Setting.JITTER: links.jitter,
            Setting.COMPUTE_TIME: agents.compute_times,
        }
        if routes := links.transmitter.routes:
            tables[Setting.CABLE_DELAY] = routes.delays
        arrays: Any = (agents.slowness,) if setting is Setting.SLOWNESS else _values(self._model, setting)
        if setting in tables:
            return _durations(arrays, tables[setting])
        return _Storage(
            arrays, self._model.network.set_loss if setting is Setting.LOSS else arrays[0].__setitem__
        )


def _values(model: Model, setting: Setting) -> Any:
    """Returns what holds a model's setting: `Durations`, or some arrays."""
    network = model.network
    match setting:
        case Setting.LOSS:
            return network.loss, network.bursts
        case Setting.DELAY:
            return network.delays
        case Setting.JITTER:
            return network.jitter
        case Setting.COMPUTE_TIME:
            return model.agents.compute_times
        case _ if setting in RATES:
            return (network.rates_of(RATES[setting]),)
        case Setting.CABLE_DELAY if network.underlay:
            return network.underlay.delays
        case Setting.CABLE_LOSS if network.underlay:
            return (network.underlay.loss,)
        case Setting.SENSITIVITY:
            return (model.influence.sensitivity,)
    linear = model.population.linear_model()
    assert setting is Setting.MEAN and linear is not None
    return (linear.means,)


def _attacks(model: Model, attack_of: Ints) -> _Storage:
    def assign(agents: Ints, attack: Attack) -> None:
        attack_of[agents] = next(number for number, one in model.attacks.items() if one is attack)

    return _Storage((attack_of,), assign)


def _durations(durations: Durations, table: DurationTable) -> _Storage:
    def assign(owners: Any, duration: Any) -> None:
        durations.assign(owners, duration)
        table.catch_up(durations)

    return _Storage((durations.codes, durations.times), assign)
