"""Users' functions for Numba: compiled with their helpers, and told apart by all that they read."""

import contextlib
import hashlib
import inspect
import marshal
import sys
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType
from typing import Any

import numba
import numpy as np

# Numba has its own compiled forms of these packages' functions, or none.
_LIBRARIES = ("swaynet", "numpy", "numba", "scipy", "math", "random", "operator", "builtins")


def is_ours(definition: Any) -> bool:
    """Of a class or a function. An example in one of our docstrings has our module's name, and is not."""
    home, owner = str(definition.__module__), definition.__qualname__.partition(".")[0]
    return home.partition(".")[0] == "swaynet" and hasattr(sys.modules.get(home), owner)


def jitted(function: FunctionType, seen: dict[FunctionType, Any] | None = None) -> Any:
    """With bounds checks, and with its globals as they are now."""
    seen = {} if seen is None else seen
    if function not in seen:
        scope, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
        options = {"boundscheck": True, "error_model": "numpy", "no_cpython_wrapper": True}
        seen[function] = numba.njit(no_cfunc_wrapper=True, **options)(copy)
        free = dict(zip(function.__code__.co_freevars, cells, strict=True))
        for name, value in _reads(function):
            usable = jitted(value, seen) if _is_helper(value) else value
            if name in free:
                free[name].cell_contents = usable
            else:
                scope[name] = usable
    return seen[function]


def code_digest(functions: Mapping[str, FunctionType]) -> str:
    """Numba freezes what a function reads from outside, so compiled code fits only while that is the same."""
    digest, seen = hashlib.sha256(), set()

    def add(value: Any, names: list[str]) -> None:
        if isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif isinstance(value, tuple):
            for item in value:
                add(item, names)
        elif not (_is_helper(value) or _is_users_namespace(value)):
            digest.update(repr(value).encode())
        elif (id(value), *names) not in seen:
            seen.add((id(value), *names))
            if isinstance(value, FunctionType):
                digest.update(marshal.dumps(value.__code__, 2))
                add((value.__defaults__, *(read for _, read in _reads(value))), list(_names(value.__code__)))
            else:
                add(tuple(getattr(value, name, None) for name in names), names)

    add(tuple((name, function) for name, function in functions.items() if not is_ours(function)), [])
    return digest.hexdigest()


def _is_helper(value: Any) -> bool:
    return isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES


def _is_users_namespace(value: Any) -> bool:
    return inspect.ismodule(value) and value.__name__.partition(".")[0] not in _LIBRARIES


def _reads(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name in _names(function.__code__):
        if name in function.__globals__ and name not in function.__code__.co_freevars:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # a name that is not bound yet
            yield name, cell.cell_contents


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
