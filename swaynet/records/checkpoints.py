"""A checkpoint's file: plain arrays and one JSON text in NumPy's zip format, and never a pickle.

Compiled code trusts the indices in a checkpoint, so each is signed with a key that only this user has.
"""

import contextlib
import functools
import hmac
import io
import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from swaynet.primitives.release import cache_folder

CHECKPOINTS = "checkpoints/"
_JSON, _ARRAY, _PAIRS = "json", "$array", "$pairs"
_KEY_BYTES = _SIGNATURE_BYTES = 32
_MOST_INLINE = 64  # numbers. An entry of the zip file costs as much


def checkpoint_bytes(state: Mapping[str, Any]) -> bytes:
    """Returns the file for nested dicts, lists, sets, numbers, texts and arrays."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {_ARRAY: _stored(value, arrays)}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: plain(item) for key, item in value.items()}
            return {_PAIRS: plain(list(value.items()))}
        if isinstance(value, list | tuple | set):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    text, file = json.dumps(plain(state)).encode(), io.BytesIO()
    arrays[_JSON] = np.frombuffer(text, np.uint8)
    np.savez(file, **arrays)
    file.write(_signature(file.getvalue()))
    return file.getvalue()


def read_checkpoint(data: bytes) -> dict[str, Any] | None:
    """Returns what `checkpoint_bytes` was given, with lists for sets. None unless it is as we signed it."""
    if not hmac.compare_digest(data[-_SIGNATURE_BYTES:], _signature(memoryview(data)[:-_SIGNATURE_BYTES])):
        return None
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:

        def revived(table: dict[str, Any]) -> Any:
            if _ARRAY in table:
                return _loaded(table[_ARRAY], arrays)
            return dict(table[_PAIRS]) if _PAIRS in table else table

        return dict(json.loads(arrays[_JSON].tobytes(), object_hook=revived))


def _signature(data: bytes | memoryview) -> bytes:
    return hmac.digest(_key(), data, "sha256")


@functools.cache
def _key() -> bytes:
    """Reads or makes the user's key. Where none can be kept, checkpoints serve only this process."""
    key = secrets.token_bytes(_KEY_BYTES)
    with contextlib.suppress(OSError, RuntimeError):  # the second when there is no home folder
        path = cache_folder() / "checkpoints.key"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent) as draft:  # which only its owner can read
                draft.write(key)
                draft.flush()
                with contextlib.suppress(FileExistsError):  # of two first runs, one's key stays
                    os.link(draft.name, path)
        if len(kept := path.read_bytes()) == _KEY_BYTES:
            return kept
    return key


def _stored(array: np.ndarray, arrays: dict[str, Any]) -> dict[str, Any]:
    """Leaves out long rows of zero bits: stores have room that was never used."""
    entry: dict[str, Any] = {"dtype": array.dtype.str, "shape": array.shape}
    if array.size <= _MOST_INLINE:
        return entry | {"values": array.ravel().tolist()}
    rows = array if array.ndim == 2 and array.shape[1] > _MOST_INLINE else array.reshape(1, -1)
    used = np.flatnonzero(np.ascontiguousarray(rows).view(np.uint8).max(axis=1))
    arrays[name := f"array{len(arrays)}"] = rows if len(used) == len(rows) else rows[used]
    return entry | {"name": name, "rows": used.tolist()}


def _loaded(entry: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    if "values" in entry:
        return np.array(entry["values"], entry["dtype"]).reshape(entry["shape"])
    array, used = np.zeros(entry["shape"], entry["dtype"]), arrays[entry["name"]]
    array.reshape(-1, used.shape[1])[entry["rows"]] = used
    return array
