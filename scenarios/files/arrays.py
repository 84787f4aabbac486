"""Arrays of features or labels: IDX, .npy and .npz files, and arrays or datasets from Python."""

import functools
import io
import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_FILE_BYTES, refuse_above
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.inputs import InputFile, Source

FEATURES, LABELS, OWNERS = "features", "labels", "agents"
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_BYTES_KEPT = 4 * 2**20  # in a run's folder


@dataclass(frozen=True)
class Arrays(Reading):
    """A file's arrays by name: none if it is of another format. IDX and .npy hold one, without a name."""

    file: InputFile
    named: dict[str, np.ndarray]
    unreadable: dict[str, str] = field(default_factory=dict)  # the error to raise if such an array is needed


@functools.lru_cache(maxsize=4)
def read_arrays(source: Source) -> Arrays:
    document = Document(source)
    data = document.data
    if re.match(rb"\x00\x00[\x08\x09\x0b-\x0e]", data):
        return Arrays(source.file, {"": _read_idx(document)})
    if data.startswith(b"\x93NUMPY"):
        return Arrays(source.file, {"": _read_npy(document, data)})
    is_npz = document.is_workbook and (document.suffix == ".npz" or b".npy" in data[30:300])
    return _read_npz(document) if is_npz else Arrays(source.file, {})


def _read_idx(document: Document) -> np.ndarray:
    data = document.data
    start = 4 + 4 * data[3] if len(data) > 3 else 4
    if len(data) < start:
        raise document.error("this IDX file is cut off inside its header. Fetch it again.")
    return _body(document, data, start, np.frombuffer(data[4:start], ">u4").tolist(), _IDX_TYPES[data[2]])


def _read_npy(document: Document, data: bytes) -> np.ndarray:
    """Reads a .npy file. NumPy's own `load` would first allocate whatever the header claims."""
    stream, npy = io.BytesIO(data), np.lib.format
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, is_by_columns, dtype = read_header(stream)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise document.error(f"the NumPy header is damaged ({error}). Save it again.") from None
    if dtype.kind not in "biufUS" or not dtype.itemsize:
        held = "Python objects, and a pickle is never loaded" if dtype.hasobject else f"the type {dtype}"
        raise document.error(f"the array holds {held}. Save plain numbers, or texts for labels.")
    return _body(document, data, stream.tell(), shape, dtype, "F" if is_by_columns else "C")


def _body(
    document: Document,
    data: bytes,
    start: int,
    shape: Sequence[int],
    kind: DTypeLike,
    order: Literal["C", "F"] = "C",
) -> np.ndarray:
    dtype = np.dtype(kind)
    promised, found = math.prod(shape) * dtype.itemsize, len(data) - start
    if not shape or min(shape) < 1 or len(shape) > 32:
        raise document.error(f"its array has the shape {tuple(shape)}. Give one with rows in it.")
    if found != promised:
        raise document.error(
            f"the header promises {' × '.join(f'{length:,}' for length in shape)} numbers in {promised:,} "
            f"bytes, but {found:,} follow. The file is {'cut off' if found < promised else 'damaged'}: fetch "
            "or save it again."
        )
    array = np.frombuffer(data, dtype, offset=start).reshape(shape, order=order)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _read_npz(document: Document) -> Arrays:
    named, unreadable = {}, {}
    try:
        with zipfile.ZipFile(io.BytesIO(document.data)) as archive:
            document.refuse_unpacked(sum(member.file_size for member in archive.infolist()))
            for name in archive.namelist():
                try:
                    named[name.removesuffix(".npy")] = _read_npy(document, archive.read(name))
                except InputError as error:
                    unreadable[name.removesuffix(".npy")] = (
                        f"{error} That is its array {name.removesuffix('.npy')!r}."
                    )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise document.error(f"this .npz file is damaged ({error}). Save it again.") from None
    if unreadable and not named:
        raise InputError(next(iter(unreadable.values())))
    return Arrays(document.source.file, named, unreadable)


