"""Making room for results, without ever removing what swaynet did not write, or what the command reads."""

import contextlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.records.contents import CONTENTS, Contents
from swaynet.records.paths import require_folder
from swaynet.records.store import present_parts
from swaynet.records.summary import CUT_SHORT, FORMAT_VERSION, INCOMPLETE
from swaynet.scenarios.plain import is_kept_input, kept_inputs

MADE_BY = "Made by swaynet"  # by which a page, a plot or a table is told from a file of the user's
LOCK, SOFT_LOCK = ".swaynet.lock", ".swaynet.soft.lock"
# Each marker comes last, so that a folder of format 1 that is half cleared is still recognised.
_RUN_FILES = ("metrics.parquet", "agents.parquet", "links.parquet", "scenario.toml", "summary.json")
_SWEEP_FILES = ("results.parquet", "scenario.toml", "sweep.json")
_OF_COURSES = ("agent_metrics.parquet", "points.parquet")
_NEWER_FILES = (
    "theta.parquet",
    "model.parquet",
    *_OF_COURSES,
    "changes.parquet",
    "pipes.parquet",
    "nodes.parquet",
    "strongest.json",
    "weakest.json",
    "weakest.png",
    "worst.toml",
    CONTENTS,
)
_INNER_FOLDERS = ("checkpoints", "events", "inputs", "runs")


def protect_sources(out: Path, sources: Iterable[str | Path], is_folder: bool) -> None:
    """Refuses an `out` whose writing would change one of the files or folders that are read.

    Data from Python is no obstacle, since `clear` spares it. Nor is a folder's own scenario.toml, which
    is only written again.
    """
    for source in map(Path, sources):
        is_safe = is_kept_input(source.as_posix()) or source.resolve() == out.resolve() / "scenario.toml"
        is_inside = is_folder and out.resolve().is_relative_to(source.resolve())
        if not is_safe and (is_inside or _holds(out, source) or _holds(source, out)):
            raise InputError(
                f"`out`: writing {out} would change {source}, which this command reads. Give another name."
            )


def _holds(place: Path, path: Path) -> bool:
    """Tells whether `path` is `place` itself, or one of the results in it."""
    path = path.resolve()
    for parent in (path, *path.parents) if place.exists() else ():
        if parent.exists() and parent.samefile(place):
            name = path.relative_to(parent).as_posix()
            if name == ".":
                return True
            own = own_contents(place)
            return name in (*own.files, CONTENTS) or "/".join(name.split("/")[:2]) in own.folders
    return False


def require_room(folder: Path, force: bool) -> None:
    """Refuses a folder that is not empty, unless `force` can replace what is in the way."""
    if all(
        path.name in (LOCK, SOFT_LOCK) or re.fullmatch(r"\..*\.tmp", path.name) for path in folder.glob("*")
    ):
        return
    if not force:
        status = (_marker(folder / "summary.json") or {}).get("status")
        go_on = f" Its run is {status}. {how_to_go_on(folder)}" if status in CUT_SHORT else ""
        raise InputError(
            f"`out`: {folder} is not empty. "
            f"Give another folder, or `force=True` to replace its results.{go_on}"
        )
    refuse_links(folder, _INNER_FOLDERS)
    own = own_contents(folder).files
    for name in sorted({*_RUN_FILES, *_SWEEP_FILES, *_NEWER_FILES, *present_parts(folder)}):
        is_own = name in own or (name == CONTENTS and (bool(own) or Contents.of(folder) is not None))
        if not is_own and os.path.lexists(folder / name):
            raise InputError(
                f"`out`: swaynet did not write {folder / name} here, and will not replace it. "
                "Move it, or give another folder."
            )


def how_to_go_on(folder: Path) -> str:
    return f"To go on with it: swaynet resume {shlex.quote(str(folder))}"


def refuse_links(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if link := _first_link(folder, name):
            raise InputError(f"`out`: {link} is a link, which swaynet does not follow. Remove it.")


def own_contents(folder: Path, is_inner: bool = False) -> Contents:
    """Returns the folder's record, or without one works it out from what the folder says."""
    recorded = Contents.of(folder)
    if recorded is not None:
        return recorded
    sweep = _marker(folder / "sweep.json")
    if sweep is None and not is_inner and _marker(folder / "summary.json") is None:
        return Contents()
    names = [*_kept_inputs(folder), *(_SWEEP_FILES if sweep else (*present_parts(folder), *_RUN_FILES))]
    if (_marker(folder / "summary.json") or {}).get("format_version") == FORMAT_VERSION:
        names += _OF_COURSES
    runs = _runs_of(folder, sweep) if sweep else []
    return Contents([*({"file": name} for name in names), *({"folder": f"runs/{name}"} for name in runs)])


def clear(folder: Path, is_inner: bool = False, spared: Collection[str] = ()) -> None:
    """Removes the folder's results but the `spared` files.

    If it is cut short, nothing opens as a run, and it can be repeated.
    """
    contents = own_contents(folder, is_inner)
    if Contents.of(folder) is not None:
        for marker in contents.files.keys() & {"summary.json", "sweep.json"}:
            (folder / marker).unlink(missing_ok=True)
    for name in contents.folders:
        if not _first_link(folder, name):
            clear(folder / name, is_inner=True)
    for name in (*contents.files, CONTENTS):
        if name not in spared and not _first_link(folder, name.rpartition("/")[0]):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (folder / name).unlink()
    for path in [folder / name for name in _INNER_FOLDERS] + ([folder] if is_inner else []):
        with contextlib.suppress(OSError):  # it holds a file of the user's, or is a link
            path.rmdir()


def prepare_file(path: Path, mark: str, force: bool, sources: Iterable[str | Path]) -> None:
    """Refuses to replace a file without `force`, unless `mark` shows that swaynet wrote it."""
    protect_sources(path, sources, is_folder=False)
    require_folder(path.parent)
    if path.is_dir():
        raise InputError(f"`out`: {path} is a folder. Give the name of a file.")
    if path.exists() and not force and not (path.is_file() and mark.encode() in path.read_bytes()):
        raise InputError(
            f"`out`: swaynet did not write {path}. Give another name, or `force=True` to replace it."
        )


def _first_link(folder: Path, name: str) -> Path | None:
    for step in filter(None, name.split("/")):
        folder /= step
        if folder.is_symlink():
            return folder
    return None


def _marker(path: Path) -> dict[str, Any] | None:
    try:
        marker = json.loads(path.read_bytes())
        return marker if "swaynet" in marker["versions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _kept_inputs(folder: Path) -> list[str]:
    """Returns the tables under inputs/, which a run's scenario lists, and a sweep's marker."""
    listed = kept_inputs(_marker(folder / "sweep.json") or {})
    with contextlib.suppress(OSError, ValueError):
        listed += kept_inputs(tomllib.loads((folder / "scenario.toml").read_text(encoding="utf-8")))
    return listed


def _runs_of(folder: Path, sweep: dict[str, Any]) -> list[str]:
    """Returns the names of a sweep's runs: those in its results and, after a kill, those that came later."""
    names, results = [], folder / "results.parquet"
    with contextlib.suppress(OSError, pl.exceptions.PolarsError):
        names += pl.read_parquet(results.read_bytes(), columns=["run"])["run"].to_list()
    if sweep.get("status") == INCOMPLETE or not names:
        for path in (folder / "runs").glob("*"):
            summary = _marker(path / "summary.json")
            if summary is None or summary.get("name") == sweep.get("name"):
                names.append(path.name)
    return [name for name in names if re.fullmatch(r"[0-9a-f]{16}", str(name))]
