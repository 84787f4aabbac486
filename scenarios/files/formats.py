"""What a file is, by its first bytes, its first lines or its name."""

import re

PLAIN = "csv"  # rows of cells, in text or in a workbook

_BY_BYTES = {
    "parquet": rb"PAR1",
    "an old Excel workbook (.xls), or one with a password": rb"\xd0\xcf\x11\xe0",
    "an OpenDocument spreadsheet": rb"PK\x03\x04.{26}mimetypeapplication/vnd\.oasis",
    "a tar archive": rb".{257}ustar(\x00| {2})",
    "a 7-Zip, RAR or Zstandard archive": rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an HDF5 or MATLAB file": rb"\x89HDF|MATLAB \d\.\d MAT",
    "an Arrow file": rb"ARROW1\x00",
    "an SQLite database": rb"SQLite format 3",
    "a PDF or an image": rb"%PDF-|\x89PNG|\xff\xd8\xff",
}
_PROLOG = r"\A\s*(<[?!][^>]*>\s*|<!--(?s:.*?)-->\s*){0,20}"
_BY_TEXT = {
    "graphml": _PROLOG + r"<(\w+:)?graphml\b",
    "gexf": _PROLOG + r"<gexf\b",
    "a web page, or XML other than GraphML and GEXF": r"\A\s*<(\?xml|!doctype|html)",
    "node-link": r'\A\s*(\{\s*"|\[\s*[\[{])',
    "gml": r'^(creator "[^"]*")?[ \t]*graph\s*\[',
    "pajek": r"^[ \t]*\*vertices[ \t]+\d",
    "matrix-market": r"\A\s*%+ ?matrixmarket\s",
    "konect": r"\A\s*% *(sym|asym|bip)[ \t]+\w+[ \t]*$",
    "arff": r"^[ \t]*@attribute[ \t]",
    "libsvm": r"^[ \t]*[-+]?[\d.]+(e[-+]?\d+)?([ \t]+(\d+|qid):[-+\d.e]+)+[ \t]*(#.*)?$",
    "the output of Windows's ping": r"^Pinging \S+.* bytes of data",
    "ping": r"^PING \S+.* bytes|bytes from \S+.*time[=<]",
    "iperf3's output": r"^\[ ?ID\] +Interval|^Connecting to host \S+, port",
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
    "matrix-market": "a Matrix Market file",
}
_OTHER_NAMES = {
    **dict.fromkeys(("tsv", "txt", "text", "xlsx"), PLAIN),
    **{"json": "node-link", "mtx": "matrix-market", "edge-list": "edgelist", "svmlight": "libsvm"},
}


def by_bytes(data: bytes) -> str | None:
    return next((name for name, start in _BY_BYTES.items() if re.match(start, data, re.DOTALL)), None)


def by_text(text: str, suffix: str) -> str:
    top = text[: text.find("\n", 20_000) + 1 or None]
    found = (name for name, sign in _BY_TEXT.items() if re.search(sign, top, re.IGNORECASE | re.MULTILINE))
    return next(found, _BY_SUFFIX.get(suffix, PLAIN))


def by_name(given: str) -> str:
    name = re.sub(r"[ _]", "-", given.strip().casefold())
    return _OTHER_NAMES.get(name, name)


def title(name: str) -> str:
    return _TITLES.get(name, name)
