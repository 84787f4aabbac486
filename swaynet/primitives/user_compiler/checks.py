"""Checks that are compiled into users' code, where Numba would crash, hang, or differ from Python."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite.ir import FunctionType
from numba import types
from numba.core import cgutils, compiler, ir, typed_passes
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass

from swaynet.primitives.callbacks import holding_the_gil
from swaynet.primitives.compiling.fields import SLOT, StructType
from swaynet.primitives.compiling.pipeline import call_kernel
from swaynet.primitives.user_compiler.precision import MixedLowering, MixedTyping

_ROUNDS_PER_LOOK = 1 << 12  # of a function's loops, between two looks for a signal
_TOO_LARGE = 2.0**63
_OVERFLOW = OverflowError, "a whole number does not fit in 64 bits. Use floats, as in 2.0 ** n"
_NEGATIVE_POWER = ValueError, "a whole number has a negative power. Use a float, as in 10.0 ** -n"
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
_ROUNDINGS = (int, round, math.floor, math.ceil, math.trunc)
_GIVE_PYTHON_NUMBERS = (len, int, float, round, range)

# By operation on two whole numbers: tests of them as floats, each with what is raised if it holds.
_POWER = [(lambda a, b: b < 0, _NEGATIVE_POWER), (lambda a, b: abs(a) ** b >= _TOO_LARGE, _OVERFLOW)]
_WHOLE_NUMBER_TESTS: dict[Any, list[Any]] = {
    operator.add: [(lambda a, b: abs(a + b) >= _TOO_LARGE, _OVERFLOW)],
    operator.sub: [(lambda a, b: abs(a - b) >= _TOO_LARGE, _OVERFLOW)],
    operator.mul: [(lambda a, b: abs(a * b) >= _TOO_LARGE, _OVERFLOW)],
    operator.lshift: [(lambda a, b: abs(a) * 2.0**b >= _TOO_LARGE or b < 0, _OVERFLOW)],
    operator.rshift: [(lambda a, b: not 0 <= b < 64, _OVERFLOW)],
    operator.pow: _POWER,
    pow: _POWER,
}


def _is_too_large(number: float) -> bool:
    return not abs(number) < _TOO_LARGE


def _is_zero(number: float) -> bool:
    return number == 0


def _leaves_the_finite(result: float, first: float, last: float) -> bool:
    return math.isfinite(first) and math.isfinite(last) and not math.isfinite(result)


class _CheckedLowering(MixedLowering):
    def pre_lower(self) -> None:
        super().pre_lower()
        # A generator's local flags would not outlast a `yield`.
        self._names = {} if self.generator_info else _maybe_unbound(self.func_ir)
        self._is_bound = {name: cgutils.alloca_once(self.builder, cgutils.bool_t) for name in self._names}
        self._rounds = cgutils.alloca_once(self.builder, SLOT)
        self._loop_heads = [self.blocks[head] for head in compute_cfg_from_blocks(self.blocks).loops()]

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if any(block is head for head in self._loop_heads):
            self._look_for_signals()

    def lower_inst(self, statement: Any) -> None:
        value: Any = statement.value if isinstance(statement, ir.Assign) else None
        is_bound = cgutils.false_bit if _is_undefined(value) else cgutils.true_bit
        for variable in _variables_read(statement):
            if variable.name in self._is_bound and variable is value:  # Numba copies variables freely
                is_bound = self.builder.load(self._is_bound[variable.name])
            elif variable.name in self._is_bound:
                unbound = self.builder.not_(self.builder.load(self._is_bound[variable.name]))
                message = f"{self._names[variable.name]!r} is read before it has a value"
                self._raise_if(unbound, UnboundLocalError, message)
        super().lower_inst(statement)
        if value is not None and statement.target.name in self._is_bound:
            self.builder.store(is_bound, self._is_bound[statement.target.name])

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        function, operands = self.operation(expression)
        kinds = [self.typeof(operand.name) for operand in operands]
        if expression.op == "inplace_binop":
            self._check_shapes(operands[0], operands[1:])
        elif isinstance(function, np.ufunc) and len(operands) > function.nin:
            self._check_shapes(operands[-1], operands[:-1])
        result = super().lower_expr(result_type, expression)
        are_numbers = all(isinstance(kind, types.Integer | types.Float | types.Boolean) for kind in kinds)
        if function is not None and operands and are_numbers:
            self._check_numbers(function, operands, self.fndesc.calltypes[expression].return_type)
            if _is_from_math(function) and isinstance(result_type, types.Float):
                numbers = [self.context.cast(self.builder, result, result_type, types.float64)]
                numbers += map(self._as_float, (operands[0], operands[-1]))
                error = ValueError, f"math.{function.__name__} has no finite result. NumPy's gives inf or nan"
                self._raise_if(self._test(_leaves_the_finite, numbers), *error)
        return result

    def _check_numbers(self, function: Any, operands: list[Any], result_type: Any) -> None:
        numbers = [self._as_float(operand) for operand in operands]
        is_whole = isinstance(result_type, types.Integer)
        # NumPy's floats may be divided by zero, and Python's may not.
        if function in _DIVISIONS and (is_whole or self._is_pythons_number(operands[-1], set())):
            self._raise_if(self._test(_is_zero, numbers[-1:]), ZeroDivisionError, "division by zero")
        if not (is_whole and result_type.signed):  # unsigned numbers are meant to wrap around
            return
        for operand, number in zip(operands, numbers, strict=True):
            kind = types.unliteral(self.typeof(operand.name))
            is_cast = kind == types.uint64 and len(operands) == 2
            if is_cast or (isinstance(kind, types.Float) and function in _ROUNDINGS):
                self._raise_if(self._test(_is_too_large, [number]), *_OVERFLOW)
        for test, error in _WHOLE_NUMBER_TESTS.get(function, ()):
            self._raise_if(self._test(test, numbers), *error)

    def _check_shapes(self, target: Any, sources: list[Any]) -> None:
        """Checks what goes into an array in place, where Numba would read past the end of a shorter one."""
        for source in sources:
            for wanted, given in zip(self._shape(target)[::-1], self._shape(source)[::-1], strict=False):
                differs = [self.builder.icmp_signed("!=", given, fitting) for fitting in (wanted, SLOT(1))]
                self._raise_if(self.builder.and_(*differs), ValueError, "the arrays' shapes do not fit")

    def _is_pythons_number(self, value: Any, seen: set[str]) -> bool:
        """Tells whether plain Python would surely have an int or a float here, and no number of NumPy's."""
        if isinstance(value, ir.Var):
            if isinstance(self.typeof(value.name), types.Array):
                return False
            definitions = () if value.name in seen else self.func_ir._definitions.get(value.name) or [None]
            seen.add(value.name)
            return all(self._is_pythons_number(definition, seen) for definition in definitions)
        if not isinstance(value, ir.Expr):
            return type(getattr(value, "value", None)) in (int, float, bool)
        if value.op == "call":
            function = getattr(self.typeof(value.func.name), "typing_key", None)
            return function in _GIVE_PYTHON_NUMBERS or _is_from_math(function)
        if value.op == "getattr":
            return isinstance(self.typeof(value.value.name), StructType)
        is_derived = value.op in ("binop", "inplace_binop", "unary", "getiter", "iternext", "pair_first")
        return is_derived and all(self._is_pythons_number(operand, seen) for operand in value.list_vars())

    def _look_for_signals(self) -> None:
        """Lets Python handle Ctrl-C now and then, so that an endless loop can be ended."""
        builder = self.builder
        rounds = builder.add(builder.load(self._rounds), SLOT(1))
        builder.store(rounds, self._rounds)
        is_due = builder.icmp_unsigned("==", builder.urem(rounds, SLOT(_ROUNDS_PER_LOOK)), SLOT(0))
        with cgutils.if_unlikely(builder, is_due), holding_the_gil(self.context, builder):
            function_type = FunctionType(cgutils.int32_t, [])
            builder.call(
                cgutils.get_or_insert_function(builder.module, function_type, "PyErr_CheckSignals"), []
            )

    def _as_float(self, variable: Any) -> Any:
        value, kind = self.loadvar(variable.name), self.typeof(variable.name)
        return self.context.cast(self.builder, value, kind, types.float64)

    def _shape(self, variable: Any) -> list[Any]:
        kind = self.typeof(variable.name)
        if not isinstance(kind, types.Array):
            return []
        array = self.context.make_array(kind)(self.context, self.builder, self.loadvar(variable.name))
        return cgutils.unpack_tuple(self.builder, array.shape)

    def _test(self, test: Callable[..., bool], numbers: list[Any]) -> Any:
        return call_kernel(self.context, self.builder, test, (types.float64,) * len(numbers), numbers)

    def _raise_if(self, condition: Any, error: type, message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.return_exception(error, (message,), self.loc)


def _is_from_math(function: Any) -> bool:
    return getattr(function, "__module__", None) == "math"


def _is_undefined(value: Any) -> bool:
    return isinstance(value, ir.Expr) and value.op in ("null", "undef")


def _variables_read(statement: Any) -> list[Any]:
    if isinstance(statement, ir.Assign):
        statement = statement.value
    if isinstance(statement, ir.Var):
        return [statement]
    return statement.list_vars() if isinstance(statement, ir.Inst) else []


def _maybe_unbound(function: Any) -> dict[str, str]:
    """Returns the variables that some path leaves without a value, and their copies, each with its name."""
    assignments = [step for block in function.blocks.values() for step in block.find_insts(ir.Assign)]
    undefined = [step.target.name for step in assignments if _is_undefined(step.value)]
    read_first = function.variable_lifetime.livemap[min(function.blocks)]
    names = {variable: variable.partition(".")[0] for variable in (*undefined, *read_first)}
    copies = [(step.target.name, step.value.name) for step in assignments if isinstance(step.value, ir.Var)]
    while more := {copy: names[source] for copy, source in copies if source in names and copy not in names}:
        names |= more
    return names


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerWithChecks(typed_passes.NativeLowering):
    _name = "swaynet_lower_with_checks"
    lowering_class = _CheckedLowering


class FullPipeline(compiler.CompilerBase):
    """Numba's usual passes, with the checks."""

    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = MixedTyping(self.state.typingctx)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_LowerWithChecks if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]
