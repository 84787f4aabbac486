"""Gives a scenario that an earlier release stored the keys that keep its meaning."""

import contextlib
import itertools
import json
from pathlib import Path
from typing import Any

from swaynet.scenarios.files.formats import PLAIN, by_name

_GUESSED = "windows-1252"  # before format 4, for any file that was not Unicode
_FORMATS = {
    **dict.fromkeys(("tsv", "txt", "text", "xlsx"), PLAIN),
    **{"json": "node-link", "mtx": "matrix-market", "edge-list": "edgelist", "svmlight": "libsvm"},
}


def upgraded(data: dict[str, Any], file: Path) -> dict[str, Any]:
    """Returns the data of a scenario `file`, with today's names of formats, and the keys it now needs."""
    summaries = _older_summaries(file) if file.name == "scenario.toml" else []
    notes = [str(note) for summary in summaries for note in summary.get("notes") or ()]
    data = _upgraded(data, [note for note in notes if f'encoding = "{_GUESSED}"' in note])
    if any((summary.get("classifier") or {}).get("buffers") for summary in summaries):
        data["population"] = {"buffers": "local", **data.get("population", {})}
    return data


def _older_summaries(file: Path) -> list[dict[str, Any]]:
    """Returns the summary of the scenario's run, or of one in its sweep, if that is from before format 4."""
    summaries = []
    for path in (
        file.with_name("summary.json"),
        *itertools.islice(file.parent.glob("runs/*/summary.json"), 1),
    ):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            summary = json.loads(path.read_bytes())
            summaries += [summary] if summary["format_version"] < 4 else []
    return summaries


def means_the_same(key: str, before: Any, now: Any) -> bool:
    """Whether a key of a scenario from before format 4 is only written otherwise today.

    A missing scale stands for the file's own unit, so this holds only for files that are read as they were.
    """
    spellings = {"scale": (1.0, None), "encoding": (None, _GUESSED), "buffers": (None, "local")}
    return spellings.get(key.rpartition(".")[2]) == (before, now)


def _upgraded(value: Any, notes: list[str]) -> Any:
    if isinstance(value, list):
        return [_upgraded(item, notes) if isinstance(item, dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    inner = {key: _upgraded(item, notes) for key, item in value.items()}
    if "file" in inner and isinstance(given := inner.get("format"), str):
        inner["format"] = _FORMATS.get(by_name(given), given)
    is_guessed = any(note.startswith(f"{Path(str(value.get('file'))).name}: ") for note in notes)
    return {"encoding": _GUESSED, **inner} if is_guessed else inner
