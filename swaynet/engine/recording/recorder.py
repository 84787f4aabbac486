"""Writes a run's files, while it goes and when it ends."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from swaynet.agents.state import DOWN
from swaynet.engine.core.world import World
from swaynet.engine.recording.measures import Measures
from swaynet.engine.recording.metrics import MetricRows
from swaynet.engine.recording.pipes import line_columns, pipe_tables
from swaynet.engine.recording.protocols import protocol_warnings
from swaynet.engine.recording.remarks import may_be_biased, network_warnings
from swaynet.primitives.ticks import NEVER, to_time
from swaynet.records.changes import Change, changes_table
from swaynet.records.overflows import note_overflows
from swaynet.records.parquet import Columns, LargeTable, parquet_bytes, table_file
from swaynet.records.store import File, Writer, scenario_bytes, strict_json
from swaynet.records.summary import ENDED_BY_ITSELF, FORMAT_VERSION, INCOMPLETE, bias_warning, versions
from swaynet.scenarios.checks.traits import imbalances
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import is_kept_input

_MOST_DECISIONS_IN_A_SUMMARY = 100_000


class Changes(Protocol):
    """What has been changed in a run, and how many of those changes had been planned."""

    changes: list[Change]
    made_as_planned: int


class Recorder:
    def __init__(
        self,
        model: Model,
        world: World,
        measures: Measures,
        metrics: MetricRows,
        store: Writer,
        origin: Callable[[], dict[str, Any]],
        script: Changes,
        planned: Sequence[Change],
    ) -> None:
        self._model, self._world, self._measures, self._metrics = model, world, measures, metrics
        self._store, self._origin, self._script, self._planned = store, origin, script, planned
        self._was_spare = np.array(model.network.is_spare)
        self._of_population = model.population.stored_facts()

    def begin(self) -> None:
        """Writes the first files. All are made first, since a write removes what `force` replaces."""
        files: dict[str, File] = {"scenario.toml": self._scenario()}
        files |= {path: file.data for path, file in self._model.files.items() if is_kept_input(path)}
        self._write(files | (self._so_far() if self._store.folder is not None else {}))

    def flush(self) -> None:
        """Writes what a reader will find if the run is killed."""
        self._write(self._so_far())

    def end(self, status: str, because: str | None, warnings: list[str]) -> None:
        """Writes the results. The summary goes last, since it says that the rest is whole."""
        files = self._tables(of_agents_and_links=True)
        if not self._has_theta_in_summary or self._buffers:
            files["theta.parquet"] = LargeTable({"theta": self._world.agents.theta, **self._buffers})
        lives, first = self._measures.lives, list[str]()
        if lives:
            first = protocol_warnings(self._model, self._world, lives, status)
        warnings = network_warnings(self._model, self._world) + warnings
        if status in ENDED_BY_ITSELF and (missed := self._still_to_come):
            warnings.append(f"The run ended before the change at time {to_time(missed[0].tick):g} was made.")
        self._write(files | {"summary.json": self._summary(status, because, warnings, first)})

    @property
    def _is_small(self) -> bool:
        return self._world.agents.theta.size <= _MOST_DECISIONS_IN_A_SUMMARY

    @property
    def _has_theta_in_summary(self) -> bool:
        return self._is_small and not self._model.has_large_decisions

    @property
    def _buffers(self) -> dict[str, np.ndarray]:
        buffers = self._world.population_state.buffers
        return {"buffers": buffers} if buffers.size else {}

    @property
    def _kept_arcs(self) -> np.ndarray | None:
        """Marks the arcs that the records have, if not all: a script's run leaves out unconnected spares."""
        is_spare = self._model.network.is_spare
        return (
            None if is_spare is None or self._model.filled_in["network"]["wired"] is not True else ~is_spare
        )

    def _scenario(self) -> bytes:
        """Returns its file, which names the spare edges ever connected, so it gives the records' graph."""
        settings, graph, kept = self._model.filled_in, self._model.network.graph, self._kept_arcs
        if kept is not None:
            wired = graph.edges[np.unique(graph.edge_of_arc[kept & self._was_spare])].tolist()
            network = {key: value for key, value in settings["network"].items() if key != "wired"}
            settings = settings | {"network": network | ({"wired": wired} if wired else {})}
        return scenario_bytes(settings)

    def _so_far(self) -> dict[str, File]:
        warning = "The run is incomplete: it is still going, or was killed. It holds what had been flushed."
        with self._measures.aside():
            summary = self._summary(INCOMPLETE, None, [warning])
            return self._tables(of_agents_and_links=self._is_small) | {"summary.json": summary}

    def _write(self, files: dict[str, File]) -> None:
        for name, data in files.items():
            self._store.write(name, data)

    def _summary(
        self, status: str, because: str | None, warnings: list[str], first: Sequence[str] = ()
    ) -> bytes:
        model, world, point = self._model, self._world, self._measures.points.stable
        ended, causes = status != INCOMPLETE, imbalances(model)
        measured = self._metrics.at_the_end if ended else self._metrics.measure(sparing=True)
        facts, span = self._measures.facts, model.recording.during
        is_suspect = ended and causes and may_be_biased(model, measured | facts)
        suspicion = bias_warning(causes) if is_suspect else None
        summary = {
            "format_version": FORMAT_VERSION,
            "name": model.name,
            "seed": world.rule_state.stream.seed,
            "status": status,
            "ended_because": because,
            **{name: value for name, value in measured.items() if name not in ("sent", "bits")},
            **facts,
            "gap_unresolved": bool(point.error and (measured["gap"] or 0) < (2 * point.error) ** 2),
            "messages": world.message_counts,
            "imbalances": causes,
            "bias_warning": suspicion,
            "warnings": [*first, *model.remarks.warnings]
            + warnings
            + self._measures.warnings
            + ([suspicion] if suspicion else []),
            "notes": model.remarks.notes + self._metrics.notes,
            "events": model.recording.events,
            **({"during": [None if tick == NEVER else to_time(tick) for tick in span]} if span else {}),
            **({"time_unit": "s"} if "time_unit" in model.filled_in else {}),
            **self._origin(),
            "versions": versions(),
            "agents": model.network.graph.names,
            "theta": world.agents.theta if self._has_theta_in_summary else None,
            **({"theta_mean": None} if model.has_large_decisions else {}),
            **self._of_population.summary,
        }
        note_overflows(summary, self._measures.overflows_in(measured) if ended else [])
        return strict_json(summary).encode()

    def _tables(self, of_agents_and_links: bool) -> dict[str, File]:
        tables = self._metrics.of_agents.tables()
        if of_agents_and_links:
            tables |= {
                "agents": self._agents(),
                "links": self._links(),
                **pipe_tables(self._model.network, self._world, self._kept_arcs),
            }
        if self._of_population.summary or self._model.has_large_decisions:
            tables["model"] = self._mean_model()
        files = {"metrics.parquet": self._metrics.file()}
        files |= {f"{name}.parquet": table_file(table) for name, table in tables.items()}
        if self._kept_arcs is not None:
            files["scenario.toml"] = self._scenario()
        if self._origin()["scripted"]:
            files["changes.parquet"] = parquet_bytes(
                changes_table(self._script.changes + self._still_to_come)
            )
        return files

    @property
    def _still_to_come(self) -> list[Change]:
        """The planned changes that it has not reached. Resuming it makes them."""
        return list(self._planned[self._script.made_as_planned :])

    def _mean_model(self) -> Columns:
        """Returns one row: the mean decision and buffers, and what the population needs beside them."""
        means = {"theta": self._measures.counted.mean(self._world.agents.theta)}
        means |= dict.fromkeys(self._buffers, self._measures.mean_buffers)
        vectors = {**means, **self._of_population.model}
        return {name: np.atleast_2d(vector) for name, vector in vectors.items() if vector is not None}

    def _agents(self) -> Columns:
        model, agents = self._model, self._world.agents
        own = {
            name: [None] * model.count if values is None else values
            for name, values in self._measures.of_each_agent(sparing=True).items()
        }
        columns = {
            "agent": np.arange(model.count, dtype=np.int32),
            "name": model.network.graph.names,
            "updates": agents.version - agents.skipped,
            "step_total": agents.step_total,
            "compute_time": model.agents.compute_times.means[: model.learners],
            "crashed": agents.phase == DOWN,
            "gain": model.influence.gains,
            **({"node": underlay.place.astype(np.int32)} if (underlay := model.network.underlay) else {}),
            **self._of_population.agents,
            **own,
        }
        return {name: _with_server(column, model.count) for name, column in columns.items()}

    def _links(self) -> Columns:
        network, links, mailboxes = self._model.network, self._world.links, self._world.mailboxes
        kept = slice(None) if self._kept_arcs is None else self._kept_arcs
        is_absent = links.is_absent[kept] > 0 if len(links.is_absent) else np.zeros(0, bool)
        columns: dict[str, np.ndarray] = {
            "sender": network.graph.sender.astype(np.int32),
            "receiver": network.graph.receiver.astype(np.int32),
            "weight": network.weights,
            "loss": network.loss,
            "delay": network.mean_delays,
            "cut": links.cuts > 0,
            "sent": links.sent,
            "dropped": links.dropped,
            "used": mailboxes.fresh_uses[network.graph.inbox_of_arc],
            "late": mailboxes.late_counts[network.graph.inbox_of_arc],
            "bits": links.all_bits,
            "bandwidth": network.rates,
        }
        return {
            **{name: column[kept] for name, column in columns.items()},
            **line_columns(network, self._world, kept),
            **({"absent": is_absent} if is_absent.any() else {}),
        }


def _with_server(column: Any, count: int) -> Any:
    """Gives a column that is about populations a row for the server, which has none: NaN, or a count of 0."""
    if len(column) == count:
        return column
    return np.concatenate([column, np.full_like(column[:1], np.nan if column.dtype.kind == "f" else 0)])
