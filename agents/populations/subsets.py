"""A population as some of its agents have it, for the points and scores of those alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import Population
from swaynet.agents.populations.classifier import Classifier
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.primitives.structs import Ints

_TAKE_AN_AGENT = ("sample", "batch_gradient", "batch_loss")


def subset_of(population: Population, agents: Ints) -> Population:
    """Returns the population whose agent i is `agents[i]`. A classifier has no points, and stays whole."""
    if isinstance(population, Classifier):
        return population
    if isinstance(population, Gaussian):
        return replace(population, means=population.means[agents])
    if isinstance(population, Logistic):
        start, stop, weights = population.start[agents], population.stop[agents], population.weights[agents]
        return replace(population, start=start, stop=stop, weights=weights)

    def renumbered(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda self, agent, *rest: method(self, int(agents[agent]), *rest)

    kind, subset = type(population), own_copy(population)
    own = [
        name for name in _TAKE_AN_AGENT if getattr(kind, name, None) is not getattr(Population, name, None)
    ]
    # The points that it states are those of all its agents.
    body = {name: renumbered(getattr(kind, name)) for name in own} | {"stable_point": None, "optimum": None}
    object.__setattr__(subset, "__class__", type(kind.__name__, (kind,), body))
    return subset
