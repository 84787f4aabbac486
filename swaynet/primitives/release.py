"""Which swaynet this is."""

import functools
import hashlib
from pathlib import Path

VERSION = "0.2.0"  # the build reads it from here

_LAYERS = ("primitives", "network", "agents")


@functools.cache
def sources_digest() -> str:
    """A hash of all our sources, which tells apart two checkouts of one version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for name in _LAYERS:
        # A checkout without symbolic links has three of the folders one level up.
        folder = package / name if (package / name).is_dir() else package.parent / name
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    for name in (
        "engine/steps",
        "engine/world",
        "engine/python_parts",
        "engine/guests",
        "analysis/credit",
        "theory/connectivity",
        "engine/compiled",
        "engine/agenda",
        "engine/outages",
        "records/buffer",
    ):
        digest.update((package / f"{name}.py").read_bytes())
    return digest.hexdigest()
