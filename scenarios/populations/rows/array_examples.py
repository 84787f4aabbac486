"""From files of arrays to features and labels."""

from typing import Any

import numpy as np

from swaynet.agents.populations.drawn_rows import DrawnFeatures
from swaynet.primitives.errors import InputError, first_few
from swaynet.scenarios.files.arrays import FEATURES, LABELS, OWNERS, Arrays, read_arrays
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.python_arrays import is_unkept
from swaynet.scenarios.populations.rows.examples import Examples
from swaynet.scenarios.populations.rows.keys import ByColumn, FromFiles

# What an .npz file's arrays may be called, in any letter case. Keras has x_train, and MedMNIST train_images.
_WORDS = {FEATURES: ("features", "x", "images"), LABELS: ("labels", "y")}
_NAMES, _TEST_NAMES = (
    {role: tuple(form.format(word) for form in forms for word in words) for role, words in _WORDS.items()}
    for forms in (("{}", "{}_train", "train_{}"), ("{}_test", "test_{}"))
)
_FASHION = "/usr/share/datasets/fashion-mnist/"
_KEYS_OF_TABLES = ("header", "features", "categorical", "separator", "decimal", "skip", "sheet", "format")


def read_array_examples(section: FromFiles, inputs: Inputs) -> Examples | None:
    """Returns the examples, or None if the file is not one of arrays."""
    train = _load(section, "file", inputs)
    if not train.named:
        return None
    for key in _KEYS_OF_TABLES:
        if getattr(section, key) is not None:
            raise InputError(
                f"population.{key}: it is for tables, and {train.file.name} holds arrays. Remove it."
            )
    if isinstance(section.partition, ByColumn):
        raise InputError(f"population.partition.by: {train.file.name} has no columns. Use another partition.")
    parts = [_pair(section, train, "labels", _NAMES, inputs)]
    test = train if section.test_file is None else _load(section, "test_file", inputs)
    tests = _called(test, _TEST_NAMES[FEATURES])
    if tests or section.test_file is not None:
        parts.append(_pair(section, test, "test_labels", _TEST_NAMES if tests else _NAMES, inputs))
    if tests and tests != ["x_test"] and len(test.named) > 1:
        inputs.read_differently.append(f"{test.file.name}: {tests[0]} is the test set")
    known = (OWNERS, *(name for names in (_NAMES, _TEST_NAMES) for some in names.values() for name in some))
    idle = [name for name in (*train.named, *train.unreadable) if name.casefold() not in known]
    if idle and len(train.named) > 1:
        inputs.notes.append(f"{train.file.name}: the arrays {first_few(idle)} are not used.")
    (features, _), (last, _) = parts[0], parts[-1]
    if last.shape[1:] != features.shape[1:]:
        raise InputError(
            f"population.test_file: its rows have the shape {last.shape[1:]}, and the training rows "
            f"{features.shape[1:]}. Give rows of one shape."
        )
    if (last.dtype == np.uint8) != (features.dtype == np.uint8):
        inputs.warnings.append(
            f"The training rows hold {features.dtype} and the test rows {last.dtype}. "
            "See that both have one scale."
        )
    classes, labels = np.unique(np.concatenate([labels for _, labels in parts]), return_inverse=True)
    rows = _flat([rows for rows, _ in parts])
    strategic = np.arange(rows.shape[1]) if section.strategic is None else section.strategic
    if section.strategic is not None and not set(section.strategic) <= set(range(rows.shape[1])):
        raise InputError(
            f"population.strategic: a flattened row has the indices 0 to {rows.shape[1] - 1}. Use those."
        )
    tested = f", and {len(last):,} test rows" if len(parts) > 1 else ""
    inputs.notes.append(
        f"{train.file.name}: {len(features):,} rows of {' × '.join(map(str, features.shape[1:] or (1,)))} "
        f"numbers in {len(classes):,} classes{tested}."
    )
    return Examples(
        rows,
        labels,
        np.isin(np.arange(rows.shape[1]), strategic),
        classes=classes.tolist(),
        row_shape=features.shape[1:] or (1,),
        test_rows=len(last) if len(parts) > 1 else None,
        owners=_owners(train, len(features)),
    )


