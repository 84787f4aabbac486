"""A short route through Numba for swaynet's own kernels.

By default Numba runs every pass on every function, then optimises it and makes machine code of it, once
more for each caller up the chain. Our kernels need few of the passes, and only entries need machine code.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core import compiler, cpu, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.core.typeinfer import TypeInferer
from numba.core.typing import signature
from numba.extending import models, register_model, typeof_impl

_NO_WARNINGS = SimpleNamespace(catch_warnings=lambda **_: contextlib.nullcontext())


class TypingContext:
    """Numba's typing context, but our own types say what may be assigned to their attributes.

    Numba has no public way to say that, and its own context is shared with all other code in the process.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_setattr(self, target: Any, name: str, value: Any) -> Any:
        if hasattr(target, "assigned_type"):
            return signature(types.none, target, target.assigned_type(name, value))
        return self._context.resolve_setattr(target, name, value)


class _Inferer(TypeInferer):
    """Takes a constant as a plain number. Otherwise a kernel is compiled again for each that it is given."""

    def typeof_const(self, instruction: Any, target: Any, constant: Any) -> None:
        self.add_type(target.name, self.resolve_value_type(instruction, constant), instruction.loc)

    def typeof_global(self, instruction: Any, target: Any, variable: Any) -> None:
        if isinstance(variable.value, int):
            self.typeof_const(instruction, target, variable.value)
        else:
            super().typeof_global(instruction, target, variable)


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(FunctionPass):
    """Numba's own pass refuses to return a view without reference counting. Ours are of Python's arrays."""

    _name = "swaynet_infer_types"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        inferer = _Inferer(state.typingctx, state.func_ir, _NO_WARNINGS)
        with state.typingctx.callstack.register(state.targetctx.target, inferer, state.func_id, state.args):
            for index, name in enumerate(state.func_ir.arg_names):
                inferer.seed_argument(name, index, state.args[index])
            inferer.build_constraint()
            inferer.propagate()
            state.typemap, state.return_type, state.calltypes = inferer.unify()
        state.type_annotation = ""
        return True


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    _InferTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _EntryLibrary(JITCodeLibrary):
    has_long_loops = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Optimises once, where Numba does it twice to prune reference counts."""
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = self.has_long_loops
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _KernelLibrary(_EntryLibrary):
    """Only ever linked into an entry, and optimised there."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class ShortPipeline(compiler.CompilerBase):
    """Knows no closures, comprehensions, `raise` or array arithmetic, and gives a variable one type."""

    def define_pipelines(self) -> list[Any]:
        state, manager = self.state, PassManager("swaynet")
        state.typingctx = TypingContext(state.typingctx)
        library = _KernelLibrary if state.flags.no_compile else _EntryLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        takes_arrays = any(isinstance(argument, types.Array) for argument in state.args)
        state.library.has_long_loops = state.flags.no_cpython_wrapper or takes_arrays
        state.library.enable_object_caching()
        for step in _PASSES:
            manager.add_pass(step)
        manager.finalize()
        return [manager]


class Kernel:
    """A function that compiled code can call. Called from Python, it runs as Python."""

    def __init__(self, function: Callable[..., Any], inline: bool = True, checked: bool = False) -> None:
        self.function, self.inline, self.checked = function, inline, checked
        self.__wrapped__, self.__doc__ = function, function.__doc__
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def signature_for(self, arguments: tuple[Any, ...]) -> Any:
        if arguments not in self._compiled:
            flags, context = compiler.Flags(), cpu_target.target_context
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            # Kernels never allocate, so reference counting (an atomic operation an array) is off.
            flags.nrt, flags.error_model, flags.forceinline = False, "numpy", self.inline
            flags.boundscheck = self.checked
            flags.fastmath = cpu.FastMathOptions(getattr(self.function, "fastmath", False))
            result = compiler.compile_extra(
                context.typing_context,
                context,
                self.function,
                arguments,
                None,
                flags,
                {},
                None,
                ShortPipeline,
            )
            context.insert_user_function((self, arguments), result.fndesc, [result.library])
            self._compiled[arguments] = result
        return self._compiled[arguments].signature.replace(pysig=inspect.signature(self.function))


class KernelType(types.Callable, types.Opaque):
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        super().__init__(f"kernel({kernel.function.__qualname__})")

    @property
    def key(self) -> Kernel:
        return self.kernel

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return None if keywords else self.kernel.signature_for(tuple(map(types.unliteral, arguments)))

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.kernel, signature.args


register_model(KernelType)(models.OpaqueModel)
typeof_impl.register(Kernel)(lambda kernel, _: KernelType(kernel))
lower_constant(KernelType)(lambda context, builder, _, kernel: context.get_dummy_value())


@functools.cache
def as_callee(function: Callable[..., Any], checked: bool = False) -> KernelType:
    """Returns the type of a plain function as a kernel. `checked` gives it bounds checks."""
    return KernelType(Kernel(function, checked=checked))


def call_kernel(context: Any, builder: Any, function: Any, argument_types: Any, values: Any) -> Any:
    """Emits a call of a plain function as a kernel, and returns its result."""
    callee = as_callee(function)
    return context.get_function(callee, callee.get_call_type(None, argument_types, {}))(builder, values)


class Method(types.BoundFunction):
    """A function of a `Struct`'s or a `RowView`'s class, bound to its object."""

    def __init__(self, callee: Any, this: Any) -> None:
        self.callee, self.this = callee, this
        types.Opaque.__init__(self, f"{callee} of {this}")

    @property
    def key(self) -> tuple[Any, Any]:
        return self.callee, self.this

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        call = self.callee.get_call_type(context, (self.this, *arguments), keywords)
        return call and call.as_method()

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return self.callee.get_impl_key(signature)


register_model(Method)(lambda manager, method: manager[method.this])
