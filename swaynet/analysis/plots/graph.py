"""The graph, with nodes by say and edges by loss."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patheffects import withStroke

from swaynet.analysis.evidence import Evidence
from swaynet.analysis.plots.style import RED, axes, literal
from swaynet.analysis.reading import dropped_shares
from swaynet.network.graph import Graph
from swaynet.primitives.limits import refuse_above
from swaynet.primitives.structs import FloatRows
from swaynet.records.run import RunLike, open_run

_MOST_DRAWN = 200_000
_MOST_NAMED = 45
_MOST_REFINED = 200
_PIVOTS = 40
_LOSS = LinearSegmentedColormap.from_list("loss", ["#C4C4C4", RED, "#3D1A00"])


def plot_graph(run: RunLike, ax: Axes | None = None, *, say: Sequence[float] | None = None) -> Axes:
    """Nodes by say, where `explain` gives it. Each half of an edge shows the loss on the way to its end."""
    evidence = Evidence(open_run(run))
    graph = evidence.graph
    refuse_above(
        _MOST_DRAWN, graph.count + len(graph.edges), "graph", "nodes and edges", "Plot a smaller network."
    )
    if say is None and evidence.credit is not None:
        say = evidence.credit.say.tolist()
    ax, places, crowded = axes(ax, "", ""), layout(graph), graph.count > 150
    lost = dropped_shares(evidence.run)
    halves = np.stack([(places[graph.sender] + places[graph.receiver]) / 2, places[graph.receiver]], axis=1)
    width = min(max(14 / np.sqrt(graph.arc_count + 1), 0.3), 2.0)
    edges = LineCollection(
        list(halves),
        array=lost,
        cmap=_LOSS,
        norm=Normalize(0, 1),
        linewidths=width * (1 + 1.5 * lost),
        zorder=1,
        rasterized=crowded,
    )
    ax.add_collection(edges)
    area = min(max(2500 / graph.count, 5), 260)
    if say is None:
        ax.scatter(places[:, 0], places[:, 1], s=area, color="0.45", zorder=2)
    else:
        shares = np.asarray(say) * graph.count
        nodes = ax.scatter(
            places[:, 0],
            places[:, 1],
            s=area * np.clip(shares, 0.2, 4),
            c=shares,
            cmap=colormaps["viridis"],
            norm=Normalize(0, max(2, shares.max())),
            zorder=2,
            linewidths=0,
            rasterized=crowded,
        )
        ax.figure.colorbar(nodes, ax=ax, shrink=0.8, label="say, where 1 is an equal share")
    ax.figure.colorbar(edges, ax=ax, shrink=0.8, label="share dropped on the way to this end")
    for name, place in zip(graph.names, places, strict=True) if graph.count <= _MOST_NAMED else ():
        offset = (0, np.sqrt(area) / 2 + 4)
        ax.annotate(
            literal(name, 18),
            place,
            offset,
            textcoords="offset points",
            ha="center",
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
            fontsize=9 if graph.count < 15 else 6.5,
        )
    ax.set(aspect="equal", adjustable="datalim")
    ax.margins(0.1)
    ax.set_axis_off()
    return ax


def layout(graph: Graph) -> FloatRows:
    """Classical scaling of the hop counts to a few pivots (Brandes and Pich, 2006), refined if small."""
    import networkx as nx
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    count = graph.count
    if count <= 3 or (
        (graph.degree == 2).all() and (graph.arcs(np.arange(count - 1), np.arange(1, count)) >= 0).all()
    ):
        angles = 2 * np.pi * np.arange(count) / count
        return np.column_stack([np.sin(angles), np.cos(angles)])
    adjacency = csr_array((np.ones(graph.arc_count), graph.receiver, graph.first), shape=(count, count))
    rng = np.random.default_rng(0)
    pivots = np.arange(count) if count <= _MOST_REFINED else rng.choice(count, _PIVOTS, replace=False)
    hops = shortest_path(adjacency, unweighted=True, indices=pivots).T
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 2
    squares = hops**2 - (hops**2).mean(axis=0)
    vectors, sizes, _ = np.linalg.svd(squares - squares.mean(axis=1, keepdims=True), full_matrices=False)
    places = vectors[:, :2] * np.sqrt(sizes[:2])
    # Nodes with the same neighbours would otherwise lie on top of each other.
    places += rng.normal(size=places.shape) * 0.01 * np.abs(places).max()
    if count > _MOST_REFINED:
        return places
    distances = {agent: dict(enumerate(row)) for agent, row in enumerate(hops)}
    refined = nx.kamada_kawai_layout(nx.empty_graph(count), distances, dict(enumerate(places)))
    return np.array([refined[agent] for agent in range(count)])