def _flat(parts: list[Any]) -> Any:
    """Returns the features of all parts as flat rows, which stay unread if any of them are."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate([part.reshape(len(part), -1) for part in parts])
    datasets = [[part[:, None]] if isinstance(part, np.ndarray) else part.datasets for part in parts]
    row = np.zeros(parts[0].shape[1:], parts[0].dtype).ravel()
    return DrawnFeatures([one for some in datasets for one in some], "population.data", row)


def _load(section: FromFiles, key: str, inputs: Inputs) -> Arrays:
    path = getattr(section, key)
    try:
        return inputs.load(read_arrays, section, "population", key)
    except InputError:
        if path in inputs.used:
            raise
        if is_unkept(path):
            raise InputError(
                f"population.{key}: these rows came from Python, and the run's folder does not hold them. "
                "From Python, set population.data again, or hand the stored run its scenario=."
            ) from None
        if path.startswith(_FASHION):
            raise InputError(
                f"population.{key}: there is no {path}. Install it with `apt install dataset-fashion-mnist`. "
                "Or get the four files from https://github.com/zalandoresearch/fashion-mnist, and give their "
                "paths as population.file, labels, test_file and test_labels."
            ) from None
        raise


def _pair(
    section: FromFiles, arrays: Arrays, key: str, names: dict[str, Any], inputs: Inputs
) -> tuple[Any, np.ndarray]:
    """Returns a file's features, with its own labels or those of the file at `key`."""
    features, own = _named(arrays, names[FEATURES], FEATURES), _called(arrays, names[LABELS])
    if getattr(section, key) is None and len(arrays.named) == 1 and not own:
        raise InputError(
            f"population.{key}: {arrays.file.name} holds only features. Give the file of its labels."
        )
    if getattr(section, key) is not None and own:
        raise InputError(f"population.{key}: {arrays.file.name} has labels of its own. Remove this key.")
    source = arrays if getattr(section, key) is None else _load(section, key, inputs)
    labels = _labels(source, _named(source, names[LABELS], LABELS))
    if (datasets := inputs.used[arrays.file.path].datasets) is not None:
        return DrawnFeatures(datasets, "population.data", features[0]), labels
    if len(labels) != len(features):
        raise InputError(
            f"population.{key}: {source.file.name} has {len(labels):,} labels, but {arrays.file.name} has "
            f"{len(features):,} rows. Give the labels that belong to those rows."
        )
    if features.dtype.kind in "US":
        raise arrays.file.error("the features are texts. Give numbers, or a table.")
    if features.dtype.kind == "f" and not np.isfinite(features).all():
        row = np.isfinite(features).reshape(len(features), -1).all(axis=1).argmin()
        raise arrays.file.error(f"row {row}, counted from 0, holds a number that is not finite. Correct it.")
    return features, labels


def _called(arrays: Arrays, names: tuple[str, ...]) -> list[str]:
    return [name for name in (*arrays.named, *arrays.unreadable) if name.casefold() in names]


def _named(arrays: Arrays, names: tuple[str, ...], noun: str) -> np.ndarray:
    if not arrays.named:
        raise arrays.file.error(f"this is no IDX, .npy or .npz file. Give the {noun} as one of those.")
    found = _called(arrays, names) or (list(arrays.named) if len(arrays.named) == 1 else [])
    if len(found) != 1:
        raise arrays.file.error(
            f"it holds {first_few(arrays.named)}. Save the {noun} as one array named {names[0]}."
        )
    if found[0] in arrays.unreadable:
        raise InputError(arrays.unreadable[found[0]])
    return arrays.named[found[0]]


def _labels(arrays: Arrays, labels: np.ndarray) -> np.ndarray:
    if labels.size != len(labels):
        raise arrays.file.error(
            f"the labels have the shape {labels.shape}. Give one class for each row. "
            "For one-hot rows, that is labels.argmax(1)."
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f" and (odd := ~(np.abs(labels) < 2**53) | (labels != np.round(labels))).any():
        raise arrays.file.error(f"the label {labels[odd][0]} is no class. Give whole numbers or texts.")
    if labels.dtype.kind == "S":
        return np.char.decode(labels, errors="backslashreplace")  # so that unlike bytes stay unlike classes
    return labels.astype(np.int64) if labels.dtype.kind in "fiu" else labels


def _owners(arrays: Arrays, rows: int) -> np.ndarray | None:
    owners = _named(arrays, (OWNERS,), OWNERS) if OWNERS in (*arrays.named, *arrays.unreadable) else None
    if owners is not None and (owners.shape != (rows,) or owners.dtype.kind not in "iu" or owners.min() < 0):
        raise arrays.file.error(f"{OWNERS!r} must hold an agent's index for each row. Correct or remove it.")
    return None if owners is None else owners.astype(np.int64)
