"""The graph, with nodes by say and edges by loss, delay or queue."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patheffects import withStroke

from swaynet.network.graph import Graph
from swaynet.plots.style import RED, axes, escaped
from swaynet.primitives.arguments import as_choice
from swaynet.primitives.limits import refuse_above
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.records.run import Run, RunLike, open_run
from swaynet.tables.credit import credit_of
from swaynet.tables.links import TIME_IN_LINE, transit_times
from swaynet.tables.reading import dropped_shares, graph_of, liars_of

MOST_DRAWN = 200_000
_MOST_ARROWS = 5000
_MOST_NAMED = 45
_MOST_REFINED = 200
_PIVOTS = 40
HARM = LinearSegmentedColormap.from_list("harm", ["#C4C4C4", RED, "#3D1A00"])


def plot_graph(
    run: RunLike, ax: Axes | None = None, *, say: Sequence[float] | None = None, colour: str = "loss"
) -> Axes:
    """Draws the graph, with nodes by say and edges by loss, delay or queue, for up to 200,000 of both.

    The half of an edge at a node shows the way to it. Up to 5,000 one-way arcs get arrows.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        say: each agent's share of the influence on the result. By default it comes from the log.
        colour: "loss", the "delay" from sending to arrival, or the wait in the "queue" alone.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_graph(run, Figure().subplots(), colour="delay").figure.axes[-1].get_ylabel()
    'mean delay on the way to this end'
    """
    opened = open_run(run)
    graph = graph_of(opened)
    refuse_above(
        MOST_DRAWN, graph.count + len(graph.edges), "graph", "nodes and edges", "Plot a smaller network."
    )
    values, top, caption = _arc_values(opened, as_choice(colour, "colour", ("loss", "delay", "queue")))
    if say is None and (credit := credit_of(opened, graph)) is not None:
        say = credit.say.tolist()
    ax, places, crowded = axes(ax, "", ""), layout(graph), graph.count > 150
    edges = draw_arcs(ax, graph, places, values, top)
    edges.set_rasterized(crowded)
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
    if len(liars := liars_of(opened)):
        ax.scatter(
            places[liars, 0], places[liars, 1], s=1.5 * area, marker="X", color=RED, zorder=3, label="liar"
        )
        ax.legend(loc="upper left", frameon=False, markerscale=min(8 / area**0.5, 2))
    ax.figure.colorbar(edges, ax=ax, shrink=0.8, label=f"{caption} on the way to this end")
    name_nodes(ax, graph, places, range(graph.count) if graph.count <= _MOST_NAMED else (), area)
    return ax


def name_nodes(ax: Axes, graph: Graph, places: FloatRows, agents: Iterable[int], area: float) -> None:
    """Writes these agents' names above their nodes, and frames the graph without axes."""
    for agent in agents:
        ax.annotate(
            escaped(graph.names[agent], 18),
            tuple(places[agent]),
            (0, np.sqrt(area) / 2 + 4),
            textcoords="offset points",
            ha="center",
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
            fontsize=9 if graph.count < 15 else 6.5,
        )
    ax.set(aspect="equal", adjustable="datalim")
    ax.margins(0.1)
    ax.set_axis_off()


def _arc_values(run: Run, colour: str) -> tuple[Floats, float, str]:
    """Returns the value by which each arc is coloured, the top of their scale, and their name."""
    if colour == "loss":
        return dropped_shares(run), 1.0, "share dropped"
    if colour == "delay":
        values, caption = transit_times(run), "mean delay"
    else:
        values = run.links.select(TIME_IN_LINE).to_series().to_numpy()
        caption = "mean wait in the queue"
    top = float(values[np.isfinite(values)].max(initial=0))
    return np.minimum(values, top), top if top > 1e-6 else 1.0, caption


def draw_arcs(ax: Axes, graph: Graph, places: FloatRows, values: Floats, top: float) -> LineCollection:
    starts, ends = places[graph.sender], places[graph.receiver]
    two_way = graph.reverse >= 0
    starts = np.where(two_way[:, None], (starts + ends) / 2, starts)
    width = min(max(14 / np.sqrt(graph.arc_count + 1), 0.3), 2.0)
    colours: dict[str, Any] = {"cmap": HARM, "norm": Normalize(0, top)}
    widths = width * (1 + 1.5 * values / top)
    lines = LineCollection(
        list(np.stack([starts, ends], axis=1)), array=values, linewidths=widths, zorder=1, **colours
    )
    ax.add_collection(lines)
    if graph.directed and 0 < graph.arc_count <= _MOST_ARROWS:
        along = ends - places[graph.sender]
        heads, ways = ends - 0.25 * along, along / np.maximum(np.hypot(*along.T), 1e-12)[:, None]
        size: dict[str, Any] = {
            "units": "inches",
            "scale": 8 / width**0.5,
            "scale_units": "inches",
            "width": 0.017 * width**0.5,
        }
        shape: dict[str, Any] = {
            "headwidth": 6,
            "headlength": 7,
            "headaxislength": 6.5,
            "pivot": "middle",
            "angles": "xy",
        }
        ax.quiver(*heads.T, *ways.T, values, zorder=1.5, **colours, **size, **shape)
    return lines


def layout(graph: Graph) -> FloatRows:
    """Places nodes by scaling the hop counts to a few pivots (Brandes and Pich, 2006), refined if small."""
    import networkx as nx
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    count = graph.count
    if count <= 3 or (
        (graph.degree == 2 - graph.directed).all()
        and (graph.arcs(np.arange(count - 1), np.arange(1, count)) >= 0).all()
    ):
        angles = 2 * np.pi * np.arange(count) / count
        return np.column_stack([np.sin(angles), np.cos(angles)])
    adjacency = csr_array((np.ones(graph.arc_count), graph.receiver, graph.first), shape=(count, count))
    rng = np.random.default_rng(0)
    pivots = np.arange(count) if count <= _MOST_REFINED else rng.choice(count, _PIVOTS, replace=False)
    hops = shortest_path(adjacency, directed=False, unweighted=True, indices=pivots).T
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


def layout_on_a_map(graph: Graph, coordinates: FloatRows) -> FloatRows:
    """Returns a map if most nodes have a latitude and a longitude. The others lie by their neighbours."""
    places = np.array(coordinates[:, ::-1], float)
    is_known = np.isfinite(places).all(axis=1)
    if is_known.mean() <= 0.5:
        return layout(graph)
    places[:, 0] *= np.cos(np.radians(places[is_known, 1].mean()))
    size, middle = np.ptp(places[is_known], axis=0).max(), places[is_known].mean(axis=0)
    for turn, node in enumerate(np.flatnonzero(~is_known).tolist()):
        near = [other for other in graph.receivers_of(node) if is_known[other]]
        aside = 0.05 * size * np.array([np.cos(turn), np.sin(turn)])  # or it would hide a lone neighbour
        places[node], is_known[node] = (places[near].mean(axis=0) if near else middle) + aside, True
    return places
