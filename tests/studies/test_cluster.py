"""A real Dask cluster on the loopback interface, started with the two commands that the docs give."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import swaynet as sw
from support import small, wait_until

distributed = pytest.importorskip("distributed", reason="the extra `cluster` is not installed")


class Cautious(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * gradient / 2


class Heavy(sw.Rule):
    layout = sw.Layout()

    def __init__(self, weight):
        self.weight = weight

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + self.weight * inbox.pull() - step_size * gradient

    def report(self, agents):
        return {"spread": float(np.ptp(agents.theta))}


def blas_threads(sim):
    return {"threads": max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *local], cwd=elsewhere, stderr=subprocess.DEVNULL
        )

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    contact, processes = elsewhere / "scheduler.json", []
    try:
        processes.append(start("scheduler", "--port", "0", "--scheduler-file", str(contact)))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        processes += [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_sweep_needs_no_shared_disk_and_survives_the_death_of_a_worker(cluster, command):
    client, workers = cluster
    Path("edges.txt").write_text("0 1\n1 2\n2 3\n3 4\n4 5\n")
    scenario = small({"steps": 300, "population.variance": 1, "network.topology": {"file": "edges.txt"}})
    vary = {"agents.algorithm": ["dsgd-gd", Cautious()]}
    local = sw.sweep(scenario, vary, 12, workers=1).results

    class Vanishing(distributed.Client):
        def submit(self, *arguments, **options):
            Path("edges.txt").unlink(missing_ok=True)
            return super().submit(*arguments, **options)

    def kill_one(share):
        if share > 0.25:
            workers[0].kill()

    with Vanishing(client.scheduler.address) as own:
        assert sw.sweep(scenario, vary, 12, cluster=own, progress=kill_one).results.equals(local)
    assert workers[0].poll() is not None
    result = command(
        "sweep", "ring", "--set", "steps=5", "--seeds", 3, "--cluster", client.scheduler.address, "--json"
    )
    assert result.json["cells"][0]["runs"] == 3 and result.json["cells"][0]["failed"] == 0
    assert sw.sweep(small(), setup=blas_threads, cluster=client).results["threads"][0] == 1

    arms = {"Plain": {}, "Mine": {"agents.algorithm": Cautious()}}
    tuned = {
        "vary": {"agents.step_size": [0.01, 0.1]},
        "arms": arms,
        "best_over": "step_size",
        "tune_seeds": 1,
    }
    assert str(sw.sweep(small(), cluster=client, **tuned)) == str(sw.sweep(small(), workers=1, **tuned))

    plain = sw.run(small(), engine="compiled").summary
    spread = np.ptp(plain.theta)
    compiled = small({"agents.algorithm": Heavy(1.0)})
    there = sw.sweep(
        compiled, {"agents.algorithm.weight": [0.5, 1]}, cluster=client, goal=f"spread<={spread * 1.001}"
    ).results
    assert there["engine"].to_list() == ["compiled"] * 2 and there["goal_met"].to_list() == [False, True]
    assert there["gap"][1] == pytest.approx(plain.gap)


@pytest.fixture
def in_process():
    """A cluster without workers, whose workers are threads of this process."""
    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield local, client


def test_an_adaptive_cluster_without_a_worker_yet_serves(in_process, caplog):
    local, client = in_process
    local.adapt(minimum=0, maximum=1, interval="50ms")
    on_cluster, here = (
        sw.weakest(small(), seeds=2, **where) for where in ({"cluster": client}, {"workers": 1})
    )
    assert on_cluster == here
    assert "Waiting for a worker" in caplog.text


def test_it_says_what_it_waits_for_when_the_last_worker_goes(in_process, caplog, monkeypatch):
    local, client = in_process
    monkeypatch.setattr("swaynet.evaluation.cluster._SECONDS_BETWEEN_LOOKS", 0.1)
    local.scale(1)
    client.wait_for_workers(1)

    def replace_it_once_missed():
        wait_until(lambda: "Waiting for a worker" in caplog.text)
        local.scale(1)

    def lose_it(share):
        if share == 1 / 100:
            local.scale(0)
            wait_until(lambda: not client.nthreads())
            threading.Thread(target=replace_it_once_missed, daemon=True).start()

    results = sw.sweep(small({"steps": 2}), seeds=100, cluster=client, progress=lose_it).results
    assert results["status"].to_list() == ["finished"] * 100 and "Waiting for a worker" in caplog.text


@pytest.mark.parametrize("joins_later", [False, True])
def test_a_worker_with_another_version_is_refused(in_process, monkeypatch, joins_later):
    local, client = in_process
    before = sw.sweep(small(), out="sweep").results
    monkeypatch.setattr(sw, "__version__", "0.0.1")
    if joins_later:
        local.adapt(minimum=0, maximum=1, interval="50ms")
    else:
        local.scale(1)
        client.wait_for_workers(1)
    with pytest.raises(sw.InputError, match=r"has swaynet 0\.0\.1"):
        sw.sweep(small(), out="sweep", cluster=client, force=True)
    assert sw.open_sweep("sweep").results.equals(before)


def test_a_run_in_this_process_has_one_blas_thread():
    with threadpool_limits(2):
        assert sw.sweep(small(), setup=blas_threads).results["threads"][0] == 1
