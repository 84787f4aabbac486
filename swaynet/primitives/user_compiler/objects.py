"""Rules and populations as compiled code sees them: a struct of their numbers, with compiled methods."""

import contextlib
import functools
import inspect
import uuid
from collections.abc import Callable
from enum import Enum
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import TypingError
from numba.core.registry import cpu_target

from swaynet.primitives.code_digest import read_code
from swaynet.primitives.compiling.cache import Cache
from swaynet.primitives.compiling.fields import OWN
from swaynet.primitives.compiling.pipeline import Method, as_callee
from swaynet.primitives.jit import result_for
from swaynet.primitives.structs import DynamicStruct, struct_of
from swaynet.primitives.user_compiler.functions import FunctionCopier
from swaynet.primitives.user_compiler.refusals import UserFunction, refusing

_DEEPEST = 3  # of objects inside objects
_UNFIT = object()


class OwnArray(NamedTuple):
    """An attribute that compiled code has as an array. It is a copy if `original` is a list, say."""

    name: str
    original: Any
    array: np.ndarray

    def update_original(self) -> None:
        """Shows Python what compiled code has written into a copy."""
        if self.array is not self.original and not np.array_equal(self.original, self.array, equal_nan=True):
            _copy_into(self.original, self.array)


def _copy_into(original: Any, array: np.ndarray) -> None:
    if isinstance(original, np.ndarray):
        original[...] = array
    elif array.ndim > 1:
        for row, values in zip(original, array, strict=True):
            _copy_into(row, values)
    elif isinstance(original, list):
        original[:] = array.tolist()


def names_in_methods(owner: object) -> frozenset[str]:
    """Returns the attributes and globals that the methods of a marked object use."""
    kind: type = type(owner)
    return _names_in_class(kind)


@functools.cache
def _names_in_class(kind: type) -> frozenset[str]:
    return frozenset(name for method in _methods(kind).values() for name in method.__code__.co_names)


def marked_struct(owner: object) -> DynamicStruct:
    """Returns the struct of an object that takes the short route."""
    fields = {
        OWN + name: marked_struct(value) if hasattr(value, "__dict__") else _as_field(value)
        for name, value in vars(owner).items()
    }
    kind = type(owner)

    def member(name: str, this: Any) -> Any:
        method = _methods(kind).get(name)
        return method and Method(as_callee(method), this)

    return struct_of(f"{kind.__name__}:{kind.__module__}", _fit(fields), False, lambda: member)


def user_struct(owner: object, names: set[str], arrays: list[OwnArray], path: str = "self") -> DynamicStruct:
    """Returns the struct of any object, for code that begins with the methods in `names`.

    Its type stands for that code and all that it reads. Its numbers are fields and not constants, so a
    sweep over a parameter compiles once. Its arrays are added to `arrays`, and the code's names to `names`.
    """
    copier, all_methods = FunctionCopier(), _methods(type(owner))
    copier.names.update(names)
    methods, held = {}, {}
    seen: set[str] = set()
    # Only what the code names is read, so that no other property is worked out.
    while unseen := sorted(copier.names - seen):
        seen.update(unseen)
        for name in unseen:
            if name in all_methods and name not in vars(owner):
                methods[name] = all_methods[name]
            elif not name.startswith("__"):
                with contextlib.suppress(Exception):  # most names are not attributes at all
                    held[name] = getattr(owner, name)
        functions = methods | {name: value for name, value in held.items() if callable(value)}
        copies = {name: copier.of(function) for name, function in functions.items()}

    fields: dict[str, Any] = {}
    names |= seen
    for name, value in held.items():
        if _is_plain_object(value) and path.count(".") < _DEEPEST:
            fields[OWN + name] = user_struct(value, inner := set(seen), arrays, f"{path}.{name}")
            names |= inner
        else:
            fields[OWN + name] = _as_field(value)
        if isinstance(fields[OWN + name], np.ndarray):
            arrays.append(OwnArray(f"{path}.{name}", value, fields[OWN + name]))

    reading = read_code((copies, sorted(methods), sorted(set(copier.options))))
    digest = uuid.uuid4().hex if reading.obstacle else reading.digest
    kinds = {name: type(value).__name__ for name, value in held.items()}
    members = functools.partial(_members, functions, set(methods), kinds, digest)
    return struct_of(f"{type(owner).__name__}:{digest}", _fit(fields), True, members)


def _members(
    functions: dict[str, Any], methods: set[str], kinds: dict[str, str], digest: str
) -> Callable[[str, Any], Any]:
    """Returns what gives the type of `self.name`, where that is no field."""
    copier = FunctionCopier(functools.partial(UserFunction, digest=digest))
    callees = {name: copier.of(function) for name, function in functions.items()}

    def member(name: str, this: Any) -> Any:
        if name in methods:
            return Method(numba.typeof(callees[name]), this)
        if name not in kinds:
            raise TypingError(f"self has no {name!r}. Give it one in __init__")
        with contextlib.suppress(KeyError, ValueError):
            return cpu_target.typing_context.resolve_value_type(callees[name])
        raise TypingError(
            f"self.{name} is a {kinds[name]}. Keep numbers, texts, functions or plain arrays of numbers there"
        )

    return member


def compile_user_kernel(method: FunctionType, kernel: FunctionType, arguments: tuple[Any, ...]) -> Any:
    """Returns Numba's result for a kernel that calls a user's `method`, from the cache if it is there."""
    # The variable may switch the checks on for everyone, but not off for users' code.
    asked, numba.config.BOUNDSCHECK = numba.config.BOUNDSCHECK, numba.config.BOUNDSCHECK or None
    try:
        with refusing(arguments[0].owner, method):
            return result_for(_user_kernel(kernel), arguments)
    finally:
        numba.config.BOUNDSCHECK = asked


@functools.cache
def _user_kernel(kernel: FunctionType) -> Any:
    dispatcher = FunctionCopier(UserFunction).of(kernel)
    dispatcher._cache = Cache(kernel, "full")  # by the arguments' types, and so by the digest in their names
    return dispatcher


def _methods(kind: type) -> dict[str, FunctionType]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def _is_plain_object(value: Any) -> bool:
    is_special = isinstance(value, int | float | str | list | tuple | np.ndarray | Enum)
    return hasattr(value, "__dict__") and not (is_special or callable(value) or inspect.ismodule(value))


def _as_field(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, float, str):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else float(value)
    if not isinstance(value, np.ndarray | list | tuple) or isinstance(value, np.ma.MaskedArray | np.matrix):
        return _UNFIT
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return _UNFIT
    if array.dtype.kind not in "biuf":
        return _UNFIT
    return np.require(array, array.dtype.newbyteorder("="), ("C", "W")) if array.ndim else array.item()


def _fit(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not _UNFIT}
