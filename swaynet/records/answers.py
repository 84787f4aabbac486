"""An answer is text, tables and pictures, the most wanted first. Here it is laid out as text and as HTML.

The report's page lays the same blocks out in its template.
"""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Self

from swaynet.primitives.wording import aligned, cell_label

if TYPE_CHECKING:
    import polars as pl


@dataclass
class TextTable:
    """Rows of text. Those of `prose` are set flush left. With `has_column_names`, its header is a frame's."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False
    has_column_names: bool = False

    @classmethod
    def of(cls, caption: str, frame: "pl.DataFrame", most: int = 100) -> Self:
        """Returns a frame's first rows as text. The caption says so if there are more."""
        if len(frame) > most:
            caption += f" The first {most} of {len(frame):,} rows."
        rows = [list(map(cell_label, row)) for row in frame.head(most).rows()]
        return cls(caption, frame.columns, rows, has_column_names=True)


@dataclass
class Picture:
    """A PNG file, or a function that draws it. A terminal does not show it."""

    png: bytes | Callable[[], bytes]
    caption: str
    wide: bool = False

    @property
    def source(self) -> str:
        png = self.png() if callable(self.png) else self.png
        return "data:image/png;base64," + base64.b64encode(png).decode()


@dataclass
class Caution:
    """A warning. The command prints it on standard error."""

    text: str

    def __str__(self) -> str:
        return f"Warning: {self.text}"


Block = str | TextTable | Picture | Caution


class Answer:
    """A result that shows its `blocks`: when it is printed, at the prompt, and in a notebook."""

    def blocks(self) -> Iterator[Block]:
        """Yields the verdict as a line of text, and then the rest."""
        raise NotImplementedError

    def __str__(self) -> str:
        return as_text(self.blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def as_text(blocks: Iterable[Block]) -> str:
    """Returns the blocks as lines, with an empty one around each table."""
    paragraphs: list[list[str]] = [[]]
    for block in blocks:
        if isinstance(block, TextTable):
            rows = [f"  {line}" for line in aligned(block.header, block.rows, right=not block.prose)]
            paragraphs += [[*filter(None, [block.caption]), *rows], []]
        elif not isinstance(block, Picture):
            paragraphs[-1].append(str(block))
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def as_html(blocks: Iterable[Block]) -> str:
    """Returns the blocks for a notebook. The classes keep it from reading $…$ as mathematics."""
    verdict, *rest = blocks
    body = f"<p><strong>{escape(str(verdict))}</strong></p>{''.join(map(_html, rest))}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html(block: Block) -> str:
    if isinstance(block, Picture):
        return f'<img alt="{escape(block.caption)}" width="900" src="{block.source}">'
    if not isinstance(block, TextTable):
        return f'<p style="margin:0">{escape(str(block))}</p>' if block else ""
    style = ' style="text-align:left"' if block.prose else ""
    head, *rows = (
        f"<tr>{''.join(f'<{tag}{style}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
        for tag, cells in (("th", block.header), *(("td", row) for row in block.rows))
    )
    return f"{_html(block.caption)}<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
