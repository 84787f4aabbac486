"""A sweep's arms: names for some changes, from Python or a TOML file, and the keys that each varies."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from swaynet.evaluation.labels import SETUP
from swaynet.primitives.arguments import as_path, refusal
from swaynet.primitives.errors import InputError, brief, suggest
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import flattened, to_plain
from swaynet.scenarios.populations.classifier import ClassifierSection
from swaynet.scenarios.scenario import parse_toml
from swaynet.scenarios.settings import Settings

ArmsLike: TypeAlias = Mapping[str, Mapping[str, object]] | str | os.PathLike[str] | None
_ROOTS = (*Settings.model_fields, SETUP.rstrip("."))


def read_arms(arms: ArmsLike) -> dict[str, Change]:
    """Returns each arm's changes by its name."""
    if arms is None:
        return {}
    given = _from_file(as_path(arms, "arms")) if isinstance(arms, str | os.PathLike) else arms
    if not isinstance(given, Mapping) or not given:
        raise refusal(given, "arms", "a TOML file, or a dict such as {'Sync': {'agents.mode': 'sync'}}")
    names: dict[str, str] = {}
    for name, changes in given.items():
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise InputError(
                f"`arms`: {brief(name)} cannot name an arm. Give one line of text, with no space at its ends."
            )
        if (other := names.setdefault(name.casefold(), name)) != name:
            raise InputError(f"`arms`: {other!r} and {name!r} differ only in letter case. Rename one.")
        if not isinstance(changes, Mapping) or not all(isinstance(key, str) for key in changes):
            raise InputError(
                f"`arms`: the arm {name!r} is {brief(changes)}. Give a dict of dotted keys, or {{}} for none."
            )
    return {name: dict(changes) for name, changes in given.items()}


def arm_and_key(text: str, arms: Collection[str]) -> tuple[str | None, str]:
    """Returns the arm that stands in front of a varied key, if any, and the key. Either may hold a colon."""
    if named := [name for name in arms if text.strip().startswith(f"{name}:")]:
        arm, key = max(named, key=len), text.strip()[max(map(len, named)) + 1 :]
    else:
        arm, key = None, text
    if ":" in key and key.strip().casefold().partition(".")[0] not in _ROOTS:
        unknown = text.rpartition(":")[0].strip()
        remedy = suggest(unknown, arms) if arms else "Give some with `arms`."
        raise InputError(f"`vary`: there is no arm {unknown!r}. {remedy}")
    return arm, key


def refuse_clash(arm: str, changes: Change, key: str) -> None:
    """Refuses a key that all arms vary, if that would undo a change of this one."""
    for own in flattened(changes):
        if f"{own.casefold()}.".startswith(f"{key.casefold()}."):
            raise InputError(
                f"`arms`: {arm!r} sets {own}, which varying {key} in all arms would undo. Remove it there, "
                f"or vary the key arm by arm, as 'ARM:{key}'."
            )


def _from_file(path: Path) -> dict[str, Change]:
    file = InputFile.read(str(path), "`arms`")
    tables, text = parse_toml(file), file.text()
    if not tables:
        raise file.error("it has no arm. Begin each with a line such as [Sync], and put its keys below.")
    for name, table in tables.items():
        if not isinstance(table, dict) or name.casefold() in _ROOTS:
            raise file.error(f"{name} is not in an arm. Put a line such as [Sync] above it, once.")
        for key in table:
            if (
                re.search(rf"^\s*\[{re.escape(f'{name}.{key}')}\]", text, re.M)
                and key.casefold() not in _ROOTS
            ):
                raise file.error(f'{key} is no section of a scenario. For an arm, write ["{name}.{key}"].')

    def changes(table: Mapping[str, object], place: list[str]) -> Iterator[tuple[str, object]]:
        for name, value in table.items():
            key, last = ".".join([*place[1:], name]), name.rpartition(".")[2].casefold()
            if isinstance(value, dict) and ("." not in key or not _is_in_braces(text, [*place, name])):
                yield from changes(value, [*place, name])
            elif isinstance(value, str) and value.casefold() == "none":
                yield key, None
            else:
                yield key, to_plain(value, last, path.absolute().parent, {}, ClassifierSection)

    return {name: dict(changes(table, [name])) for name, table in tables.items()}


def _is_in_braces(text: str, place: list[str]) -> bool:
    """Tells `a = {b = 1}`, which replaces a, from `a.b = 1`. They parse alike, but TOML closes the first."""
    header = ".".join(json.dumps(part, ensure_ascii=False) for part in (*place, "\0"))
    try:
        tomllib.loads(f"{text}\n[{header}]")
    except tomllib.TOMLDecodeError:
        return True
    return False
