"""Single messages in space and time, their queues, and the age of what agents used."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from swaynet.plots.faults import mark_faults
from swaynet.plots.style import (
    BLUE,
    COLOURS,
    RED,
    axes,
    escaped,
    legend,
    line_style,
    log_axes,
    remark,
)
from swaynet.records.export import event_filter
from swaynet.records.run import Run, RunLike
from swaynet.tables.agents import staleness
from swaynet.tables.links import IS_STUCK, TIME_IN_TRANSFER, queue_waits
from swaynet.tables.reading import is_in_sync, logged_run, period_of
from swaynet.tables.timeline import down_spells
from swaynet.tables.waits.longest import longest_chain

_USUAL_AGENTS = 8
_USUAL_PERIODS = 8
_MOST_EVENTS = 5000
_MOST_BARS = 60
_MOST_QUEUES = 5
_DOTS = (0, (1, 3))


def plot_messages(
    run: RunLike,
    ax: Axes | None = None,
    *,
    between: tuple[float, float] | None = None,
    agents: Sequence[int | str] = (),
) -> Axes:
    """Draws up to 5,000 events in space and time, with who was down and what came late.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.
        between: the first and the last time. By default the first 8 periods, or the first few rounds.
        agents: indices or names. By default 8, beginning with the chain of the longest wait in that time.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_messages(run, Figure().subplots(), agents=[0, 1]).get_ylabel()
    '2 of 25 agents'
    """
    opened = logged_run(run, "A diagram of the messages")
    names = opened.summary.agents
    start, end = between or (0.0, usual_span(opened))
    wanted, shown = event_filter(opened, (), agents, (start, end))
    if not shown:
        chain = (longest_chain(opened, (start, end)) or [[]])[0]
        shown = sorted(
            list(
                dict.fromkeys(
                    [*chain, *filter(None, [opened.server]), *range(min(len(names), _USUAL_AGENTS))]
                )
            )[:_USUAL_AGENTS]
        )
    inside = pl.coalesce(
        pl.col("sender").is_in(shown) & pl.col("receiver").is_in(shown), pl.col("agent").is_in(shown)
    )
    events = (
        opened.events.filter(wanted, inside, ~pl.col("event").is_in(["send", "wait", "receive"]))
        .head(_MOST_EVENTS)
        .collect()
    )
    end = events["time"][-1] if len(events) == _MOST_EVENTS else end
    rows = events.with_columns(pl.col("agent", "sender", "receiver").replace(shown, list(range(len(shown)))))
    delivered, dropped, updates, timeouts = (
        rows.filter(event=name) for name in ("deliver", "drop", "update", "timeout")
    )

    x = "time" if len(events) < _MOST_EVENTS else f"time, up to the first {_MOST_EVENTS:,} events"
    ax = axes(
        ax, x, "agent" if len(shown) == len(names) else f"{len(shown)} of {len(names):,} agents", opened
    )
    ax.hlines(range(len(shown)), start, end, color="0.88", linewidth=0.8, zorder=0)
    is_late = pl.col("late").fill_null(False)
    for label, chosen, colour, dashes in (
        ("delivered", ~is_late, BLUE, "-"),
        ("late", is_late, COLOURS[4], "--"),
    ):
        ends = delivered.filter(chosen).select("sent_at", "sender", "time", "receiver")
        if len(ends):
            lines = _bowed(ends.to_numpy().astype(float).reshape(-1, 2, 2), (end - start) / 40)
            ax.add_collection(
                LineCollection(
                    lines, colors=colour, linestyles=dashes, linewidths=0.9, alpha=0.8, label=label
                )
            )
    _draw_down(ax, opened, shown, start, end)
    ax.plot(updates["time"], updates["agent"], "o", color="black", markersize=3.5, label="update")
    if opened.server in shown and len(new := rows.filter(event="assign", agent=shown.index(opened.server))):
        ax.plot(new["time"], new["agent"], "D", color="black", markersize=4.5, label="new decision")
    if len(dropped):
        # Marked on the way, beside the end at which it was dropped, so that the direction shows.
        towards = 0.35 * (dropped["receiver"] - dropped["sender"]).sign()
        at_receiver = (dropped["reason"] == "crashed") & dropped["agent"].is_null()
        height = np.where(at_receiver, dropped["receiver"] - towards, dropped["sender"] + towards)
        ax.plot(dropped["time"], height, "x", color=RED, markersize=5, label="dropped")
    if len(timeouts):
        ax.plot(
            timeouts["time"],
            timeouts["agent"],
            "s",
            color=RED,
            fillstyle="none",
            markersize=8,
            label="timeout",
        )
    margin = 0.02 * (end - start) or 0.5
    ax.set(xlim=(start - margin, end + margin), ylim=(len(shown) - 0.4, -0.6))
    ax.set_yticks(range(len(shown)), [escaped(names[agent], 18) for agent in shown])
    mark_faults(ax, opened, between=(start, end))
    legend(ax)
    return ax


def usual_span(run: Run) -> float:
    """Returns a time that shows a few exchanges: 8 periods or, where that is longer, a few rounds."""
    if is_in_sync(run) and run.summary["steps"]:
        rounds = run.summary["steps"] / 6
    else:  # a protocol's round is about as long as the time between two messages on its busiest link
        rounds = float(run.links["sent"].to_numpy().max(initial=0)) / 4 * run.has_protocol
    return max(_USUAL_PERIODS * period_of(run), run.summary.time / max(rounds, 1) if rounds else 0)


def _draw_down(ax: Axes, run: Run, shown: list[int], start: float, end: float) -> None:
    down = down_spells(run).with_columns(pl.col("end").fill_null(run.summary.time))
    down = down.filter(pl.col("agent").is_in(shown), pl.col("start") <= end, pl.col("end") > start)
    if len(down):
        rows = [shown.index(agent) for agent in down["agent"]]
        ax.hlines(rows, down["start"], down["end"], color="0.35", linewidth=6, zorder=1, label="down")


def _bowed(flights: np.ndarray, bow: float) -> list[np.ndarray]:
    """Bends instant messages, which would all lie on one line: right going down, left going up."""
    along = np.linspace(0, 1, 13)
    lines = flights[:, :1] + along[:, None] * (flights[:, 1:] - flights[:, :1])
    duration, direction = (flights[:, 1] - flights[:, 0]).T
    lines[:, :, 0] += np.outer(
        (duration < bow) * np.sign(direction) * np.abs(direction) ** 0.5, 2 * bow * along * (1 - along)
    )
    return list(lines)


def plot_queues(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws how long messages waited in the most crowded lines, by the time of their sending.

    Dots show how long those that were still in line at the end had been there.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_queues(run, Figure().subplots()).texts[0].get_text()
    'No message waited for its link.'
    """
    opened = logged_run(run, "A plot of the queues")
    waits, names = queue_waits(opened), opened.summary.agents
    ax = axes(ax, "time of sending", "longest wait for the link", opened)
    end, unit = opened.summary.time, opened.settings.time_unit
    ax.set_ylabel(f"{ax.get_ylabel()} ({unit})" if unit else ax.get_ylabel())
    is_long = IS_STUCK | (pl.col("oldest") > 2 * TIME_IN_TRANSFER)
    left = opened.links.filter(is_long, pl.col("oldest") > 0).select("sender", "receiver", queued="oldest")
    totals = pl.concat([waits.select(left.columns), left]).group_by("sender", "receiver").max()
    totals = totals.filter(pl.col("queued") > 0)
    worst = totals.sort("queued", "sender", "receiver", descending=[True, False, False]).head(_MOST_QUEUES)
    for index, (sender, receiver, _) in enumerate(worst.rows()):
        own = waits.filter(sender=sender, receiver=receiver)
        label = escaped(f"{names[sender]}→{names[receiver]}", 30)
        ax.plot(own["time"], own["queued"], **line_style(index), label=label)
        for age in left.filter(sender=sender, receiver=receiver)["queued"]:
            ax.plot([end - age, end], [age, 0], color=line_style(index)["color"], linestyle=_DOTS)
    if not left.join(worst, on=["sender", "receiver"]).is_empty():
        ax.plot([], [], color="0.3", linestyle=_DOTS, label="still in line at the end")
    if len(totals) > len(worst):
        others = waits.join(worst, on=["sender", "receiver"], how="anti").group_by("time").max().sort("time")
        label = f"the longest of {len(totals) - len(worst):,} more"
        ax.plot(others["time"], others["queued"], color="0.6", linewidth=0.8, zorder=1, label=label)
    if worst.is_empty():
        remark(ax, "No message waited for its link.")
    ax.set_ylim(bottom=0)
    mark_faults(ax, opened)
    legend(ax)
    return ax


