"""What `weakest` found: the graph by harm, the course of the worst case, and the ranking."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.patches import FancyArrowPatch

from swaynet.comparison.harms import Harms, effect_text
from swaynet.network.graph import Graph
from swaynet.plots.graph import HARM, layout, name_nodes
from swaynet.plots.style import BLUE, RED, axes, escaped, legend, log_axes, remark, time_ticks
from swaynet.primitives.arguments import refusal
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.records.summary import Record
from swaynet.tables.goals import parse_goals

_HALO = "#A9D4F0"
_MOST_RANKED = 12
_MOST_NAMED = 60
_MOST_ARROWS = 400


def plot_weakest(found: Harms, ax: Axes | None = None) -> Axes:
    """Draws where the worst failure strikes, and its course beside the calm run and the goal.

    The graph is coloured by each part's own harm. Without a goal, the most harmful are listed too.

    Args:
        found: what `weakest` returned.
        ax: the parts take its place. By default a new figure. The graph's axes are returned.

    >>> import swaynet as sw
    >>> found = sw.weakest(sw.load("ring").set({"agents.count": 4, "steps": 20}), metric="dropped", workers=1)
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
        figure.figure.set_size_inches(size_of(found))
    figure.delaxes(host)
    graphs = _graphs(found)
    columns = place.subgridspec(1, len(graphs) + 1, width_ratios=[*[3] * len(graphs), 2.6])
    maps = [figure.add_subplot(columns[column]) for column in range(len(graphs))]
    largest = max((entry.harm or 0 for entry in found.ranking), default=0)
    scale = ScalarMappable(Normalize(0, largest if largest > 0 else 1, clip=True), HARM)
    for panel, (graph, kinds) in zip(maps, graphs, strict=True):
        _draw_graph(panel, found, graph, kinds, scale)
        panel.set_title(
            _title(found) if not found.worst or kinds & {*found.worst.kinds} else "", fontsize=10, pad=14
        )
    label = escaped(f"harm to {found.metric} when it alone {'lies' if found.get('attack') else 'fails'}")
    figure.colorbar(scale, ax=maps[-1], shrink=0.7, label=label)
    drawers = [_draw_course] * bool(found.course["calm"].time or found.goals) + [_draw_ranking] * (
        not found.goals
    )
    rows = columns[-1].subgridspec(len(drawers), 1)
    for row, draw in enumerate(drawers):
        draw(figure.add_subplot(rows[row]), found)
    return maps[0]


def size_of(found: Harms) -> tuple[float, float]:
    return 5.0 + 6 * len(_graphs(found)), 4.6 if found.goals else 6.0


def _graphs(found: Harms) -> list[tuple[Graph, set[str]]]:
    """Returns the graphs to draw, each with the kinds of parts that it has."""
    kinds, network = set(found.fail.split(",")), found.network
    graphs = [(network.graph, kinds - {"cables"})]
    graphs += [(network.underlay.graph, kinds & {"cables"})] if network.underlay else []
    return [(graph, own) for graph, own in graphs if own]


def _title(found: Harms) -> str:
    if found.worst is None:
        return "The goal is missed with no failure" if found.goals else "No harm stands out"
    if found.goals:
        return "In blue: what breaks the goal" if found.worst.breaks_goal else "In blue: what comes nearest"
    subject = f"set of at most {found.up_to}" if found.up_to > 1 else found.worst.kinds[0].removesuffix("s")
    return f"In blue: the worst {subject}{'' if found.exhaustive else ' that a search found'}"


def _draw_graph(ax: Axes, found: Harms, graph: Graph, kinds: set[str], scale: ScalarMappable) -> None:
    places, index = layout(graph), graph.index_of
    area, width = min(max(1500 / graph.count, 5), 120), min(max(12 / np.sqrt(len(graph.edges) + 1), 0.3), 1.6)

    def parts_of(entry: Record) -> list[tuple[int, ...]]:
        own = (part for kind, part in zip(entry.kinds, entry.failed, strict=True) if kind in kinds)
        return [(index[part],) if isinstance(part, str) else (index[part[0]], index[part[1]]) for part in own]

    shares = {
        part: 1.0 if entry.diverged else max(entry.harm or 0, 0) / scale.get_clim()[1]
        for entry in found.ranking
        for part in parts_of(entry)
    }
    edges = sorted(map(tuple, graph.edges.tolist()), key=lambda edge: shares.get(edge, 0))
    _draw_edges(
        ax, graph, places[np.array(edges, int)], np.array([shares.get(edge, 0.0) for edge in edges]), width
    )
    nodes = np.array([shares.get((node,), 0.0) for node in range(graph.count)])
    size, colour = (area * (1 + 2 * nodes), HARM(nodes)) if "agents" in kinds else (area / 2, "0.45")
    ax.scatter(places[:, 0], places[:, 1], s=size, color=colour, zorder=2)
    struck = parts_of(found.worst) if found.worst else []
    for part in struck:
        style = {"linewidth": 5 + 4 * width} if part[1:] else {"marker": "o", "markersize": (7 * area) ** 0.5}
        ax.plot(*places[list(part)].T, color=_HALO, zorder=0, **style)
    named = range(graph.count) if graph.count <= _MOST_NAMED else {node for part in struck for node in part}
    name_nodes(ax, graph, places, named, area)


