"""Saving and reading one file without a scenario."""

import re
from pathlib import Path

from support import ROOT
from swaynet.scenarios.files.inputs import InputFile, Source

CASES = ROOT / "tests" / "cases" / "files"


def saved(content, name="input.txt"):
    """A case's path, or that of a new file with this content."""
    if isinstance(content, str) and re.fullmatch(r"[\w.-]+\.\w+", content):
        return str(CASES / content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read_file(reader, path, **keys):
    return reader(Source(InputFile.read(str(path), "file"), "test", **keys))
