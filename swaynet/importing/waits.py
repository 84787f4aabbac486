"""Whose message ended each wait, and from that, how the agents waited."""

from collections import Counter
from typing import Any

import polars as pl

from swaynet.importing.sources import Sources

_EVENT = pl.col("event")
_LAST_PART = 0.1  # of a wait


class WaitReader:
    def __init__(self, sources: Sources) -> None:
        self._given, self._logs_timeouts = sources.given, bool(sources.events["timeout"])
        self._heard: pl.DataFrame | None = None  # each direction's latest delivery
        self._lags, self._waits, self._uses_newer = Counter[int](), self._logs_timeouts, False

    @property
    def settings(self) -> dict[str, Any]:
        """The agents' `mode`, and any `max_staleness`, by how old the messages were that ended most waits."""
        if not self._waits or "process" in self._given:
            return {"mode": "async"}
        lag = max(self._lags.most_common(1)[0][0], 0) if self._lags else 0
        return {"mode": "async", "max_staleness": lag} if lag or self._uses_newer else {"mode": "sync"}

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Gives each wait its `waited_for`, unless the log has that: the sender who was heard last in it."""
        if "waited" not in self._given or "process" in self._given:
            return rows
        heard = rows.filter(event="deliver").select(
            "tick", "time", "sender", agent="receiver", brought="version"
        )
        heard = pl.concat([*([] if self._heard is None else [self._heard]), heard])
        self._heard = heard.unique(["sender", "agent"], keep="last", maintain_order=True)
        is_wait = (_EVENT == "update") & (pl.col("waited") > 0)
        if "waited_for" not in self._given:
            last = rows.select("tick", "agent").join_asof(
                heard, on="tick", by="agent", check_sortedness=False
            )
            # Without timeouts in the log, a wait that went on long after its last message was given up.
            window = pl.col("waited") * (1 if self._logs_timeouts else _LAST_PART)
            ended_it = is_wait & pl.col("gave_up").is_null() & (pl.col("time") - last["time"] <= window)
            rows = rows.with_columns(waited_for=pl.when(ended_it).then(last["sender"]))
        ended = rows.filter(is_wait).select("tick", "agent", "version", sender="waited_for").drop_nulls()
        ended = ended.join_asof(heard, on="tick", by=["agent", "sender"], check_sortedness=False)
        self._lags.update(dict((ended["version"] - 1 - ended["brought"]).drop_nulls().value_counts().rows()))
        self._waits |= bool(len(ended))
        if "used_versions" in self._given:
            self._uses_newer |= bool((rows["used_versions"].list.max() >= rows["version"]).any())
        return rows
