"""Rules and populations as compiled code sees them: their numbers as a struct, and their methods compiled."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import models, register_model

from swaynet.primitives.compiling.fields import GUEST
from swaynet.primitives.compiling.functions import code_digest, is_ours, jitted
from swaynet.primitives.compiling.rows import as_callee
from swaynet.primitives.errors import UserCodeError
from swaynet.primitives.jit import source_of, uncollected
from swaynet.primitives.structs import Part, Struct, struct_of

_DEEPEST = 3


def is_users(owner: object) -> bool:
    return not is_ours(type(owner))


def as_struct(owner: object, for_users: bool, depth: int = 0) -> Any:
    """Its numbers are fields and not constants, so a sweep over a parameter compiles once."""
    kind = type(owner)
    values = {name: _as_field(value, for_users, depth) for name, value in _attributes(owner, for_users)}
    functions = _functions(kind)
    title = f"{kind.__name__}:{kind.__module__}:{code_digest(functions) if for_users else ''}"

    def method(name: str) -> Any:
        if name in functions:
            return (
                _UsersFunction(jitted(functions[name]), kind.__name__)
                if for_users
                else as_callee(functions[name])
            )
        if name in values:
            raise TypingError(f"self.{name} is not a number, a text or an array of numbers")
        return None

    fields = {GUEST + name: value for name, value in values.items() if value is not None}
    values = dict.fromkeys(values)  # `method` outlives the run, and must not keep its arrays
    return struct_of(title, fields, for_users, functools.cache(method))


def _attributes(owner: object, for_users: bool) -> Iterator[tuple[str, Any]]:
    """For a user's class, only those that its methods name, so that no other property is worked out."""
    if not for_users:
        yield from vars(owner).items()
        return
    named = {name for function in _functions(type(owner)).values() for name in function.__code__.co_names}
    for name in sorted(named - _functions(type(owner)).keys()):
        if not name.startswith("__") and hasattr(owner, name):
            yield name, getattr(owner, name)


def _functions(kind: type) -> dict[str, FunctionType]:
    return _our_functions(kind) if is_ours(kind) else _all_functions(kind)


def _all_functions(kind: type) -> dict[str, FunctionType]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and not name.startswith("__")
    }


_our_functions = functools.cache(_all_functions)  # a user's class may be edited between runs


def may_draw(owner: object) -> bool:
    """Whether it needs a NumPy generator, which takes a while to make."""
    return is_users(owner) or any(
        "rng" in code.__code__.co_names for code in _functions(type(owner)).values()
    )


def _as_field(value: Any, for_users: bool, depth: int) -> Any:
    """None for what compiled code cannot hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, float, str) or isinstance(value, Struct):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else float(value)
    if isinstance(value, np.ndarray | list | tuple):
        try:
            array = np.asarray(value)
        except ValueError:  # ragged
            return None
        if array.dtype.kind not in "biuf":
            return None
        return np.require(array, array.dtype.newbyteorder("="), ("C", "W")) if array.ndim else array.item()
    is_plain_object = hasattr(value, "__dict__") and not callable(value) and not inspect.ismodule(value)
    if is_plain_object and depth < _DEEPEST and (for_users or _functions(type(value))):
        return as_struct(value, for_users, depth + 1)
    return None


class _UsersFunction(types.Dispatcher):
    def __init__(self, dispatcher: Any, owner_name: str) -> None:
        self._held, self.owner_name = dispatcher, owner_name  # Numba's own reference is weak
        super().__init__(dispatcher)

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        with _blaming(self.owner_name, self._held.py_func):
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


@contextmanager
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
    lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
    telling = [line for line in lines if line and not line.startswith("Failed in ")]
    if telling and telling[0].startswith("No implementation"):
        return "there is no compiled form of " + telling[1].lstrip("> ")[:200]
    return (telling[0] if telling else type(error).__name__).rstrip(".:")[:300]
