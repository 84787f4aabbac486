"""A scenario without what names the server, for a sweep's cells that have none."""

from typing import Any

from swaynet.network.graph import SERVER
from swaynet.scenarios.building.agents import build_protocol
from swaynet.scenarios.building.model import build
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.lookup import NoServer
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.schema.validation import as_data


def unless_it_has_a_server(scenario: Scenario) -> Change:
    """Returns the change that takes the server's name out, if that names nobody."""
    settings, change = scenario.settings, Change()
    for key, inner in (("uplink", "agents"), ("downlink", "agents"), ("underlay", "place")):
        table = getattr(getattr(settings.network, key), inner, None)
        if isinstance(table, dict) and any(map(_is_server, table)):
            change[f"network.{key}.{inner}"] = {name: table[name] for name in table if not _is_server(name)}
    for key, rows in (
        ("network.links", as_data(settings.network.links)),
        ("faults", as_data(settings.faults)),
    ):
        if (kept := list(filter(None, map(_without_server, rows)))) != rows:
            change[key] = kept
    protocol = build_protocol(settings.agents) if change else None
    if not change or (protocol and protocol.has_server):
        return {}
    try:
        build(scenario)  # a node of the graph may have that name
    except NoServer:
        return change
    return {}


def _without_server(row: dict[str, Any]) -> dict[str, Any] | None:
    """Returns a fault or a row of links, or None if it names nobody else."""
    kept = dict(row)
    for key in row.keys() & {"agents", "sender", "receiver", "edges", "groups"}:
        items = row[key] if isinstance(row[key], list) else [row[key]]
        if key == "groups":
            left = [rest for group in items if (rest := [one for one in group if not _is_server(one)])]
        else:
            left = [one for one in items if not any(map(_is_server, one if isinstance(one, list) else [one]))]
        if left != items:
            if len(left) < (2 if key == "groups" else 1):
                return None
            kept[key] = left
    return kept


def _is_server(name: object) -> bool:
    return isinstance(name, str) and name.strip().casefold() == SERVER
