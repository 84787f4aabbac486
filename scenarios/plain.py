"""Whatever a script puts into a scenario, as the plain data that a TOML file would hold."""

import inspect
import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.agents.parameters import Parametrised
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_EDGES, refuse_above
from swaynet.scenarios.files.graph_records import from_networkx
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.files.python_arrays import arrays_as_file, is_dataset, is_pair, is_unkept
from swaynet.scenarios.files.tables import table_as_file
from swaynet.scenarios.populations.base import KINDS, PopulationSection, UsersData

# The keys inside these tables are users' names, so their letter case is kept.
BY_NAME = "agents by name"
Kind = type[PopulationSection]
_FREE_KEYS = ("inputs", "edge_attributes", "columns", "place", BY_NAME)


def to_plain(
    value: Any, key: str, folder: Path, carried: dict[str, InputFile], section: Kind = PopulationSection
) -> Any:
    """Returns the value as plain data, with paths made absolute. Data from Python join `carried` as a file.

    `section` is the class of its table, if that is [population], whose keys may name files or hold data.
    """
    file_keys = section.file_keys
    if key in section.data_keys:
        return value if isinstance(value, UsersData | str) else UsersData(value)
    if key == "step_size" and callable(value):
        return {"a0": 1.0, "function": value}
    if key == "data" or (key == "test_data" and "test_file" in file_keys):
        are_arrays = is_dataset(value) or ("labels" in file_keys and is_pair(value))
        file = arrays_as_file(value, f"population.{key}") if are_arrays else table_as_file(value)
        carried[file.path] = file
        return file.path
    if key == "model":
        return value
    if key in ("file", *file_keys) and isinstance(value, str | os.PathLike):
        is_from_python = value in carried or is_unkept(value)
        return value if is_from_python else os.path.normpath(folder / os.path.expanduser(value))  # noqa: PTH111
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [item if type(item) in (int, float) else to_plain(item, "", folder, carried) for item in value]
    if isinstance(value, Parametrised):
        return {"kind": "custom", "model": value}
    if isinstance(value, Mapping):
        return _table(value, key, folder, carried)
    if "networkx" in sys.modules and isinstance(value, sys.modules["networkx"].Graph):
        return _graph_table(value)
    return value


def plain_key(key: object, section: Kind = PopulationSection) -> str:
    folded = str(key).strip().casefold()
    if folded == "test_data" and "test_file" in section.file_keys:
        return "test_file"
    return "file" if folded == "data" and folded not in section.data_keys else folded


def section_of(table: Any) -> type[PopulationSection]:
    """Returns the class of a [population] table as it was given, or the base class if it names no kind."""
    if isinstance(table, Mapping):
        table = next((kind for name, kind in table.items() if plain_key(name) == "kind"), None)
    return KINDS.get(plain_key(table), PopulationSection) if isinstance(table, str) else PopulationSection


def is_module(value: Any) -> bool:
    """Tells whether it is a PyTorch module. Whoever has made one has imported PyTorch."""
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def describe(model: object) -> str:
    """Returns a user's object as a stored run names it: its class and its simple attributes."""
    if is_module(model):
        return f"{type(model).__module__}.{' '.join(repr(model).split())}"
    if isinstance(model, UsersData):
        return repr(model)
    if isinstance(model, partial):
        return f"{describe(model.func)}, in part applied"
    if inspect.isroutine(model):
        return f"{model.__module__}.{model.__qualname__}()"
    shown = []
    for name, value in getattr(model, "__dict__", {}).items():
        if not name.startswith("_") and _is_simple(value):
            shown.append(
                f"{name}={value.tolist() if isinstance(value, np.ndarray | np.generic) else value!r}"
            )
    return f"{type(model).__module__}.{type(model).__qualname__}({', '.join(shown)})"


def _is_simple(value: Any) -> bool:
    if isinstance(value, np.ndarray | list | tuple):
        return " at 0x" not in repr(value) and len(repr(value)) < 500
    return isinstance(value, int | float | str | np.generic)


def storable(value: Any) -> Any:
    """Returns plain data with users' objects replaced by their descriptions."""
    if isinstance(value, dict):
        return {
            key: describe(item)
            if _is_code(item) or (key == "model" and not isinstance(item, str | float | dict))
            else storable(item)
            for key, item in value.items()
        }
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [storable(item) for item in value]
    return value


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns nested tables as one, by dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def comparable(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the keys that decide a run.

    A class counts by its name and parameters, in whichever module it is.
    """
    flat = flattened(
        {key: value for key, value in settings.items() if key not in ("name", "record", "time_unit")}
    )
    if (judged := settings.get("record", {}).get("judged")) is not None:
        flat["record.judged"] = judged
    if flat.get("faults"):
        flat["faults"] = [comparable(fault) for fault in flat["faults"]]
    flat.pop("network.wired", None)
    return {
        key: re.sub(r"^[\w.<>]*\.(?=\w+\()", "", value) if isinstance(value, str) else value
        for key, value in flat.items()
    }


def users_objects(value: Any) -> list[object]:
    """Returns the user's own objects, such as rules and modules, that are somewhere in plain data."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        items = [item for item in items if type(item) not in (int, float, str)]
        return [found for item in items for found in users_objects(item)]
    return [value] if isinstance(value, Parametrised) or _is_code(value) else []


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, UsersData)


def names_code(value: Any) -> bool:
    """Tells whether plain data holds only the name of a user's object, or of arrays that no folder keeps."""
    if isinstance(value, dict):
        is_named = any(isinstance(value.get(key), str) for key in (*section_of(value).code_keys, "function"))
        return is_named or any(map(names_code, value.values()))
    if isinstance(value, list):
        return any(names_code(item) for item in value if isinstance(item, dict))
    return is_unkept(value)


def is_kept_input(path: str) -> bool:
    """Tells whether this names data from Python, of which a run's folder holds what may be the only copy."""
    return re.fullmatch(r"inputs/(table-\w+\.parquet|arrays-\w+\.npz)", path) is not None


def kept_inputs(stored: Mapping[str, Any]) -> list[str]:
    """Returns the names of such data in a stored scenario or a sweep's marker."""
    listed = stored.get("inputs")
    return list(filter(is_kept_input, listed)) if isinstance(listed, Mapping) else []


def _table(table: Mapping[Any, Any], key: str, folder: Path, carried: dict[str, InputFile]) -> dict[str, Any]:
    if key in _FREE_KEYS:
        return {str(name): to_plain(item, "", folder, carried) for name, item in table.items()}
    plain: dict[str, Any] = {}
    section = section_of(table) if key == "population" else PopulationSection
    for name, item in table.items():
        if item is None:
            continue
        if plain_key(name, section) in plain:
            raise InputError(f"{key}.{name}: ".lstrip(".") + "this key is given twice. Keep one.")
        inner = BY_NAME if key and plain_key(name) == "agents" else str(name).strip().casefold()
        plain[plain_key(name, section)] = to_plain(item, inner, folder, carried, section)
    return plain


def _graph_table(graph: Any) -> dict[str, Any]:
    refuse_above(MAX_EDGES, graph.number_of_edges(), "network.topology", "edges", "Use a sparser graph.")
    records = from_networkx(graph)
    table: dict[str, Any] = {
        "nodes": records.names,
        "edges": records.pairs.tolist(),
        "directed": records.directed,
    }
    if records.edge_attributes:
        table["edge_attributes"] = {
            name: values.written() for name, values in records.edge_attributes.items()
        }
    if records.coordinates is not None:
        table["coordinates"] = records.coordinates.tolist()
    return table
