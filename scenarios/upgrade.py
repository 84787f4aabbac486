"""Gives a scenario that an earlier release stored the keys that keep its meaning."""

import contextlib
import itertools
import json
from pathlib import Path
from typing import Any

_GUESSED = "windows-1252"  # before format 4, for any file that was not Unicode


def upgraded(data: dict[str, Any], file: Path) -> dict[str, Any]:
    """Returns the data of a scenario `file`, with the encodings that the notes of its run name."""
    if file.name != "scenario.toml":
        return data
    notes: list[str] = []
    for path in (
        file.with_name("summary.json"),
        *itertools.islice(file.parent.glob("runs/*/summary.json"), 1),
    ):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            summary = json.loads(path.read_bytes())
            notes += summary["notes"] if summary["format_version"] < 4 else []
    guessed = [note for note in notes if f'encoding = "{_GUESSED}"' in str(note)]
    return _with_encodings(data, tuple(guessed)) if guessed else data


def means_the_same(key: str, before: Any, now: Any) -> bool:
    """Whether a key of a scenario from before format 4 is only written otherwise today.

    A missing scale stands for the file's own unit, so this holds only for files that are read as they were.
    """
    spellings = {"scale": (1.0, None), "encoding": (None, _GUESSED)}
    return spellings.get(key.rpartition(".")[2]) == (before, now)


def _with_encodings(value: Any, notes: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_with_encodings(item, notes) for item in value]
    if not isinstance(value, dict):
        return value
    is_guessed = any(note.startswith(f"{Path(str(value.get('file'))).name}: ") for note in notes)
    inner = {key: _with_encodings(item, notes) for key, item in value.items()}
    return {"encoding": _GUESSED, **inner} if is_guessed else inner
