"""A sweep's folder while it grows: what it was made from, what is done, and the table of results."""

import contextlib
import functools
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from swaynet.analysis.convergence import first_reaching
from swaynet.engine.recorder import INCOMPLETE
from swaynet.engine.session import FLUSH_SECONDS, Folder
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError, first_few
from swaynet.records.run import Run, is_kept_input
from swaynet.records.store import MemoryStore, Store, Writer, parquet_bytes, strict_json
from swaynet.records.summary import FORMAT_VERSION, versions
from swaynet.records.sweep import FAILED, Sweep, run_store
from swaynet.records.writing import writer_at
from swaynet.scenarios.files.inputs import InputFile
from swaynet.studies.fingerprint import fingerprint
from swaynet.studies.grid import Grid, run_name
from swaynet.studies.workers import Failure
from swaynet.theory.logistic import SCORES

_NUMBERS = ("time", "steps", "gap", "consensus_error", "theta_mean")
_COUNTS = ("updates", "sent", "delivered", "dropped", "in_flight", "late")
_TO_TARGET = ("time", "steps", "sent")


class Ledger:
    """A run counts as done once its summary is there, which is written last."""

    def __init__(
        self,
        grid: Grid,
        seeds: range,
        files: Mapping[str, InputFile],
        users_code: Sequence[object],
        target_gap: float | None,
        out: Folder | None,
        force: bool,
    ) -> None:
        request = {"values": grid.labels, "seeds": [seeds.start, seeds.stop]}
        self._grid, self._files = grid, files
        self._marker: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "name": grid.scenario.settings.name,
            "status": INCOMPLETE,
            "keys": list(grid.labels),
            "target_gap": target_gap,
            "requests": [request],
            "inputs": {path: file.sha256 for path, file in files.items()},
            "fingerprint": fingerprint(grid, files, users_code),
            "versions": versions(),
        }
        self._rows: dict[str, dict[str, Any]] = {}
        self._save_at = 0.0
        resume = out is not None and not force and (as_path(out, "--out") / "sweep.json").exists()
        self._writer = writer_at(out, force, resume)
        try:
            if resume:
                self._resume(self._writer)
        except BaseException:
            self.close()
            raise

    def close(self) -> Store:
        return self._writer.close()

    def has(self, name: str) -> bool:
        return name in self._rows

    def add(self, name: str, outcome: Mapping[str, bytes] | Failure) -> None:
        if isinstance(outcome, Failure):
            self._rows[name] = {"status": FAILED, "error": outcome.message, "traceback": outcome.details}
        else:
            self._store.add_folder(f"runs/{name}", outcome)
            self._rows[name] = self._row(Run(MemoryStore(outcome)))
        if self._store.folder is not None and time.monotonic() > self._save_at:
            self.save(INCOMPLETE)

    def save(self, status: str) -> Sweep:
        store, started = self._store, time.monotonic()
        store.write("results.parquet", parquet_bytes(self._table()))
        store.write("sweep.json", strict_json({**self._marker, "status": status}).encode())
        # Saving takes longer as the table grows, and must stay a small share of the sweep's time.
        self._save_at = time.monotonic() + max(FLUSH_SECONDS, 20 * (time.monotonic() - started))
        return Sweep(store)

    @functools.cached_property
    def _store(self) -> Writer:
        """Set up on first use: nothing is written or replaced before the workers have proved to be there."""
        store = self._writer
        store.write("sweep.json", strict_json(self._marker).encode())
        store.write("scenario.toml", self._grid.scenario.to_toml().encode())
        for path in filter(is_kept_input, self._files):
            store.write(path, self._files[path].data)
        return store

    def _resume(self, stored: Store) -> None:
        earlier = Sweep(stored)
        old, new = earlier.summary, self._marker
        before, now = old.get("fingerprint", {}), new["fingerprint"]
        changed = sorted(key for key in before.keys() | now.keys() if before.get(key) != now.get(key))
        changed += [
            path for path, sha in old.get("inputs", {}).items() if new["inputs"].get(path, sha) != sha
        ]
        if set(earlier.keys) != set(new["keys"]):
            changed = [f"the varied keys ({', '.join(earlier.keys) or 'none'})"]
        if changed:
            raise InputError(
                f"--out: {earlier.path} holds a sweep of a different scenario: it differs in "
                f"{first_few(changed)}. Give another folder, or --force to replace it."
            )
        new["keys"], new["inputs"] = earlier.keys, old["inputs"] | new["inputs"]
        new["requests"] = [*old["requests"], *(one for one in new["requests"] if one not in old["requests"])]
        new["target_gap"] = old["target_gap"] if new["target_gap"] is None else new["target_gap"]
        for name, _, _ in self._planned():
            with contextlib.suppress(InputError):  # a run that is not whole is done again
                self._rows[name] = self._row(Run(run_store(stored, name)))

    def _planned(self) -> Iterator[tuple[str, dict[str, Any], int]]:
        """Every run that was ever asked for, in an order that depends on neither workers nor history."""
        keys, requests = self._marker["keys"], self._marker["requests"]
        ranks = [_ranks([label for request in requests for label in request["values"][key]]) for key in keys]
        runs = {
            (*cell, seed)
            for request in requests
            for cell in itertools.product(*(request["values"][key] for key in keys))
            for seed in range(*request["seeds"])
        }
        for *cell, seed in sorted(runs, key=lambda run: (*map(dict.get, ranks, run), run[-1])):
            labels = dict(zip(keys, cell, strict=True))
            yield run_name(labels, seed), labels, seed

    def _row(self, run: Run) -> dict[str, Any]:
        summary, target = {**run.summary, **run.summary.messages}, self._marker["target_gap"]
        summary["theta_mean"] = summary["theta_mean"][0] if len(summary["theta_mean"]) == 1 else None
        names = ("status", "engine", *_NUMBERS, *SCORES, *_COUNTS)
        row = {name: summary[name] for name in names if name in summary}
        if target is not None:
            reached = first_reaching(run.metrics, target)
            row |= {f"{name}_to_gap": reached[name] for name in _TO_TARGET}
        return row | {"warnings": " ".join(run.summary.warnings) or None}

    def _table(self) -> pl.DataFrame:
        done = [(name, labels, seed) for name, labels, seed in self._planned() if name in self._rows]
        rows = [{"seed": seed, "run": name, **self._rows[name]} for name, _, seed in done]
        floats = [*_NUMBERS, *(name for name in SCORES if any(name in row for row in rows))]
        floats += [f"{name}_to_gap" for name in _TO_TARGET if self._marker["target_gap"] is not None]
        schema = {
            "seed": pl.Int64,
            **dict.fromkeys(("run", "status"), pl.String),
            **dict.fromkeys(floats, pl.Float64),
            **dict.fromkeys(_COUNTS, pl.Int64),
            **dict.fromkeys(("engine", "warnings", "error", "traceback"), pl.String),
        }
        keys = [_key_column(key, [labels[key] for _, labels, _ in done]) for key in self._marker["keys"]]
        measured = pl.DataFrame(rows, schema=schema).drop(self._marker["keys"], strict=False)
        return pl.DataFrame([*keys, *measured])


def _ranks(labels: list[Any]) -> dict[Any, int]:
    """Numbers in order of size, and other values in the order in which they were first given."""
    distinct = list(dict.fromkeys(labels))
    ordered = distinct if any(isinstance(label, str) for label in distinct) else sorted(distinct)
    return {label: rank for rank, label in enumerate(ordered)}


def _key_column(key: str, labels: list[Any]) -> pl.Series:
    if any(isinstance(label, str) for label in labels):
        return pl.Series(key, [str(label) for label in labels])
    return pl.Series(key, labels, pl.Int64 if all(isinstance(label, int) for label in labels) else pl.Float64)
