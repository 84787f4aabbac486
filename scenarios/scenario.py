"""A scenario: loaded from a file, a preset or a dict, and changed by dotted keys."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import tomli_w

from swaynet.agents.parameters import Parametrised, parameters_of
from swaynet.primitives.errors import InputError, suggest
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.plain import BY_NAME, Kind, kept_inputs, plain_key, section_of, storable, to_plain
from swaynet.scenarios.populations.base import PopulationSection, UsersData
from swaynet.scenarios.presets import preset_names, preset_text
from swaynet.scenarios.schema.validation import as_data
from swaynet.scenarios.settings import validate
from swaynet.scenarios.upgrade import upgraded

_LIST_OF_NUMBERS = re.compile(r"\[\n((?: +[-+.\de]+,\n)+) *\]")  # which the writer gives a line each


class Scenario:
    """Checked settings that never change: `set` gives a new scenario.

    Each key is checked at once. Whether the keys fit together, and what the files hold, is checked
    when the scenario is run, so that it can be changed in several steps. `load` makes one.

    >>> ring = load("ring")
    >>> ring.set({"steps": 10}).get("steps"), ring.get("steps")
    (10, 20000)
    """

    __slots__ = ("_file", "_given", "carried", "changed_keys", "settings")  # so `scenario.steps = 3` raises

    def __init__(
        self,
        given: dict[str, Any],
        carried: Mapping[str, InputFile] | None = None,
        changed_keys: frozenset[str] = frozenset(),
        file: Path | None = None,
    ) -> None:
        self._given, self._file = given, file
        self.changed_keys = changed_keys
        self.carried = dict(carried or {})
        self.settings = validate(given)

    def set(self, changes: Mapping[str, Any]) -> "Scenario":
        """Returns a copy with these dotted keys changed.

        A number in a key indexes a list; None removes a key.

        >>> load("ring").set({"network.loss": 0.1}).get("network.loss")
        0.1
        """
        given, carried = self._given, dict(self.carried)
        for key, value in changes.items():
            population = changes.get("population.kind") or given.get("population")
            section = section_of(population if _path(key)[0] == "population" else None)
            path = _path(key, section)
            if path[2:3] == ["agents"]:  # a table of agents by name, or one agent's value
                inner = "" if path[3:] else BY_NAME
            else:
                inner = key.split(".")[-1].casefold()
            plain = None if value is None else to_plain(value, inner, Path.cwd(), carried, section)
            given = _with_value(given, path, plain, key)
        if _node_source(given) not in (None, _node_source(self._given)) and "agents.count" not in changes:
            # The old count described the old graph.
            given = _with_value(given, ["agents", "count"], None, "agents.count")
        return Scenario(given, carried, self.changed_keys | {key.casefold() for key in changes}, self._file)

    def get(self, key: str) -> Any:
        """Returns the value of a dotted key, defaults included, or None."""
        value: Any = self.to_dict()
        for part in key.split("."):
            if isinstance(value, dict):
                value = _entry(value, part)
            elif isinstance(value, list | tuple | np.ndarray) and part.isdigit() and int(part) < len(value):
                value = value[int(part)]
            else:
                return None
        return value.value if isinstance(value, UsersData) else value

    def carrying(self, files: Mapping[str, InputFile]) -> "Scenario":
        """Returns a copy that holds these files' contents, and so runs where the disk does not have them."""
        return Scenario(self._given, {**self.carried, **files}, self.changed_keys, self._file)

    @property
    def sources(self) -> list[str]:
        """The paths of its own file, and of those that it carries."""
        return [*([str(self._file)] if self._file else ()), *self.carried]

    def to_dict(self) -> dict[str, Any]:
        """Returns its keys as nested dicts, defaults included."""
        return as_data(self.settings)

    def to_toml(self) -> str:
        """Returns it as the text of a scenario file."""
        text = tomli_w.dumps(storable(self.to_dict()))
        return _LIST_OF_NUMBERS.sub(lambda found: f"[{' '.join(found[1].split()).rstrip(',')}]", text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scenario, (self._given, self.carried, self.changed_keys, self._file)

    def __repr__(self) -> str:
        return f"<Scenario {self.settings.name!r}>"


ScenarioLike: TypeAlias = Scenario | str | os.PathLike[str] | Mapping[str, Any]


def load(source: ScenarioLike) -> Scenario:
    """Returns the scenario in `source`: a TOML file, a preset's name or a dict.

    >>> load("ring").get("agents.count")
    25
    """
    if isinstance(source, Scenario):
        return source
    if isinstance(source, Mapping):
        return _from_mapping(source)
    path = Path(source)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        if str(source).casefold() in preset_names():
            return _from_mapping(tomllib.loads(preset_text(str(source))))
        if not path.suffix and len(path.parts) == 1 and not os.path.isdir(path):  # noqa: PTH112
            raise InputError(
                f"There is no file or preset {str(source)!r}. {suggest(str(source), preset_names())}"
            )
    data, path = parse_toml(InputFile.read(str(path), "scenario")), path.absolute()
    data = upgraded(data, path)
    # Each run keeps its own copy of data from Python, so that it outlives the folder that it came from.
    kept = {name: path.parent / name for name in kept_inputs(data) if (path.parent / name).exists()}
    carried = {name: replace(InputFile.read(str(file), "inputs"), path=name) for name, file in kept.items()}
    return Scenario({"name": path.stem, **to_plain(data, "", path.parent, carried)}, carried, file=path)


def quieted(scenario: Scenario) -> Scenario:
    """Returns the scenario with no log and few rows of metrics, which are about the same agents."""
    return scenario.set(
        {"record": {"events": "off", "per_decade": 1, "judged": scenario.settings.record.judged}}
    )


def parse_toml(file: InputFile) -> dict[str, Any]:
    text = file.text()
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        _refuse_unseen_letters(file, text)
        raise file.error(
            f"this is not valid TOML: {error}. Write key = value, with text in straight quotes "
            "(single ones around a path with backslashes) and comments after a #."
        ) from None


def _refuse_unseen_letters(file: InputFile, text: str) -> None:
    """Refuses what only looks like a space, or like nothing, as in text that was copied from a page."""
    unseen = "[\u00a0\u2000-\u200f\u202f\u2060\u3000\ufeff]"
    for line, written in enumerate(text.split("\n"), 1):
        if found := re.search(unseen, re.sub(r""" "[^"]*" | '[^']*' | \#.* """, "", written, flags=re.X)):
            name = unicodedata.name(found[0]).lower()
            raise file.error(f"TOML does not allow the {name} here. Type a plain space in its place.", line)


def _from_mapping(data: Mapping[str, Any]) -> Scenario:
    carried: dict[str, InputFile] = {}
    return Scenario(to_plain(data, "", Path.cwd(), carried), carried)


def _path(key: str, section: Kind = PopulationSection) -> list[str]:
    """Returns the parts of a dotted key.

    In `section.key.agents.NAME` and `network.underlay.place.NAME`, the name keeps its case and its dots.
    """
    parts = [plain_key(part, section) for part in key.split(".")]
    by_name = len(parts) > 3 and parts[2] in ("agents", "place") and parts[0] != "faults"
    return [*parts[:3], key.split(".", 3)[3]] if by_name else parts


def _with_value(container: Any, path: list[str], value: Any, key: str, depth: int = 0) -> Any:
    """Returns a copy of the tables along the path, with the value in place. All else is shared."""
    if not path:
        return value
    head, *rest = path
    if depth == 2 and head in ("agents", "default") and _path(key)[0] != "faults":
        is_by_name = isinstance(container, dict) and {"agents", "default"} & container.keys()
        container = container if is_by_name else {"default": container}  # the others keep what they had
        container = {"agents": {}, **container}
    if container is None and _path(key)[:depth] == ["network", "underlay", "place"]:
        container = {}
    if head.isdigit() and isinstance(container, list | tuple | np.ndarray | None):
        items = container.tolist() if isinstance(container, np.ndarray) else list(container or [])
        if int(head) > len(items):
            raise InputError(
                f"{key}: the list has {len(items)} entries, numbered from 0. Use an index up to that."
            )
        changed = _with_value(
            items[int(head)] if int(head) < len(items) else None, rest, value, key, depth + 1
        )
        items[int(head) : int(head) + 1] = [] if changed is None else [changed]
        return tuple(items) if isinstance(container, tuple) else items
    if head.isdigit() and not isinstance(container, dict):
        raise InputError(f"{key}: the value is not a list, so it has no entry {head}. Set the whole list.")
    if isinstance(container, str) and head not in ("file", "edges", "matrix", "by", "dirichlet", "classes"):
        container = {"kind": container}
    if value is None and not isinstance(container, dict):
        return container
    table = dict(container) if isinstance(container, dict) else {}
    table[head] = _with_value(_entry(table, head), rest, value, key, depth + 1)
    return {name: item for name, item in table.items() if item is not None}


def _entry(table: dict[str, Any], name: str) -> Any:
    """Returns a table's value.

    Beside a user's object, a key that is not set has the value of its parameter.
    """
    if name in table or not isinstance(table.get("model"), Parametrised):
        return table.get(name)
    return {key.casefold(): value for key, value in parameters_of(table["model"]).items()}.get(
        name.casefold()
    )


def _node_source(given: dict[str, Any]) -> Any:
    """Returns the file or list that gives the agents, if one does."""
    network = given.get("network")
    for name in ("schedule", "topology") if isinstance(network, dict) else ():
        table = given["network"].get(name)
        if isinstance(table, dict) and ("file" in table or "nodes" in table):
            return table.get("file", table.get("nodes")), table.get("largest_component")
    return None
