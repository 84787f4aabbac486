"""Arrays of features or labels: IDX, .npy and .npz files."""

import functools
import io
import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from swaynet.primitives.errors import InputError
from swaynet.scenarios.files.accounting import Reading
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.inputs import InputFile, Source

FEATURES, LABELS, OWNERS = "features", "labels", "agents"
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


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
