"""From a table's columns to features and labels."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from swaynet.network.graph import natural_key
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_STATE, refuse_above
from swaynet.primitives.structs import FloatRows, Floats, Ints
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.files.numerals import NUMBER
from swaynet.scenarios.files.sheet import normalised
from swaynet.scenarios.files.tables import Table, read_table
from swaynet.scenarios.populations.rows.keys import ByColumn, FromFile, FromFiles

# Pairs of classes that leave no doubt, as (negative, positive).
_OBVIOUS_CLASSES = (("0", "1"), ("-1", "1"), ("no", "yes"), ("false", "true"))
_FEWEST_ROWS_JUDGED = 8
_IDENTIFIER = re.compile(r"(?i)(^|[\W_])(id|index)$")
_WITH_UNIT = r"-?[$€£¥] ?-?[\d.,]+|-?[\d.,]+ ?([$€£¥%]|([^\W\d_]|[°/]){1,6})"
_ACCOUNTED = re.compile(r"\([\d.,]+\)|[\d.,]+-")
_MEASURE = re.compile(f"{_WITH_UNIT}|{_ACCOUNTED.pattern}|{NUMBER}")


@dataclass(frozen=True)
class Examples:
    """Flat rows of features, NaN where they are to be filled in, and labels that index `classes`.

    `groups` index `group_names`, and `owners` the agents. The last `test_rows` rows were given as a test set.
    `columns` has each of a table's columns of features: its name, and its categories if it is one-hot.
    Where some have no name, `places` has the table's width and then the index of each.
    """

    features: np.ndarray
    labels: np.ndarray
    strategic: np.ndarray
    groups: Ints | None = None
    group_names: list[str] | None = None
    classes: list[Any] = field(default_factory=lambda: [0, 1])
    row_shape: tuple[int, ...] = ()
    test_rows: int | None = None
    owners: Ints | None = None
    columns: list[tuple[str, list[str] | None]] | None = None
    places: list[int] | None = None

    def filled(self, train: Ints) -> tuple[FloatRows, Floats]:
        """Fills in the features by the training rows' means, so test rows leak nothing. Returns both."""
        empty = np.isnan(self.features)
        means = np.nansum(self.features[train], axis=0) / np.maximum((~empty[train]).sum(axis=0), 1)
        return np.where(empty, means, self.features), means

    def direction(self, response: str) -> Floats:
        """Returns, for each feature, +1, −1 or 0: how it follows the shift."""
        return self.strategic * (-1.0 if response == "lower" else 1.0)


class Labelled(NamedTuple):
    """A table with the `labels` of its `kept` rows. `sorting` says in words how they fall into `classes`."""

    table: Table
    kept: np.ndarray
    labels: np.ndarray
    classes: list[Any]
    sorting: str
    test_rows: int | None = None


def read_examples(
    section: FromFile, inputs: Inputs, labelling: Callable[[Table, int, list[int], np.ndarray], Labelled]
) -> Examples:
    """Reads a table. `labelling` takes it, its columns of labels and of features, and the rows to keep."""
    table = inputs.load(read_table, section, "population")
    file = table.file
    label = table.find(section.label, "population.label")
    by = (
        table.find(section.partition.by, "population.partition.by")
        if isinstance(section.partition, ByColumn)
        else None
    )
    chosen = _feature_columns(section, table, label, by)
    kept = _complete_rows(section, table, label, chosen, inputs.notes)
    groups, group_names = (None, None) if by is None else _categories(table.columns[by], kept)
    account = table.describe({"incomplete": int((~kept).sum())})
    table, kept, labels, classes, sorting, test_rows = labelling(table, label, chosen, kept)
    encoded = [_encode(table.columns[column], kept) for column in chosen]
    widths = [1 if categories is None else len(categories) for _, categories in encoded]
    for column, width in zip(chosen, widths, strict=True):
        inputs.warnings += _feature_warnings(table, column, width)
    for column in sorted({*chosen, label} | ({by} if by is not None else set())):
        inputs.warnings += _spelling_warnings(table, column)
    widest = table.title(chosen[int(np.argmax(widths))])
    remedy = f"Use fewer rows, or leave out a column such as {widest} with population.features."
    refuse_above(MAX_STATE, len(labels) * sum(widths), file.name, "numbers", remedy)
    features = np.column_stack(
        [
            values if categories is None else values[:, None] == np.arange(len(categories))
            for values, categories in encoded
        ]
    )

    strategic = (
        chosen
        if section.strategic is None
        else [table.find(name, "population.strategic") for name in section.strategic]
    )
    if not set(strategic) <= set(chosen):
        raise InputError("population.strategic: it names a column that is not a feature. Name features only.")
    texts = sum(isinstance(table.columns[column], pl.Series) for column in chosen)
    one_hot = f" ({texts} text columns one-hot)" if texts else ""
    inputs.notes.append(
        f"{file.name}: {len(labels):,} rows, {sum(widths):,} features{one_hot}; {sorting}. {account}"
    )
    return Examples(
        features.astype(float),
        labels,
        np.repeat(np.isin(chosen, strategic), widths),
        groups,
        group_names,
        classes=classes,
        row_shape=(sum(widths),),
        test_rows=test_rows,
        columns=[
            (table.names[column], categories) for column, (_, categories) in zip(chosen, encoded, strict=True)
        ],
        places=None if all(table.names[column] for column in chosen) else [len(table.names), *chosen],
    )


