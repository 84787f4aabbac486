"""`import_log`: the files of a real deployment become a run."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swaynet.importing.sources import Sources
from swaynet.importing.tables import Tables
from swaynet.importing.timeline import Timeline
from swaynet.importing.waits import WaitReader
from swaynet.metrics import BUILT_IN_NAMES
from swaynet.primitives.arguments import Folder, as_path, refusal
from swaynet.primitives.threads import require_polars_threads
from swaynet.records.buffer import FULL_SCHEMA
from swaynet.records.parquet import parquet_bytes
from swaynet.records.run import Run
from swaynet.records.store import Writer, part_name, strict_json
from swaynet.records.summary import FORMAT_VERSION, MEASURED, RESERVED_NAMES, versions
from swaynet.records.summary import OWN as RENAMED
from swaynet.records.writing import writer_at
from swaynet.scenarios.files.event_logs import OWN

_PART_ROWS = 100_000
_COUNTS = ("time", "updates", "steps", "sent", "bits")
File = str | os.PathLike[str]


def import_log(
    files: File | Sequence[File], out: Folder | None = None, *, force: bool = False, **keys: Any
) -> Run:
    """Makes a run of the log of a real deployment, on which the tables, plots, `why` and reports work.

    Args:
        files: one or several, in any order, or a folder of them: delimited text, Parquet or JSON lines. Each
            has a row for each event, for each message, or for each update.
        out: the folder. By default the run stays in memory.
        force: replace the results in `out`.
        keys: those that may stand beside any file in a scenario, such as `columns`, which maps other names.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     log = pathlib.Path(folder, "log.csv")
    ...     _ = log.write_text("sender,receiver,sent,received\\na,b,0,0.5\\na,b,1,\\n")
    ...     import_log(log).links.select("sent", "dropped", "delay").row(0)
    (2, 1, 0.5)
    """
    require_polars_threads()
    listed = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    named = [as_path(file, "files") for file in listed]
    paths = sorted(file for path in named for file in (path.glob("[!.]*") if path.is_dir() else [path]))
    if not paths:
        raise refusal(files, "files", "a file, a folder with files, or a list of them")
    with (
        closing(writer_at(out, list(map(str, paths)), force)) as store,
        tempfile.TemporaryDirectory(prefix="swaynet-") as scratch,
    ):
        sources = Sources(paths, keys, Path(scratch, "read"))
        _write(store, sources, Timeline(sources, Path(scratch, "ordered")))
        return Run(store.close())


def _write(store: Writer, sources: Sources, timeline: Timeline) -> None:
    taken = {*BUILT_IN_NAMES, *RESERVED_NAMES, *_COUNTS}
    headings = {column: column.removeprefix(OWN) for column in sources.own}
    own = {column: RENAMED + name if name in taken else name for column, name in headings.items()}
    waits, parts = WaitReader(sources), 0
    tables = Tables(sources.names, sources.given, own, timeline.end, sources.has_server)
    for rows in timeline.pieces():
        rows = waits.completed(rows)
        rows = rows.with_columns(
            pl.lit(None, kind).alias(name) for name, kind in FULL_SCHEMA.items() if name not in rows
        )
        tables.add(rows)
        for part in rows.select(list(FULL_SCHEMA)).cast(FULL_SCHEMA).iter_slices(_PART_ROWS):
            store.write(part_name(parts), parquet_bytes(part))
            parts += 1
    tables.finish()
    agents, links, last = tables.agents, tables.links, tables.rows[-1]
    for name, table in (("metrics", tables.metrics), ("agents", agents), ("links", links.drop("delivered"))):
        store.write(f"{name}.parquet", parquet_bytes(table))
    if (of_agents := tables.agent_metrics) is not None:
        store.write("agent_metrics.parquet", parquet_bytes(of_agents))
    counts = {name: int(links[name].sum()) for name in ("sent", "delivered", "dropped")}
    worked_out = {"waited_for"} if "waited" in sources.given else set()
    columns = sorted({*FULL_SCHEMA} & (sources.given | worked_out))
    down = [] if sources.has_server else agents.filter("crashed")["name"].to_list()
    summary = {
        "format_version": FORMAT_VERSION,
        "name": sources.paths[0].stem if len(sources.paths) == 1 else "deployment",
        "seed": None,
        "status": "finished",
        "ended_because": "its log ends",
        **{name: value for name, value in last.items() if name not in ("sent", "bits", "why")},
        "theta_mean": last["theta_mean"] or [None] * (0 if tables.theta is None else tables.theta.shape[1]),
        "theta": np.zeros((len(agents), 0)) if tables.theta is None else tables.theta,
        "stable_point": None,
        "stable_point_remark": "a log does not tell it",
        "own_metrics": list(own.values()),
        "messages": {
            **counts,
            "in_flight": counts["sent"] - counts["delivered"] - counts["dropped"],
            "late": links["late"].sum() if "late" in columns else None,
            "resent": None,
            "bits": last["bits"],
        },
        **({"down": down} if down else {}),
        **({"protocol": {"has_server": sources.has_server}} if "process" in columns else {}),
        **({"time_unit": "s"} if timeline.in_seconds else {}),
        "imbalances": [],
        "bias_warning": None,
        "warnings": [*tables.warnings, *sources.warnings, *timeline.warnings],
        "notes": [*sources.notes(timeline.left_out), *timeline.notes],
        "events": "all",
        "engine": MEASURED,
        "scripted": False,
        "processed": False,
        "versions": versions(),
        "agents": sources.names,
        MEASURED: {
            "files": [str(path.absolute()) for path in sources.paths],
            "columns": columns,
            "origin": timeline.origin,
            "offsets": list(timeline.offsets.values()),
            "waiting": waits.settings,
        },
    }
    store.write("summary.json", strict_json(summary).encode())
