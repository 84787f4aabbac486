"""Lets arrays of 32 and of 64 bits meet in users' code, as they can in NumPy.

A Python float leaves an array of 32 bits as it is, but Numba widens it. So a variable that is given both
kinds has 32 bits, and a product of both kinds has 64.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import ir, lowering
from numba.core.typing import Context, signature

from swaynet.primitives.compiling.pipeline import TypingContext

_PRODUCTS = (operator.matmul, np.dot)  # Numba has them only for arrays of one precision


def _are_mixed(kinds: Sequence[Any]) -> bool:
    precisions = [kind.dtype if isinstance(kind, types.Array) else None for kind in kinds]
    return precisions in ([types.float32, types.float64], [types.float64, types.float32])


def _copy_with(dtype: Any, array: Any) -> Any:
    return types.Array(dtype, array.ndim, "F" if array.layout == "F" else "C")


def _narrowed(array: Any) -> Any:
    return array.astype(np.float32)


def _wide_product(one: Any, other: Any) -> Any:
    return one.astype(np.float64) @ other.astype(np.float64)


class MixedTyping(TypingContext):
    unify_types = Context.unify_types  # so that it asks the method below

    def unify_pairs(self, one: Any, other: Any) -> Any:
        if _are_mixed((one, other)):
            wide, narrow = (one, other) if one.dtype == types.float64 else (other, one)
            return self._context.unify_pairs(_copy_with(types.float32, wide), narrow)
        return self._context.unify_pairs(one, other)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if getattr(function, "typing_key", function) in _PRODUCTS and _are_mixed(arguments) and not keywords:
            wide = [_copy_with(types.float64, array) for array in arguments]
            product = self._context.resolve_function_type(function, wide, {})
            return product and signature(product.return_type, *arguments)
        return self._context.resolve_function_type(function, arguments, keywords)


class MixedLowering(lowering.Lower):
    def lower_assign(self, wanted: Any, statement: Any) -> Any:
        value = statement.value
        source = value.value if getattr(value, "op", None) == "cast" else value  # a cast precedes a return
        if isinstance(source, ir.Var) and _are_mixed((given := self.typeof(source.name), wanted)):
            return self._call(_narrowed, _copy_with(types.float32, given), [source], wanted)
        function, operands = self.operation(value) if isinstance(value, ir.Expr) else (None, [])
        if function in _PRODUCTS and _are_mixed([self.typeof(operand.name) for operand in operands]):
            return self._call(_wide_product, self.fndesc.calltypes[value].return_type, operands, wanted)
        return super().lower_assign(wanted, statement)

    def operation(self, expression: Any) -> tuple[Any, list[Any]]:
        """Returns the function that an expression applies, or None, and its operands."""
        if expression.op in ("binop", "inplace_binop"):
            function = expression.fn if expression.op == "binop" else expression.immutable_fn
            return function, [expression.lhs, expression.rhs]
        if expression.op == "call" and isinstance(self.typeof(expression.func.name), types.Callable):
            callee = self.typeof(expression.func.name)
            function = int if isinstance(callee, types.NumberClass) else getattr(callee, "typing_key", None)
            return function, list(expression.args)
        return None, []

    def _call(self, function: Any, returned: Any, operands: list[Any], wanted: Any) -> Any:
        call = signature(returned, *(self.typeof(operand.name) for operand in operands))
        values = [self.loadvar(operand.name) for operand in operands]
        result = self.context.compile_internal(self.builder, function, call, values)
        return self.context.cast(self.builder, result, returned, wanted)
