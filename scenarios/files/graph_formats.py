"""Formats that are made for graphs: GML, GraphML, GEXF, node-link JSON and Pajek."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_AGENTS, refuse_above
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.graph_records import GraphRecords, folded, from_items, from_networkx

_GML_PIECE = re.compile(
    r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)|(?<=\s)(?P<whole>[-+]?\d+)(?=[eE][-+]?\d+\b)'
    r"|(?<=\s)(?P<special>[-+]?Inf|NaN)\b"
)
_WORD = re.compile(r'"((?:\\"(?!\s|$)|[^"])*)"(?!\S)|(\S+)')
_SECTIONS = ("*network", "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")


def read_gml(document: Document) -> GraphRecords:
    def respelled(piece: re.Match[str]) -> str:
        if piece["graph"]:  # published files repeat edges without declaring a multigraph
            return piece[0] + " multigraph 1 "
        if piece["whole"]:  # NetworkX would read 2e-05 as the number 2 and a key e
            return piece[0] + ".0"
        return piece[0].upper() if piece["special"] else piece[0]

    with _networkx(document, "GML") as nx:
        return from_networkx(nx.parse_gml(_GML_PIECE.sub(respelled, document.text).split("\n"), label=None))


def read_graphml(document: Document) -> GraphRecords:
    with _networkx(document, "GraphML") as nx:
        root = _xml(document, "http://graphml.graphdrawing.org/xmlns")
        for node in root.iterfind(".//{*}node[{*}graph]"):
            node.set("yfiles.foldertype", "group")  # NetworkX enters no other nested graph
        for edge in root.iterfind(".//{*}edge"):
            edge.attrib.pop("id", None)  # two edges with one id would become one
        for key in root.iterfind("{*}key[{*}default]"):
            kinds = (
                {"node", "edge"} if key.get("for", "all") == "all" else {"node", "edge"} & {key.get("for")}
            )
            for owner in (found for kind in kinds for found in root.findall(f".//{{*}}{kind}")):
                default = ElementTree.Element(key.tag.removesuffix("key") + "data", key=key.attrib["id"])
                default.text = key.findtext("{*}default")
                owner.insert(0, default)  # the owner's own value comes later, and wins
        return from_networkx(nx.read_graphml(_saved(root), force_multigraph=True))


def read_gexf(document: Document) -> GraphRecords:
    with _networkx(document, "GEXF") as nx:
        root = _xml(document, "http://www.gexf.net/1.2draft")
        top, edges = root.findall("{*}graph")[0], root.findall(".//{*}edge")
        kinds = [edge.attrib.pop("type", top.get("defaultedgetype")) for edge in edges]
        top.set("defaultedgetype", "directed" if "directed" in kinds else "undirected")
        for edge, kind in zip(edges, kinds, strict=True):
            edge.attrib.pop("id", None)
            if kind != "directed" and "directed" in kinds:
                edge.set("type", "mutual")
        graph = nx.read_gexf(_saved(root))
        for kind, owners in (("node", graph.nodes), ("edge", graph.edges)):
            for values in owners.values():
                values.update(graph.graph.get(f"{kind}_default", {}) | values)
        if top.get("mode") == "dynamic":
            document.note("the times of its nodes and edges are ignored. A trace can hold them.")
        return from_networkx(graph)


@contextmanager
def _networkx(document: Document, form: str) -> Iterator[Any]:
    import networkx as nx

    faults = (SyntaxError, ValueError, LookupError, TypeError, AttributeError, RuntimeError)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield nx
    except InputError:
        raise
    except (nx.NetworkXError, *faults) as error:
        raise document.error(
            f"it cannot be read as {form} ({error}). Correct it, or export it again."
        ) from None


def _xml(document: Document, namespace: str) -> ElementTree.Element:
    """The root, moved into the one namespace that NetworkX expects."""
    declared = re.match(r"\s*<\?xml[^>]*encoding=.(?!utf)", document.text, re.IGNORECASE)
    if declared and not (document.source.encoding or document.source.skip):
        del document.chosen["encoding"]
        root = ElementTree.fromstring(document.data.lstrip())
    else:
        root = ElementTree.fromstring(document.text.lstrip())
    own = root.tag[: root.tag.find("}") + 1]
    for element in root.iter():
        if element.tag[: element.tag.find("}") + 1] == own:
            element.tag = f"{{{namespace}}}{element.tag.removeprefix(own)}"
    if (count := len(root.findall("{*}graph"))) != 1:
        raise document.error(f"it holds {count} graphs. Give a file with one.")
    return root


def _saved(root: ElementTree.Element) -> io.BytesIO:
    return io.BytesIO(ElementTree.tostring(root))


def read_node_link(document: Document) -> GraphRecords:
    try:
        top = folded(json.loads(document.text))
        listed = [folded(node) if isinstance(node, dict) else {"id": node} for node in top["nodes"]]
        nodes = {str(node.get("id", index)): node for index, node in enumerate(listed)}
        links = [folded(link) for link in top["links" if "links" in top else "edges"]]
        edges = [(str(link.pop("source")), str(link.pop("target")), link) for link in links]
    except json.JSONDecodeError as error:
        raise document.error(f"this is not valid JSON ({error.msg}). Correct it.", error.lineno) from None
    except (KeyError, TypeError, AttributeError, RecursionError):
        raise document.error(
            "this is not node-link JSON. "
            'It needs "nodes", and "links" or "edges" with a "source" and a "target".'
        ) from None
    if len(nodes) < len(listed):
        raise document.error("two nodes have the same id. Give each its own.")
    ends = {end for edge in edges for end in edge[:2]}
    if not ends <= nodes.keys():
        # D3 and older NetworkX refer to nodes by their position in the list.
        by_position = {str(index): node for index, node in enumerate(nodes)}
        by_name = {str(node.get("name")): node_id for node_id, node in nodes.items()}
        ids = by_name if ends <= by_name.keys() else by_position
        if not ends <= ids.keys() or (ids is by_position and ends & nodes.keys()):
            raise document.error(
                f"a link names the node {min(ends - nodes.keys())!r}, which is not listed. Add it."
            )
        edges = [(ids[one], ids[other], link) for one, other, link in edges]
    return from_items(nodes, edges, str(top.get("directed")).casefold() in ("true", "1"))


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
