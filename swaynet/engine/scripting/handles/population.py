"""`sim.population`."""

import numpy as np
from numpy.typing import ArrayLike

from swaynet.engine.scripting.handles.base import Agents, Handle, change, chosen_learners
from swaynet.primitives.arguments import refusal
from swaynet.primitives.errors import InputError
from swaynet.scenarios.faults import Setting


class PopulationControls(Handle):
    """Changes the populations. The gap is then measured to the new stable point.

    >>> import swaynet as sw
    >>> sim = sw.Simulation(sw.load("ring").set({"steps": 3}))
    >>> sim.population.set_mean(None, 3.0)
    >>> sim.population.set_sensitivity(None, 0.5)
    >>> sim.run().summary.stable_point
    [6.0]
    """

    @change("population.set_mean")
    def set_mean(self, agents: Agents, mean: ArrayLike) -> None:
        """Sets the `mean`, a number or a vector, for these `agents`, or with None for all."""
        linear = self._session.model.population.linear_model()
        if linear is None:
            raise InputError(
                "population.set_mean: only a gaussian or pricing population has a mean. Use set_sensitivity."
            )
        self._assign(Setting.MEAN, linear.means.shape[1:], agents, mean)

    @change("population.set_sensitivity")
    def set_sensitivity(self, agents: Agents, sensitivity: float) -> None:
        """Sets the `sensitivity` for these `agents`, or with None for all."""
        self._assign(Setting.SENSITIVITY, (), agents, sensitivity)

    def _assign(self, setting: Setting, shape: tuple[int, ...], agents: Agents, given: ArrayLike) -> None:
        call = f"population.set_{setting}"
        chosen = chosen_learners(self._graph, agents, call)
        try:
            value = np.broadcast_to(np.asarray_chkfinite(given, float), shape)
        except (TypeError, ValueError, OverflowError):
            vector = f", or {shape[0]} of them" if shape > (1,) else ""
            raise refusal(given, call, f"a finite number{vector}") from None
        self._set_for_agents(setting, chosen, value, given)
        self._changed(call, None if agents is None else chosen, value)
