"""Reading a run. Nothing in a run folder is ever executed."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from swaynet.primitives.errors import InputError
from swaynet.records.buffer import EVENT_SCHEMA
from swaynet.records.store import FolderStore, Store
from swaynet.records.summary import FORMAT_VERSION, Record, Summary, Why
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.plain import to_plain
from swaynet.scenarios.scenario import Scenario, parse_toml

_REQUIRED_KEYS = (
    "status",
    "name",
    "agents",
    "theta_mean",
    "stable_point",
    "updates",
    "time",
    "messages",
    "warnings",
)


class Run:
    """A run's results, in a folder or in memory. Files are read when they are first asked for."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.folder
        self.summary = Summary(read_marker(store, "summary.json", "run", _REQUIRED_KEYS))
        self.summary["messages"] = Record(self.summary["messages"])

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """Rows over the course of the run. The column `why` says what each is there for."""
        return read_metrics(self._store)

    @cached_property
    def agents(self) -> pl.DataFrame:
        """A row for each agent, as it was at the end."""
        return read_table(self._store, "agents.parquet")

    @cached_property
    def links(self) -> pl.DataFrame:
        """A row for each direction of each edge, as it was at the end."""
        return read_table(self._store, "links.parquet")

    @property
    def events(self) -> pl.LazyFrame:
        parts: Any = [io.BytesIO(part) if isinstance(part, bytes) else part for part in self._store.parts()]
        return _scan(parts) if parts else pl.LazyFrame(schema=EVENT_SCHEMA)

    def event_parts(
        self, columns: Sequence[str] | None = None, backwards: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The log in pieces of bounded size, for work that must not hold all of it."""
        parts = self._store.parts()
        for part in reversed(parts) if backwards else parts:
            try:
                source = io.BytesIO(part) if isinstance(part, bytes) else part
                yield _scan(source).select(columns or list(EVENT_SCHEMA)).collect()
            except pl.exceptions.PolarsError:
                raise InputError(f"{part} is damaged. Run the scenario again.") from None

    def instants(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """As `event_parts`, but no instant is split between two pieces. `columns` must include `tick`."""
        held: list[pl.DataFrame] = []
        for part in self.event_parts(columns):
            start = part["tick"].search_sorted(part["tick"][-1], "left") if len(part) else 0
            if start:
                yield pl.concat([*held, part[:start]])
                held = []
            held.append(part[start:])
        if held:
            yield pl.concat(held)

    @cached_property
    def scenario(self) -> Scenario:
        return stored_scenario(self._store)

    def __repr__(self) -> str:
        return f"<Run {self.summary.name!r}: {self.summary.status}, {self.summary.updates:,} updates>"


def _scan(parts: Any) -> pl.LazyFrame:
    """Columns that an older format lacks are null."""
    return pl.scan_parquet(parts, glob=False, schema=EVENT_SCHEMA, missing_columns="insert")


RunLike: TypeAlias = Run | str | os.PathLike[str]


def open_run(run: RunLike) -> Run:
    """A stored run. One that was killed opens with the status "incomplete" and all that was flushed."""
    if isinstance(run, Run):
        return run
    if Path(run, "sweep.json").exists():
        raise InputError(f"{run} is a sweep. Give one of its runs, from {Path(run, 'runs')}.")
    return Run(FolderStore(Path(run)))


def read_marker(store: Store, name: str, noun: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """The JSON file that makes a folder a run or a sweep."""
    data = store.read(name)
    if data is None:
        raise InputError(
            f"{store.folder} is not a {noun}: it has no {name}. Give a folder that swaynet wrote."
        )
    try:
        marker = json.loads(data)
        newer = marker["format_version"] > FORMAT_VERSION
        if not newer and not set(keys) <= marker.keys():
            raise KeyError
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{store.folder}: {name} is damaged, or is not swaynet's. Run the {noun} again."
        ) from None
    if newer:
        raise InputError(
            f"{store.folder}: format_version {marker['format_version']} is newer than this swaynet reads. "
            "Upgrade swaynet."
        )
    return marker


def read_required(store: Store, name: str) -> bytes:
    data = store.read(name)
    if data is None:
        raise InputError(
            f"{store.folder}: {name} is missing, so the folder is incomplete. Run the scenario again."
        )
    return data


def read_table(store: Store, name: str) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(read_required(store, name)))
    except pl.exceptions.PolarsError:
        raise InputError(f"{store.folder}: {name} is damaged. Run the scenario again.") from None


def read_metrics(store: Store) -> pl.DataFrame:
    table = read_table(store, "metrics.parquet")
    return table if "why" in table.columns else table.with_columns(why=pl.lit(Why.STEPS.value))


def stored_scenario(store: Store) -> Scenario:
    """With the tables that were given from Python, which a folder keeps under inputs/."""
    data = parse_toml(InputFile.of("scenario.toml", read_required(store, "scenario.toml")))
    kept = [path for path in data.get("inputs", {}) if is_kept_input(path)]
    carried = {path: InputFile.of(path, read_required(store, path)) for path in kept}
    return Scenario(to_plain(data, "", (store.folder or Path()).absolute(), carried), carried)


def is_kept_input(path: str) -> bool:
    return re.fullmatch(r"inputs/table-\w+\.parquet", path) is not None
