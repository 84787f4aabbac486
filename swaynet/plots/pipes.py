"""The pipes that were fullest, and the underlay with its load."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import PercentFormatter

from swaynet.network.graph import Graph
from swaynet.plots.graph import MOST_DRAWN, draw_arcs, layout_on_a_map, name_nodes
from swaynet.plots.style import BLUE, RED, axes, escaped, legend, remark
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import refuse_above
from swaynet.primitives.structs import FloatRows
from swaynet.records.run import Run, RunLike, open_run
from swaynet.tables.reading import underlay_of
from swaynet.tables.timeline import cables_ever_cut

_MOST_BARS = 15
_MOST_NAMED = 60


def plot_pipes(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws the 15 links, ports and cables that were full for longest, and their mean load.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("congested").set({"steps": 4}))
    >>> plot_pipes(run, Figure().subplots()).get_yticklabels()[0].get_text()
    'link 2→3'
    """
    pipes = open_run(run).pipes.drop_nulls("full")
    shown = pipes.sort("full", "load", descending=True, maintain_order=True).head(_MOST_BARS)
    ax = axes(ax, "", f"{len(shown)} of {len(pipes):,} pipes" if len(shown) < len(pipes) else "")
    if shown.is_empty():
        remark(ax, "This run has no table of pipes: no link, port or cable had a rate.")
        return ax
    rows = np.arange(len(shown))
    ax.barh(rows - 0.19, shown["full"], 0.38, color=RED, label="share of the time that it was full")
    ax.barh(rows + 0.19, shown["load"], 0.38, color=BLUE, label="mean share of its rate in use")
    ax.set_yticks(rows, [escaped(name, 36) for name in shown["name"]], fontsize=8.5)
    ax.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(ax)
    return ax


def plot_underlay(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws the cables by their mean load, where the agents stand, and the cables that were ever cut.

    The half of a cable at a node shows the way to it. Nodes with coordinates lie as on a map.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("backbone").set({"until": 60}))
    >>> plot_underlay(run, Figure().subplots()).figure.axes[-1].get_ylabel()
    'mean load on the way to this end'
    """
    opened = open_run(run)
    nodes, cables = opened.nodes, opened.pipes.filter(kind="cable")
    if nodes.is_empty():
        raise InputError("This run has no underlay. Set network.underlay, or plot its graph.")
    refuse_above(MOST_DRAWN, len(nodes) + len(cables), "underlay", "nodes and cables", "Plot a smaller one.")
    graph = underlay_of(opened)
    ax, places = axes(ax, "", ""), layout_on_a_map(graph, nodes.select("latitude", "longitude").to_numpy())
    lines = draw_arcs(ax, graph, places, cables["load"].fill_null(0).to_numpy(), 1.0)
    if cables["load"].is_not_null().any():
        bar = ax.figure.colorbar(lines, ax=ax, shrink=0.8, label="mean load on the way to this end")
        bar.ax.yaxis.set_major_formatter(PercentFormatter(1))
    _mark_cuts(ax, opened, graph, places)
    hosts, area = np.unique(opened.agents["node"].to_numpy()), min(max(1200 / graph.count, 12), 110)
    ax.scatter(places[:, 0], places[:, 1], s=area / 4, color="0.45", zorder=2)
    ax.scatter(places[hosts, 0], places[hosts, 1], s=area, color=BLUE, zorder=3, label="a node with agents")
    for node, agents in opened.agents.group_by("node").agg("name").rows():
        if agents != [graph.names[node]]:
            graph.names[node] += f": {', '.join(agents)}" if len(agents) < 3 else f": {len(agents):,} agents"
    named = range(graph.count) if graph.count <= _MOST_NAMED else hosts if len(hosts) <= _MOST_NAMED else ()
    name_nodes(ax, graph, places, named, area)
    legend(ax)
    return ax


def _mark_cuts(ax: Axes, run: Run, graph: Graph, places: FloatRows) -> None:
    cut = cables_ever_cut(run)
    edges = [edge for edge in graph.edges if "–".join(graph.names[end] for end in edge) in cut]
    if edges:
        style = {"colors": "black", "linestyles": ":", "linewidths": 2.2, "zorder": 1.5}
        ax.add_collection(LineCollection(list(places[edges]), label="cut at some time", **style))  # type: ignore[arg-type]
