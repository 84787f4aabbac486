"""Arrays and data sets from Python, as a file that a scenario carries."""

import hashlib
import io
import re
import sys
from typing import Any, NamedTuple

import numpy as np

from swaynet.agents.populations.drawn_rows import DrawnRows, as_array
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_FILE_BYTES, refuse_above
from swaynet.primitives.users_lines import in_words
from swaynet.scenarios.files.arrays import FEATURES, LABELS, OWNERS
from swaynet.scenarios.files.inputs import InputFile

_MOST_BYTES_KEPT = 4 * 2**20  # in a run's folder
_ITEMS_AT_ONCE, _ITEMS_READ_TWICE = 250, 2000


class _Part(NamedTuple):
    """Features with their labels. A data set that stays the user's gives only its first row, and a digest."""

    features: np.ndarray
    labels: np.ndarray
    digest: bytes = b""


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
    """Returns (features, labels), a dataset, or a list with one of those for each agent, as an .npz file.

    If a data set draws, or is too large for a folder, the file has just one row of features, and holds on to
    the data sets.
    """
    try:
        is_dealt = isinstance(data, list) and (is_dataset(data[0]) or np.ndim(data[0][1]) > 0)
        given = data if is_dealt else [data]
        parts = [_part(one, key, _MOST_BYTES_KEPT // len(given)) for one in given]
        if len(shapes := {part.features.shape[1:] for part in parts}) > 1:
            raise InputError(f"{key}: the agents' rows have the shapes {first_few(shapes)}. Give one shape.")
        is_drawn = any(part.digest for part in parts)
        features = np.concatenate([part.features[: 1 if is_drawn else None] for part in parts])
        named = {FEATURES: features, LABELS: np.concatenate([part.labels for part in parts])}
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError, LookupError) as error:
        raise InputError(
            f"{key}: {in_words(error)}. Give (features, labels), a Dataset of (features, label) with a "
            "length, or a list with one for each agent."
        ) from None
    if is_dealt:
        named[OWNERS] = np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts])
    size = sum(array.nbytes for array in named.values())
    refuse_above(MAX_FILE_BYTES, size, key, "bytes", "Give a Dataset, or bytes with population.scale.")
    stream = io.BytesIO()
    np.savez(stream, **named)  # type: ignore[arg-type]
    content, datasets = stream.getvalue(), None
    digest = hashlib.sha256(content)
    if is_drawn:
        datasets = [
            one if part.digest else part.features[:, None] for one, part in zip(given, parts, strict=True)
        ]
        for part in parts:
            digest.update(part.digest or part.features.tobytes())
    folder = "inputs" if len(content) <= _MOST_BYTES_KEPT and not is_drawn else "unkept"
    sha256 = digest.hexdigest()
    return InputFile(f"{folder}/arrays-{sha256[:12]}.npz", sha256, content, datasets=datasets)


def is_unkept(path: object) -> bool:
    """Tells whether this names rows from Python that a run's folder does not keep."""
    return isinstance(path, str) and re.fullmatch(r"unkept/arrays-\w+\.npz", path) is not None


def _part(data: Any, key: str, most_bytes: int) -> _Part:
    if type(data).__name__ == "TensorDataset":
        data = data.tensors
    if isinstance(data, tuple):
        features, labels = map(as_array, data)
        part = _Part(features, labels)
    else:
        part = _read(data, key, 0, MAX_FILE_BYTES if isinstance(data, list) else most_bytes)
        is_whole = len(part.features) == len(part.labels)
        again = _read(data, key, 1, 0, len(data) if is_whole else _ITEMS_READ_TWICE)
        if not np.array_equal(again.labels, part.labels[: len(again.labels)]):
            raise InputError(
                f"{key}: its labels change from one reading to the next, and a classifier deals its rows by "
                'them. Use population.kind = "task", or give arrays of features and labels.'
            )
        if is_whole and again.digest == part.digest:
            part = part._replace(digest=b"")
    if not len(part.labels) or not (part.digest or len(part.features) == len(part.labels)):
        raise InputError(
            f"{key}: {len(part.features):,} rows of features have {len(part.labels):,} labels. Give some "
            "rows, and one label for each."
        )
    if part.features.dtype.kind not in "biuf":
        raise InputError(f"{key}: the features are not all numbers. Give numbers, or one data frame.")
    return part._replace(labels=part.labels.astype(str)) if part.labels.dtype == object else part


def _read(dataset: Any, key: str, seed: int, most_bytes: int, most_items: int = sys.maxsize) -> _Part:
    """Goes through a data set once. It keeps all features if they take `most_bytes`, and else the first."""
    count, digest = min(len(dataset), most_items), hashlib.sha256()
    items, kept, labels = DrawnRows([dataset], key), list[np.ndarray](), []
    for start in range(0, count, _ITEMS_AT_ONCE):
        places = np.arange(start, min(start + _ITEMS_AT_ONCE, count))
        pairs = [tuple(map(as_array, item)) for item in items.read(places, seed << 31 | start, list)]
        first = kept[0][0] if kept else pairs[0][0]
        for place, (row, _) in zip(places, pairs, strict=True):
            if row.shape != first.shape:
                raise InputError(
                    f"{key}: item {place} has the shape {row.shape}, and item 0 {first.shape}. Pad them."
                )
        rows = np.stack([row for row, _ in pairs], dtype=first.dtype)
        if (
            rows.dtype.kind == "f"
            and not (finite := np.isfinite(rows).reshape(len(rows), -1).all(axis=1)).all()
        ):
            raise InputError(
                f"{key}: item {start + finite.argmin()} holds a number that is not finite. Correct it."
            )
        labels.append(np.array([label for _, label in pairs]))
        digest.update(rows.tobytes())
        kept += [rows] if count * first.nbytes <= most_bytes else [] if kept else [rows[:1].copy()]
    return _Part(np.concatenate(kept), np.concatenate(labels), digest.digest())
