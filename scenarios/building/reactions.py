"""How populations react: sensitivities, influence and memory."""

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats
from swaynet.scenarios.building.lookup import require_one_each, square_matrix
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.schema.population import Reacting, Spread


def build_influence(section: Reacting, graph: Graph, inputs: Inputs) -> Influence:
    sensitivity = _sensitivities(section, graph.count)
    if section.influence in ("local", "all"):
        return Influence(str(section.influence), sensitivity, memory=section.memory)
    from scipy import sparse

    if isinstance(section.influence, str):
        shape = (graph.count, graph.count)
        adjacency = sparse.csr_array((np.ones(graph.arc_count), graph.receiver, graph.first), shape=shape)
        reach = sparse.diags_array((graph.degree + 1.0) ** -0.5) @ (adjacency + sparse.eye_array(graph.count))
        return Influence("neighbours", sensitivity, reach.tocsr(), section.memory)
    matrix = square_matrix(section.influence, graph, inputs, "population.influence")
    return Influence("matrix", sensitivity, sparse.csr_array(matrix), section.memory)


def _sensitivities(section: Reacting, count: int) -> Floats:
    given = section.sensitivity
    if isinstance(given, Spread):
        offsets = np.linspace(-given.spread, given.spread, count) if count > 1 else np.zeros(1)
        return given.mean * (1 + offsets)
    if isinstance(given, list):
        require_one_each(given, count, "population.sensitivity")
    return np.full(count, given, float)
