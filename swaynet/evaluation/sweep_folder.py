"""A sweep's folder while it grows: what it was made from, what is done, and the table of results."""

import contextlib
import itertools
import time
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from swaynet.comparison.selection import best_runs
from swaynet.comparison.sweep_answer import SweepAnswer
from swaynet.engine.control.session import FLUSH_SECONDS
from swaynet.engine.model_changes import why_outdated
from swaynet.evaluation.checkpoints import PATTERN, SweepCheckpoints
from swaynet.evaluation.fingerprint import (
    changed_code,
    changed_grid,
    changed_settings,
    code_readings,
    fingerprint,
    grid_of_cell,
    with_stored_labels,
)
from swaynet.evaluation.grid import Grid, encloses_any
from swaynet.evaluation.labels import Label, run_name, untuned
from swaynet.evaluation.results import Result, failed_result, result_of, results_table
from swaynet.evaluation.trials import Baseline, Failure, Output, Trial
from swaynet.evaluation.tuning import Tuning
from swaynet.primitives.arguments import Folder, as_path
from swaynet.primitives.code_digest import CodeDigest
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.threads import require_polars_threads
from swaynet.records.agreement import differing_results
from swaynet.records.contents import Contents
from swaynet.records.parquet import parquet_bytes
from swaynet.records.run import Run, read_table
from swaynet.records.store import FolderStore, MemoryStore, Store, scenario_bytes, strict_json
from swaynet.records.summary import FORMAT_VERSION, INCOMPLETE, numbers_of, versions
from swaynet.records.sweep import Sweep, run_store
from swaynet.records.upgrade import has_digests
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import is_kept_input, storable
from swaynet.scenarios.scenario import Scenario
from swaynet.tables.goals import parse_goals

_TABLES = ("metrics.parquet", "agents.parquet", "links.parquet")
_TELLING = ("updates", "time", "sent", "dropped", "gap", "consensus_error")  # of which run it is
_QUESTIONS = ("goals", "metrics", "best_over", "tune_seeds")


class StoredRun(NamedTuple):
    name: str
    labels: dict[str, Label]
    seed: int
    further: Change  # the changes that only the tuning runs have

    @property
    def cell(self) -> str:
        return run_name(self.labels, 0)


