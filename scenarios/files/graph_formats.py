"""Formats that are made for graphs: GML, GraphML, GEXF, node-link JSON and Pajek."""

import json
import re
from collections.abc import Hashable, Sequence
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from swaynet.primitives.limits import MAX_AGENTS, refuse_above
from swaynet.scenarios.files.accounting import HEADER, TITLE, USED
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.graph_records import Attributes, GraphRecords, folded, from_items, from_networkx

# Its ends, its attributes, and whether it goes one way.
Link = tuple[Hashable, Hashable, dict[str, Any], bool]
_TIMES_IGNORED = "the times of its nodes and edges are ignored. A trace can hold them."
_GML_PIECE = re.compile(
    r'"[^"]*"|#.*|(?P<graph>\bgraph\s*\[)|(?<=\s)(?P<whole>[-+]?\d+)(?=[eE][-+]?\d+\b)'
    r"|(?<=\s)(?P<special>[-+]?Inf|NaN)\b"
)
_WORD = re.compile(r'"((?:\\"(?!\s|$)|[^"])*)"(?!\S)|(\S+)')
_INTERVALS = re.compile(r"\s\[[-\d\s,*]+\]\s*$")
_SECTIONS = ("*network", "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")


def read_gml(document: Document) -> GraphRecords:
    import networkx as nx

    def respelled(piece: re.Match[str]) -> str:
        if piece["graph"]:  # published files repeat edges without declaring a multigraph
            return piece[0] + " multigraph 1 "
        if piece["whole"]:  # NetworkX would read 2e-05 as the number 2 and a key e
            return piece[0] + ".0"
        return piece[0].upper() if piece["special"] else piece[0]

    try:
        graph = nx.parse_gml(_GML_PIECE.sub(respelled, document.text).split("\n"), label=None)
    except (nx.NetworkXError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise document.error(f"it cannot be read as GML ({error}). Correct it, or export it again.") from None
    document.claimed = {USED: document.lines_matching(r"^\s*[^#\s]")}
    return from_networkx(graph)


def read_graphml(document: Document) -> GraphRecords:
    """Returns every node and edge, however deep its graph is nested."""
    root = _xml(document, "GraphML")
    if root.find(".//hyperedge") is not None:
        raise document.error("it has hyperedges, which are not read. Write each as edges between two nodes.")
    names = {key.get("id"): key.get("attr.name", key.get("id")) for key in root.iter("key")}
    defaults = {
        kind: {
            names[key.get("id")]: key.findtext("default")
            for key in root.iterfind("key[default]")
            if key.get("for", "all") in (kind, "all")
        }
        for kind in ("node", "edge")
    }

    def values(owner: Element) -> dict[Any, Any]:
        own = {names.get(data.get("key")): data.text for data in owner.iterfind("data") if not len(data)}
        drawn = owner.findtext("data/*/{*}NodeLabel")  # by yEd
        return defaults[owner.tag] | own | ({"label": drawn} if drawn else {})

    links = []
    for graph in root.iter("graph"):
        usual = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.iterfind("edge"):
            one_way = edge.get("directed", usual) in ("true", "1")
            links.append((edge.get("source"), edge.get("target"), values(edge), one_way))
        for tag in ("node", "edge"):
            _check_count(document, graph.get(f"parse.{tag}s"), graph, tag)
    return _from_links(document, [(node.get("id"), values(node)) for node in root.iter("node")], links)


def read_gexf(document: Document) -> GraphRecords:
    """Returns every node and edge, however deep it is nested."""
    root = _xml(document, "GEXF")
    graph = root.findall("graph")[0]
    titles, defaults = {}, {}
    for kind in ("node", "edge"):
        declared = graph.findall(f"attributes[@class='{kind}']/attribute")
        titles[kind] = {one.get("id"): one.get("title", "") for one in declared}
        defaults[kind] = {one.get("title", ""): one.findtext("default") for one in declared}
        for listing in graph.iter(f"{kind}s"):
            _check_count(document, listing.get("count"), listing, kind)
    if "weight" not in map(str.casefold, defaults["edge"]):
        defaults["edge"]["weight"] = "1"

    def values(owner: Element) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        for value in owner.iterfind("attvalues/attvalue"):
            title = titles[owner.tag].get(value.get("for", value.get("id")), value.get("for"))
            own[title] = [own[title], value.get("value")] if title in own else value.get("value")  # over time
        stated = {name: owner.get(name) for name in ("label", "weight") if name in owner.attrib}
        return defaults[owner.tag] | own | stated

    if graph.get("mode") == "dynamic":
        document.note(_TIMES_IGNORED)
    usual = graph.get("defaultedgetype")
    links = [
        (edge.get("source"), edge.get("target"), values(edge), edge.get("type", usual) == "directed")
        for edge in graph.iter("edge")
    ]
    return _from_links(document, [(node.get("id"), values(node)) for node in graph.iter("node")], links)


def _xml(document: Document, form: str) -> Element:
    """Returns the root of a file with one graph. Tags in the root's own namespace lose their prefix."""
    text = document.text.lstrip()
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise document.error(
            f"it cannot be read as {form} ({error}). Correct it, or export it again."
        ) from None
    own = root.tag[: root.tag.find("}") + 1]
    for element in root.iter():
        element.tag = element.tag.removeprefix(own)
    if (count := len(root.findall("graph"))) != 1:
        raise document.error(f"it holds {count} graphs. Give a file with one.")
    document.claimed = {USED: document.lines_matching(r"\S")}
    return root


def _check_count(document: Document, declared: str | None, parent: Element, tag: str) -> None:
    found = len(parent.findall(tag))
    if declared not in (None, str(found), str(len(parent.findall(f".//{tag}")))):
        document.warn(f"it says {declared} {tag}s, but has {found:,}. See whether a part is missing.")


def _from_links(
    document: Document, listed: Sequence[tuple[Hashable, Attributes]], links: Sequence[Link]
) -> GraphRecords:
    """Returns the graph of these nodes and links. If any goes one way, the others become an arc each way."""
    nodes: dict[Hashable, Attributes] = {}
    for node, values in listed:
        if nodes.setdefault(node, values) != values:
            document.warn(f"the node {node!r} is listed twice, with different values. The last counts.")
            nodes[node] = {**nodes[node], **values}
    unlisted = [end for link in links for end in link[:2] if end not in nodes]
    if None in nodes or None in unlisted:
        raise document.error("a node has no id, or an edge lacks its source or target. Add it.")
    if unlisted and listed:
        document.warn(f"edges name nodes that are not listed, such as {unlisted[0]!r}. They were added.")
    directed = any(one_way for *_, one_way in links)
    edges = [link[:3] for link in links]
    if directed:
        edges += [
            (other, one, values) for one, other, values, one_way in links if not one_way and one != other
        ]
    return from_items(nodes | {node: {} for node in unlisted}, edges, directed)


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
    if top.get("links") is not None and top.get("edges") not in (None, [], top["links"]):
        raise document.error('it has both "links" and "edges", which differ. Keep one list.')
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
        document.note(
            f"its links refer to nodes by their {'name' if ids is by_name else 'position'}, not by id."
        )
        edges = [(ids[one], ids[other], link) for one, other, link in edges]
    document.claimed = {USED: document.lines_matching(r"\S")}
    return from_items(nodes, edges, str(top.get("directed")).casefold() in ("true", "1"))


def read_pajek(document: Document) -> GraphRecords:
    """Reads Pajek. NetworkX's parser merges vertices that share a label, and misreads mixed sections."""
    labels: list[tuple[int, dict[str, str]]] = []
    links: list[Link] = []
    lines: dict[str, list[int]] = {USED: [], HEADER: [], TITLE: []}
    section, row, count, has_times = "*network", 0, 0, False
    for line, timed in enumerate(document.text.split("\n"), 1):
        text = _INTERVALS.sub("", timed)
        words = [bare or quoted for quoted, bare in _WORD.findall(text)]
        has_times = has_times or text != timed
        if not words or words[0].startswith(("%", "#")):
            continue
        lines[HEADER if words[0].startswith("*") else TITLE if section == "*network" else USED].append(line)
        try:
            if words[0].startswith("*"):
                section, row = words[0].casefold(), 0
                if section not in _SECTIONS or (section == "*vertices" and count):
                    raise ValueError("only one network is read, without partitions or vectors")
                if section == "*vertices":
                    count = int(words[1])
                    refuse_above(MAX_AGENTS, count, "its size", "nodes", "Use a smaller graph")
            elif section == "*vertices":
                spaced = '"' not in text and re.match(r"\s*\S+\s+\S+\s+[^\d\s.+-]", text)
                if spaced or '"' in _WORD.sub(r"\2", text):
                    raise ValueError("the label needs double quotes around it, and none inside")
                labels.append((_vertex(words[0], count), {"label": "".join(words[1:2]).replace('\\"', '"')}))
            elif section != "*network":
                row += 1
                links += _pajek_links(section, words, row, count)
        except (IndexError, ValueError) as error:
            cause = error if isinstance(error, ValueError) else "a number is missing"
            raise document.error(f"this cannot be read as Pajek ({cause}). Correct it.", line) from None
    if section == "*matrix" and row != count:
        raise document.error(f"it says {count} vertices, but its matrix has {row} rows. Complete it.")
    if has_times:
        document.note(_TIMES_IGNORED)
    document.claimed = {reason: np.array(numbers, np.int64) for reason, numbers in lines.items()}
    unlabelled = set(range(1, count + 1)).difference(node for node, _ in labels)
    return _from_links(document, [*labels, *((node, {}) for node in unlabelled)], links)


def _vertex(word: str | int, count: int) -> int:
    if not 1 <= int(word) <= count:
        raise ValueError(f"it needs vertices from 1 to {count}")
    return int(word)


def _pajek_links(section: str, words: list[str], row: int, count: int) -> list[Link]:
    """Returns the links on one line. Their weight is 1 unless the line gives one."""
    one_way = not section.startswith("*edges")
    if section == "*matrix":
        if len(words) != count:
            raise ValueError(f"a row of the matrix needs {count} numbers")
        one = _vertex(row, count)
        return [(one, other, {"weight": cell}, True) for other, cell in enumerate(words, 1) if float(cell)]
    one = _vertex(words[0], count)
    if section.endswith("list"):
        return [(one, _vertex(other, count), {"weight": 1}, one_way) for other in words[1:]]
    rest = ["weight", *words[2:]] if len(words) % 2 else ["weight", "1", *words[2:]]
    return [(one, _vertex(words[1], count), dict(zip(rest[::2], rest[1::2], strict=True)), one_way)]
