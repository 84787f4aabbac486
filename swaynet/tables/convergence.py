"""How fast a run converged, from its metrics."""

import numpy as np
import polars as pl

from swaynet.records.run import RunLike, open_run
from swaynet.records.summary import Why
from swaynet.tables.goals import Goal

_COSTS = ("time", "steps", "updates", "sent")


def rates(run: RunLike, from_step: float | None = None) -> pl.DataFrame:
    """Returns the `slope` of log(`metric`) against log(steps), for the gap and the consensus error.

    A slope of −1 means 1/k. `points` counts the rows of metrics in the fit, and with under 3 it is null.

    Args:
        run: a run or its folder.
        from_step: where the fit starts, which is also a column. By default a tenth of the run.

    >>> import swaynet as sw
    >>> rates(sw.run(sw.load("ring").set({"steps": 20})))["metric"].to_list()
    ['gap', 'consensus_error']
    """
    metrics = open_run(run).metrics.filter(why=Why.STEPS.value)
    start = metrics["steps"][-1] / 10 if from_step is None else from_step
    rows = []
    for name in ("gap", "consensus_error"):
        kept = metrics.filter(
            pl.col("steps") >= start, pl.col("steps") > 0, pl.col(name) > 0, pl.col(name).is_finite()
        )
        steps, values = kept["steps"].to_numpy(), kept[name].to_numpy()
        fits = len(np.unique(steps)) >= 3
        rows.append((name, log_slope(steps, values) if fits else None, start, len(kept)))
    schema = {"metric": pl.String, "slope": pl.Float64, "from_step": pl.Float64, "points": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def time_to_gap(run: RunLike, *targets: float) -> pl.DataFrame:
    """Returns the `time`, `steps`, `updates` and messages `sent` until the gap stayed within a `target`.

    They are interpolated between the rows of metrics, and null if the run ended above the target.

    Args:
        run: a run or its folder.
        targets: the gaps, with a row for each.

    >>> import swaynet as sw
    >>> time_to_gap(sw.run(sw.load("ring").set({"steps": 20})), 1e5, 1.0)["steps"].to_list()
    [0.0, None]
    """
    metrics = open_run(run).metrics
    schema = dict.fromkeys(("target", *_COSTS), pl.Float64)
    return pl.DataFrame(
        [{"target": target, **Goal("gap", False, target).costs(metrics)} for target in targets], schema=schema
    )


def log_slope(steps: np.ndarray, values: np.ndarray) -> float:
    return float(np.polyfit(np.log(steps), np.log(values), 1)[0])
