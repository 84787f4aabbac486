"""Lines, tables and a picture, as a notebook shows them."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

import polars as pl

from swaynet.primitives.wording import cell_label

_MOST_ROWS = 30


def as_html(lines: Sequence[str], tables: Iterable[tuple[str, pl.DataFrame]] = (), png: bytes = b"") -> str:
    """HTML whose first line stands out. Its classes keep a notebook from reading $…$ as mathematics."""
    first, *rest = map(escape, lines)
    blocks = [f"<p>{'<br>'.join([f'<strong>{first}</strong>', *rest])}</p>"]
    if png:
        blocks.append(
            f'<img alt="{first}" width="900" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        )
    for caption, table in tables:
        more = f" The first {_MOST_ROWS} of {len(table):,} rows." if len(table) > _MOST_ROWS else ""
        body = "".join(_row("td", map(cell_label, row)) for row in table.head(_MOST_ROWS).rows())
        blocks.append(f"<p>{escape(caption + more)}</p>")
        blocks.append(f"<table><thead>{_row('th', table.columns)}</thead><tbody>{body}</tbody></table>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