def is_pair(data: object) -> bool:
    """Tells whether it is (features, labels), where the features are no table with named columns."""
    return (
        isinstance(data, tuple)
        and len(data) == 2
        and not (hasattr(data[0], "columns") or isinstance(data[0], dict))
    )


def is_dataset(data: object) -> bool:
    """Tells whether it gives (features, label or labels) for each index, as a PyTorch `Dataset` does."""
    if isinstance(data, list):
        return bool(data) and (is_dataset(data[0]) or (is_pair(data[0]) and np.ndim(data[0][0]) > 0))
    return any(base.__name__ in ("Dataset", "DataLoader") for base in type(data).__mro__)


def arrays_as_file(data: Any, key: str) -> InputFile:
    """Returns (features, labels), a dataset, or a list with one of those for each agent, as an .npz file."""
    try:
        is_dealt = isinstance(data, list) and (is_dataset(data[0]) or np.ndim(data[0][1]) > 0)
        pairs = [_pair(part, key) for part in (data if is_dealt else [data])]
        if len(shapes := {features.shape[1:] for features, _ in pairs}) > 1:
            raise InputError(f"{key}: the agents' rows have the shapes {first_few(shapes)}. Give one shape.")
        named = dict(zip((FEATURES, LABELS), map(np.concatenate, zip(*pairs, strict=True)), strict=True))
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, LookupError) as error:
        raise InputError(
            f"{key}: {type(error).__name__}: {str(error).splitlines()[0].rstrip('.')}. Give (features, "
            "labels), a Dataset of (features, label) with a length, or a list with one for each agent."
        ) from None
    if is_dealt:
        named[OWNERS] = np.repeat(np.arange(len(pairs)), [len(labels) for _, labels in pairs])
    _refuse_too_large(sum(array.nbytes for array in named.values()), key)
    stream = io.BytesIO()
    np.savez(stream, **named)  # type: ignore[arg-type]
    file = InputFile.of("", stream.getvalue())
    folder = "inputs" if len(file.data) <= _MOST_BYTES_KEPT else "unkept"
    return InputFile(f"{folder}/arrays-{file.sha256[:12]}.npz", file.sha256, file.data)


def is_unkept(path: object) -> bool:
    """Tells whether this names arrays from Python that are too large for a run's folder to keep."""
    return isinstance(path, str) and re.fullmatch(r"unkept/arrays-\w+\.npz", path) is not None


def _pair(data: Any, key: str) -> tuple[np.ndarray, np.ndarray]:
    features, labels = data if isinstance(data, tuple) else _stacked(data, key)
    features, labels = _array(features), _array(labels)
    if len(features) != len(labels) or not len(labels):
        raise InputError(
            f"{key}: {len(features):,} rows of features have {len(labels):,} labels. Give some rows, and one "
            "label for each."
        )
    if features.dtype.kind not in "biuf":
        raise InputError(f"{key}: the features are not all numbers. Give numbers, or one data frame.")
    return features, labels.astype(str) if labels.dtype == object else labels


def _stacked(dataset: Any, key: str) -> tuple[np.ndarray, list[np.ndarray]]:
    count, first = len(dataset), _array(dataset[0][0])
    _refuse_too_large(count * first.nbytes, key)
    features, labels = np.empty((count, *first.shape), first.dtype), []
    for index in range(count):
        row, label = map(_array, dataset[index])
        if row.shape != first.shape:
            raise InputError(
                f"{key}: item {index} has the shape {row.shape}, and item 0 {first.shape}. Pad them."
            )
        np.copyto(features[index, ...], row)
        labels.append(label)
    return features, labels


def _array(values: object) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _refuse_too_large(size: int, key: str) -> None:
    refuse_above(MAX_FILE_BYTES, size, key, "bytes", "Give fewer rows, or bytes with population.scale.")
