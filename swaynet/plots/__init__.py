"""Each plot takes a run or a sweep and Matplotlib axes (or makes new ones), and returns the axes.

A plot over the course of a run shades and labels its faults. The rows of metrics thin out as a run goes on,
so set `record.every` to follow a late fault closely.
"""

from swaynet.plots.agents import plot_agents
from swaynet.plots.causes import plot_causes, plot_recovery
from swaynet.plots.classes import plot_classes
from swaynet.plots.decisions import plot_decisions
from swaynet.plots.graph import plot_graph
from swaynet.plots.harms import plot_weakest
from swaynet.plots.messages import plot_messages, plot_queues, plot_staleness
from swaynet.plots.metrics import plot_accuracy, plot_convergence, plot_loss, plot_metric
from swaynet.plots.pipes import plot_pipes, plot_underlay
from swaynet.plots.risk import plot_risk
from swaynet.plots.sweeps import plot_curves, plot_heat_map, plot_means

__all__ = [
    "plot_accuracy",
    "plot_agents",
    "plot_causes",
    "plot_classes",
    "plot_convergence",
    "plot_curves",
    "plot_decisions",
    "plot_graph",
    "plot_heat_map",
    "plot_loss",
    "plot_means",
    "plot_messages",
    "plot_metric",
    "plot_pipes",
    "plot_queues",
    "plot_recovery",
    "plot_risk",
    "plot_staleness",
    "plot_underlay",
    "plot_weakest",
]