def _draw_edges(ax: Axes, graph: Graph, ends: FloatRows, shares: Floats, width: float) -> None:
    widths, colours = width * (1 + 2 * shares), HARM(shares)
    if not graph.directed or len(ends) > _MOST_ARROWS:
        ax.add_collection(LineCollection(list(ends), colors=colours, linewidths=widths, zorder=1))
        return
    for (start, end), colour, thickness in zip(ends, colours, widths, strict=True):
        bent = {"connectionstyle": "arc3,rad=0.1", "arrowstyle": "-|>", "mutation_scale": 11, "shrinkB": 5}
        ax.add_patch(FancyArrowPatch(tuple(start), tuple(end), color=colour, linewidth=thickness, **bent))  # type: ignore[arg-type]


def _draw_course(ax: Axes, found: Harms) -> None:
    """Draws one seed. The scale is that of the span, or else of the time after the failure."""
    axes(ax, "time", f"{found.metric.replace('_', ' ')}, with seed {found.course['seed']}")
    worst, calm = found.worst, found.course["calm"]
    if not calm.time:
        return remark(ax, f"{found.metric} has no course.")
    if found.time_unit:
        time_ticks(ax)
    start, end = (*(found.during or [found.at]), np.inf)[:2]
    seen = []
    for name, colour in (("worst", RED), ("calm", "0.35")):
        if rows := found.course[name]:
            times, values = np.array(rows.time), np.array(rows.value, float)
            ax.plot(
                times,
                values,
                color=colour,
                linewidth=1.3,
                label=f"with{'out' * (name == 'calm')} the failure",
            )
            seen += values[(times >= start) & (times <= end) & (np.abs(values) < 1e100)].tolist()
    for goal in (goal for goal in parse_goals(found.goals) if goal.metric == found.metric):
        ax.plot(
            [start, min(end, calm.time[-1])], [goal.bound] * 2, "--", color="black", linewidth=1, label="goal"
        )
        seen.append(goal.bound)
    if worst:
        ax.axvspan(
            worst.at,
            min(worst.at + (worst.lasting or np.inf), calm.time[-1]),
            color=_HALO,
            alpha=0.5,
            linewidth=0,
        )
    low, high = min(seen, default=0), max(seen, default=0)
    log_axes(ax, x=False, y=(is_log := 0 < 50 * low < high))
    if low < high:
        ax.set_ylim(
            (low / 1.5, high * 1.5) if is_log else (low - (high - low) / 10, high + (high - low) / 10)
        )
    legend(ax)


def _draw_ranking(ax: Axes, found: Harms) -> None:
    again = {found.name_of(entry): entry for entry in found.confirmed}
    others = [entry for entry in found.worst_sets if found.name_of(entry) not in again]
    entries = [*again.values(), *others][:_MOST_RANKED]
    axes(ax, f"harm to {found.metric}, with its 95% interval", "")
    for row, entry in enumerate(entries):
        colour = BLUE if row < len(again) or not found.is_fresh else "0.55"
        if entry.harm is None:
            text = effect_text(entry, None, entry.seeds)
            ax.text(0.05, row, text, transform=ax.get_yaxis_transform(), va="center", color=RED, fontsize=9)
        else:
            ax.plot([entry.low, entry.high], [row, row], color=colour, linewidth=1.2)
            ax.plot(entry.harm, row, "o", color=colour, markersize=5)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.set_yticks(range(len(entries)), [escaped(found.name_of(entry), 40) for entry in entries], fontsize=8)
    ax.set_ylim(len(entries) - 0.5, -0.5)
    which = "All" if len(entries) == found.sets_tried else f"The worst {len(entries)} of"
    ax.set_title(
        f"{which} {found.sets_tried:,} tried{'. In blue: on fresh seeds' * found.is_fresh}", fontsize=10
    )
