"""One number of each agent over the course of a run."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from swaynet.agents.populations.scorer import USERS
from swaynet.plots.faults import mark_faults
from swaynet.plots.style import COLOURS, axes, escaped, legend, line_style, log_axes, positive
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.export import agent_index
from swaynet.records.run import RunLike, open_run
from swaynet.tables.agents import agent_courses, scores_of_agents

_MOST_NAMED, _FAR_OUT, _MOST_DOTS = len(COLOURS), 2, 40


def plot_agents(
    run: RunLike,
    ax: Axes | None = None,
    *,
    metric: str | None = None,
    agents: Sequence[int | str] | None = None,
) -> Axes:
    """Draws each agent's own score, or its gap, over time. One that was seldom taken is shown as dots.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        metric: a column of `run.agent_metrics`. By default the first score, or else the gap.
        agents: those to name. By default all of a few, and else the two that end lowest and highest.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("leaf").set({"steps": 4}))
    >>> plot_agents(run, Figure().subplots()).get_ylabel()
    "each agent's accuracy"
    """
    opened = open_run(run)
    kept = opened.agent_metrics.columns[3:]
    columns = {name.removeprefix(USERS): name for name in (*scores_of_agents(opened), *kept) if name in kept}
    if not columns:
        raise InputError(
            "This run kept no number for each agent over time. That takes at most 1,000 agents, and scores "
            'or record.events = "all" with a stable point. Plot its convergence.'
        )
    name = next(iter(columns)) if metric is None else str(metric).removeprefix(USERS)
    if name not in columns:
        raise InputError(f"`metric`: the agents have no {metric!r}. {suggest(name, columns)}")
    times, values = agent_courses(opened, columns[name])
    scored = np.flatnonzero(~np.isnan(values).all(axis=0))
    if agents is not None:
        named = [agent_index(opened, agent, "agents") for agent in agents]
    else:
        by_end = scored[np.argsort(values[-1, scored])].tolist()
        named = sorted(by_end if len(by_end) <= _MOST_NAMED else by_end[:_FAR_OUT] + by_end[-_FAR_OUT:])
    is_log = name.endswith("gap") or bool(
        name != "accuracy" and 0 < 20 * np.nanmin(values) < np.nanmax(values)
    )
    values, dot = positive(values) if is_log else values, "." if len(times) <= _MOST_DOTS else ""
    ax = axes(ax, "time", escaped(f"each agent's {name.replace('_', ' ')}"), opened)
    if others := sorted({*scored.tolist()} - {*named}):
        ax.plot(times, values[:, others], color="0.78", linewidth=0.7, marker=dot)[0].set_label("the others")
    for index, agent in enumerate(named):
        label = f"agent {escaped(opened.summary.agents[agent], 20)}"
        ax.plot(times, values[:, agent], **line_style(index), label=label)[0].set_marker(dot)
    log_axes(ax, x=False, y=is_log)
    mark_faults(ax, opened)
    legend(ax)
    return ax
