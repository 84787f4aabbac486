"""The base graph of a scenario, from a named topology, an edge list, a file or a trace."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.network.graph import Graph, natural_key
from swaynet.network.topologies import FAMILIES
from swaynet.primitives.draws import TOPOLOGY, generator
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_AGENTS, MAX_EDGES, refuse_above
from swaynet.primitives.wording import counted
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.quantities import Quantities, read_attribute
from swaynet.scenarios.files.traces import Trace, read_trace
from swaynet.scenarios.lookup import find_agent
from swaynet.scenarios.schema.network import (
    EdgeList,
    GivenGraph,
    GraphFile,
    MeasuredMatrix,
    NamedTopology,
    Plain,
    TraceSchedule,
)
from swaynet.scenarios.schema.values import InlineMatrix, MatrixFile
from swaynet.scenarios.settings import Settings

_KEY = "network.topology"


def trace_of(schedule: TraceSchedule, inputs: Inputs) -> Trace:
    return inputs.load(read_trace, schedule, "network.schedule")


def given_graph(settings: Settings, inputs: Inputs) -> GraphRecords | None:
    """Returns the nodes and edges that the scenario lists or a file holds. None for a named topology."""
    topology, schedule = settings.network.topology, settings.network.schedule
    source: GivenGraph
    trace = None
    if isinstance(schedule, TraceSchedule):
        if topology != Plain(kind="ring"):
            inputs.warnings.append(f"{_KEY} has no effect: a trace's contacts are the graph.")
        trace = trace_of(schedule, inputs)
        records, source = trace.graph, schedule
        origin = f"The trace (it lasts {trace.duration / schedule.window:,.4g} windows)"
    elif isinstance(topology, GraphFile):
        records, source, origin = inputs.load(read_graph, topology, _KEY), topology, Path(topology.file).name
    elif isinstance(topology, EdgeList):
        records, source, origin = listed_graph(topology, settings.agents.count, _KEY), topology, _KEY
    else:
        return None
    records = simple_graph(records, source, settings.network.directed, origin, _KEY, inputs, trace)
    if settings.agents.count not in (None, len(records.names)):
        raise InputError(
            f"agents.count: {settings.agents.count}, but the graph has {len(records.names)} nodes. "
            f"Leave the key out, or set it to {len(records.names)}."
        )
    return records


def simple_graph(
    records: GraphRecords,
    source: GivenGraph,
    directed: bool | None,
    origin: str,
    key: str,
    inputs: Inputs,
    trace: Trace | None = None,
) -> GraphRecords:
    """Checks a given graph, notes how it was read, and returns what is kept. None cannot be `directed`."""
    if not records.names:
        raise InputError(f"{origin}: the graph has no nodes. Give it at least one.")
    refuse_above(MAX_AGENTS, len(records.names), origin, "nodes", "Use a smaller graph.")
    if records.directed and not source.symmetrize and not directed:
        one_way = "" if directed is None else "network.directed = true to keep them one-way, or "
        _require_paired(records, origin, f"Set {one_way}{key}.symmetrize = true")
    if directed and source.symmetrize:
        records = replace(records, directed=False)
    graph = Graph(len(records.names), arcs_of(records, bool(directed)), directed=bool(directed))
    refuse_above(MAX_EDGES, len(graph.edges), origin, "edges", "Use a sparser graph.")
    inputs.notes += _graph_notes(records, graph, origin, trace)
    if source.largest_component:
        records = _restricted(records, graph.parts()[0])
        inputs.notes.append(f"Kept the largest part: {len(records.names):,} of {graph.count:,} nodes.")
    return records


def arcs_of(records: GraphRecords, directed: bool) -> np.ndarray:
    """Returns the pairs.

    In a directed graph, those of a source that says that it is undirected go both ways.
    """
    both_ways = directed and records.directed is False
    return np.concatenate([records.pairs, records.pairs[:, ::-1]]) if both_ways else records.pairs


def matrix_names(settings: Settings, inputs: Inputs) -> list[str] | None:
    """Returns the names that a matrix gives the agents of a named topology, if the scenario has one."""
    network = settings.network
    for key, source in (
        (f"network.{name}", getattr(network, name)) for name in ("delay", "weights", "bandwidth", "loss")
    ):
        if isinstance(source, InlineMatrix):
            return [str(agent) for agent in range(len(source.matrix))]
        if isinstance(source, MeasuredMatrix | MatrixFile):
            matrix = inputs.load(read_matrix, source, key)
            return matrix.labels or [str(agent) for agent in range(len(matrix.values))]
    return None


def expected_edges(topology: NamedTopology, count: int) -> float:
    edges = FAMILIES[topology.kind].edges(count, **_parameters(topology))
    refuse_above(MAX_EDGES, edges, _KEY, "edges", "Use fewer agents or a sparser topology.")
    return edges


def named_pairs(topology: NamedTopology, count: int, seed: int, directed: bool) -> np.ndarray:
    parameters = _parameters(topology)
    if count % parameters.get("rows", 1):
        raise InputError(
            f"{_KEY}.rows: {count} agents do not fill {parameters['rows']} rows. Use a divisor of {count}."
        )
    for name in ("degree", "m"):
        if parameters.get(name, 0) >= count:
            raise InputError(f"{_KEY}.{name}: {parameters[name]} is too many for {count} agents. Use fewer.")
    if parameters.get("degree", 0) * (1 if topology.kind == "small-world" else count) % 2:
        raise InputError(f"{_KEY}.degree: no such graph of {count} agents exists. Use an even degree.")
    own_seed = getattr(topology, "seed", None)
    graph_seed = int(generator(seed if own_seed is None else own_seed, TOPOLOGY).integers(2**32))
    family = FAMILIES[topology.kind]
    pairs = family.pairs(count, graph_seed, **parameters).reshape(-1, 2)
    return np.concatenate([pairs, pairs[:, ::-1]]) if directed and not family.is_one_way else pairs


def _parameters(topology: NamedTopology) -> dict[str, Any]:
    return {name: value for name, value in topology if name not in ("kind", "seed")}


def listed_graph(topology: EdgeList, count: int | None, key: str) -> GraphRecords:
    ends = [end for edge in topology.edges for end in edge]
    named = {end for end in ends if isinstance(end, str)}
    if topology.nodes is not None:
        names = topology.nodes
    elif not named:
        count = count or max(map(int, ends), default=-1) + 1
        refuse_above(MAX_AGENTS, count, f"{key}.edges", "agents", "Number the agents from 0, without gaps.")
        names = [str(agent) for agent in range(count)]
    elif all(isinstance(end, str) for end in ends):
        names = sorted(named, key=natural_key)
    else:
        raise InputError(f"{key}.edges: indices and names are mixed. Use one or the other.")
    index_of = {name: index for index, name in enumerate(names)}
    if len(index_of) < len(names):
        raise InputError(f"{key}.nodes: two nodes have the same name. Give each its own.")
    pairs = np.array([find_agent(names, index_of, end, f"{key}.edges") for end in ends], np.int64).reshape(
        -1, 2
    )
    given = topology.edge_attributes or {}
    coordinates = None if topology.coordinates is None else np.array(topology.coordinates)
    if any(len(values) != len(pairs) for values in given.values()):
        raise InputError(f"{key}.edge_attributes: a list has the wrong length. Give a value for each edge.")
    if coordinates is not None and len(coordinates) != len(names):
        raise InputError(f"{key}.coordinates: the list has the wrong length. Give a pair for each node.")
    attributes = {
        name: read_attribute(name, values, lambda row: f"{key}.edges.{row}")
        or Quantities(np.full(len(pairs), np.nan))
        for name, values in given.items()
    }
    return GraphRecords(names, pairs, topology.directed, attributes, coordinates)


def _require_paired(records: GraphRecords, origin: str, remedy: str) -> None:
    count = len(records.names)
    unpaired = records.pairs[~np.isin(records.pairs @ [1, count], records.pairs @ [count, 1])]
    if len(unpaired):
        examples = first_few((f"{records.names[one]}→{records.names[other]}" for one, other in unpaired), 3)
        raise InputError(
            f"{origin}: the graph is directed, and these edges have no way back: {examples}. "
            f"{remedy} to use every edge in both directions."
        )


def _graph_notes(records: GraphRecords, graph: Graph, origin: str, trace: Trace | None) -> list[str]:
    """Returns the note on a graph's size and how it was read.

    A scenario's own list gets one only if it changed.
    """
    arcs_each = 2 if graph.directed and records.directed is False else 1
    merged = records.merged(None if trace else len(graph.edges) // arcs_each)
    contacts = f"{len(records.pairs):,} contacts, " if trace else ""
    parts = [f"{contacts}{graph.count:,} nodes, {len(graph.edges):,} {'arcs' if graph.directed else 'edges'}"]
    if merged["repeat"]:
        parts.append(f"merged {counted(merged['repeat'], 'repeated edge')}")
    if merged["self-loop"]:
        parts.append(f"dropped {counted(merged['self-loop'], 'self-loop')}")
    reading = (trace or records).describe(merged if records.one_to_a_line else None)
    return [f"{origin}: {'; '.join(parts)}. {reading}".strip()] if reading or len(parts) > 1 else []


def _restricted(records: GraphRecords, nodes: np.ndarray) -> GraphRecords:
    inside = np.isin(records.pairs[:, 0], nodes)
    return replace(
        records,
        names=[records.names[node] for node in nodes],
        pairs=np.searchsorted(nodes, records.pairs[inside]),
        edge_attributes={name: values[inside] for name, values in records.edge_attributes.items()},
        coordinates=None if records.coordinates is None else records.coordinates[nodes],
        nodes=records.nodes and [records.nodes[node] for node in nodes],
    )
