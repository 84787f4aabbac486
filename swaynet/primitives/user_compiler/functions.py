"""Copies of functions with all that they read from outside, which Numba takes as constant."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from swaynet.primitives.code_digest import instructions

# Numba has its own forms of these packages' functions, or none.
_KNOWN_TO_NUMBA = ("numpy", "numba", "scipy", "math", "cmath", "random", "operator", "builtins")


class FunctionCopier:
    """Copies functions with the helpers, globals and closures that they reach, as these are now.

    Each function's copy goes through `wrap`. `names` collects all names in their code, and `options` how
    the functions among them that the user gave to Numba are compiled.
    """

    def __init__(self, wrap: Callable[[FunctionType], Any] = lambda function: function) -> None:
        self.names: set[str] = set()
        self.options: list[str] = []
        self._wrap = wrap
        self._copies: dict[Any, Any] = {}

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        """Returns the copy of a value. Of a module it takes the members with these `names`."""
        if isinstance(value, FunctionType) and not _is_known_to_numba(value.__module__):
            return self._copies.get(value) or self._of_function(value)
        if inspect.ismodule(value) and not _is_known_to_numba(value.__name__):
            return self._copies.get((value, names)) or self._of_module(value, names)
        if type(value) is tuple:
            return tuple(self.of(item, names) for item in value)
        if isinstance(value, Dispatcher):
            fixed_signatures = None if value._can_compile else value.nopython_signatures
            self.options.append(repr((value.targetoptions, value.locals, fixed_signatures)))
        return value.copy("K") if type(value) is np.ndarray else value

    def _of_function(self, function: FunctionType) -> Any:
        code = function.__code__
        scope: dict[str, Any] = {}
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        # Numba imports a function's module when it reads the cache, and the user's may not be importable.
        copy.__module__, copy.__kwdefaults__ = __name__, function.__kwdefaults__
        self._copies[function] = self._wrap(copy)
        names = frozenset(name for part in code_objects(code) for name in part.co_names)
        self.names |= names
        for part in code_objects(code):
            for step in instructions(part):
                if step.opname == "LOAD_GLOBAL" and step.argval in function.__globals__:
                    scope[step.argval] = self.of(function.__globals__[step.argval], names)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # a name that is not bound yet
                cell.cell_contents = self.of(original.cell_contents, names)
        return self._copies[function]

    def _of_module(self, module: ModuleType, names: frozenset[str]) -> ModuleType:
        copy = self._copies[module, names] = ModuleType(f"snapshot.{module.__name__}")
        for name in sorted(names & vars(module).keys()):
            setattr(copy, name, self.of(vars(module)[name], names))
        return copy


def code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yields a function's code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def _is_known_to_numba(module_name: str | None) -> bool:
    return str(module_name).partition(".")[0] in _KNOWN_TO_NUMBA
