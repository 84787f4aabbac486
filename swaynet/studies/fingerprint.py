"""Telling whether a sweep in a folder was made from the same scenario, files and code."""

import functools
import hashlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.plain import flattened, storable
from swaynet.studies.grid import Grid, digest

_INCIDENTAL = ("name", "inputs", "format_version")


def fingerprint(grid: Grid, files: Mapping[str, InputFile], users_code: Sequence[object]) -> dict[str, Any]:
    """What must stay the same for runs to belong together. A file counts by its content."""

    def by_content(value: Any) -> Any:
        if isinstance(value, list):
            return digest(value)
        return files[value].sha256 if isinstance(value, str) and value in files else value

    settings = flattened(storable(grid.scenario.to_dict()))
    kept = {key: by_content(value) for key, value in settings.items() if key.split(".")[0] not in _INCIDENTAL}
    return kept | {"your code": sorted(_source_digest(item) for item in users_code)}


def _source_digest(item: Any) -> str:
    if isinstance(item, functools.partial):
        return _source_digest(item.func) + _simple([*item.args, *item.keywords.values()])
    code = item if inspect.isroutine(item) else type(item)
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):
        source = code.__qualname__
    bound = [*inspect.getclosurevars(code).nonlocals.values()] if inspect.isfunction(code) else []
    return hashlib.sha256(source.encode()).hexdigest()[:16] + _simple(bound)


def _simple(values: list[Any]) -> str:
    return "".join(f" {value!r}" for value in values if isinstance(value, int | float | str))
