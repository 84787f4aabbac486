"""A real Dask cluster on the loopback interface, started with the two commands that the docs give."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import swaynet as sw
from support import small, wait_until

distributed = pytest.importorskip("distributed", reason="the extra `cluster` is not installed")


class Cautious(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - step_size * gradient / 2


@pytest.fixture
def cluster(tmp_path):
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
