"""Single messages in space and time, and the age of what agents used."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from swaynet.analysis.agents import staleness
from swaynet.analysis.plots.style import BLUE, RED, axes, legend, literal, log_axes, remark
from swaynet.analysis.reading import logged_run, period_of
from swaynet.records.export import event_filter
from swaynet.records.run import RunLike

_USUAL_AGENTS = 8
_USUAL_PERIODS = 8
_MOST_EVENTS = 5000
_MOST_BARS = 60


def plot_messages(
    run: RunLike,
    ax: Axes | None = None,
    *,
    between: tuple[float, float] | None = None,
    agents: Sequence[int | str] = (),
) -> Axes:
    """A space-time diagram. By default it shows the first 8 agents, over the first 8 periods."""
    opened = logged_run(run, "A diagram of the messages")
    names = opened.summary.agents
    start, end = between or (0.0, _USUAL_PERIODS * period_of(opened))
    wanted, shown = event_filter(opened, (), agents, (start, end))
    shown = shown or list(range(min(len(names), _USUAL_AGENTS)))
    inside = pl.col("agent").is_in(shown) | (pl.col("sender").is_in(shown) & pl.col("receiver").is_in(shown))
    events = opened.events.filter(wanted, inside, pl.col("event") != "send").head(_MOST_EVENTS).collect()
    end = events["time"][-1] if len(events) == _MOST_EVENTS else end
    rows = events.with_columns(pl.col("agent", "sender", "receiver").replace(shown, list(range(len(shown)))))
    delivered, dropped, updates, timeouts = (
        rows.filter(event=name) for name in ("deliver", "drop", "update", "timeout")
    )

    ax = axes(ax, "time", "agent" if len(shown) == len(names) else f"{len(shown)} of {len(names):,} agents")
    ax.hlines(range(len(shown)), start, end, color="0.88", linewidth=0.8, zorder=0)
    flights = (
        delivered.select("sent_at", "sender", "time", "receiver").to_numpy().astype(float).reshape(-1, 2, 2)
    )
    ax.add_collection(
        LineCollection(
            _bowed(flights, (end - start) / 40), colors=BLUE, linewidths=0.8, alpha=0.7, label="delivered"
        )
    )
    ax.plot(updates["time"], updates["agent"], "o", color="black", markersize=3.5, label="update")
    if len(dropped):
        # Marked on the way, nearer the sender, so that the direction shows.
        height = dropped["sender"] + 0.35 * (dropped["receiver"] - dropped["sender"]).sign()
        ax.plot(dropped["time"], height, "x", color=RED, markersize=5, label="dropped, beside its sender")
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
    ax.set_yticks(range(len(shown)), [literal(names[agent], 18) for agent in shown])
    legend(ax)
    return ax


def _bowed(flights: np.ndarray, bow: float) -> list[np.ndarray]:
    """Instant messages would all lie on one line, so they curve: right going down, left going up."""
    along = np.linspace(0, 1, 13)
    lines = flights[:, :1] + along[:, None] * (flights[:, 1:] - flights[:, :1])
    duration, direction = (flights[:, 1] - flights[:, 0]).T
    lines[:, :, 0] += np.outer(
        (duration < bow) * np.sign(direction) * np.abs(direction) ** 0.5, 2 * bow * along * (1 - along)
    )
    return list(lines)


def plot_staleness(run: RunLike, ax: Axes | None = None) -> Axes:
    """How many versions behind the values were that agents used. It is 0 in lock-step."""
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
