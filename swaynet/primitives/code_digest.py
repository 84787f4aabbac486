"""A digest of all that a user's function or object does: its code, what it closes over, and its globals."""

import copyreg
import dis
import functools
import hashlib
import importlib
import sys
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, type(...))
_BUILDS_NAMES = ("eval", "exec", "globals", "__import__")
_BYTES_AT_ONCE = 2**22
_CACHES = ("_abc_impl", "__networkx_cache__")


@dataclass
class CodeDigest:
    """A digest. `obstacle` says why it proves nothing. What the code reads from files is no part of it."""

    digest: str = ""
    obstacle: str | None = None
    modules: set[types.ModuleType] = field(default_factory=set)


def read_code(item: object) -> CodeDigest:
    """Returns the digest of a function or object, with what it could not cover.

    Comments, line numbers and addresses in memory do not count, so it holds across processes. Stored sweeps
    keep these digests: a change in how they are made would stop those from going on.
    """
    reader = _Reader()
    try:
        reader.reading.digest = reader.digest(item).hex()[:16]
    except RecursionError:
        reader.reading.obstacle = "it holds data that is nested too deeply"
    return reader.reading


@functools.lru_cache(4096)
def instructions(code: types.CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _is_read_in_full(module: object) -> bool:
    """Tells whether a module's code is followed, as is code without one.

    An installed module counts by its file.
    """
    return is_users_own(getattr(module, "__name__", ""), str(getattr(module, "__file__", "")))


def is_users_own(name: str, file: str) -> bool:
    """Tells whether the module with this name and file is neither installed, Python's nor ours."""
    installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    in_python = name.split(".")[0] in sys.stdlib_module_names and (
        not file or file.startswith(sys.base_prefix)
    )
    return name == "__main__" or not (installed or in_python or name.split(".")[0] == "swaynet")


def _release_of(module: types.ModuleType) -> str:
    """Names an installed module by its version and its file, which may change under the same version."""
    package, file = module.__name__.split(".")[0], getattr(module, "__file__", None)
    if package == "swaynet" or package in sys.stdlib_module_names or not (file and Path(file).is_file()):
        return module.__name__
    version = vars(sys.modules.get(package, module)).get("__version__")
    return f"{module.__name__} {version} {_file_digest(file, Path(file).stat().st_mtime_ns)}"


@functools.cache
def _file_digest(file: str, changed_at: int) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


class _Contents(NamedTuple):
    """The bytes of a large array as its pickle would hold them, which are read without that copy."""

    array: np.ndarray

    def digest(self) -> bytes:
        rows, found = self.array.T if np.isfortran(self.array) else self.array, hashlib.sha256()
        for part in np.array_split(rows, rows.nbytes // _BYTES_AT_ONCE):
            found.update(part.tobytes())
        return found.digest()


class _Reader:
    def __init__(self) -> None:
        self.reading = CodeDigest()
        self._seen: dict[int, tuple[object, bytes]] = {}  # holds each object, so that no id is used twice

    def digest(self, item: Any) -> bytes:
        if type(item) in _PLAIN:
            return hashlib.sha256(ascii(item).encode()).digest()
        if type(item) in (bytes, bytearray):
            return hashlib.sha256(item).digest()
        if type(item) is _Contents:
            return item.digest()
        if id(item) not in self._seen:
            self._seen[id(item)] = item, b"within itself"
            parts = [type(item).__name__.encode(), *map(self.digest, self._parts(item))]
            self._seen[id(item)] = item, hashlib.sha256(b"".join(parts)).digest()
        return self._seen[id(item)][1]

    def _parts(self, item: Any) -> Iterable[Any]:
        if type(item) in (list, tuple):
            return item
        if type(item) in (set, frozenset):
            return sorted(map(self.digest, item))
        if type(item) in (dict, types.MappingProxyType):
            return [part for pair in item.items() for part in pair]
        if isinstance(item, types.CodeType):
            shape = item.co_argcount, item.co_kwonlyargcount, item.co_varnames, item.co_freevars
            return item.co_code, item.co_consts, item.co_names, item.co_exceptiontable, shape
        if isinstance(item, types.FunctionType):
            return self._of_function(item)
        if isinstance(item, type):
            return self._of_class(item)
        if isinstance(item, types.ModuleType):
            return _members(item) if self._enters(item) else [_release_of(item)]
        if (
            type(item) in (np.ndarray, np.memmap)
            and item.nbytes > _BYTES_AT_ONCE
            and not item.dtype.hasobject
        ):
            maker, arguments, (version, *_) = item[:0].__reduce__()
            state = version, item.shape, item.dtype, np.isfortran(item), _Contents(item)
            return type(item), maker, arguments, state, []
        if isinstance(item, property):
            return item.fget, item.fset
        if isinstance(item, functools.cached_property):
            return [item.func]
        if isinstance(item, staticmethod | classmethod):
            return [item.__func__]
        if isinstance(item, types.MethodType):
            return item.__func__, item.__self__
        if "torch" in sys.modules and sys.modules["torch"].is_tensor(item):  # its pickle holds an address
            values = item.detach().cpu().to_dense()
            lacks_type = str(values.dtype).startswith(("torch.bfloat", "torch.float8"))  # in NumPy
            return item.requires_grad, (values.float() if lacks_type else values).numpy()
        if "__wrapped__" in getattr(item, "__dict__", ()) and not _is_read_in_full(_home(type(item))):
            return type(item), item.__wrapped__  # a cache or a compiler around a function
        return self._of_instance(item)

    def _enters(self, module: types.ModuleType | None) -> bool:
        if module is not None and _is_read_in_full(module):
            self.reading.modules.add(module)
        return _is_read_in_full(module)

    def _of_function(self, function: types.FunctionType) -> Iterator[Any]:
        for cell in function.__closure__ or ():
            yield None if cell == types.CellType() else cell.cell_contents
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        if home is not None and not self._enters(home):
            yield _release_of(home), function.__qualname__
            return
        yield function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        yield from self._globals_read(function.__code__, function.__globals__)

    def _globals_read(self, code: types.CodeType, names: dict[str, Any]) -> Iterator[Any]:
        steps = instructions(code)
        for position, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in names:
                value = names[step.argval]
                for after in steps[position + 1 : position + 10]:  # of a module, only what is taken from it
                    takes = after.opname in ("LOAD_ATTR", "LOAD_METHOD")
                    if not (takes and isinstance(value, types.ModuleType) and self._enters(value)):
                        break
                    value = getattr(value, after.argval, None)
                yield value
            elif step.opname == "LOAD_GLOBAL" and step.argval in _BUILDS_NAMES:
                self.reading.obstacle = f"it calls {step.argval}()"
            elif step.opname == "IMPORT_NAME":
                level, taken = (earlier.argval for earlier in steps[position - 2 : position])
                for name in (step.argval, *(f"{step.argval}.{one}".lstrip(".") for one in taken or ())):
                    yield _imported("." * level + name, names.get("__package__"))
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from self._globals_read(constant, names)

    def _of_class(self, kind: type) -> Iterable[Any]:
        home = _home(kind)
        # A class that was made by a call, as by `type`, may name a library as its home.
        made_there = getattr(home, kind.__qualname__.split(".")[0], None) is not None
        if home is not None and not self._enters(home) and (made_there or not _has_own_code(kind)):
            return _release_of(home), kind.__qualname__
        return kind.__qualname__, kind.__bases__, *_members(kind)

    def _of_instance(self, item: Any) -> Iterable[Any]:
        """Returns what a pickle of it would hold."""
        try:
            reduce: Any = copyreg.dispatch_table.get(type(item))
            recipe = reduce(item) if reduce else item.__reduce_ex__(4)
        except Exception:
            self.reading.obstacle = f"it uses a {type(item).__name__}, whose state cannot be read"
            return ()
        if isinstance(recipe, str):
            return type(item), getattr(item, "__module__", None), recipe
        maker, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if isinstance(state, dict):
            state = {name: value for name, value in state.items() if not _is_cache(type(item), name)} or None
        return type(item), maker, arguments, state, [*(items or ()), *(pairs or ())]


def _home(kind: type) -> types.ModuleType | None:
    return sys.modules.get(kind.__module__)


def _has_own_code(kind: type) -> bool:
    functions = [value for value in vars(kind).values() if isinstance(value, types.FunctionType)]
    return any(_is_read_in_full(sys.modules.get(function.__module__)) for function in functions)


def _members(owner: object) -> list[tuple[str, Any]]:
    """Returns its members but for Python's bookkeeping, some of which appears only once it is copied."""
    return [
        (name, value)
        for name, value in sorted(vars(owner).items())
        if name not in _CACHES and (not name.startswith("__") or isinstance(value, types.FunctionType))
    ]


def _is_cache(kind: type, name: object) -> bool:
    return name in _CACHES or isinstance(getattr(kind, str(name), None), functools.cached_property)


def _imported(name: str, package: str | None) -> types.ModuleType | None:
    try:
        return importlib.import_module(name, package)
    except Exception:  # it is an attribute, or the run will say what is wrong
        return None
