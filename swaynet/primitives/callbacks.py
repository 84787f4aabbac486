"""Hooks that call back into Python. By them, kernels reach all code that is not compiled."""

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from swaynet.primitives.structs import BoundKernel, InPython, Struct

Call = Callable[[int], None]


class PythonHook(BoundKernel):
    """A hook that calls a Python function with one whole number. What that raises passes through kernels."""

    def __init__(self, function: Call) -> None:
        super().__init__(_call_back, _Callback(function=function, address=id(function)))

    @classmethod
    def weak(cls, method: Call) -> Self:
        """Makes a hook that its method's object can hold, without a cycle that would keep its arrays."""
        reference: Any = weakref.WeakMethod(method)
        return cls(lambda number: reference()(number))

    def __call__(self, *numbers: int) -> None:
        self.struct.function(*numbers)


class _Callback(Struct):
    function: InPython[Call]
    address: int


def _call_back(callback: _Callback, number: int) -> None:
    _call_object_at(callback.address, number)


def _call_object_at(address: int, number: int) -> None:
    ctypes.cast(address, ctypes.py_object).value(number)


type_callable(_call_object_at)(lambda _: lambda address, number: types.none)


@lower_builtin(_call_object_at, types.int64, types.int64)
def _emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    with holding_the_gil(context, builder) as python:
        argument = python.long_from_longlong(arguments[1])
        function = builder.inttoptr(arguments[0], python.pyobj)
        python.decref(python.call_function_objargs(function, [argument]))
        python.decref(argument)
    return context.get_dummy_value()


@contextlib.contextmanager
def holding_the_gil(context: Any, builder: Any) -> Iterator[Any]:
    """Holds the GIL around the code that is emitted inside, and passes on an exception that it sets."""
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    yield python
    has_raised = cgutils.is_not_null(builder, python.err_occurred())
    python.gil_release(lock)
    with cgutils.if_unlikely(builder, has_raised):
        context.call_conv.return_exc(builder)