def any_classes(
    section: FromFiles, inputs: Inputs, table: Table, label: int, chosen: list[int], kept: np.ndarray
) -> Labelled:
    """Takes each label for a class, and adds the rows of the test file."""
    table, kept, test_rows = _with_test_rows(section, table, label, chosen, kept, inputs)
    labels, names = _categories(table.columns[label], kept)
    classes: list[Any] = names if isinstance(table.columns[label], pl.Series) else list(map(_number, names))
    sorting = f"{len(classes):,} classes in column {table.title(label)}"
    sorting += f"; {test_rows:,} of the rows are the test file's" if test_rows else ""
    return Labelled(table, kept, labels, classes, sorting, test_rows)


def _with_test_rows(
    section: FromFiles, table: Table, label: int, chosen: list[int], kept: np.ndarray, inputs: Inputs
) -> tuple[Table, np.ndarray, int | None]:
    """Returns the table with the test file's rows below its own, the rows to keep, and the tests' count."""
    for key in ("labels", "test_labels"):
        if getattr(section, key) is not None:
            raise InputError(
                f"population.{key}: {table.file.name} is no IDX, .npy or .npz file. Remove this key, and "
                "name a table's column with population.label."
            )
    if section.test_file is None:
        return table, kept, None
    test = inputs.load(read_table, section, "population", "test_file")
    if list(map(normalised, test.names)) != list(map(normalised, table.names)):
        raise test.file.error(
            f"its {len(test.names):,} columns are not the {len(table.names):,} of {table.file.name}. "
            "Give the same columns, in the same order."
        )
    columns: list[np.ndarray | pl.Series] = []
    for column, (own, other) in enumerate(zip(table.columns, test.columns, strict=True)):
        if type(own) is not type(other):
            raise test.file.error(
                f"column {table.title(column)} holds numbers in only one of this file and {table.file.name}. "
                "Correct it, or list it in population.categorical."
            )
        columns.append(
            pl.concat([own, pl.Series(other)]) if isinstance(own, pl.Series) else np.append(own, other)
        )
    tested = _complete_rows(section, test, label, chosen, inputs.notes)
    return replace(table, columns=columns), np.append(kept, tested), int(tested.sum())


def find_class(given: Any, classes: list[Any], key: str) -> int:
    """Returns the index of the class with this label, in whatever letter case or spelling of a number."""
    folded = [str(name).casefold().strip("'") for name in classes]
    for spelling in (str(given).strip("' ").casefold(), _number_name(given)):
        if spelling in folded:
            return folded.index(spelling)
    raise InputError(f"{key}: there is no class {given!r}. Name one of {first_few(classes, 12)}.")


def _feature_columns(section: FromFile, table: Table, label: int, by: int | None) -> list[int]:
    if section.features is None:
        chosen = [column for column in range(len(table.columns)) if column not in (label, by)]
    else:
        chosen = [table.find(name, "population.features") for name in section.features]
    if label in chosen:
        raise InputError(f"population.features: column {table.title(label)} is the label. Leave it out.")
    if not chosen:
        raise table.file.error(
            "there is no column of features. Separate the cells by commas, semicolons or tabs."
        )
    return chosen


def _feature_warnings(table: Table, column: int, width: int) -> list[str]:
    """Warns of a column that only tells the rows apart, and refuses measurements that were taken for text."""
    cells, title = table.columns[column], table.title(column)
    if column in table.categorical:
        return []
    if isinstance(cells, pl.Series) and _looks_measured(cells):
        raise table.file.error(
            f"column {title} holds numbers with more to them, such as {max(cells[:100], key=len)!r}. "
            "Keep the plain numbers, or list it in population.categorical if they are categories."
        )
    if isinstance(cells, pl.Series):
        is_identifier = 2 * width > len(cells)
        differs = "differs on every row" if width == len(cells) else "differs on most rows"
        finding = f"{differs}, so its {width:,} features say nothing about other rows"
    else:
        is_identifier = bool(_IDENTIFIER.search(table.names[column])) and len(np.unique(cells)) == len(cells)
        finding = "differs on every row, like an identifier"
    if not is_identifier or len(cells) < _FEWEST_ROWS_JUDGED:
        return []
    remedy = "To leave it out, list the other columns in population.features."
    return [f"{table.file.name}: column {title} {finding}. {remedy}"]


