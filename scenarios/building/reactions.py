"""How populations react: sensitivities, influence and memory."""

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import each_agents_value, square_matrix
from swaynet.scenarios.populations.base import PopulationSection, Spread


def build_influence(section: PopulationSection, graph: Graph, inputs: Inputs) -> Influence:
    sensitivity = _sensitivities(section, graph)
    if section.influence in ("local", "all"):
        return Influence(str(section.influence), sensitivity, memory=section.memory)
    from scipy import sparse

    if isinstance(section.influence, str):
        shape = (graph.count, graph.count)
        adjacency = sparse.csr_array(
            (np.ones(graph.arc_count), graph.inbox_sender, graph.first_inbox), shape=shape
        )
        reach = sparse.diags_array((graph.in_degree + 1.0) ** -0.5) @ (
            adjacency + sparse.eye_array(graph.count)
        )
        return Influence("neighbours", sensitivity, reach.tocsr(), section.memory)
    matrix = square_matrix(section.influence, graph, inputs, "population.influence")
    return Influence("matrix", sensitivity, sparse.csr_array(matrix), section.memory)


def _sensitivities(section: PopulationSection, graph: Graph) -> Floats:
    values, usual = np.empty(graph.count), type(section).model_fields["sensitivity"].default
    for agents, given, _ in each_agents_value(section.sensitivity, graph, "population.sensitivity", usual):
        if isinstance(given, Spread):
            offsets = np.linspace(-given.spread, given.spread, graph.count) if graph.count > 1 else 0
            given = given.mean * (1 + offsets)
        values[agents] = given
    return values
