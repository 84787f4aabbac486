"""A protocol's server: one more agent, whose edges to all the others take the place of the topology's."""

import numpy as np

from swaynet.network.graph import SERVER, Graph
from swaynet.primitives.errors import InputError
from swaynet.scenarios.building.measurements import Measured
from swaynet.scenarios.schema.network import NetworkSection
from swaynet.scenarios.settings import Settings

_OF_THE_TOPOLOGY = ("weights", "schedule", "reweight", "directed", "spare", "connected", "wired")


def with_server(base: Graph) -> Graph:
    for name in (name for name in base.names if name.casefold() == SERVER):
        raise InputError(
            f"agents.algorithm: it adds an agent named {SERVER!r}, and the graph has a node {name!r}. "
            "Rename that node."
        )
    pairs = np.column_stack([np.arange(base.count), np.full(base.count, base.count)])
    return Graph(base.count + 1, pairs, [*base.names, SERVER], has_server=True)


def for_a_server(settings: Settings, warnings: list[str]) -> Settings:
    """Returns the settings without the keys that are about the topology's edges."""
    section = settings.network
    for key in ("delay", "loss", "bandwidth"):
        if isinstance(getattr(section, key), Measured):
            raise InputError(
                f"network.{key}: it is measured between agents, and here they talk only to a server. Give a "
                "number, or make the graph the network.underlay, and give the server a place in it."
            )
    usual = {key: NetworkSection.model_fields[key].default for key in _OF_THE_TOPOLOGY}
    warnings += [
        f"network.{key} has no effect, because the server's edges take the place of the topology's."
        for key in usual
        if getattr(section, key) != usual[key] and key != "wired"
    ]
    return settings.model_copy(update={"network": section.model_copy(update=usual)})
