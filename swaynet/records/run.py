"""Reading a run. Nothing in a run folder is ever executed."""

import io
import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError
from swaynet.primitives.threads import require_polars_threads
from swaynet.records.answers import Answer, Block, Caution
from swaynet.records.buffer import FULL_SCHEMA, log_schema
from swaynet.records.changes import changes_table
from swaynet.records.course import Course, worst_in_words
from swaynet.records.store import FolderStore, Store
from swaynet.records.summary import FORMAT_VERSION, INCOMPLETE, MEASURED, Record, Summary
from swaynet.records.trained import TrainedModel
from swaynet.records.upgrade import (
    has_digests,
    keeps_changes,
    unlogged_columns,
    upgrade_summary,
    upgraded_table,
)
from swaynet.records.verdict import verdict
from swaynet.scenarios.files.inputs import InputFile
from swaynet.scenarios.lookup import find_agent
from swaynet.scenarios.plain import kept_inputs, names_code, to_plain, users_objects
from swaynet.scenarios.scenario import Scenario, load, parse_toml
from swaynet.scenarios.settings import Settings
from swaynet.scenarios.upgrade import upgraded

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
_PIPES = pl.Schema(
    {
        **dict.fromkeys(("name", "kind", "start", "end"), pl.String()),
        **dict.fromkeys(("rate", "bits", "full", "load", "held"), pl.Float64()),
        "cut": pl.Boolean(),
    }
)
_AGENT_METRICS = pl.Schema({"time": pl.Float64(), "steps": pl.Float64(), "agent": pl.Int32()})
_POINTS = pl.Schema({"time": pl.Float64(), "point": pl.List(pl.Float64)})
_NODES = pl.Schema({"name": pl.String(), "latitude": pl.Float64(), "longitude": pl.Float64()})


