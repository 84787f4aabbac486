"""Says where and why a user's function cannot be compiled."""

import contextlib
import inspect
import random
import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import compiler
from numba.core.errors import TypingError
from numba.core.ir import Loc
from numba.core.registry import CPUDispatcher

from swaynet.primitives.code_digest import instructions
from swaynet.primitives.compiling.pipeline import TypingContext
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import is_marked_code
from swaynet.primitives.user_compiler.functions import code_objects

# Numba passes on only the text of an error in a callee, so our part of it is set between these marks.
_OURS = re.compile("«(.*)»")
_OPTIONS = {"nopython": True, "boundscheck": True, "error_model": "numpy"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class FullPipeline(compiler.Compiler):
    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = TypingContext(self.state.typingctx)
        return super().define_pipelines()


class UserFunction(CPUDispatcher):
    """A function that takes the full route. An error in compiling it names its file and line."""

    def __init__(self, function: FunctionType, digest: str = "") -> None:
        # Machine code is linked by name, and that from the cache may have a namesake with other contents.
        function.__qualname__ += digest
        super().__init__(function, {}, _OPTIONS | _NO_WRAPPERS, FullPipeline)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        try:
            if place := _global_draw(self.py_func):
                raise TypingError(
                    "it draws from a global generator. Use `rng`, which follows the seed", place
                )
            return super().get_call_template(arguments, keywords)
        except Exception as error:
            if is_marked_code(self.py_func.__code__):
                raise
            raise TypingError(f"«{_placed(self.py_func, error)}»") from None


@contextlib.contextmanager
def refusing(owner: object, method: FunctionType) -> Iterator[None]:
    """Turns a failure to compile into a `UserCodeError`. One without a place is put down to `method`."""
    try:
        yield
    except Exception as error:
        ours = _OURS.search(str(error))
        raise UserCodeError(
            f"{type(owner).__name__} cannot be compiled: {ours[1] if ours else _placed(method, error)}. "
            "Or set `compiled = False` in the class to run it as Python, on the SimPy engine."
        ) from None


def _placed(function: FunctionType, error: Exception) -> str:
    code, location, in_callee = function.__code__, getattr(error, "loc", None), _OURS.search(str(error))
    line = location.line if location and location.filename == code.co_filename else code.co_firstlineno
    cause = f"it calls {in_callee[1]}" if in_callee else _cause(error)
    return f"{code.co_filename}, line {line}, in {code.co_name}: {cause}"


def _cause(error: Exception) -> str:
    """Numba's messages run to pages. One of their first lines names the trouble."""
    text = re.sub(r"\x1b\[\d+m|\[made\.\w+\]|'args=.*kws={}' ", "", str(error))
    lines = [line.strip() for line in text.splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    if telling and telling[0].startswith("No implementation"):
        return "there is no compiled form of " + telling[1].lstrip("> ")[:200]
    return (telling[0] if telling else type(error).__name__).rstrip(".:")[:300]


def _global_draw(function: FunctionType) -> Loc | None:
    """Returns where a function first reaches for `np.random` or the module `random`."""
    value = None
    for step in (step for code in code_objects(function.__code__) for step in instructions(code)):
        if step.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(step.argval)
        else:
            is_member = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value)
            value = getattr(value, step.argval, None) if is_member else None
        generator = getattr(value, "__self__", None)
        if step.positions and isinstance(generator, np.random.RandomState | random.Random):
            return Loc(function.__code__.co_filename, step.positions.lineno)
    return None
