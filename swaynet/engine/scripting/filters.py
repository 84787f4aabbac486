"""What `sim.on` is asked to wait for. A filter that can never match is refused."""

from collections.abc import Mapping
from typing import Any

from swaynet.engine.scripting.handles.base import chosen_agents
from swaynet.network.graph import Graph
from swaynet.network.transmission import DROP_REASONS
from swaynet.primitives.arguments import as_choice, as_number, in_python_types, refusal
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.buffer import FULL_SCHEMA, PROTOCOL_COLUMNS, WAIT_REASONS, EventKind
from swaynet.records.frames import tag_text

_AGENTS = ("agent", "sender", "receiver", "waited_for")


def wanted_values(
    graph: Graph, kinds: Mapping[str, EventKind], event: Any, filters: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Returns the event's name, and for each column the values that will do."""
    if not isinstance(event, str):
        raise refusal(event, "on", 'the name of an event, such as "deliver"')
    name = event.casefold() if event.casefold() in kinds else event
    wanted: dict[str, Any] = {}
    labels = PROTOCOL_COLUMNS if "wait" in kinds else ()
    for column, value in filters.items():
        if (kind := kinds.get(name)) and column not in (*kind.columns, "time", "tick", *labels):
            raise InputError(
                f"on: {name!r} events cannot be picked by {column}. {suggest(column, kind.columns)}"
            )
        if column in _AGENTS and (name in kinds or column == "agent" or name.startswith("set_")):
            wanted[column] = set(chosen_agents(graph, value, f"on: {column}"))
            continue
        if kind and column == "tag":
            wanted[column] = [*map(tag_text, value if isinstance(value, list | set | range) else [value])]
            continue
        plain = in_python_types(value)
        values = list(plain) if isinstance(plain, list | set | range) else [plain]
        wanted[column] = [_checked(column, one) for one in values] if kind else values
    return name, wanted


def _checked(column: str, value: Any) -> Any:
    if column == "reason":
        return as_choice(value, "on: reason", (*DROP_REASONS, *WAIT_REASONS))
    if FULL_SCHEMA[column].is_numeric():
        as_number(value, f"on: {column}")
    elif value not in (True, False):
        raise refusal(value, f"on: {column}", "True or False")
    return value
