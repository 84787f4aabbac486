"""Pajek's .net files.

NetworkX's parser is not used: it merges vertices that share a label, and takes the line `*Edges`
below `*Arcs`, or below vertices that are not listed, for data.
"""

import re
from typing import Any

from swaynet.primitives.limits import MAX_AGENTS, refuse_above
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.records import GraphRecords, from_items

_WORD = re.compile(r'"((?:\\"(?!\s|$)|[^"])*)"(?!\S)|(\S+)')
_SECTIONS = ("*network", "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")


def read_pajek(document: Document) -> GraphRecords:
    nodes: dict[int, dict[str, str]] = {}
    edges: list[tuple[int, int, dict[str, Any]]] = []
    arcs: list[tuple[int, int, dict[str, Any]]] = []
    section, row = "*network", 0
    for line, text in enumerate(document.text.split("\n"), 1):
        words = [bare or quoted for quoted, bare in _WORD.findall(text)]
        if not words or words[0].startswith(("%", "#")):
            continue
        try:
            if words[0].startswith("*"):
                section, row = words[0].casefold(), 0
                if section not in _SECTIONS or (section == "*vertices" and nodes):
                    raise ValueError("only one network is read, without partitions or vectors")
                if section == "*vertices":
                    refuse_above(MAX_AGENTS, int(words[1]), "its size", "nodes", "Use a smaller graph")
                    nodes = {node: {} for node in range(1, int(words[1]) + 1)}
            elif section == "*vertices":
                if '"' in _WORD.sub(r"\2", text) or (
                    '"' not in text and re.match(r"\s*\S+\s+\S+\s+[^\d\s.+-]", text)
                ):
                    raise ValueError("the label needs double quotes around it, and none inside")
                nodes[int(words[0])]["label"] = "".join(words[1:2]).replace('\\"', '"')
            elif section != "*network":
                row += 1
                found = _links(section, words, row, len(nodes))
                if any(end not in nodes for link in found for end in link[:2]):
                    raise KeyError
                (edges if section.startswith("*edges") else arcs).extend(found)
        except (LookupError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else f"it needs vertices from 1 to {len(nodes)}"
            raise document.error(f"this cannot be read as Pajek ({cause}). Correct it.", line) from None
    back = [(other, one, values) for one, other, values in edges if arcs and one != other]
    return from_items(nodes, edges + back + arcs, bool(arcs))


def _links(section: str, words: list[str], row: int, count: int) -> list[tuple[int, int, dict[str, Any]]]:
    if section == "*matrix":
        if len(words) != count:
            raise ValueError(f"a row of the matrix needs {count} numbers")
        return [(row, column, {"weight": cell}) for column, cell in enumerate(words, 1) if float(cell)]
    if section.endswith("list"):
        return [(int(words[0]), int(other), {}) for other in words[1:]]
    rest = ["weight", *words[2:]] if len(words) % 2 else words[2:]
    return [(int(words[0]), int(words[1]), dict(zip(rest[::2], rest[1::2], strict=True)))]
