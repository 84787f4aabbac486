"""What a run stores of its lines, its pipes and its underlay."""

from typing import Any

import numpy as np

from swaynet.engine.core.world import World
from swaynet.network.description import Network
from swaynet.network.messages import NONE
from swaynet.network.pipes import PipeKind
from swaynet.primitives.ticks import to_time
from swaynet.records.parquet import Columns


def line_columns(network: Network, world: World, kept: slice | np.ndarray) -> Columns:
    """Returns the columns of `links` that come from the lines and the routes of the arcs that are `kept`."""
    lines, arcs = world.links.lines, np.arange(network.graph.arc_count)[kept]
    if lines is None:
        times = dict.fromkeys(("queued", "transfer", "oldest", "backlog"), np.zeros(len(arcs)))
        columns: dict[str, Any] = {
            "transfers": np.zeros(len(arcs), np.int64),
            **times,
            "pipe": [""] * len(arcs),
        }
    else:
        columns = {
            "transfers": lines.transfers.ended_count[arcs],
            "queued": to_time(lines.transfers.queued_ticks[arcs]),
            "transfer": to_time(lines.transfers.transfer_ticks[arcs]),
            "oldest": lines.ages(world.now)[arcs],
            "backlog": lines.backlogs(world.now)[arcs],
            "pipe": [
                network.pipe_name(pipe) if pipe != NONE else ""
                for pipe in lines.transfers.held_by[arcs].tolist()
            ],
        }
    if network.underlay:
        columns["route"] = ["→".join(network.underlay.nodes_on(arc)) for arc in arcs]
    return columns


def pipe_tables(network: Network, world: World, kept_arcs: np.ndarray | None) -> dict[str, Columns]:
    """Returns the tables `pipes` and `nodes`, where the run has any."""
    lines, underlay, tables = world.links.lines, network.underlay, dict[str, Columns]()
    if not (lines or underlay):
        return tables
    had_rate = lines.had_rate.copy() if lines else np.zeros(len(network.pipe_rates), bool)
    if kept_arcs is not None:
        had_rate[network.pipes[PipeKind.LINK]] &= kept_arcs
    is_listed, is_cut = had_rate.copy(), np.zeros_like(had_rate)
    is_cut[network.pipes[PipeKind.LINK]] = world.links.cuts > 0
    if underlay:
        is_listed[network.pipes[PipeKind.CABLE]], is_cut[network.pipes[PipeKind.CABLE]] = (
            True,
            underlay.is_cut,
        )
        degrees = (
            np.full((underlay.graph.count, 2), np.nan)
            if underlay.coordinates is None
            else underlay.coordinates
        )
        tables["nodes"] = {
            "name": underlay.graph.names,
            "latitude": degrees[:, 0],
            "longitude": degrees[:, 1],
        }
    if not len(pipes := np.flatnonzero(is_listed)):
        return tables
    measured = np.full((4, len(had_rate)), np.nan)
    if lines:
        measured[:, had_rate] = np.vstack([lines.pipe_bits(world.now), lines.pipe_ticks(world.now)])[
            :, had_rate
        ]
    bits, full, used, held = measured[:, pipes]
    kinds, starts, ends = zip(*map(network.ends_of, pipes.tolist()), strict=True)
    tables["pipes"] = {
        "name": [*map(PipeKind.named, kinds, starts, ends)],
        "kind": [*map(str, kinds)],
        "start": starts,
        "end": ends,
        "rate": network.pipe_rates[pipes],
        "bits": bits,
        "full": np.minimum(full / (world.now or 1), 1),
        "load": np.minimum(used / (world.now or 1), 1),
        "held": to_time(held),
        "cut": is_cut[pipes],
    }
    return tables
