"""From runs and sweeps to tables, findings, plots and pages. The functions here return Polars frames."""

from swaynet.analysis.agents import agent_statistics, decisions, staleness
from swaynet.analysis.comparison import cell_curves, cell_means, paired_differences
from swaynet.analysis.connectivity import b_connectivity
from swaynet.analysis.convergence import rates, time_to_gap
from swaynet.analysis.curves import theory_curves
from swaynet.analysis.links import link_statistics, outages, queue_waits
from swaynet.analysis.recoveries import recovery
from swaynet.analysis.selection import select
from swaynet.analysis.table_files import save_table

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
