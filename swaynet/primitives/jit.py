"""Marks the model's functions and classes for Numba. With NUMBA_DISABLE_JIT=1 all stay plain Python."""

import functools
import gc
import inspect
from collections.abc import Callable
from operator import index
from types import CodeType
from typing import Any, TypeVar, cast

import numba
import numpy as np

from swaynet.primitives.compiling.cache import Cache
from swaynet.primitives.compiling.pipeline import Kernel, ShortPipeline

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)
COMPILES = not numba.config.DISABLE_JIT

_MARKED: set[type] = set()


def kernel(function: Function) -> Function:
    """Marks a function that is compiled into its callers. Python can call it too, slowly."""
    return cast(Function, Kernel(function) if COMPILES else function)


def outlined_kernel(function: Function) -> Function:
    """Marks a kernel that is long or rarely needed, and so is not forced into its callers' hot loops."""
    return cast(Function, Kernel(function, inline=False) if COMPILES else function)


def reorders_sums(function: Function) -> Function:
    """Lets the processor do a function's sums several at a time."""
    vars(function)["fastmath"] = {"reassoc", "contract"}
    return function


def short_route(kind: Class) -> Class:
    """Marks a built-in class whose methods keep to what kernels may do. A subclass does not inherit the mark.

    It then compiles sooner and runs unchecked. Its machine code is cached by swaynet's sources alone.
    """
    _MARKED.add(kind)
    return kind


def takes_short_route(owner: object) -> bool:
    """Tells whether an object's class has the mark, and so have all objects and functions that it holds."""
    if type(owner) not in _MARKED:
        return False
    held = [value for value in vars(owner).values() if hasattr(value, "__dict__") or callable(value)]
    return all(map(takes_short_route, held))


def is_marked_code(code: CodeType) -> bool:
    """Tells whether this is the code of a marked class's method."""
    return any(
        getattr(member, "__code__", None) is code for kind in _MARKED for member in vars(kind).values()
    )


def entry(function: Function) -> Function:
    """Marks a kernel whose machine code Python calls, with a struct or a key and then fixed types."""
    by_type: dict[type, Any] = {}

    @functools.wraps(function)
    def call(struct: Any, *numbers: Any) -> Any:
        if type(struct) not in by_type:
            by_type[type(struct)] = compiled(function, (struct, *numbers), from_python=True).entry_point
        return by_type[type(struct)](index(struct), *numbers)

    return cast(Function, call if COMPILES else functools.partial(quietly, function))


def on_arrays(function: Function) -> Function:
    """Marks a kernel whose machine code Python calls with arrays. Other threads go on meanwhile."""
    return cast(
        Function, (lambda *arrays: _dispatcher(function, True, True)(*arrays)) if COMPILES else function
    )


def bind(function: Callable[..., Any], struct: Any, *examples: Any, releases_gil: bool = False) -> Any:
    """Returns the kernel's machine code, for Python to call with arguments like `examples` after `struct`.

    It is compiled now, or read from the cache. Calling it skips Numba's costly dispatch.
    """
    if not COMPILES:
        return functools.partial(quietly, function, struct)
    code = compiled(function, (struct, *examples), from_python=True, nogil=releases_gil).entry_point
    bound = functools.partial(code, index(struct))
    vars(bound)["struct"] = struct  # an address alone would not keep it alive
    return bound


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Runs a kernel as Python. Machine code overflows without a word, and keyed draws rest on that."""
    with np.errstate(all="ignore"):
        return function(*arguments)


def compiled(function: Callable[..., Any], arguments: Any, from_python: bool, nogil: bool = False) -> Any:
    """Returns Numba's result for a kernel with arguments like these, by the short route."""
    return result_for(_dispatcher(inspect.unwrap(function), from_python, nogil), arguments)


def result_for(dispatcher: Any, arguments: Any) -> Any:
    """Returns a dispatcher's result for arguments like these, and compiles it if that is still needed."""
    signature = tuple(getattr(argument, "_type", None) or numba.typeof(argument) for argument in arguments)
    if signature not in dispatcher.overloads:
        was_collecting = gc.isenabled()
        gc.disable()  # Numba makes so many objects that the collector would take a fifth of the time
        try:
            dispatcher.compile(signature)
        finally:
            if was_collecting:
                gc.enable()
    return dispatcher.overloads[signature]


@functools.cache
def _dispatcher(function: Callable[..., Any], from_python: bool, nogil: bool) -> Any:
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "nogil": nogil}
    options |= {"no_cpython_wrapper": not from_python, "pipeline_class": ShortPipeline}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = Cache(function, "entry" if from_python else "hook")
    return dispatcher
