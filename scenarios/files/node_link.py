"""Node-link JSON, as NetworkX and D3 write it."""

import json

from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.records import GraphRecords, folded, from_items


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
