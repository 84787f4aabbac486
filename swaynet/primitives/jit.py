"""Marking the model's functions for Numba. With NUMBA_DISABLE_JIT=1 they all stay plain Python."""

import functools
import gc
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import index
from typing import Any, TypeVar, cast

import numba
import numpy as np

from swaynet.primitives import notices
from swaynet.primitives.compiling.cache import Cache
from swaynet.primitives.compiling.pipeline import Kernel, ShortPipeline

Function = TypeVar("Function", bound=Callable[..., Any])
COMPILES = not numba.config.DISABLE_JIT


def kernel(function: Function) -> Function:
    """A function that is compiled into its callers. Python can call it too, slowly."""
    return cast(Function, Kernel(function) if COMPILES else function)


def outlined_kernel(function: Function) -> Function:
    """A kernel that is long or rarely needed, and so is not forced into its callers' hot loops."""
    return cast(Function, Kernel(function, inline=False) if COMPILES else function)


def reorders_sums(function: Function) -> Function:
    """Lets the processor do a function's sums several at a time."""
    vars(function)["fastmath"] = {"reassoc", "contract"}
    return function


def source_of(function: Callable[..., Any]) -> Callable[..., Any]:
    return function.function if isinstance(function, Kernel) else function


def entry(function: Function) -> Function:
    """A kernel that Python calls now and then, with a struct and whole numbers."""

    @functools.wraps(function)
    def call(struct: Any, *numbers: int) -> Any:
        return bind(function, struct, *numbers)(*numbers)

    return cast(Function, call)


def bind(function: Callable[..., Any], struct: Any, *examples: Any, releases_gil: bool = False) -> Any:
    """The kernel's machine code, for Python to call with what follows `struct`: arguments like `examples`.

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
    """Numba's result for arguments like these."""
    dispatcher = _dispatcher(source_of(function), from_python, nogil)
    signature = tuple(getattr(argument, "_type", None) or numba.typeof(argument) for argument in arguments)
    if signature not in dispatcher.overloads:
        with uncollected():
            dispatcher.compile(signature)
    return dispatcher.overloads[signature]


@contextmanager
def uncollected() -> Iterator[None]:
    """Numba makes so many objects that the garbage collector would take a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def _dispatcher(function: Callable[..., Any], from_python: bool, nogil: bool) -> Any:
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "nogil": nogil}
    options |= {"no_cpython_wrapper": not from_python, "pipeline_class": ShortPipeline}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = Cache(function, _say_that_it_compiles)
    dispatcher._cache._name += "" if from_python else ".hook"
    return dispatcher


@functools.cache
def _say_that_it_compiles() -> None:
    if multiprocessing.parent_process() is None and notices.are_wanted():
        print("Compiling what this run needs. Later runs start sooner.", file=sys.stderr)
