"""A sweep's folder while it grows: what it was made from, what is done, and the table of results."""

import contextlib
import itertools
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from swaynet.comparison.notebooks import ShownSweep
from swaynet.engine.control.session import FLUSH_SECONDS
from swaynet.engine.model_changes import why_outdated
from swaynet.primitives.arguments import Folder, as_path
from swaynet.primitives.code_digest import CodeDigest
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.threads import require_polars_threads
from swaynet.records.agreement import differing_results
from swaynet.records.contents import Contents
from swaynet.records.parquet import parquet_bytes
from swaynet.records.run import Run, read_table
from swaynet.records.store import FolderStore, MemoryStore, scenario_bytes, strict_json
from swaynet.records.summary import FORMAT_VERSION, INCOMPLETE, numbers_of, versions
from swaynet.records.sweep import Sweep, run_store
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.plain import is_kept_input, storable, users_objects
from swaynet.studies.batches import Failure
from swaynet.studies.drafts import PATTERN, Drafts
from swaynet.studies.fingerprint import (
    changed_code,
    changed_settings,
    code_readings,
    fingerprint,
    grid_of_cell,
    with_stored_labels,
)
from swaynet.studies.grid import Grid
from swaynet.studies.labels import run_name
from swaynet.studies.results import Row, results_table, row_of
from swaynet.tables.goals import parse_goals

_TABLES = ("metrics.parquet", "agents.parquet", "links.parquet")
_TELLING = ("updates", "time", "sent", "dropped", "gap", "consensus_error")  # of which run it is
_QUESTIONS = ("target_gap", "goals", "metrics", "best_over")


class StoredRun(NamedTuple):
    name: str
    labels: dict[str, Any]
    seed: int


