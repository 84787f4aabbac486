"""The trace against the Trace Event Format: its fields, slices that do not overlap, and flows that bind."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from support import events, fast, random_scenario, small, strict_json
from swaynet.records.export import export_events

FIELDS = {
    "M": {"args"},
    "X": {"ts", "tid", "dur"},
    "i": {"ts", "tid", "s"},
}


def trace(run, agents=(), between=None):
    return strict_json("".join(export_events(run, "trace", (), agents, between)))["traceEvents"]


def slices_of(entries):
    tracks = defaultdict(list)
    for entry in entries:
        if entry.get("cat") == "agent":
            tracks[entry["tid"]].append((entry["ts"], entry["ts"] + entry["dur"], entry["name"]))
    return {track: sorted(spells) for track, spells in tracks.items()}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("between", [None, (4, 9)])
def test_a_trace_is_well_formed_and_agrees_with_the_log(seed, between, monkeypatch):
    monkeypatch.setattr("swaynet.records.buffer._PART_ROWS", 97)
    run = fast(random_scenario(seed))
    entries = trace(run, between=between)
    tracks = slices_of(entries)
    assert all(entry.keys() >= {"name", "pid"} | FIELDS[entry["ph"]] for entry in entries)
    sendings, arrivals = (
        {one["bind_id"]: one for one in entries if one.get(end)} for end in ("flow_out", "flow_in")
    )
    assert sendings.keys() == arrivals.keys() and sum("bind_id" in one for one in entries) == 2 * len(
        arrivals
    )
    assert all(one["ph"] == "X" and one["dur"] == 0 for one in entries if "bind_id" in one)
    if between is None:
        arrows = sorted(
            (one["tid"] - 1, arrivals[key]["tid"] - 1, one["ts"], arrivals[key]["ts"])
            for key, one in sendings.items()
        )
        delivered = events(run, "deliver").select("sender", "receiver", "sent_at", "time").sort(pl.all())
        np.testing.assert_allclose(np.reshape(arrows, (-1, 4)), delivered.to_numpy() * [1, 1, 1e6, 1e6])
        for track, spells in tracks.items():
            starts, ends, _ = zip(*spells, strict=True)
            assert [*starts, 1e6 * run.summary.time] == pytest.approx([0, *ends], abs=1e-3)
            waited = sum(end - start for start, end, name in spells if name == "waiting")
            assert waited == pytest.approx(1e6 * events(run).filter(agent=track - 1)["waited"].sum())


def test_a_track_shows_down_time():
    run = fast(
        small({"steps": None, "until": 5, "faults": [{"kind": "crash", "agents": 1, "at": 1.5, "until": 4}]})
    )
    assert slices_of(trace(run, ["1"])) == {
        2: [(0, 1e6, "computing"), (1e6, 1.5e6, "computing"), (1.5e6, 4e6, "down"), (4e6, 5e6, "computing")]
    }


def test_a_trace_needs_the_full_log():
    with pytest.raises(sw.InputError, match=r'record\.events="all"'):
        trace(fast(small({"record.events": "faults"})))
