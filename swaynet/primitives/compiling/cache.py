"""Machine code on the disk. It is only ever a help: what cannot be read or written is compiled again."""

import contextlib
import functools
import hashlib
import multiprocessing
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from swaynet.primitives import notices
from swaynet.primitives.release import cache_folder, sources_digest

_CHECKSUM_BYTES = 32


class Cache(NullCache):
    """A file for each function and signature. Numba's own misses a changed callee, and trusts any bytes."""

    def __init__(self, function: Callable[..., Any], use: str) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}.{use}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            path = self._path(signature, context.codegen())
            stored = path.read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(path, stored[_CHECKSUM_BYTES:]):
                return CompileResult._rebuild(context, *pickle.loads(stored[_CHECKSUM_BYTES:]))
        except (OSError, RuntimeError):  # the second when there is no home folder
            pass
        return _say_that_it_compiles()

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # it holds an address in this process, as of a large global
            return
        with contextlib.suppress(OSError, RuntimeError):
            path, code = self._path(signature, result.codegen), serialize.dumps(result._reduce())
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                Path(scratch, "draft").write_bytes(_checksum(path, code) + code)
                Path(scratch, "draft").replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = _digest(signature, codegen.magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT)
        return Path(cache_folder(), _release(), f"{self._name}-{variant}")


@functools.cache
def _say_that_it_compiles() -> None:
    if multiprocessing.parent_process() is None and notices.are_wanted():
        print("Compiling what this run needs. Later runs start sooner.", file=sys.stderr)


@functools.cache
def _release() -> str:
    return _digest(sources_digest(), numba.__version__, np.__version__, sys.version)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest()
