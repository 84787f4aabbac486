"""What the analyses of a run have in common: its graph, its model, and whom it judges."""

import math

import numpy as np
import polars as pl

from swaynet.network.graph import Graph
from swaynet.primitives.arguments import as_count
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.records.run import Run, RunLike, open_run
from swaynet.records.summary import aim_in
from swaynet.scenarios.building.model import build
from swaynet.scenarios.faults import FaultImpairment
from swaynet.scenarios.impairments import NOBODY
from swaynet.scenarios.model import Model

HOW_TO_LOG = 'run it again with `record.events="all"`'


def has_full_log(run: Run) -> bool:
    return run.summary.events == "all"


def logged_run(run: RunLike, purpose: str) -> Run:
    opened = open_run(run)
    if not has_full_log(opened):
        raise InputError(f"{purpose} needs the full event log, and this run has none: {HOW_TO_LOG}.")
    return opened


def require_column(run: Run, column: str, purpose: str) -> None:
    if run.is_measured and not run.logs(column):
        raise InputError(
            f"{purpose} needs the column {column}, and the imported log has none. Have the program log it."
        )


def agents_wait(run: Run) -> bool:
    return run.has_protocol or run.settings.agents.waits


def is_in_sync(run: Run) -> bool:
    return run.settings.agents.mode == "sync" and not run.has_protocol


def learners_of(run: Run) -> pl.DataFrame:
    """Returns `run.agents` without a server."""
    return run.agents[: run.server]


def changed_by_script(run: Run) -> bool:
    """Tells whether a script did more than watch or stop the run. If that is not stored, it may have."""
    return run.changes is None or bool((run.changes["call"] != "stop").any())


def require_coordinate(run: Run, coordinate: int) -> int:
    return as_count(coordinate, "coordinate", 0, len(run.summary.theta_mean) - 1)


def liars_of(run: Run) -> Ints:
    return np.flatnonzero(run.agents["liar"]) if run.summary.get("liars") else NOBODY


def judged_in(run: Run) -> np.ndarray:
    """Tells whether the run's metrics count each agent's population."""
    agents = run.agents
    return agents["judged"].to_numpy() if "judged" in agents.columns else np.arange(len(agents)) != run.server


def mixes_plainly(run: Run) -> bool:
    """Tells whether updates take true decisions by their weights, as say and forecasts assume."""
    return not (run.summary.get("liars") or run.settings.agents.defence)


def means_of(run: Run) -> FloatRows:
    """Returns a Gaussian population's means, as they were at the end."""
    return run.agents["mean"].list.to_array(len(run.summary.theta_mean)).to_numpy()


def scale_of(run: Run, point: Floats | None = None) -> float:
    """Returns the size by which distances are judged. That of the rule's aim would not do near 0."""
    summary = run.summary
    points = np.array(
        (summary.get(aim_in(summary).key) or summary.theta_mean) if point is None else point, float, ndmin=2
    )
    sizes = [math.hypot(*np.nan_to_num(points).ravel()) / math.sqrt(len(points))]
    if run.settings.population.kind == "gaussian" and not run.is_measured:  # whose means are decisions too
        sizes.append(np.sqrt(means_of(run)[judged_in(run)].var(axis=0).sum()))
    first = run.metrics.row(0, named=True)
    return float(max(sizes)) or math.sqrt((first["gap"] or 0) + (first["consensus_error"] or 0)) or 1.0


def dropped_shares(run: Run) -> Floats:
    """Returns the share of messages dropped on each row of `run.links`, and 0 where nothing was sent."""
    return run.links["dropped"].to_numpy() / np.maximum(run.links["sent"].to_numpy(), 1)


def period_of(run: Run) -> float:
    """Returns a slot's length."""
    return run.settings.network.period or 1.0


def graph_of(run: Run) -> Graph:
    """Returns the run's graph. Its arcs are the rows of `run.links`, in order."""
    pairs = run.links.select("sender", "receiver").to_numpy()
    has_server, names = run.server is not None, run.summary.agents
    return Graph(len(names), pairs, names, run.settings.network.directed and not has_server, has_server)


def underlay_of(run: Run) -> Graph:
    """Returns the graph of its nodes and cables."""
    numbers = {name: node for node, name in enumerate(run.nodes["name"])}
    ends = pl.col("start", "end").replace_strict(numbers, return_dtype=pl.Int64)
    return Graph(len(numbers), run.pipes.filter(kind="cable").select(ends).to_numpy(), list(numbers))


def faults_of(run: Run, graph: Graph | None = None) -> list[FaultImpairment]:
    """Returns the faults of the run's scenario, as they describe themselves."""
    faults = run.settings.faults
    known = graph or (graph_of(run) if faults else None)
    return [fault.describe(known, f"faults.{place}") for place, fault in enumerate(faults) if known]


def model_of(run: Run) -> Model | None:
    """Builds the run's model again. None if its input files have changed, or it used a user's class."""
    try:
        model = build(run.scenario)
    except InputError:
        return None
    return model if model.filled_in["inputs"] == (run.settings.inputs or {}) else None
