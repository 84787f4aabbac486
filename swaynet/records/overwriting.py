"""Making room for results, without ever removing what swaynet did not write."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from swaynet.primitives.errors import InputError
from swaynet.records.store import require_folder

# Each marker comes last in its list, so that a folder that is half cleared is still recognised.
_RUN_FILES = (
    "events/part-*.parquet",
    "metrics.parquet",
    "agents.parquet",
    "links.parquet",
    "inputs/table-*.parquet",
    "scenario.toml",
    "summary.json",
)
_SWEEP_FILES = ("results.parquet", "inputs/table-*.parquet", "scenario.toml", "sweep.json")


def prepare_folder(folder: Path, force: bool, dry_run: bool = False) -> None:
    require_folder(folder)
    if not any(not path.name.endswith(".tmp") for path in folder.glob("*")):
        return
    if not force:
        raise InputError(
            f"--out: {folder} is not empty. Give another folder, or --force to replace its results."
        )
    own = list(_own_files(folder))
    foreign = {path for pattern in (*_RUN_FILES, *_SWEEP_FILES) for path in folder.glob(pattern)} - set(own)
    if foreign:
        raise InputError(
            f"--out: swaynet did not write {min(foreign)}, and will not replace it. Give another folder."
        )
    if dry_run:
        return
    for path in own:
        path.unlink()
    emptied = {parent for path in own for parent in path.parents if folder in parent.parents}
    for parent in sorted(emptied, reverse=True):
        with contextlib.suppress(OSError):  # it holds a file of the user's
            parent.rmdir()


def prepare_file(path: Path, mark: str, force: bool) -> None:
    """A page or a plot replaces an earlier one, which carries `mark`. Any other file needs `force`."""
    require_folder(path.parent)
    if path.is_dir():
        raise InputError(f"--out: {path} is a folder. Give the name of a file.")
    if path.exists() and not force and not (path.is_file() and mark.encode() in path.read_bytes()):
        raise InputError(f"--out: swaynet did not write {path}. Give another name, or --force to replace it.")


def _own_files(folder: Path) -> Iterator[Path]:
    if _is_marker(folder / "sweep.json"):
        for run in folder.glob("runs/*"):
            yield from _own_files(run)
        patterns: tuple[str, ...] = _SWEEP_FILES
    else:
        patterns = _RUN_FILES if _is_marker(folder / "summary.json") else ()
    for pattern in patterns:
        yield from folder.glob(pattern)


def _is_marker(path: Path) -> bool:
    try:
        return "swaynet" in json.loads(path.read_bytes())["versions"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
