"""`sw.analysis`: the public functions that turn a run or a sweep into a Polars frame."""

from swaynet.comparison.statistics import cell_curves, cell_means, paired_differences
from swaynet.comparison.sweep_answer import select
from swaynet.comparison.table_files import save_table
from swaynet.diagnosis.recoveries import recovery
from swaynet.tables.agents import agent_statistics, decisions, staleness
from swaynet.tables.connectivity import b_connectivity
from swaynet.tables.convergence import rates, time_to_gap
from swaynet.tables.links import link_statistics, queue_waits
from swaynet.tables.outages import outages
from swaynet.tables.theory_curves import theory_curves

__all__ = [
    "agent_statistics",
    "b_connectivity",
    "cell_curves",
    "cell_means",
    "decisions",
    "link_statistics",
    "outages",
    "paired_differences",
    "queue_waits",
    "rates",
    "recovery",
    "save_table",
    "select",
    "staleness",
    "theory_curves",
    "time_to_gap",
]
