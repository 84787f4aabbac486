"""Writes a run's files, while it goes and when it ends."""

from typing import Any

import polars as pl
import tomli_w

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.state import DOWN
from swaynet.engine.diagnosis import network_warnings
from swaynet.engine.measures import Measures
from swaynet.engine.metrics import Metrics
from swaynet.engine.world import World
from swaynet.primitives.structs import FloatRows
from swaynet.records.run import is_kept_input
from swaynet.records.store import Store, parquet_bytes, strict_json
from swaynet.records.summary import FORMAT_VERSION, bias_warning, versions
from swaynet.scenarios.model import Model
from swaynet.scenarios.traits import agents_differ, imbalances

INCOMPLETE = "incomplete"
_MOST_NUMBERS_IN_A_CHECKPOINT = 100_000


class Recorder:
    def __init__(
        self,
        model: Model,
        world: World,
        measures: Measures,
        metrics: Metrics,
        store: Store,
        origin: dict[str, Any],
    ) -> None:
        self._model, self._world, self._measures, self._metrics = model, world, measures, metrics
        self._store, self._origin = store, origin

    def begin(self) -> None:
        if self._store.folder is not None:
            self.checkpoint()
        self._store.write("scenario.toml", tomli_w.dumps(self._model.filled_in).encode())
        for path, file in self._model.files.items():
            if is_kept_input(path):
                self._store.write(path, file.data)

    def checkpoint(self) -> None:
        """What a reader finds after a kill. The summary goes first: it marks the folder as swaynet's."""
        small = self._world.agents.theta.size <= _MOST_NUMBERS_IN_A_CHECKPOINT
        warning = "The run is incomplete: it is still going, or was killed. It holds what had been flushed."
        self._write_summary(INCOMPLETE, None, self._world.agents.theta if small else None, [warning])
        self._write_tables(of_agents_and_links=small)

    def end(self, status: str, because: str | None) -> None:
        """The summary goes last: it says that the rest is whole."""
        self._write_tables(of_agents_and_links=True)
        self._write_summary(
            status, because, self._world.agents.theta, network_warnings(self._model, self._world)
        )

    def _write_summary(
        self, status: str, because: str | None, theta: FloatRows | None, warnings: list[str]
    ) -> None:
        model, world, point = self._model, self._world, self._measures.stable_point
        ended, causes = status != INCOMPLETE, imbalances(model)
        measured = self._metrics.last_row if ended else self._measures.measure(sparing=True)
        suspicion = bias_warning(causes) if ended and causes and agents_differ(model) else None
        summary = {
            "format_version": FORMAT_VERSION,
            "name": model.name,
            "seed": model.seed,
            "status": status,
            "ended_because": because,
            **{name: value for name, value in measured.items() if name != "sent"},
            "stable_point": point.theta,
            "stable_point_remark": point.remark,
            "stable_point_residual": point.residual,
            "messages": {
                **{name: getattr(world, name) for name in ("sent", "delivered", "dropped", "in_flight")},
                "late": world.inboxes.late,
            },
            "imbalances": causes,
            "bias_warning": suspicion,
            "warnings": model.remarks.warnings + warnings + ([suspicion] if suspicion else []),
            "notes": model.remarks.notes + self._metrics.notes,
            "events": model.recording.events,
            **self._origin,
            "versions": versions(),
            "agents": model.network.graph.names,
            "theta": theta,
        }
        self._store.write("summary.json", strict_json(summary).encode())

    def _write_tables(self, of_agents_and_links: bool) -> None:
        tables = {"metrics": self._metrics.table()}
        if of_agents_and_links:
            tables |= {"agents": self._agents(), "links": self._links()}
        for name, table in tables.items():
            self._store.write(f"{name}.parquet", parquet_bytes(table))

    def _agents(self) -> pl.DataFrame:
        model, agents = self._model, self._world.agents
        means = (
            {"mean": pl.Series(model.population.means).arr.to_list()}
            if isinstance(model.population, Gaussian)
            else {}
        )
        own = {
            name: pl.repeat(None, model.count, dtype=pl.Float64, eager=True) if values is None else values
            for name, values in self._measures.of_each_agent(sparing=True).items()
        }
        return pl.DataFrame(
            {
                "agent": pl.int_range(model.count, dtype=pl.Int32, eager=True),
                "name": model.network.graph.names,
                "updates": agents.version,
                "step_total": agents.step_total,
                "compute_time": model.agents.compute_times.means,
                "crashed": agents.phase == DOWN,
                "gain": model.influence.gains,
                **means,
                **own,
            }
        )

    def _links(self) -> pl.DataFrame:
        network, links = self._model.network, self._world.links
        return pl.DataFrame(
            {
                "sender": network.graph.sender,
                "receiver": network.graph.receiver,
                "weight": network.weights,
                "loss": network.loss,
                "delay": network.delays.means,
                "cut": links.cuts > 0,
                "sent": links.sent,
                "dropped": links.dropped,
                "used": self._world.inboxes.fresh_uses[network.graph.reverse],
                "late": self._world.inboxes.late_counts[network.graph.reverse],
            },
            schema_overrides={"sender": pl.Int32, "receiver": pl.Int32},
        )
