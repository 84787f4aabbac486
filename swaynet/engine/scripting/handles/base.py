"""What all controls share: reading their arguments, and noting what they change."""

import functools
from collections.abc import Callable, Iterable
from operator import index
from typing import Any, SupportsIndex, TypeVar, cast

import numpy as np
from pydantic import TypeAdapter, ValidationError

from swaynet.agents.rules.needs import Need
from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.read_only import ReadOnly
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import in_python_types, refusal
from swaynet.scenarios.checks.consistency import refuse_absence
from swaynet.scenarios.checks.needs import Unmet
from swaynet.scenarios.checks.traits import rule_name
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.lookup import find_agent, find_learners
from swaynet.scenarios.schema.validation import as_input_error
from swaynet.scenarios.schema.values import Duration

AgentRef = SupportsIndex | str
Agents = AgentRef | Iterable[AgentRef] | Iterable[bool] | None
Method = TypeVar("Method", bound=Callable[..., None])
CHANGES: set[str] = set()
DURATION: TypeAdapter[Any] = TypeAdapter(Duration)


def change(call: str) -> Callable[[Method], Method]:
    """Marks a method that changes the run, and that a stored run may name."""
    CHANGES.add(call)

    def guarded(method: Method) -> Method:
        @functools.wraps(method)
        def changing(self: Any, *arguments: Any, **options: Any) -> None:
            with self._session.open_to(call):
                method(self, *arguments, **options)

        return cast(Method, changing)

    return guarded


class Handle(ReadOnly):
    def __init__(self, session: Session) -> None:
        self._session, self._world, self._graph = session, session.world, session.model.network.graph

    def _admit_absence(self, call: str, sets_theta: bool = False) -> None:
        """Refuses, or warns of, what an absence in the scenario would."""
        model = self._session.model
        refuse_absence(model, call, sets_theta)
        if Need.SAME_MEMBERS in model.agents.rule.needs:
            warning = Unmet(Need.SAME_MEMBERS, ["an absence"]).sentence(rule_name(model.filled_in))
            model.remarks.warnings += [] if warning in model.remarks.warnings else [warning]

    def _changed(self, call: str, *arguments: Any) -> None:
        """Notes a change, with the arguments by which the same call makes it again."""
        self._session.note_change(call, in_python_types(arguments))

    def _set_for_agents(self, setting: Setting, agents: list[int], value: Any, given: Any) -> None:
        self._session.faults.conditions.set_base(setting, agents, value)
        for agent in agents:
            self._session.log.add(self._world.now, f"set_{setting}", agent, details={setting: given})


def one_agent(graph: Graph, agent: Any, call: str) -> int:
    plain = in_python_types(agent)
    if isinstance(plain, bool) or not isinstance(plain, SupportsIndex | str):
        raise refusal(agent, call, "an agent's index or name")
    return find_agent(graph.names, graph.index_of, plain if isinstance(plain, str) else index(plain), call)


def chosen_agents(graph: Graph, agents: Any, call: str) -> list[int]:
    """Returns the indices for one agent, several, a mask with True or False for each, or None for all."""
    if agents is None:
        return list(range(graph.count))
    plain = in_python_types(agents)
    is_several = isinstance(plain, Iterable) and not isinstance(plain, str | bytes)
    listed = [*map(in_python_types, plain)] if is_several else [plain]
    if not any(isinstance(agent, bool) for agent in listed):
        return [one_agent(graph, agent, call) for agent in listed]
    if len(listed) != graph.count or not all(isinstance(flag, bool) for flag in listed):
        raise refusal(
            agents, call, f"indices, names, or a mask of True or False for all {graph.count} agents"
        )
    return np.flatnonzero(listed).tolist()


def chosen_learners(graph: Graph, agents: Any, call: str) -> list[int]:
    """Returns the same without a server: None leaves it out, and to name it is refused."""
    return find_learners(graph, None if agents is None else chosen_agents(graph, agents, call), call).tolist()


def checked(adapter: TypeAdapter[Any], value: Any, call: str) -> Any:
    """Validates a value as it would be in a scenario."""
    try:
        return adapter.validate_python(in_python_types(value))
    except ValidationError as error:
        raise as_input_error(error, call) from None
