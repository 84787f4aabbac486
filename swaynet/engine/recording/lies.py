"""What a run's summary and table of agents say of liars and of the defence."""

from typing import Any

import numpy as np

from swaynet.engine.core.world import World
from swaynet.primitives.divergence import has_run_away
from swaynet.primitives.errors import first_few
from swaynet.scenarios.model import Model

OFTEN_STARVED = 0.05  # as a share of the judged agents' updates


def facts_of_lies(model: Model, world: World) -> dict[str, Any]:
    """Returns the names of any liars, and the count of starved updates if there is a defence."""
    facts: dict[str, Any] = {}
    if world.lies:
        facts["liars"] = [model.network.graph.names[agent] for agent in model.liars]
    if model.recording.judged is not None:
        facts["judged"] = [model.network.graph.names[agent] for agent in model.judged]
    if world.defence:
        facts["starved"] = int(model.of_judged(world.defence.guard.starved).sum())
    return facts


def columns_of_lies(model: Model, world: World) -> dict[str, Any]:
    everyone, columns = np.arange(model.count), {}
    if not model.judges_all:
        columns = {"liar": np.isin(everyone, model.liars), "judged": np.isin(everyone, model.judged)}
    return columns | ({"starved": world.defence.guard.starved} if world.defence else {})


def runaway_warnings(model: Model, world: World) -> list[str]:
    agents = world.agents
    gone = [agent for agent in np.flatnonzero(agents.is_judged == 0) if has_run_away(agents.theta[agent])]
    if not gone:
        return []
    return [
        "A decision passed 1e12 in size or is not finite, but only judged agents make a run diverge: "
        f"{first_few(f'agent {model.network.graph.names[agent]}' for agent in gone)}."
    ]


def defence_warnings(model: Model, world: World) -> list[str]:
    if not (world.defence and world.updates):
        return []
    guard, agents = world.defence.guard, world.agents
    if not guard.was_asked:
        return [f"agents.defence had no effect, because {world.rule_state.name} never called inbox.pull()."]
    starved, updates = model.of_judged(guard.starved), model.of_judged(agents.version - agents.skipped).sum()
    if starved.sum() <= OFTEN_STARVED * updates:
        return []
    worst = model.network.graph.names[model.judged[starved.argmax()]]
    return [
        f"The defence was starved in {starved.sum() / updates:.0%} of the updates, most often at agent "
        f"{worst}: they had too few messages to guard against agents.defence.liars."
    ]
