"""Sweeps and their parts as users get them: as answers, with a verdict and tables."""

from collections.abc import Iterator

from swaynet.comparison import selection
from swaynet.comparison.sweep_tables import sweep_tables, sweep_verdict
from swaynet.records.answers import Answer, Block
from swaynet.records.sweep import Sweep, SweepLike, read_sweep


class SweepAnswer(Sweep, Answer):
    def blocks(self) -> Iterator[Block]:
        yield from sweep_verdict(self)
        yield from sweep_tables(self)


class SelectionAnswer(SweepAnswer, selection.Selection):
    pass


def open_sweep(sweep: SweepLike) -> Sweep:
    """Opens the sweep in the folder `sweep`. One that was cut short has the status "incomplete".

    >>> import tempfile, swaynet as sw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = sw.sweep(sw.load("ring").set({"steps": 4}), out=folder)
    ...     open_sweep(folder).summary.status
    'finished'
    """
    return read_sweep(sweep, SweepAnswer)


def select(
    sweep: SweepLike,
    where: selection.Where = None,
    best_over: selection.Keys = None,
    metric: str | None = None,
) -> selection.Selection:
    """Returns a part of a sweep, which every table and plot takes in place of the whole.

    Args:
        sweep: a sweep, or its folder.
        where: varied keys, each with the value or the list of values to keep.
        best_over: a varied key, or several. Each cell takes its best value on the first half of the seeds,
            and is reported on the others. By default the sweep's own; "none" shows every value.
        metric: what "best" means, as `NAME`, `min:NAME` or `max:NAME`. By default the sweep's first metric,
            else its goal, else the error.

    >>> import swaynet as sw
    >>> vary = {"network.loss": [0, 0.5], "agents.step_size": [0.01, 0.3, 3]}
    >>> study = sw.sweep(sw.load("ring").set({"steps": 50}), vary, seeds=2, workers=1)
    >>> part = select(study, {"network.loss": 0.5}, best_over="agents.step_size")
    >>> part.results.select(*vary, "seed").rows()
    [(0.5, 0.3, 1)]
    """
    return SelectionAnswer(selection.select(sweep, where, best_over, metric))