class SweepFolder:
    """Stores a sweep's runs and results, within `with`. `questions` are the goals and metrics to report."""

    def __init__(self, out: Folder | None, sources: Sequence[str], force: bool, **questions: Any) -> None:
        require_polars_threads()
        folder = None if out is None else as_path(out, "--out")
        self._resumes = folder is not None and not force and (folder / "sweep.json").exists()
        self._writer = writer_at(
            folder, sources, force or (folder is not None and _holds_no_result(folder)), self._resumes
        )
        self.marker: dict[str, Any] = dict.fromkeys(_QUESTIONS) | questions
        self.rows: dict[str, Row] = {}
        self._unchecked: list[StoredRun] = []
        self._first_files: dict[str, bytes] = {}
        self._has_begun = self._is_saved = False
        self._save_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *ending: object) -> None:
        try:
            if self._has_begun and not self._is_saved:
                with contextlib.suppress(OSError):
                    self.save(INCOMPLETE)
        finally:
            self._stored = self._writer.close()

    @property
    def sweep(self) -> Sweep:
        """The sweep, opened for reading, after `with` has ended."""
        return ShownSweep(self._stored)

    @property
    def drafts(self) -> Drafts | None:
        """Where long runs keep checkpoints."""
        return Drafts(str(self._writer.folder.absolute())) if self._writer.folder else None

    def request(self, grid: Grid) -> Grid:
        """Adds the grid to what the sweep is to hold. Returns it with the labels that the folder knows."""
        stored = Sweep(self._writer).summary if self._resumes else None
        old = stored or (dict(self.marker) if "requests" in self.marker else None)
        grid = with_stored_labels(grid, old) if old else grid
        readings, files = code_readings(grid), grid.scenario.carried
        inputs = {path: file.sha256 for path, file in files.items()}
        self.marker |= {
            "format_version": FORMAT_VERSION,
            "name": grid.scenario.settings.name,
            "keys": list(grid.labels),
            "requests": [{"values": grid.labels, "seeds": [grid.seeds.start, grid.seeds.stop]}],
            "inputs": inputs,
            "fingerprint": fingerprint(grid.scenario.to_dict(), inputs)
            | (grid.start.fingerprint if grid.start else {}),
            "code": {
                name: None if reading.obstacle else reading.digest for name, reading in readings.items()
            },
            "versions": versions(),
        }
        if stored:
            self._refuse_another(stored, readings)
        if old:
            self._join(old)
        if stored:
            self._take_whole_runs(stored, grid)
        kept = {path: sha256 for path, sha256 in self.marker["inputs"].items() if is_kept_input(path)}
        self._first_files = {path: files[path].data for path in kept if path in files}
        self._first_files["scenario.toml"] = scenario_bytes(
            storable(grid.scenario.set({"inputs": kept or None}).to_dict())
        )
        return grid

    def samples(self, grid: Grid) -> list[tuple[StoredRun, Grid]]:
        """Returns stored runs to make again, each with the grid of its cell, if the user's code takes part.

        No digest covers what that code reads from files. So there is one for each cell that is to get more
        runs, and at least one. They are given only once.
        """
        found, self._unchecked = self._unchecked, []
        if not (found and grid.users_code):
            return []
        by_cell = {run_name(one.labels, 0): one for one in found}
        growing = [
            by_cell[name]
            for labels in map(grid.labels_of, grid.cells)
            if (name := run_name(labels, 0)) in by_cell
            and any(run_name(labels, seed) not in self.rows for seed in grid.seeds)
        ]
        cells = ((one, grid_of_cell(grid, one.labels, self.marker)) for one in growing or reversed(found))
        samples = list(itertools.islice(((one, cell) for one, cell in cells if cell), len(growing) or 1))
        if not samples and (grid.setup or users_objects(grid.scenario.to_dict())):
            raise self._refusal(
                "of which no run can be made again, to see that your code still gives the same. "
                "Vary one of its earlier values too"
            )
        return samples

    def require_same(self, name: str, again: Mapping[str, bytes] | Failure) -> None:
        """Refuses the sweep if a stored run has come out otherwise."""
        if isinstance(again, Failure):
            raise self._refusal(f"whose run {name} fails when it is made again: {again.message}")
        if differing := differing_results(Run(run_store(self._writer, name)), Run(MemoryStore(again))):
            raise self._refusal(
                f"whose run {name} now differs in {first_few(differing)}. Your code reads something "
                "that has changed, or does not draw from its rng alone"
            )

    def add(self, name: str, outcome: Mapping[str, bytes] | Failure) -> None:
        self._begin()
        self._is_saved = False
        if not isinstance(outcome, Failure):
            self._writer.add_folder(f"runs/{name}", outcome)
        self.rows[name] = self._row(outcome if isinstance(outcome, Failure) else Run(MemoryStore(outcome)))
        if self._writer.folder is not None and time.monotonic() > self._save_at:
            self.save(INCOMPLETE)

    def save(self, status: str, others: Mapping[str, bytes] | None = None) -> None:
        """Writes the results, any `others` of the study's files, and the status."""
        self._begin()
        started = time.monotonic()
        for name, data in {"results.parquet": self._results(), **(others or {})}.items():
            self._writer.write(name, data)
        self._write_marker(status)
        self._is_saved = True
        for draft in (
            self._writer.folder.glob(PATTERN) if self._writer.folder and status != INCOMPLETE else ()
        ):
            draft.unlink(missing_ok=True)
        # Saving takes longer as the table grows, and must stay a small share of the sweep's time.
        self._save_at = time.monotonic() + max(FLUSH_SECONDS, 20 * (time.monotonic() - started))

    def _begin(self) -> None:
        """Writes the first files. It waits for a run's outcome, which proves that the workers are there."""
        if not self._first_files:
            return
        # The marker comes when a new folder can be opened, and before an old one stops being whole.
        if self._resumes or self._has_begun:
            self._write_marker(INCOMPLETE)
        for name, data in self._first_files.items():
            self._writer.write(name, data)
        if not (self._resumes or self._has_begun):
            self._writer.write("results.parquet", self._results())
            self._write_marker(INCOMPLETE)
        self._first_files, self._has_begun, self._resumes = {}, True, False
        self._save_at = time.monotonic() + FLUSH_SECONDS

    def _write_marker(self, status: str) -> None:
        own = sorted({name for row in self.rows.values() for name in row.own})
        missing = (
            sum(name not in self.rows for name, _, _ in self._planned()) if status != INCOMPLETE else None
        )
        marker = {**self.marker, "status": status, "own_metrics": own, "missing": missing}
        marker["seeks"] = sorted({row.seeks for row in self.rows.values() if row.seeks})
        self._writer.write("sweep.json", strict_json(marker).encode())

    def _refuse_another(self, old: Mapping[str, Any], readings: Mapping[str, CodeDigest]) -> None:
        try:
            settings = tomllib.loads((self._writer.read("scenario.toml") or b"").decode())
        except ValueError:
            settings = None
        code, obstacle = changed_code(old, readings)
        changed = changed_settings(old, self.marker, settings) + [f"your code for {name}" for name in code]
        if set(old["keys"]) != set(self.marker["keys"]):
            changed = [f"the varied keys ({', '.join(old['keys']) or 'none'})"]
        if changed:
            reach = ". Your code includes the values that it closes over, and the globals that it reads"
            raise self._refusal(
                f"of a different scenario: it differs in {first_few(changed)}{reach if code else ''}"
            )
        if obstacle:
            raise self._refusal(f"that may have run other code, since {obstacle}")

    def _refusal(self, what: str) -> InputError:
        return InputError(
            f"--out: {self._writer.folder} holds a sweep {what.rstrip('.')}. "
            "Give another folder, or --force to replace it."
        )

    def _join(self, old: Mapping[str, Any]) -> None:
        new = self.marker
        new["keys"], new["inputs"] = old["keys"], old["inputs"] | new["inputs"]
        new["code"] = old.get("code", {}) | new["code"]
        new["requests"] = [*old["requests"], *(one for one in new["requests"] if one not in old["requests"])]
        new |= {question: old.get(question) for question in _QUESTIONS if new[question] is None}

    def _take_whole_runs(self, old: Mapping[str, Any], grid: Grid) -> None:
        is_older = (
            old["format_version"] < FORMAT_VERSION
        )  # else its older runs have passed these tests before
        for cell in grid.cells if is_older and grid.scenario.carried else ():
            if reasons := build(grid.stored_scenario_of(cell, grid.seeds[0])).read_differently:
                raise self._refusal(
                    f"that cannot go on, since files are now read otherwise: {first_few(reasons)}"
                )
        for stored in self._planned() if not self.rows else ():
            try:
                run = self._whole_run(stored)
                row = self._row(run)
            except InputError:  # it is made again
                continue
            if is_older:
                if run.lacks_code and (one := grid_of_cell(grid, stored.labels, self.marker)):
                    run = run.with_scenario(one.stored_scenario_of(one.cells[0], stored.seed))
                if problem := why_outdated(run):
                    raise self._refusal(f"that cannot go on. For its run {stored.name}, {problem}")
            self.rows[stored.name] = row
            self._unchecked.append(stored)

    def _whole_run(self, stored: StoredRun) -> Run:
        """Opens a run, and refuses it unless it is whole and in its own place."""
        store = run_store(self._writer, stored.name)
        assert isinstance(store, FolderStore) and isinstance(self._writer, FolderStore)
        run = Run(store)
        store.read_all()
        if run.summary["format_version"] == 1:  # which has no checksums
            for _ in run.event_parts():
                pass
        is_in_place = self._writer.inner_crc32(f"runs/{stored.name}") is not None
        if not is_in_place:
            row, numbers = self._old_rows.get(stored.name, {}), numbers_of(run.summary)
            is_in_place = all(row.get(name) == numbers[name] for name in _TELLING)
        if not (is_in_place and all(map(store.read, _TABLES))):
            raise InputError(f"{store.folder} is not whole.")
        return run

    @cached_property
    def _old_rows(self) -> dict[str, dict[str, Any]]:
        """The stored results by run. Before format 4, only they tell whether a folder holds the right one."""
        return {row["run"]: row for row in read_table(self._writer, "results.parquet").iter_rows(named=True)}

    def _planned(self) -> Iterator[StoredRun]:
        """Every run that was ever asked for, in an order that depends on neither workers nor history."""
        keys, requests = self.marker["keys"], self.marker["requests"]
        ranks = [_ranks([label for request in requests for label in request["values"][key]]) for key in keys]
        runs = {
            (*cell, seed)
            for request in requests
            for cell in itertools.product(*(request["values"][key] for key in keys))
            for seed in range(*request["seeds"])
        }
        for *cell, seed in sorted(runs, key=lambda run: (*map(dict.get, ranks, run), run[-1])):
            labels = dict(zip(keys, cell, strict=True))
            yield StoredRun(run_name(labels, seed), labels, seed)

    def _row(self, run: Run | Failure) -> Row:
        return row_of(run, parse_goals(self.marker["goals"]), self.marker["target_gap"])

    def _results(self) -> bytes:
        planned = self._planned() if self.rows else ()
        done = [(name, labels, seed, self.rows[name]) for name, labels, seed in planned if name in self.rows]
        marker = self.marker
        return parquet_bytes(
            results_table(done, marker["keys"], bool(marker["goals"]), marker["target_gap"] is not None)
        )


def _holds_no_result(folder: Path) -> bool:
    """Whether the folder has only a sweep's first files, as after a kill while they were written."""
    contents = Contents.of(folder)
    if contents is None or contents.folders or (folder / "sweep.json").exists():
        return False
    return all(
        name in ("scenario.toml", "results.parquet", "sweep.json") or is_kept_input(name)
        for name in contents.files
    )


def _ranks(labels: list[Any]) -> dict[Any, int]:
    """Each label's place: numbers by size, and other values as they were first given."""
    distinct = list(dict.fromkeys(labels))
    ordered = distinct if any(isinstance(label, str) for label in distinct) else sorted(distinct)
    return {label: rank for rank, label in enumerate(ordered)}
