"""GML, GraphML and GEXF. NetworkX parses them, once what it would misread has been respelled."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.records import GraphRecords, from_networkx

_GML_PIECE = re.compile(
    r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)|(?<=\s)(?P<whole>[-+]?\d+)(?=[eE][-+]?\d+\b)'
    r"|(?<=\s)(?P<special>[-+]?Inf|NaN)\b"
)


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
