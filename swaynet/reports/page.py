"""A self-contained HTML page of sections. Everything that goes into it is escaped."""

import base64
import gzip
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from swaynet.primitives.arguments import as_path
from swaynet.records.answers import Block, Picture, TextTable
from swaynet.records.overwriting import MADE_BY, prepare_file
from swaynet.records.paths import write_atomically

_SCRIPTS = ("common", "graph", "chart", "details", "player")


@dataclass
class Callout:
    """An answer in a box. `tone` is "good", "bad" or "plain"."""

    blocks: Sequence[Block]
    tone: str = "plain"


@dataclass
class Fold:
    """A line that opens to some `commands`, each with a label."""

    title: str
    commands: Sequence[tuple[str, str]]
    is_open: bool = False


@dataclass
class PageSection:
    title: str
    callouts: list[Callout] = field(default_factory=list)
    lines: Sequence[Block] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    listing: str = ""
    player: dict[str, Any] | None = None
    is_folded: bool = False


def check_page_path(out: str | os.PathLike[str], force: bool, sources: Sequence[str]) -> Path:
    path = as_path(out, "out")
    prepare_file(path, MADE_BY, force, sources)
    return path


def write_page(path: Path, title: str, sections: Sequence[PageSection]) -> None:
    write_atomically(path, page_text(title, sections).encode())


def page_text(title: str, sections: Sequence[PageSection]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["packed"] = _packed
    environment.tests["table"] = lambda block: isinstance(block, TextTable)
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    files = (Path(__file__).with_name("playing") / f"{name}.js" for name in _SCRIPTS)
    script = "\n".join(file.read_text(encoding="utf-8") for file in files)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.render(title=title, sections=sections, made_by=MADE_BY, script=script)


def _packed(data: dict[str, Any]) -> str:
    """Returns JSON in a tenth of its size, and in letters that cannot end a script."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