class SweepFolder:
    """Stores a sweep's runs and results, within `with`. `questions` are the goals and metrics to report."""

    def __init__(self, out: Folder | None, sources: Sequence[str], force: bool, **questions: object) -> None:
        require_polars_threads()
        folder = None if out is None else as_path(out, "out")
        self._resumes = folder is not None and not force and (folder / "sweep.json").exists()
        self._writer = writer_at(
            folder, sources, force or (folder is not None and _holds_no_result(folder)), self._resumes
        )
        self.marker: dict[str, Any] = dict.fromkeys((*_QUESTIONS, "tuning")) | questions
        self.results: dict[str, Result] = {}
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
                    self._save(INCOMPLETE)
        finally:
            self._stored = self._writer.close()

    @property
    def sweep(self) -> SweepAnswer:
        """The sweep, opened for reading, after `with` has ended."""
        return SweepAnswer(self._stored)

    @property
    def checkpoints(self) -> SweepCheckpoints | None:
        """Where long runs keep checkpoints."""
        return SweepCheckpoints(str(self._writer.folder.absolute())) if self._writer.folder else None

    def questions(self) -> dict[str, Any]:
        """Returns what is asked now, and where nothing is, what the folder's sweep was last asked."""
        old = Sweep(self._writer).summary if self._resumes else self.marker
        return {name: old[name] if self.marker[name] is None else self.marker[name] for name in _QUESTIONS}

    def request(self, grid: Grid) -> Grid:
        """Adds the grid to what the sweep is to hold. Returns it with the labels that the folder knows."""
        stored = Sweep(self._writer).summary if self._resumes else None
        old = stored or (dict(self.marker) if "requests" in self.marker else None)
        grid = with_stored_labels(grid, old) if old else grid
        readings, files = code_readings(grid), grid.baseline.scenario.carried
        inputs = {path: file.sha256 for path, file in files.items()}
        self.marker |= self.questions() | {
            "format_version": FORMAT_VERSION,
            "name": grid.baseline.scenario.settings.name,
            "keys": list(grid.labels),
            "arms": grid.arms,
            **_span_of(grid.baseline.scenario),
            "requests": grid.requests,
            "inputs": inputs,
            "fingerprint": fingerprint(grid.baseline.scenario.to_dict(), inputs)
            | (grid.baseline.start.fingerprint if grid.baseline.start else {}),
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
        self._first_files = {path: file.data for path, file in files.items() if is_kept_input(path)}
        self._first_files["scenario.toml"] = self.scenario_file(grid.baseline.scenario)
        return grid

    def scenario_file(self, scenario: Scenario) -> bytes:
        """Returns a scenario as a file of this folder, which holds any data that was given from Python."""
        kept = {path: sha256 for path, sha256 in self.marker["inputs"].items() if is_kept_input(path)}
        return scenario_bytes(storable(scenario.set({"inputs": kept or None}).to_dict()))

    def samples(self, grid: Grid) -> tuple[Baseline, list[Trial]]:
        """Returns stored runs to make again, if the user's code takes part, and the baseline for them.

        No digest covers what that code reads from files. So there is one for each cell that is to get more
        runs, and at least one. They are given only once.
        """
        found, self._unchecked, baseline = self._unchecked, [], grid.baseline
        if not (found and baseline.users_code(grid.changes)):
            return baseline, []
        lacking = {one.cell for one in self._missing()} & {run_name(one, 0) for one in grid.cell_labels}
        growing = list({one.cell: one for one in found if one.cell in lacking}.values())
        cells = ((one, grid_of_cell(grid, one.labels, self.marker)) for one in growing or reversed(found))
        samples = []
        for one, cell in itertools.islice(((one, cell) for one, cell in cells if cell), len(growing) or 1):
            baseline = baseline.carrying(cell.baseline.scenario.carried)
            samples.append(Trial(one.name, cell.changes[0] | one.further, one.seed))
        if not samples and baseline.users_code([]):
            raise self._refusal(
                "of which no run can be made again, to see that your code still gives the same. "
                "Vary one of its earlier values too"
            )
        return baseline, samples

    def winners(self, grid: Grid) -> list[Grid]:
        """Returns each cell that is best where the grid has cells. An earlier request may have had it."""
        tuned = self.marker["best_over"]
        wanted = {untuned(labels, tuned) for labels in grid.cell_labels}
        best = [one.labels for one in self._best() if untuned(one.labels, tuned) in wanted]
        cells = list(filter(None, (grid_of_cell(grid, labels, self.marker) for labels in best)))
        given, requests = {run_name(labels, 0) for labels in grid.cell_labels}, self.marker["requests"]
        for cell in cells:
            if run_name(cell.cell_labels[0], 0) not in given and cell.requests[0] not in requests:
                requests += cell.requests  # it may be asked for more seeds than it was then
        return cells

    def require_same(self, trial: Trial, again: Output | Failure) -> None:
        """Refuses the sweep if a stored run has come out otherwise."""
        if isinstance(again, Failure):
            raise self._refusal(f"whose run {trial.name} fails when it is made again: {again.message}")
        stored = Run(run_store(self._writer, trial.name))
        if differing := differing_results(stored, Run(MemoryStore(again.files))):
            raise self._refusal(
                f"whose run {trial.name} now differs in {first_few(differing)}. Your code reads something "
                "that has changed, or does not draw from its rng alone"
            )

    def add(self, trial: Trial, outcome: Output | Failure) -> None:
        self._begin()
        self._is_saved = False
        if isinstance(outcome, Failure):
            self.results[trial.name] = failed_result(outcome)
        else:
            self._writer.add_folder(f"runs/{trial.name}", outcome.files)
            self.results[trial.name] = self._result(trial.name, Run(MemoryStore(outcome.files)))
        if self._writer.folder is not None and time.monotonic() > self._save_at:
            self._save(INCOMPLETE)

    def finish(self, others: Mapping[str, bytes] | None = None) -> None:
        """Marks the sweep as finished, and writes any `others` of the study's files."""
        self._save("finished", others)

    def _save(self, status: str, others: Mapping[str, bytes] | None = None) -> None:
        self._begin()
        started = time.monotonic()
        for name, data in {**self._tables(), **(others or {})}.items():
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
        # The tables are written at once, since the marker may name keys or tuning runs that they lack.
        for name, data in (self._first_files | ({} if self._has_begun else self._tables())).items():
            self._writer.write(name, data)
        if not (self._resumes or self._has_begun):
            self._write_marker(INCOMPLETE)
        self._first_files, self._has_begun, self._resumes = {}, True, False
        self._save_at = time.monotonic() + FLUSH_SECONDS

    def _write_marker(self, status: str) -> None:
        missing = None if status == INCOMPLETE else len(self._missing())
        self._writer.write("sweep.json", self._marker_file(status, missing))

    def _marker_file(self, status: str, missing: int | None) -> bytes:
        own = sorted({name for result in self.results.values() for name in result.own})
        marker = {**self.marker, "status": status, "own_metrics": own, "missing": missing}
        marker["seeks"] = sorted({result.seeks for result in self.results.values() if result.seeks})
        return strict_json(marker).encode()

    def _refuse_another(self, old: Mapping[str, Any], readings: Mapping[str, CodeDigest]) -> None:
        try:
            settings = tomllib.loads((self._writer.read("scenario.toml") or b"").decode())
        except ValueError:
            settings = None
        code, obstacle = changed_code(old, readings)
        changed = changed_settings(old, self.marker, settings) + [f"your code for {name}" for name in code]
        if unlike := changed_grid(old, self.marker):
            changed, code = unlike, []
        if changed:
            reach = ". Your code includes the values that it closes over, and the globals that it reads"
            raise self._refusal(
                f"of a different scenario: it differs in {first_few(changed)}{reach if code else ''}"
            )
        if obstacle:
            raise self._refusal(f"that may have run other code, since {obstacle}")

    def _refusal(self, what: str) -> InputError:
        return InputError(
            f"`out`: {self._writer.folder} holds a sweep {what.rstrip('.')}. "
            "Give another folder, or `force=True` to replace it."
        )

    def _join(self, old: Mapping[str, Any]) -> None:
        new = self.marker
        new["keys"] = list(dict.fromkeys([*old["keys"], *new["keys"]]))
        new |= {name: old[name] | new[name] for name in ("inputs", "code", "arms")}
        new["requests"] = [*old["requests"], *(one for one in new["requests"] if one not in old["requests"])]

    def _take_whole_runs(self, old: Mapping[str, Any], grid: Grid) -> None:
        # In a sweep of today's format, any older runs have passed these tests before.
        is_older = old["format_version"] < FORMAT_VERSION
        for key in (
            key
            for place, key in enumerate(old["keys"])
            if is_older and encloses_any(key, old["keys"][:place])
        ):
            raise self._refusal(
                f"that cannot go on, since its values of {key} replaced those of a key inside it"
            )
        for change in grid.changes if is_older and grid.baseline.scenario.carried else ():
            if reasons := build(grid.baseline.scenario_of(change, grid.seeds[0])).read_differently:
                raise self._refusal(
                    f"that cannot go on, since files are now read otherwise: {first_few(reasons)}"
                )
        for stored in (*self._tuning_runs(), *self._planned()) if not self.results else ():
            try:
                run = self._whole_run(stored)
                result = self._result(stored.name, run)
            except InputError:  # it is made again
                continue
            if is_older:
                if run.lacks_code and (one := grid_of_cell(grid, stored.labels, self.marker)):
                    run = run.with_scenario(one.baseline.scenario_of(one.changes[0], stored.seed))
                if problem := why_outdated(run):
                    raise self._refusal(f"that cannot go on. For its run {stored.name}, {problem}")
            self.results[stored.name] = result
            self._unchecked.append(stored)

    def _whole_run(self, stored: StoredRun) -> Run:
        """Opens a run, and refuses it unless it is whole and in its own place."""
        store = run_store(self._writer, stored.name)
        assert isinstance(store, FolderStore) and isinstance(self._writer, FolderStore)
        run = Run(store)
        store.read_all()
        if not has_digests(run.summary):  # so only reading its log tells that it is whole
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

    def _planned(self, tuning: Tuning | None = None) -> Iterator[StoredRun]:
        """Yields every run that was ever asked for, in an order that neither workers nor history change."""
        keys, requests = self.marker["keys"], self.marker["requests"]
        ranks = [_ranks([label for one in requests for label in one["values"].get(key, ())]) for key in keys]
        runs = {
            (*cell, seed)
            for request in requests
            for cell in itertools.product(*(request["values"].get(key, [None]) for key in keys))
            for seed in range(*(tuning or request)["seeds"])
        }
        further = tuning["changes"] if tuning else {}
        for *cell, seed in sorted(runs, key=lambda run: (*map(dict.get, ranks, run), run[-1])):
            labels = {key: label for key, label in zip(keys, cell, strict=True) if label is not None}
            yield StoredRun(run_name(labels | further, seed), labels, seed, further)

    def _tuning_runs(self) -> list[StoredRun]:
        return list(self._planned(self.marker["tuning"])) if self.marker["tuning"] else []

    def _best(self) -> list[StoredRun]:
        """Returns a tuning run of each best cell, chosen as a reader of the folder will."""
        files = self._tables() | {"sweep.json": self._marker_file(INCOMPLETE, None)}
        names = set(best_runs(Sweep(MemoryStore(files))))
        return [one for one in self._tuning_runs() if one.name in names]

    def _missing(self) -> list[StoredRun]:
        """Returns the runs that are still wanted. After tuning runs, only the best cells are."""
        wanted = list(self._planned())
        if self.marker["tuning"]:
            best = {one.cell for one in self._best()}
            wanted = [*self._tuning_runs(), *(one for one in wanted if one.cell in best)]
        return [one for one in wanted if one.name not in self.results]

    def _result(self, name: str, run: Run) -> Result:
        goals, metrics = parse_goals(self.marker["goals"]), self.marker["metrics"] or ()
        return result_of(run, partial(self._files_of, name), goals, metrics=metrics)

    def _files_of(self, name: str) -> Store:
        # Not through the writer, whose record of the folder's runs is that from before it added any.
        folder = self._writer.folder
        return run_store(self._writer, name) if folder is None else FolderStore(folder / "runs" / name)

    def _tables(self) -> dict[str, bytes]:
        """Returns the results and any tuning runs, as two tables with the same columns."""
        results, tuning = (
            [(*one[:3], self.results[one.name]) for one in runs if one.name in self.results]
            for runs in (self._planned() if self.results else (), self._tuning_runs())
        )
        table = results_table(results + tuning, self.marker["keys"], bool(self.marker["goals"]))
        files = {"results.parquet": parquet_bytes(table[: len(results)])}
        if self.marker["tuning"]:
            files["tuning.parquet"] = parquet_bytes(table[len(results) :])
        return files


def _span_of(scenario: Scenario) -> dict[str, Any]:
    settings = scenario.settings
    return (
        {"during": settings.record.during, "time_unit": settings.time_unit} if settings.record.during else {}
    )


def _holds_no_result(folder: Path) -> bool:
    """Tells whether the folder has only a sweep's first files, as after a kill while they were written."""
    contents = Contents.of(folder)
    if contents is None or contents.folders or (folder / "sweep.json").exists():
        return False
    return all(
        name in ("scenario.toml", "results.parquet", "tuning.parquet", "sweep.json") or is_kept_input(name)
        for name in contents.files
    )


def _ranks(labels: list[Label]) -> dict[Label | None, int]:
    """Returns each label's place: numbers by size, and other values as they were first given."""
    distinct = list(dict.fromkeys(labels))
    ordered = distinct if any(isinstance(label, str) for label in distinct) else sorted(distinct)
    return {label: rank for rank, label in enumerate([None, *ordered])}
