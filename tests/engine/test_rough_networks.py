import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from rough import outcomes, rough_scenario
from support import EVENT_ORDER, ROOT, events, fast
from swaynet.scenarios.faults import KINDS
from swaynet.scenarios.schema.network import LinkOverride, NetworkSection

SEEDS = range(60)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engines_agree_and_conserve_messages_and_bits(seed):
    one, other = sw.run(rough_scenario(seed)), fast(rough_scenario(seed))
    assert {**one.summary, "engine": "compiled"} == other.summary
    assert (
        one.metrics.equals(other.metrics) and one.links.equals(other.links) and one.pipes.equals(other.pipes)
    )
    log = events(one)
    assert log.sort(*EVENT_ORDER, "details").equals(events(other).sort(*EVENT_ORDER, "details"))

    counts, sends = one.summary.messages, log.filter(event="send")
    assert [len(log.filter(event=name)) for name in ("send", "deliver", "drop")] == [
        counts.sent,
        counts.delivered,
        counts.dropped,
    ]
    assert counts.in_flight == counts.sent - counts.delivered - counts.dropped >= 0
    assert counts.bits == one.links["bits"].sum() == one.metrics["bits"][-1]
    # Each message has its tries on one event, unless it has a pipe and is still under way.
    tried = log.filter(pl.col("tries").is_not_null())
    open_ones = len(sends) - len(tried)
    assert 0 <= open_ones <= counts.in_flight
    assert (
        0
        <= counts.bits - (tried["bits"] * tried["tries"]).sum()
        <= 3 * open_ones * (sends["bits"].max() or 0)
    )
    assert 0 <= counts.resent - (tried["tries"] - 1).clip(0).sum() <= 2 * open_ones
    unsent = log.filter(pl.col("reason").is_in(["cut", "edge_down", "congestion"]), pl.col("tries").is_null())
    assert len(sends.filter(tries=0)) == len(unsent)
    assert one.agents["updates"].sum() == one.summary.updates == len(log.filter(event="update"))


def test_those_scenarios_use_every_key_and_fault():
    settings = [rough_scenario(seed).to_dict() for seed in SEEDS]
    networks = [given["network"] for given in settings]
    elsewhere = {"period", "spare", "connected", "wired"}  # tests/measured draws spare edges
    assert {key for network in networks for key in network} >= NetworkSection.model_fields.keys() - elsewhere
    in_links = {key for network in networks for link in network["links"] for key in link}
    assert in_links == LinkOverride.model_fields.keys() - {"delay"}
    kinds = {fault["kind"] for given in settings for fault in given["faults"]}
    others = {"partition", "lie", "absent", "trace"}  # tests of their own draw these
    assert len(kinds | others) == len(KINDS)


@pytest.mark.parametrize(
    ("switch", "stride", "seeds"), [("NUMBA_BOUNDSCHECK", 1, 25), ("NUMBA_DISABLE_JIT", 6, 8)]
)
@pytest.mark.campaign
def test_a_switch_for_debugging_changes_no_result(switch, stride, seeds):
    program = f"import json, rough; print(json.dumps(rough.outcomes({stride}, {seeds})))"
    paths = os.pathsep.join([str(ROOT / "tests"), os.environ.get("PYTHONPATH", "")])
    switched = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", program],
        env=os.environ | {switch: "1", "PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert switched.returncode == 0, switched.stderr
    for one, other in zip(json.loads(switched.stdout), outcomes(stride, seeds), strict=True):
        assert one[:2] == other[:2]
        np.testing.assert_allclose(np.array(one[2], float), np.array(other[2], float), rtol=1e-9)
