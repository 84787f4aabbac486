"""Says where and why a user's function cannot be compiled."""

import contextlib
import inspect
import linecache
import random
import re
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numba.core.errors import TypingError
from numba.core.ir import Loc
from numba.core.registry import CPUDispatcher

from swaynet.primitives.code_digest import instructions
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import is_marked_code
from swaynet.primitives.user_compiler.checks import FullPipeline
from swaynet.primitives.user_compiler.functions import code_objects

# Numba passes on only the text of an error in a callee, so our part of it is set between these marks.
_OURS = re.compile("«(.*)»")
_OPTIONS = {"nopython": True, "boundscheck": True, "error_model": "numpy"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Numba's names for types, and ours.
_TYPES = (
    (r"<iv=[^>]*>|reflected ", ""),
    (r"setitem\(readonly ", "setitem(a constant "),
    (r"readonly ", ""),
    (r"Literal\[\w+\]\((.*?)\)", r"\1"),
    (r"array\(u?int\d+, \dd, \w\)", "an array of whole numbers"),
    (r"array\(\w+, 1d, \w\)", "a vector"),
    (r"array\(\w+, 2d, \w\)", "a matrix"),
    (r"array\(\w+, \dd, \w\)", "an array"),
    (r"\blist\([\w ]+\)", "a list"),
    (r"OptionalType\((.*?)\)( i\.e\. the type '.*?')?", r"\1 or None"),
    (r"\bfloat64\b", "a float"),
    (r"\bint64\b", "a whole number"),
    (r"made\.(\w+)_\w{16}", r"a \1"),
    (r"Module\(<module '(?:snapshot\.)?([\w.]+)'.*?>\)", r"\1"),
    (r"NumPyRandomGeneratorType", "rng"),
)
_LOOP = "Write it as a loop"
_ZEROS = "Start a sum of vectors as np.zeros(len(agent.theta))"
# What Numba says of a construct, and what we do. The first that fits is taken.
_CAUSES = {
    r"yield in a closure": "a generator expression cannot be compiled. Write a for loop that adds to a total",
    r"name 'super'": "super() cannot be compiled. Put what both classes need into a method of another name",
    r"IMPORT_NAME": "an import inside a function cannot be compiled. Move it to the top of the file",
    r"context manager": "a `with` statement cannot be compiled. Leave it out",
    r"length_of_iterator|>>> .?stack\(a list": "this list cannot become an array. Fill np.zeros(…) in a loop",
    r">>> i(add|sub)\((a float|a whole number|\d+), a vector": "a vector is added to a number. " + _ZEROS,
    r"Cannot unify (.*) and \1 for": "it mixes arrays of 32 and 64 bits. Give each .astype(np.float64)",
    r"Cannot unify (.*) and (.*) for '(\w+)": r"'\3' is both \1 and \2. Keep it to one kind. " + _ZEROS,
    r"unify return type.*?: (.*)": r"it returns different things: \1. Return the same kind everywhere",
    r">>> (?:array_)?(\w+)\(.*\baxis=": r"\1() takes no `axis` when compiled. Call it on each row or column",
    r"'(\w+)'\) for rng": r"rng.\1() takes only numbers and a size when compiled. Scale and shift its draws",
    r">>> (dot|matmul)\(.*whole numbers": "np.dot and @ need arrays of floats. Use .astype(np.float64)",
    r">>> setitem\(a constant": "a global array is constant when compiled. Keep it in self or in the layout",
    r">>> (\w+\(.*\))": r"\1 has no compiled form. Give it other arguments, or write it as a loop",
    r"NumPy function '([\w.]+)'": r"\1 has no compiled form. " + _LOOP,
    r"Unknown attribute '(\w+)' of type (.*)": r"'\1' of \2 is misspelt, or has no compiled form. " + _LOOP,
    r"global name '(\w+)'.*<class 'function'>": r"\1() has no compiled form. " + _LOOP,
    r"global name '(\w+)'|variable '(\w+)' in globals": (
        r"compiled code cannot read the global \1\2. Make it a number, a text, a tuple or a plain array"
    ),
    r"variable '(\w+).*imprecise type": r"'\1' stays empty, so what it holds is not known. Use an array",
}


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
            if is_marked_code(self.py_func.__code__) or hasattr(self.py_func, "may_allocate"):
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
            "Or set `compiled = False` in the class to run it as Python."
        ) from None


def _placed(function: FunctionType, error: Exception) -> str:
    """Returns the file and line at which a function failed to compile, and the cause."""
    code, location, text = function.__code__, getattr(error, "loc", None), str(error)
    line = code.co_firstlineno
    if location and location.filename == code.co_filename:
        line = location.line
    elif named := re.search(rf"{re.escape(code.co_filename)} \((\d+)\)", text):
        line = int(named[1])
    place = f"{code.co_filename}, line {line}, in {code.co_name}"
    if in_callee := _OURS.search(text):
        return f"{place}: it calls {in_callee[1]}"
    source = linecache.getline(code.co_filename, line).strip()
    quote = f" at `{source}`" if source and line != code.co_firstlineno else ""
    return f"{place}{quote}: {_cause(text) or type(error).__name__}"


def _cause(text: str) -> str:
    """Puts Numba's message, which runs to pages, into a user's words."""
    text = re.sub(r"\x1b\[\d+m|\[made\.\w+\]|'args=.*kws={}' ", "", text)
    for pattern, words in _TYPES:
        text = re.sub(pattern, words, text)
    for pattern, words in _CAUSES.items():
        if found := re.search(pattern, text):
            return found.expand(words)
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in ")]
    return lines[0].rstrip(".:")[:300] if lines else ""


def _global_draw(function: FunctionType) -> Loc | None:
    """Returns where a function first reaches for `np.random` or the module `random`."""
    value = None
    for step in (step for code in code_objects(function.__code__) for step in instructions(code)):
        if step.opname == "LOAD_GLOBAL":
            value = function.__globals__.get(step.argval)
        else:
            is_member = step.opname in ("LOAD_ATTR", "LOAD_METHOD") and inspect.ismodule(value)
            value = getattr(value, step.argval, None) if is_member else None
        is_module, generator = value is np.random or value is random, getattr(value, "__self__", None)
        if step.positions and (is_module or isinstance(generator, np.random.RandomState | random.Random)):
            return Loc(function.__code__.co_filename, step.positions.lineno)
    return None