def _looks_measured(cells: pl.Series) -> bool:
    """Tells whether a column of text is really numbers with a unit, a currency or an accountant's minus."""
    distinct = set(cells.to_list())
    # A few values with a unit, such as "36 months" and "60 months", do well as categories.
    varied = len(distinct) > max(min(len(cells) / 2, 20), 2) or any(map(_ACCOUNTED.fullmatch, distinct))
    return varied and sum(bool(_MEASURE.fullmatch(cell)) for cell in distinct) > 0.9 * len(distinct)


def _spelling_warnings(table: Table, column: int) -> list[str]:
    """Warns of two spellings in a column of text that were taken for one category."""
    cells, spellings = table.columns[column], dict[str, str]()
    for name in dict.fromkeys(cells.to_list()) if isinstance(cells, pl.Series) else ():
        if (other := spellings.setdefault(normalised(name), name)) != name:
            return [
                f"{table.file.name}: in column {table.title(column)}, {other!r} and {name!r} were taken for "
                "one category. If they are two, spell them further apart."
            ]
    return []


def _complete_rows(
    section: FromFile, table: Table, label: int, chosen: list[int], notes: list[str]
) -> np.ndarray:
    """Returns the rows to keep.

    An empty text cell is a category, and so is not missing, unless it is the label.
    """
    columns = {column: table.columns[column] for column in (*chosen, label)}
    empty = {column: np.isnan(values) for column, values in columns.items() if isinstance(values, np.ndarray)}
    if label not in empty:
        empty[label] = np.asarray(columns[label] == "")
    holes = {column: np.flatnonzero(cells) for column, cells in empty.items() if cells.any()}
    total = sum(map(len, holes.values()))
    if holes and section.missing == "refuse":
        places = [f"{table.place(rows[0])} in column {table.title(column)}" for column, rows in holes.items()]
        raise table.file.error(
            f"{total:,} cells are empty, such as {first_few(places, 3)}. "
            'Set population.missing to "drop" to leave those rows out, or "mean" to fill them in.'
        )
    dropped = np.any(list(empty.values()), axis=0) if section.missing == "drop" else empty[label]
    if dropped.all():
        raise table.file.error(
            "no complete row is left. Leave out the empty columns with population.features."
        )
    if holes:
        action = "" if section.missing == "drop" else "filled them with their columns' means and "
        notes.append(
            f"{table.file.name}: {total:,} cells are empty; {action}left out {dropped.sum():,} rows."
        )
    return ~dropped


def two_classes(positive: Any, table: Table, label: int, chosen: list[int], kept: np.ndarray) -> Labelled:
    """Puts the rows with a `positive` label into class 1, and the others into class 0."""
    codes, classes = _categories(table.columns[label], kept)
    folded = [name.casefold().strip("'") for name in classes]
    listing = f"column {table.title(label)} holds {first_few(classes, 6)}"
    if positive is None:
        wanted = [pair[1] for pair in _OBVIOUS_CLASSES if set(folded) <= set(pair)][:1]
        if not wanted:
            raise table.file.error(
                f"{listing}, which is not a pair such as 0 and 1. Name class 1 with population.positive, "
                "or another column with population.label."
            )
    else:
        wanted = []
        for given in positive if isinstance(positive, list) else [positive]:
            spellings = [str(given).strip("' ").casefold(), _number_name(given)]
            if not set(spellings) & set(folded):
                raise table.file.error(
                    f"population.positive names {given!r}, but {listing}. Name one of those."
                )
            wanted.append(next(spelling for spelling in spellings if spelling in folded))
    labels = np.isin(folded, wanted)[codes].astype(float)
    sorting = (
        f"{int(labels.sum()):,} rows ({labels.mean():.1%}) are in class 1, where column "
        f"{table.title(label)} is {' or '.join(wanted)}"
    )
    return Labelled(table, kept, labels, [0, 1], sorting)


def _encode(column: np.ndarray | pl.Series, kept: np.ndarray) -> tuple[np.ndarray, list[str] | None]:
    """Returns numbers as they are, or codes with their categories."""
    return (column[kept], None) if isinstance(column, np.ndarray) else _categories(column, kept)


def _categories(column: np.ndarray | pl.Series, kept: np.ndarray) -> tuple[Ints, list[str]]:
    """Returns each row's category, and their names in natural order. Letter case does not make a new one."""
    if isinstance(column, np.ndarray):
        values, codes = np.unique(column[kept], return_inverse=True)
        return codes, [_number_name(value) for value in values]
    cells = list(itertools.compress(column.to_list(), kept))
    distinct = {name: normalised(name) for name in dict.fromkeys(cells)}
    spelling = {plain: name for name, plain in reversed(distinct.items())}
    order = {plain: code for code, plain in enumerate(sorted(spelling, key=natural_key))}
    return np.array([order[distinct[cell]] for cell in cells], np.int64), [spelling[plain] for plain in order]


def _number(name: str) -> float:
    return int(float(name)) if float(name).is_integer() else float(name)


def _number_name(value: float | str) -> str:
    try:
        return f"{float(value):.15g}"
    except ValueError:
        return ""
