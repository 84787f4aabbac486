"""Users' functions for Numba: compiled with their helpers, and told apart by all that they read."""

import contextlib
import dis
import hashlib
import inspect
import marshal
import random
import sys
from collections.abc import Iterator, Mapping
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.ir import Loc

# Numba has its own compiled forms of these packages' functions, or none.
_LIBRARIES = ("numpy", "numba", "scipy", "math", "random", "operator", "builtins")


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
            usable = _for_numba(value, function.__code__, seen)
            if name in free:
                free[name].cell_contents = usable
            else:
                scope[name] = usable
    return seen[function]


def _for_numba(value: Any, reader: CodeType, seen: dict[FunctionType, Any]) -> Any:
    if not _is_users_namespace(value):
        return jitted(value, seen) if is_helper(value) else value
    module, members = ModuleType(value.__name__), vars(value)
    helpers = {name: jitted(members[name], seen) for name in names_in(reader) if is_helper(members.get(name))}
    vars(module).update(members | helpers)
    return module


def global_draw(function: FunctionType) -> Loc | None:
    """Where it first reaches for `np.random` or the module `random`."""
    value = None
    for step in dis.get_instructions(function):
        if step.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(step.argval)
        else:
            is_member = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value)
            value = getattr(value, step.argval, None) if is_member else None
        if (value is np.random or value is random) and step.positions:
            return Loc(function.__code__.co_filename, step.positions.lineno)
    return None


def code_digest(functions: Mapping[str, Any]) -> str:
    """Numba freezes what a function reads from outside, so compiled code fits only while that is the same."""
    digest, seen = hashlib.sha256(), set()

    def add(value: Any, names: list[str]) -> None:
        if isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode() + value.tobytes())
        elif isinstance(value, tuple):
            for item in value:
                add(item, names)
        elif not (is_helper(value) or _is_users_namespace(value)):
            digest.update(repr(value).encode())
        elif (id(value), *names) not in seen:
            seen.add((id(value), *names))
            if isinstance(value, FunctionType):
                digest.update(marshal.dumps(value.__code__, 2))
                add(
                    (value.__defaults__, *(read for _, read in _reads(value))), list(names_in(value.__code__))
                )
            else:
                add(tuple(getattr(value, name, None) for name in names), names)

    for name, function in functions.items():
        ours = isinstance(function, FunctionType) and is_ours(function)
        add((name, function.__qualname__ if ours else function), [])
    return digest.hexdigest()


def is_helper(value: Any) -> bool:
    if not isinstance(value, FunctionType) or is_ours(value):
        return False
    return str(value.__module__).partition(".")[0] not in _LIBRARIES


def _is_users_namespace(value: Any) -> bool:
    return inspect.ismodule(value) and value.__name__.partition(".")[0] not in ("swaynet", *_LIBRARIES)


def _reads(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name in names_in(function.__code__):
        if name in function.__globals__ and name not in function.__code__.co_freevars:
            yield name, function.__globals__[name]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # a name that is not bound yet
            yield name, cell.cell_contents


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)
