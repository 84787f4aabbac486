"""How a study's results show in a notebook."""

from swaynet.records.notebooks import as_html
from swaynet.records.sweep import Sweep, SweepLike, read_sweep


class ShownSweep(Sweep):
    def _repr_html_(self) -> str:
        from swaynet.comparison.sweep_tables import sweep_tables, sweep_verdict

        return as_html([f"Sweep: {self.summary['name']}", *sweep_verdict(self)], sweep_tables(self))


def open_sweep(sweep: SweepLike) -> Sweep:
    """The sweep in the folder `sweep`. One that was cut short has the status "incomplete".

    >>> import tempfile, swaynet as sw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = sw.sweep(sw.load("ring").set({"steps": 4}), out=folder)
    ...     open_sweep(folder).summary.status
    'finished'
    """
    return read_sweep(sweep, ShownSweep)
