"""`agents.defence` as an object, and how many liars each agent guards against."""

from numbers import Integral
from typing import Any

import numpy as np

from swaynet.agents.lies.defences import Defence
from swaynet.agents.parameters import own_copy
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import refusal
from swaynet.primitives.structs import Ints
from swaynet.scenarios.lookup import each_agents_value
from swaynet.scenarios.schema.rules import CustomRule, users_instance

_KEY = "agents.defence"


def build_defence(section: Any, graph: Graph) -> tuple[Defence | None, Ints | None]:
    if section is None:
        return None, None
    if isinstance(section, CustomRule):
        defence = own_copy(users_instance(section.model, Defence, _KEY, "pull"))
        return defence, _each_agents(defence.liars, graph)
    defence = section.build()
    defence.liars = _each_agents(defence.liars, graph)
    return defence, defence.liars


def _each_agents(given: Any, graph: Graph) -> Ints | None:
    if given is None:
        return None
    liars, plain = np.zeros(graph.count, np.int64), given.tolist() if isinstance(given, np.ndarray) else given
    for agents, number, key in each_agents_value(plain, graph, f"{_KEY}.liars", None):
        if not isinstance(number, Integral) or int(number) < 0:
            raise refusal(number, key, "a whole number from 0 on")
        liars[agents] = number
    return liars
