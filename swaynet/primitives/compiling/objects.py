"""Rules and populations as compiled code sees them: their numbers as a struct, and their methods compiled."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from swaynet.primitives.compiling.fields import GUEST
from swaynet.primitives.compiling.functions import (
    code_digest,
    global_draw,
    is_helper,
    is_ours,
    jitted,
    names_in,
)
from swaynet.primitives.compiling.pipeline import Method
from swaynet.primitives.compiling.rows import as_callee
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import source_of, uncollected
from swaynet.primitives.structs import Part, Struct, struct_of

_DEEPEST = 3
_UNFIT = object()
_NEVER_COMPILED = ("scores", "stable_point", "report", "usual_bits")


def is_users(owner: object) -> bool:
    return not is_ours(type(owner))


def as_struct(owner: object, for_users: bool, named: frozenset[str] = frozenset(), depth: int = 0) -> Any:
    """Its numbers are fields and not constants, so a sweep over a parameter compiles once.

    Of a user's object only what some method has `named` is read, so that no other property is worked out.
    """
    kind, methods = type(owner), _functions(type(owner))
    if for_users:
        replaced = methods.keys() & vars(owner).keys()  # by a function that the instance holds
        methods, named = {name: methods[name] for name in methods if name not in replaced}, named | replaced
        named |= {name for method in methods.values() for name in names_in(method.__code__)}
    held = dict(_attributes(owner, named - methods.keys())) if for_users else vars(owner)
    helpers = {name: value for name, value in held.items() if callable(value) and not isinstance(value, type)}
    fields = {GUEST + name: _as_field(value, for_users, named, depth) for name, value in held.items()}
    fields = {name: value for name, value in fields.items() if value is not _UNFIT}
    unfit = {name for name in held if GUEST + name not in fields}
    digest = code_digest(methods | helpers) if for_users else ""

    def member(name: str, this: Any) -> Any:
        if name in methods:
            return Method(
                _callee(methods[name], kind.__name__) if for_users else as_callee(methods[name]), this
            )
        if name in helpers:
            return _callee(helpers[name], kind.__name__)
        if name in unfit:
            raise TypingError(f"self.{name} is not a number, a text, a function or an array of numbers")
        return None

    return struct_of(
        f"{kind.__name__}:{kind.__module__}:{digest}", fields, for_users, functools.cache(member)
    )


def _callee(function: Any, owner_name: str) -> Any:
    if isinstance(function, FunctionType) and (is_helper(function) or is_ours(function)):
        return _UsersFunction(jitted(function), owner_name)
    try:
        return cpu_target.typing_context.resolve_value_type(function)
    except ValueError:
        raise TypingError(f"there is no compiled form of {function!r}") from None


def _attributes(owner: object, names: Iterable[str]) -> Iterator[tuple[str, Any]]:
    for name in sorted(names):
        with contextlib.suppress(Exception):  # most names are not attributes at all
            yield from [] if name.startswith("__") else [(name, getattr(owner, name))]


def _functions(kind: type) -> dict[str, FunctionType]:
    return _our_functions(kind) if is_ours(kind) else _all_functions(kind)


def _all_functions(kind: type) -> dict[str, FunctionType]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and not name.startswith("__") and name not in _NEVER_COMPILED
    }


_our_functions = functools.cache(_all_functions)  # a user's class may be edited between runs


def may_draw(owner: object) -> bool:
    """Whether it needs a NumPy generator, which takes a while to make."""
    return is_users(owner) or any(
        "rng" in code.__code__.co_names for code in _functions(type(owner)).values()
    )


def _as_field(value: Any, for_users: bool, named: frozenset[str], depth: int) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, float, str) or isinstance(value, Struct):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else float(value)
    if isinstance(value, np.ndarray | list | tuple):
        try:
            array = np.asarray(value)
        except ValueError:  # ragged
            return _UNFIT
        if array.dtype.kind not in "biuf":
            return _UNFIT
        return np.require(array, array.dtype.newbyteorder("="), ("C", "W")) if array.ndim else array.item()
    is_plain_object = hasattr(value, "__dict__") and not callable(value) and not inspect.ismodule(value)
    if is_plain_object and depth < _DEEPEST and not _is_from_a_library(type(value)):
        return as_struct(value, for_users, named, depth + 1)
    return _UNFIT


def _is_from_a_library(kind: type) -> bool:
    """Such as a data frame, whose methods could not be compiled anyway."""
    return "site-packages" in str(getattr(inspect.getmodule(kind), "__file__", "")) and not is_ours(kind)


class _UsersFunction(types.Dispatcher):
    def __init__(self, dispatcher: Any, owner_name: str) -> None:
        self._held, self.owner_name = dispatcher, owner_name  # Numba's own reference is weak
        super().__init__(dispatcher)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        with _blaming(self.owner_name, self._held.py_func):
            if place := global_draw(self._held.py_func):
                raise TypingError(
                    "it draws from a global generator, where only `rng` follows the seed", place
                )
            return super().get_call_type(context, arguments, keywords)


register_model(_UsersFunction)(models.OpaqueModel)


def users_part(function: Callable[..., Any], struct: Any, owner: object, method: str) -> Part:
    """A kernel that calls `method` of a user's object. It may allocate, and is never cached on the disk."""

    def compile_now(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        dispatcher, signature = _users_dispatcher(source_of(function)), tuple(map(numba.typeof, arguments))
        if signature not in dispatcher.overloads:
            # The variable may switch the checks on for everyone, but not off for users' code.
            asked, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, numba.config.BOUNDSCHECK or None
            try:
                with uncollected(), _blaming(type(owner).__name__, getattr(type(owner), method)):
                    dispatcher.compile(signature)
            finally:
                numba.config.BOUNDSCHECK = asked
        return dispatcher.overloads[signature]

    return Part(function, struct, compile_now)


_users_dispatcher = functools.cache(jitted)


@contextlib.contextmanager
def _blaming(owner_name: str, function: Any) -> Iterator[None]:
    try:
        yield
    except UserCodeError:
        raise
    except Exception as error:
        if is_ours(function):
            raise
        code, location = function.__code__, getattr(error, "loc", None)
        inside = getattr(location, "filename", None) == code.co_filename
        raise UserCodeError(
            f"{owner_name} cannot be compiled: {code.co_filename}, "
            f"line {location.line if location and inside else code.co_firstlineno}, in {code.co_name}: "
            f"{_cause(error)}. Use loops and NumPy arithmetic there, or set `compiled = False` in the class "
            "to run it as Python, on the SimPy engine."
        ) from None


def _cause(error: Exception) -> str:
    """Numba's messages run to pages. One of their first lines names the trouble."""
    text = re.sub(r"\x1b\[\d+m|\[made\.\w+\]|'args=.*kws={}' ", "", str(error))
    lines = [line.strip() for line in text.splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    if telling and telling[0].startswith("No implementation"):
        return "there is no compiled form of " + telling[1].lstrip("> ")[:200]
    return (telling[0] if telling else type(error).__name__).rstrip(".:")[:300]
