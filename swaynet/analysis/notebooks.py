"""How a study's results show in a notebook."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import polars as pl

from swaynet.primitives.wording import cell_label
from swaynet.records.sweep import Sweep, SweepLike, read_sweep

_MOST_ROWS = 30


class ShownSweep(Sweep):
    def _repr_html_(self) -> str:
        from swaynet.analysis.sweep_tables import sweep_tables, sweep_verdict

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


def as_html(lines: Sequence[str], tables: Iterable[tuple[str, pl.DataFrame]] = (), png: bytes = b"") -> str:
    """The first line stands out. The classes keep a notebook from reading $…$ in a name as mathematics."""
    first, *rest = map(escape, lines)
    blocks = [f"<p>{'<br>'.join([f'<strong>{first}</strong>', *rest])}</p>"]
    if png:
        blocks.append(
            f'<img alt="{first}" width="900" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )
    for caption, table in tables:
        more = f" The first {_MOST_ROWS} of {len(table):,} rows." * (len(table) > _MOST_ROWS)
        body = "".join(_row("td", map(cell_label, row)) for row in table.head(_MOST_ROWS).rows())
        blocks.append(f"<p>{escape(caption + more)}</p>")
        blocks.append(f"<table><thead>{_row('th', table.columns)}</thead><tbody>{body}</tbody></table>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