def plot_staleness(run: RunLike, ax: Axes | None = None) -> Axes:
    """Draws how many versions behind the values were that the agents used.

    Args:
        run: a run or its folder.
        ax: where to draw. By default a new figure.

    >>> import swaynet as sw
    >>> from matplotlib.figure import Figure
    >>> run = sw.run(sw.load("ring").set({"steps": 4}))
    >>> plot_staleness(run, Figure().subplots()).patches[0].get_height().round(6).item()
    1.0
    """
    counts = staleness(run)
    ax = axes(ax, "staleness (newer versions that the sender had made)", "share of values used")
    if counts.is_empty():
        remark(ax, "No agent used a neighbour's value.")
        return ax
    values, weights = counts["staleness"].to_numpy(), counts["count"].to_numpy() / counts["count"].sum()
    width = int(np.ptp(values)) // _MOST_BARS + 1
    edges = np.arange(values.min() - 0.5, values.max() + width + 0.5, width)
    shares = np.histogram(values, edges, weights=weights)[0]
    ax.bar(edges[:-1] + width / 2, shares, 0.85 * width, color=BLUE)
    ax.set_xlim(min(edges[0], -0.5) - width / 4, max(edges[-1], 4.5) + width / 2)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    log_axes(ax, x=False, y=bool(shares[shares > 0].min() < 1e-3))
    return ax
