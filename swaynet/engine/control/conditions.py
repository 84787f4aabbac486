"""Values that faults change for a while, and scripts for good: loss, delay, a mean, and so on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swaynet.engine.core.world import World
from swaynet.network.dropout import Spells
from swaynet.primitives.durations import Durations, DurationTable
from swaynet.scenarios.faults import Fault, Setting
from swaynet.scenarios.model import Model


class _Dial(NamedTuple):
    """The arrays that hold a setting, with a row for each arc or agent. Kernels read these same arrays."""

    arrays: tuple[np.ndarray, ...]
    assign: Callable[[Any, Any], None]


class Conditions:
    """What holds is the base value, unless faults say otherwise. Of those, the later in the list wins."""

    def __init__(self, model: Model, world: World, on_new_populations: Callable[[], None]) -> None:
        self._model, self._world, self._on_new_populations = model, world, on_new_populations
        self._active: dict[int, Fault] = {}
        self._bases: dict[Setting, list[np.ndarray]] = {}

    def switch(self, number: int, fault: Fault, is_on: bool) -> None:
        for setting in fault.effects:
            if setting not in self._bases:
                self._bases[setting] = [array.copy() for array in self._dial(setting).arrays]
        if is_on:
            self._active[number] = fault
        else:
            del self._active[number]
        for setting in fault.effects:
            self._settle(setting, fault.targets)

    def set_base(self, setting: Setting, targets: Any, value: Any) -> None:
        """For these arcs or agents. A fault that sets the same thing holds until its own end."""
        if setting is Setting.BANDWIDTH or isinstance(value, Spells):
            self._world.links.leave_plain_path()
        dial = self._dial(setting)
        dial.assign(targets, value)
        for base, array in zip(self._bases.get(setting, ()), dial.arrays, strict=False):
            base[targets] = array[targets]
        self._settle(setting, targets)

    def _settle(self, setting: Setting, targets: Any) -> None:
        dial = self._dial(setting)
        for base, array in zip(self._bases.get(setting, ()), dial.arrays, strict=False):
            array[targets] = base[targets]
        for _, fault in sorted(self._active.items()):
            if setting in fault.effects:
                dial.assign(fault.targets, fault.effects[setting])
        if setting is Setting.LOSS:
            self._world.links.transmitter.may_lose = True
        if setting in (Setting.MEAN, Setting.SENSITIVITY):
            self._on_new_populations()

    def _dial(self, setting: Setting) -> _Dial:
        model, network, world = self._model, self._model.network, self._world
        match setting:
            case Setting.LOSS:
                return _Dial((network.loss, network.bursts), network.set_loss)
            case Setting.DELAY:
                return _durations(network.delays, world.links.delays)
            case Setting.JITTER:
                return _durations(network.jitter, world.links.jitter)
            case Setting.COMPUTE_TIME:
                return _durations(model.agents.compute_times, world.agents.compute_times)
            case Setting.BANDWIDTH:
                return _numbers(network.bandwidth)
            case Setting.SLOWNESS:
                return _numbers(world.agents.slowness)
            case Setting.SENSITIVITY:
                return _numbers(model.influence.sensitivity)
        linear = model.population.linear_model()
        assert setting is Setting.MEAN and linear is not None
        return _numbers(linear.means)


def _numbers(array: np.ndarray) -> _Dial:
    return _Dial((array,), array.__setitem__)


def _durations(durations: Durations | None, table: DurationTable) -> _Dial:
    assert durations is not None

    def assign(owners: Any, duration: Any) -> None:
        durations.assign(owners, duration)
        table.catch_up(durations)

    return _Dial((durations.codes, durations.times), assign)
