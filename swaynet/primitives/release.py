"""This installation: its version, a hash of its sources, and its cache folder."""

import functools
import hashlib
import os
from pathlib import Path

VERSION = "0.3.0"  # the build reads it from here

_AT_THE_TOP = ("agents", "network", "scenarios")


@functools.cache
def sources_digest() -> str:
    """Returns a hash of all our sources, which tells apart two checkouts of one version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    # A checkout has three of the folders one level up, with or without links to them.
    folders = {
        name: package / name if (package / name).is_dir() else package.parent / name for name in _AT_THE_TOP
    }
    sources = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    for folder in folders.values():
        sources |= {path.relative_to(folder.parent).as_posix(): path for path in folder.rglob("*.py")}
    for name in sorted(sources):
        digest.update((name + sources[name].read_text(encoding="utf-8")).encode())
    return digest.hexdigest()


def cache_folder() -> Path:
    usual = os.environ.get("XDG_CACHE_HOME")
    return Path(os.environ.get("SWAYNET_CACHE") or Path(usual or Path.home() / ".cache", "swaynet"))
