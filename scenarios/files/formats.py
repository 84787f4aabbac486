"""What a file is, by its first bytes, its first lines or its name."""

import json
import re

PLAIN = "csv"  # rows of cells, in text or in a workbook
JSON_LINES = "json-lines"

_PROLOG = r"\A\s*(<[?!][^>]*>\s*|<!--(?s:.*?)-->\s*){0,20}"
# The formats that are not read are here since they would pass for rows of cells, and be misread.
_BY_TEXT = {
    "graphml": _PROLOG + r"<(\w+:)?graphml\b",
    "gexf": _PROLOG + r"<gexf\b",
    "a web page, or XML other than GraphML and GEXF": r"\A\s*<(\?xml|!doctype|html)",
    JSON_LINES: r'^[ \t]*\{.*\}[ \t]*\n\s*\{[ \t]*"',
    "iperf3": r'\A\s*\{(?s:.*?)"version"\s*:\s*"iperf ',
    "node-link": r'\A\s*(\{\s*"|\[\s*[\[{])',
    "gml": r'^(creator "[^"]*")?[ \t]*graph\s*\[',
    "pajek": r"^[ \t]*\*vertices[ \t]+\d",
    "matrix-market": r"\A\s*%+ ?matrixmarket\s",
    "konect": r"\A\s*% *(sym|asym|bip)[ \t]+\w+[ \t]*$",
    "arff": r"^[ \t]*@attribute[ \t]",
    "libsvm": r"^[ \t]*[-+]?[\d.]+(e[-+]?\d+)?([ \t]+(\d+|qid):[-+\d.e]+)+[ \t]*(#.*)?$",
    "the output of Windows's ping": r"^Pinging \S+.* bytes of data",
    "ping": r"^PING \S+.* bytes|bytes from \S+.*time[=<]",
    "iperf3's output without --json": r"^\[ ?ID\] +Interval|^Connecting to host \S+, port",
    "a Graphviz DOT file": r'^[ \t]*(strict +)?(di)?graph( +\w+| +"[^"]*")?\s*\{[^}\n]*($|-[->])',
    "a NetworkX adjacency list": r"\A#.*\n# GMT ",
    "a graph6 or sparse6 file": r"\A>>(graph|sparse)6<<",
    "a DIMACS file": r"^p (edge|col|sp|max|min) +\d+ +\d+",
    "a Rocketfuel map": r"^-?\d+ @\S+.*\(\d+\).*->",
    "a BRITE or SNDlib file": r"^(topology: \( \d|\?sndlib )",
    "a TNTP or TSPLIB file": r"^(<number of nodes>|node_coord_section)",
    "a LEDA, UCINET or GDF file": r"\A\s*(leda\.graph|dl\s+n\s*=|nodedef>)",
}
_BY_SUFFIX = {
    ".graphml": "graphml",
    ".gexf": "gexf",
    ".gml": "gml",
    ".json": "node-link",
    ".adjlist": "a NetworkX adjacency list",
    **dict.fromkeys((".lgl", ".sif", ".tgf"), "an LGL, SIF or TGF file"),
    **dict.fromkeys((".g6", ".s6"), "a graph6 or sparse6 file"),
}
_TITLES = {
    "parquet": "a Parquet table",
    "arff": "an ARFF table",
    "libsvm": "a LIBSVM table",
    "graphml": "a GraphML graph",
    "gexf": "a GEXF graph",
    "gml": "a GML graph",
    "pajek": "a Pajek graph",
    "konect": "a KONECT graph",
    "node-link": "JSON",
    "ping": "ping's output",
    JSON_LINES: "JSON lines (a log, for swaynet import)",
    "iperf3": "iperf3's JSON",
    "matrix-market": "a Matrix Market file",
}


def by_bytes(data: bytes, encoding: str | None) -> str | None:
    """Returns the format of a file that is no text."""
    if data.startswith(b"PAR1"):
        return "parquet"
    is_binary = b"\0" in data[:1024] and not encoding and json.detect_encoding(data).startswith("utf-8")
    return "a binary file other than .xlsx and Parquet" if is_binary else None


def by_text(text: str, suffix: str) -> str:
    top = text[: text.find("\n", 20_000) + 1 or None]
    found = (name for name, sign in _BY_TEXT.items() if re.search(sign, top, re.IGNORECASE | re.MULTILINE))
    return next(found, _BY_SUFFIX.get(suffix, PLAIN))


def by_name(given: str) -> str:
    return re.sub(r"[ _]", "-", given.strip().casefold())


def title(name: str) -> str:
    return _TITLES.get(name, name)