class Run(Answer):
    """A run's results, in a folder or in memory, as `run` and `open_run` give them.

    Printed, it says how it ended. Its tables, its log and its scenario are read when they are first used.

    Attributes:
        summary: the outcome, with keys that are also attributes, such as `status`, `theta_mean` and `gap`.
        path: its folder, or None.

    >>> import swaynet as sw
    >>> done = sw.run(sw.load("ring").set({"steps": 4}))
    >>> done.summary.updates, done.events.filter(event="update").collect().height, len(done.agents)
    (100, 100, 25)
    """

    def __init__(self, store: Store, given: Scenario | None = None) -> None:
        self.store, self._given = store, given
        self.path = store.folder
        self.summary = Summary(read_marker(store, "summary.json", "run", _REQUIRED_KEYS))
        self.summary["messages"] = Record(self.summary["messages"])
        if self.summary.get("theta") is None and self.summary.status != INCOMPLETE:
            self.summary.defer("theta", partial(_read_theta, store, "theta.parquet"))
        if self.summary["theta_mean"] is None:
            self.summary.defer("theta_mean", partial(_read_mean, store))
        upgrade_summary(self.summary, lambda: self.agents)

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """`run.metrics`: rows over the course of the run, with a column for each metric that it has.

        Columns:
            time, updates, steps, sent, bits: how far the run had got.
            theta_mean, theta_norm: the mean decision or, if it is large, its length.
            why: "steps" at the start, at the end, and at log-spaced counts of updates, which are the same in
                every run; "grid" at each multiple of `record.every`, after all of that instant; "fault" just
                after a fault or a script has changed something. One moment can have a row for each.
        """
        return self._table("metrics")

    @cached_property
    def agents(self) -> pl.DataFrame:
        """`run.agents`: a row for each agent, as it was at the end.

        A server's has NaN or 0 for all that is about a population. Beside one, each agent's scores are
        those of the server's decision in its population.

        Columns:
            agent, name, updates, crashed: its index and name, its count of updates, and whether it is down.
            step_total, compute_time: the sum of its step sizes, and its mean time for an update.
            gain, mean: its population's gain, and the mean of a gaussian or pricing one.
            gap, accuracy, test_loss: those of its own decision, where the run has them.
            class_rows, rows: its count of training rows: by class for a classifier, and in all for a task.
            liar, judged, starved: as in the summary.
            node: with an underlay, the row of `run.nodes` at which it stands.
            own_NAME: for a task, or with `record.agent_scores`, your score NAME at its own decision. The
                metrics then have `lowest_NAME`, `median_NAME` and `highest_NAME`.
        """
        return self._table("agents")

    @cached_property
    def agent_metrics(self) -> pl.DataFrame:
        """`run.agent_metrics`: a row for each agent, at each time that the metrics have.

        A run keeps it if it has up to 1,000 agents, and scores for each of them or the full log. Past 200,000
        rows, its times lie at least 2% apart. A costly score is null where it was not taken.

        Columns:
            time, steps, agent: how far the run had got, and whose row it is.
            gap, optimum_gap: its squared distance from the point that its rule seeks, as that was then.
            accuracy, test_loss, own_NAME: its scores, as in `run.agents`.
        """
        return self._optional_table("agent_metrics", _AGENT_METRICS)

    @cached_property
    def points(self) -> pl.DataFrame:
        """`run.points`: a row for each place of the point that is sought, if it moved and is not large.

        Columns:
            time, point: from when on it lay there. It is NaN while there is none, or it was not worked out.
        """
        return self._optional_table("points", _POINTS)

    @cached_property
    def links(self) -> pl.DataFrame:
        """`run.links`: a row for each direction of each edge, as it was at the end.

        Columns:
            sender, receiver, weight, loss, delay, bandwidth: its settings. `delay` is the mean, with that of
                its route, and `bandwidth` is the rate of its narrowest pipe.
            cut, absent: whether it is cut, and whether it is absent, if any is.
            sent, dropped, used, late, bits: its counts of messages, and their size.
            transfers, queued, transfer: where it has a pipe, how many transfers are over, also those that
                were lost or broken off, and those messages' summed times in line and in transfer.
            oldest, backlog: how long the first message that is still in line has been there, and about how
                long the line would yet take.
            pipe: the pipe that last held a transfer back, if any did.
            route: with an underlay, the nodes on its way. It is empty if it has none.
        """
        return self._table("links")

    @cached_property
    def pipes(self) -> pl.DataFrame:
        """`run.pipes`: a row for each pipe that had a rate at some time, and for each direction of a cable.

        Columns:
            name: as the log and `run.links` name it, such as "uplink of agent 3" or "cable DE→AT".
            kind, start, end: "link", "uplink", "downlink" or "cable", and the names at its ends.
            rate, cut: its bits per unit of time at the end, and whether it was cut then.
            bits: what passed through it, also in tries that were lost or broken off.
            full, load: the share of the run's time for which it was full, and the mean share of its rate that
                was in use. One that pauses a transfer at the rate 0 counts as all in use.
            held: for how long it was a transfer's bottleneck, summed over the transfers. The last four are
                null for a cable that never had a rate.
        """
        return self._optional_table("pipes", _PIPES)

    @cached_property
    def nodes(self) -> pl.DataFrame:
        """`run.nodes`: a row for each node of the underlay.

        Columns:
            name, latitude, longitude: the last two are null where its graph does not give them.
        """
        return self._optional_table("nodes", _NODES)

    def _optional_table(self, name: str, schema: pl.Schema) -> pl.DataFrame:
        is_there = self.store.read(f"{name}.parquet") is not None
        return read_table(self.store, f"{name}.parquet").fill_nan(None) if is_there else schema.to_frame()

    @cached_property
    def event_schema(self) -> pl.Schema:
        """The columns of its log."""
        has_pipes = self.logs("transfer") if self.is_measured else self.pipes["bits"].is_not_null().any()
        return log_schema(has_pipes, self.has_protocol)

    @property
    def is_measured(self) -> bool:
        """Whether it is the imported log of a real deployment."""
        return MEASURED in self.summary

    def logs(self, column: str) -> bool:
        """Tells whether its log has this column filled. An older or an imported one may not."""
        if self.is_measured:
            return column in self.summary[MEASURED]["columns"]
        return column not in unlogged_columns(self.summary)

    @property
    def has_protocol(self) -> bool:
        """Whether its agents followed a protocol, and no rule."""
        return "protocol" in self.summary

    @property
    def server(self) -> int | None:
        """The index of its server, if it has one."""
        return len(self.summary.agents) - 1 if self.summary.has_server else None

    @cached_property
    def changes(self) -> pl.DataFrame | None:
        """`run.changes`: a row for each change that a script made. None if format 1 kept none of them.

        Columns:
            time, tick, moment: when, and whether "before", "after" or "within" that instant's messages.
            call, arguments: what was called, and its arguments as JSON.
        """
        if not self.summary.scripted:
            return changes_table([])
        return self._table("changes") if keeps_changes(self.summary) else None

    def _table(self, name: str) -> pl.DataFrame:
        return upgraded_table(name, read_table(self.store, f"{name}.parquet"), self.summary)

    @property
    def logs_waits(self) -> bool:
        """Whether its log says for whom agents waited, and how long messages queued."""
        return self.logs("waited_for")

    @property
    def events(self) -> pl.LazyFrame:
        """`run.events`: the log, as a lazy frame. Each row has a `time`, a whole `tick` and an `event`.

        Agents are indices into the summary's `agents`. `swaynet events` adds their names, and in CSV puts an
        apostrophe before any text that a spreadsheet would run as a formula.

        Events:
            send: `sender`, `receiver` and `version`; and `bits`, `queued` (its wait) and `tries`, which are 0
                if it never got onto the link. The last two are null where it has a pipe. A lie has the
                `reason` "lie".
            deliver: the same message, with `sent_at` and whether it is `late`. If it had a pipe, also its
                `bits`, its `tries`, how long it was `queued` and then in `transfer`, and the `pipe` that held
                it back for the longest stretch. Only runs with pipes have the last two columns.
            drop: the same, with a `reason`: "cut", "edge_down", "congestion", "replaced", "loss" or
                "crashed". If its sender's crash took it out of its line, that is its `agent`.
            update: `agent`, `version`, `step_size`, `theta`, `used_peers`, `used_versions`, `used_weights`,
                how long it `waited`, and `waited_for`, the lowest sender whose message ended that wait.
            timeout: `agent`, the `version` that it was to make, and the `missing_peers` that it gave up on.
            wait: only under a protocol, an `agent` begins to wait, for the `reason` "message", "compute",
                "sleep" or "other". `missing_peers` has the senders that it named, if there are at most 20.
                The wait lasts until the next event of that `process`, a column that is 0 for `live` and
                counts those started since. Such a log also has each message's `tag`, and its number
                `message`. Its timeouts have `waited`, and its updates no waits or used values.
            receive: a protocol takes a message, after it `waited`. It is `late` if it is discarded.
            assign: a protocol sets an `agent`'s `theta`.
            crash, recover, leave, join: `agent`. The last two stand beside the others in an absence.
            cut, restore, disconnect, connect: `sender` and `receiver`, for each direction. A cut that comes
                from the underlay has its `cable` in `details`.
            cut_cable, restore_cable, reroute: the `cable` in `details`, or a direction with its new `route`.
            fault_start, fault_end: for other faults, `details` as JSON with the `fault`'s number and `kind`.
            set, stop, set_delay: a script's calls and its own events, with the link or `agent` and `details`.
        """
        parts = [self.store.source(part) for part in self.store.parts()]
        return (_scan(parts) if parts else pl.LazyFrame(schema=FULL_SCHEMA)).select(list(self.event_schema))

    def event_parts(
        self, columns: Sequence[str] | None = None, backwards: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Yields the log in pieces of bounded size: only these `columns`, and perhaps `backwards`."""
        parts = self.store.parts()
        for part in reversed(parts) if backwards else parts:
            yield self.event_part(part, columns)

    def event_part(self, part: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Returns one of those pieces, by its name in the store."""
        try:
            return _scan(self.store.source(part)).select(columns or list(self.event_schema)).collect()
        except pl.exceptions.PolarsError:
            raise InputError(f"{self.path}: {part} is damaged. Run the scenario again.") from None

    def instants(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """Yields the log in pieces that split no instant. `columns` must include `tick`."""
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
        """The scenario as it ran, with every default filled in. It has the user's code if that is known."""
        if self.is_measured:
            raise InputError(
                f"{self.path or 'The run'} is the log of a real deployment, so it has no scenario and "
                "cannot be made again. Give `swaynet fit` or `swaynet explain` a `scenario`, for a twin."
            )
        stored = stored_scenario(self.store)
        if self._given is None:
            return stored
        if not users_objects(self._given.to_dict()):
            return stored.carrying(self._given.carried)
        filled = ("name", "record", "time_unit", "inputs", "agents.count", "network.period", "network.wired")
        worked_out = ("population.precision",) if "task" in self.summary else ()
        return self._given.set({key: stored.get(key) for key in (*filled, *worked_out)})

    @cached_property
    def settings(self) -> Settings:
        """Its scenario's. A measured run has only those that its log shows, and no population."""
        if not self.is_measured:
            return self.scenario.settings
        arcs, times = set(self.links["sender", "receiver"].rows()), self.agents["compute_time"]
        running = self.agents.filter(~pl.col("crashed"))["updates"]
        shown = {
            "steps": (running.n_unique() == 1 and running[0]) or None,
            "time_unit": self.summary.get("time_unit"),
            "population": {"mean": 0},
            "agents": {"step_size": 1, **self.summary[MEASURED]["waiting"]},
            "network": {
                "directed": any((other, one) not in arcs for one, other in arcs),
                "period": times.filter(times > 0).max() or self.summary.time / 100 or None,
            },
            "record": {"theta": self.logs("theta")},
        }
        return load(shown).settings

    @property
    def decisions(self) -> np.ndarray | None:
        """`summary.theta` as an array, which spares large decisions the lists. None if the run has none."""
        if dict.get(self.summary, "theta") is not None:
            return np.array(self.summary["theta"], float)
        if self.summary.status == INCOMPLETE:
            return None
        rows = read_table(self.store, "theta.parquet")["theta"]
        return rows.explode().to_numpy().reshape(len(rows), -1)

    def model(self, agent: int | str | None = None, *, module: object = None) -> TrainedModel:
        """Returns the model that a classifier or a task has trained.

        Args:
            agent: the index or name of the agent whose own model it is. By default the mean model.
            module: a PyTorch module of the kind that was trained. A folder holds no code, so a run from
                there needs it to predict.
        """
        if (described := self.summary.get("classifier") or self.summary.get("task")) is None:
            raise InputError('model: this run\'s population is no "classifier" or "task". Use summary.theta.')
        vectors = {column.name: column[0].to_numpy() for column in read_table(self.store, "model.parquet")}
        if agent is not None:
            vectors |= self._own_vectors(agent, vectors["theta"].dtype, "buffers" in vectors)
        if module is None and self._given is not None:
            module = self._given.get("population.module")
        return TrainedModel(described, vectors, module)

    def _own_vectors(self, agent: int | str, dtype: np.dtype, has_buffers: bool) -> dict[str, np.ndarray]:
        names = self.summary.agents
        index = find_agent(names, {name: index for index, name in enumerate(names)}, agent, "model")
        if self.summary.status == INCOMPLETE:
            raise InputError(
                "model: the run is incomplete, and has only the mean model. Leave out the agent."
            )
        if dict.get(self.summary, "theta") is not None and not has_buffers:
            return {"theta": np.array(self.summary["theta"][index], dtype)}
        row = pl.scan_parquet(self.store.source("theta.parquet"), glob=False).slice(index, 1).collect()
        return {column.name: column[0].to_numpy() for column in row}

    @property
    def sources(self) -> list[str]:
        """The paths of its folder and of its input files."""
        return [
            *([str(self.path)] if self.path else ()),
            *(self.summary[MEASURED]["files"] if self.is_measured else self.settings.inputs or ()),
        ]

    @property
    def lacks_code(self) -> bool:
        """Whether it used the user's own code, of which a folder holds only the name."""
        return self._given is None and not self.is_measured and names_code(self.scenario.to_dict())

    def with_scenario(self, given: Scenario) -> "Run":
        """Returns the same run, which takes the user's code from `given`."""
        return Run(self.store, given)

    @cached_property
    def course(self) -> Course | None:
        """The metrics over the span of `record.during`, if it has one."""
        return Course.of(self.summary, self.metrics) if "during" in self.summary else None

    def blocks(self) -> Iterator[Block]:
        yield from verdict(self.summary)
        yield from worst_in_words(self.summary, self.course)
        yield from map(Caution, self.summary.warnings)

    def __repr__(self) -> str:
        return f"<Run {self.summary.name!r}: {self.summary.status}, {self.summary.updates:,} updates>"


def _read_mean(store: Store) -> list[float]:
    return _read_theta(store, "model.parquet")[0]


def _read_theta(store: Store, name: str) -> list[list[float]]:
    finite = pl.when(pl.element().is_finite()).then(pl.element())
    return read_table(store, name)["theta"].list.eval(finite).to_list()


def _scan(parts: Path | io.BytesIO | list[Path]) -> pl.LazyFrame:
    """Returns the log's parts as a lazy frame. Columns that an older format lacks are null."""
    require_polars_threads()
    return pl.scan_parquet(parts, glob=False, schema=FULL_SCHEMA, missing_columns="insert")


RunLike: TypeAlias = Run | str | os.PathLike[str]


def open_run(run: RunLike) -> Run:
    """Opens the run in the folder `run`, and refuses it if a file is missing or is another run's.

    One that was killed opens with the status "incomplete" and all that was flushed.

    >>> import tempfile, swaynet as sw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = sw.run(sw.load("ring").set({"steps": 4}), folder)
    ...     open_run(folder).summary.status
    'finished'
    """
    if isinstance(run, Run):
        return run
    folder = as_path(run, "run")
    if (folder / "sweep.json").exists():
        raise InputError(f"{folder} is a sweep. Give one of its runs, from {folder / 'runs'}.")
    return Run(FolderStore(folder))


def read_marker(store: Store, name: str, noun: str, keys: tuple[str, ...]) -> dict[str, Any]:
    """Returns the JSON file that makes a folder a run or a sweep."""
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
    store.check(recorded=has_digests(marker), whole=marker.get("status") != INCOMPLETE)
    store.read(name)  # again, now that its checksum is known
    return marker


def read_required(store: Store, name: str) -> bytes:
    data = store.read(name)
    if data is None:
        raise InputError(
            f"{store.folder}: {name} is missing, so the folder is incomplete. Run the scenario again."
        )
    return data


def read_table(store: Store, name: str) -> pl.DataFrame:
    require_polars_threads()
    try:
        return pl.read_parquet(io.BytesIO(read_required(store, name)))
    except pl.exceptions.PolarsError:
        raise InputError(f"{store.folder}: {name} is damaged. Run the scenario again.") from None


def stored_scenario(store: Store) -> Scenario:
    """Returns a folder's scenario, with the data from Python that it keeps under inputs/."""
    data = parse_toml(InputFile.of("scenario.toml", read_required(store, "scenario.toml")))
    carried = {name: InputFile.of(name, read_required(store, name)) for name in kept_inputs(data)}
    file = store.folder and store.folder.absolute() / "scenario.toml"
    data = upgraded(data, file) if file else data
    return Scenario(to_plain(data, "", (store.folder or Path()).absolute(), carried), carried, file=file)
