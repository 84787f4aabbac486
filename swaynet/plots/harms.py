"""The graph, with each edge or agent coloured by the harm that its failure does, beside the ranking."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import FancyArrowPatch

from swaynet.comparison.harms import Harms, effect_text
from swaynet.plots.graph import HARM, layout, name_nodes
from swaynet.plots.style import BLUE, RED, axes, escaped
from swaynet.primitives.arguments import refusal
from swaynet.primitives.structs import FloatRows, Floats

SIZE = (10.0, 4.6)
_HALO = "#A9D4F0"
_MOST_RANKED = 12
_MOST_NAMED = 60
_MOST_ARROWS = 400


def plot_weakest(found: Harms, ax: Axes | None = None) -> Axes:
    """Draws the graph by harm, with the worst set marked, beside the most harmful and their intervals.

    Args:
        found: what `weakest` returned.
        ax: the two parts take its place. By default a new figure. The graph's axes are returned.

    >>> import swaynet as sw
    >>> found = sw.weakest(sw.load("ring").set({"agents.count": 4, "steps": 20}), seeds=2, workers=1)
    >>> plot_weakest(found).get_title()
    'In blue: the worst edge'
    """
    if not isinstance(found, Harms):
        raise refusal(found, "found", "what weakest returned")
    host = axes(ax, "", "")
    figure, place = host.figure, host.get_subplotspec()
    if place is None:
        raise refusal(ax, "ax", "axes from subplots")
    if ax is None:
        figure.figure.set_size_inches(SIZE)
    figure.delaxes(host)
    halves = place.subgridspec(1, 2, width_ratios=[3, 2])
    left, right = figure.add_subplot(halves[0]), figure.add_subplot(halves[1])
    largest = max(entry.harm or 0 for entry in found.ranking)
    scale = ScalarMappable(Normalize(0, largest if largest > 0 else 1, clip=True), HARM)
    _draw_graph(left, found, scale)
    verb = "lies" if found.get("attack") else "fails"
    figure.colorbar(scale, ax=left, shrink=0.7, label=escaped(f"harm to {found.metric} when it alone {verb}"))
    _draw_ranking(right, found)
    return left


def _draw_graph(ax: Axes, found: Harms, scale: ScalarMappable) -> None:
    graph = found.graph
    places = layout(graph)
    harms = np.array([np.inf if entry.diverged else entry.harm or 0 for entry in found.ranking])[::-1]
    shares = np.asarray(scale.norm(np.nan_to_num(harms)))
    parts = np.vectorize(graph.index_of.get)([entry.failed[0] for entry in found.ranking][::-1])
    worst = np.vectorize(graph.index_of.get)(found.worst.failed)
    area, width = min(max(1500 / graph.count, 5), 120), min(max(12 / np.sqrt(len(graph.edges) + 1), 0.3), 1.6)
    if found.fail == "edges":
        ax.add_collection(LineCollection(list(places[worst]), color=_HALO, linewidth=5 + 4 * width, zorder=0))
        _draw_edges(ax, found, places[parts], shares, width)
        ax.scatter(places[:, 0], places[:, 1], s=area / 2, color="0.45", zorder=2)
    else:
        _draw_edges(ax, found, places[graph.edges], np.zeros(len(graph.edges)), width)
        ax.scatter(places[worst, 0], places[worst, 1], s=7 * area, color=_HALO, zorder=0)
        ax.scatter(
            places[parts, 0], places[parts, 1], s=area * (1 + 2 * shares), color=HARM(shares), zorder=2
        )
    name_nodes(
        ax, graph, places, range(graph.count) if graph.count <= _MOST_NAMED else np.unique(worst), area
    )
    subject = found.fail.removesuffix("s") if found.up_to == 1 else f"set of at most {found.up_to}"
    ax.set_title(
        f"In blue: the worst {subject}{' that a search found' if not found.exhaustive else ''}", fontsize=10
    )


def _draw_edges(ax: Axes, found: Harms, ends: FloatRows, shares: Floats, width: float) -> None:
    widths, colours = width * (1 + 2 * shares), HARM(shares)
    if not found.graph.directed or len(ends) > _MOST_ARROWS:
        ax.add_collection(LineCollection(list(ends), colors=colours, linewidths=widths, zorder=1))
        return
    for (start, end), colour, thickness in zip(ends, colours, widths, strict=True):
        bent = {"connectionstyle": "arc3,rad=0.1", "arrowstyle": "-|>", "mutation_scale": 11, "shrinkB": 5}
        ax.add_patch(FancyArrowPatch(tuple(start), tuple(end), color=colour, linewidth=thickness, **bent))  # type: ignore[arg-type]


def _draw_ranking(ax: Axes, found: Harms) -> None:
    entries = (found.ranking if found.up_to == 1 else found.worst_sets)[:_MOST_RANKED]
    axes(ax, f"harm to {found.metric}, with its 95% interval", "")
    for row, entry in enumerate(entries):
        if entry.harm is None:
            text = effect_text(entry, None, found.seeds)
            ax.text(0.05, row, text, transform=ax.get_yaxis_transform(), va="center", color=RED, fontsize=9)
        else:
            ax.plot([entry.low, entry.high], [row, row], color=BLUE, linewidth=1.2)
            ax.plot(entry.harm, row, "o", color=BLUE, markersize=5)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set_yticks(range(len(entries)), [escaped(found.name_of(entry), 40) for entry in entries], fontsize=9)
    ax.set_ylim(len(entries) - 0.5, -0.5)
    kind = found.fail if found.up_to == 1 else "sets tried"
    which = "All" if len(entries) == found.sets_tried else f"The worst {len(entries)} of"
    ax.set_title(f"{which} {found.sets_tried:,} {kind}", fontsize=10)
