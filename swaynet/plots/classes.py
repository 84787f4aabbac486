"""How a classifier's rows are dealt to the agents."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from swaynet.plots.style import axes, escaped
from swaynet.records.run import RunLike, open_run
from swaynet.tables.classes import class_counts

_MOST_CELLS_NUMBERED = 240
_MOST_NAMES = 20


def plot_classes(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws how many training rows of each class each agent of a classifier has.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import numpy as np, swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> population = {"kind": "classifier", "data": (np.eye(30), np.arange(30) % 3)}
    >>> run = sw.run({"steps": 1, "population": population, "agents": {"count": 2, "step_size": 0.1}})
    >>> plot_classes(run, Figure().subplots()).images[0].get_array().shape
    (3, 2)
    """
    opened = open_run(run)
    (counts, labels), ax = class_counts(opened), axes(ax, "agent", "class")
    image = ax.imshow(counts.T, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="training rows", ticks=MaxNLocator(integer=True))
    for axis, names in ((ax.xaxis, opened.summary.agents[: opened.server]), (ax.yaxis, labels)):
        step = -(-len(names) // _MOST_NAMES)
        axis.set_ticks(range(0, len(names), step), [escaped(name, 16) for name in names[::step]])
    if max(map(len, opened.summary.agents[: opened.server])) > 2:
        ax.tick_params("x", labelrotation=90)
    if counts.size <= _MOST_CELLS_NUMBERED and len(counts) <= _MOST_NAMES:
        for (agent, label), count in np.ndenumerate(counts):
            colour = "white" if count > 0.6 * counts.max() else "black"
            ax.text(agent, label, str(count), ha="center", va="center", fontsize=6.5, color=colour)
    return ax
