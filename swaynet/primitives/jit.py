"""Compiling the model's functions with Numba, and caching them on disk."""

import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so Numba's reference counting (an atomic operation per array access) is off.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(rb"^from (swaynet[\w.]*) import ([\w, ]*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """A function that only compiled code calls. It is inlined into its callers."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def outlined_kernel(function: Function) -> Function:
    """A kernel that is long or rarely needed, and so is not forced into its callers' hot loops."""
    return cast(Function, numba.njit(forceinline=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets the processor do them several at a time."""
    compiler = numba.njit(
        forceinline=False, fastmath={"reassoc", "contract"}, no_cpython_wrapper=True, **_OPTIONS
    )
    return cast(Function, compiler(function))


def entry(function: Function) -> Function:
    """A kernel that Python calls. It is cached on disk, together with all that it calls."""
    return _cached(function, nogil=False)


def long_entry(function: Function) -> Function:
    """An entry that lets other threads run meanwhile, such as a progress bar or a worker's heartbeat."""
    return _cached(function, nogil=True)


def _cached(function: Function, nogil: bool) -> Function:
    dispatcher = numba.njit(nogil=nogil, **_OPTIONS)(function)
    folder = _cache_folder(function.__module__)
    if folder is not None:
        # Numba reads this setting once, here. Restoring it leaves the host program's caches alone.
        hosts_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = hosts_folder
    return cast(Function, dispatcher)


def in_python(function: Function) -> Function:
    """A kernel's own source, for the odd call from Python that is not worth compiling."""
    return cast(Function, cast(Any, function).py_func)


def bind(function: Function, *example_arguments: object) -> Function:
    """An entry's machine code for arguments like these. Calling it skips Numba's costly dispatch."""
    signature = tuple(numba.typeof(argument) for argument in example_arguments)
    return cast(Function, cast(Any, function).compile(signature))


@functools.cache
def _cache_folder(module: str) -> Path | None:
    """A folder named after the sources, because Numba misses a changed callee in another file."""
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    folder = Path(os.environ.get("SWAYNET_CACHE") or Path(home, "swaynet"), _fingerprint(module))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _fingerprint(module: str) -> str:
    """A hash of a module's source and of every swaynet module that it imports, however indirectly."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name in sources or name not in sys.modules:
            continue
        sources[name] = Path(str(sys.modules[name].__file__)).read_bytes()
        for package, members in _IMPORT.findall(sources[name]):
            waiting.append(package.decode())
            waiting += [f"{package.decode()}.{member.strip()}" for member in members.decode().split(",")]
    joined = b"".join(sources[name] for name in sorted(sources))
    return hashlib.sha256(joined + numba.__version__.encode()).hexdigest()[:20]
