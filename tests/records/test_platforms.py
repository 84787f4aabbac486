"""Where processes or file systems are not as on one Linux machine: forks, no flock, no new parent."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import swaynet as sw
from support import fast, small, start_command, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork, flock and /proc")
FORKS = """
import os, signal, swaynet as sw
logged = sw.load("ring").set({"steps": 5})
quiet = logged.set({"record.events": "off"})
def in_a_child(work):
    if os.fork() == 0:
        signal.alarm(120)
        try:
            work()
            print("works", flush=True)
        except sw.InputError as error:
            print("spawn" if "spawn" in str(error) else error, flush=True)
        os._exit(0)
    os.wait()
sw.run(quiet)
in_a_child(lambda: sw.run(logged))
sw.run(logged)
in_a_child(lambda: sw.run(quiet.set({"network.topology": {"file": "graph.gml"}})))
in_a_child(lambda: sw.run(logged))
in_a_child(lambda: sw.run(quiet).metrics)
in_a_child(lambda: sw.Simulation(quiet).run())
in_a_child(lambda: sw.sweep(quiet, workers=1))
in_a_child(lambda: sw.run(quiet.set({"network.topology": {"file": "graph.txt"}})))
print(sw.run(logged).summary.status)
"""


def test_a_forked_child_works_or_is_told_to_use_spawn():
    Path("graph.gml").write_text("graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 ] ]")
    Path("graph.txt").write_text("0 1\n")
    printed = subprocess.check_output([sys.executable, "-c", FORKS], text=True)
    assert printed.split() == ["works", "works", *["spawn"] * 5, "finished"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_folder_without_flock_has_a_soft_lock(code, monkeypatch):
    def unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    fast(small(), out="run")  # it leaves the system lock's file
    monkeypatch.setattr("fcntl.flock", unsupported)
    for out in ("run", "new"):
        sim = sw.Simulation(small(), out, force=True)
        with pytest.raises(sw.InputError, match=r"`out`: another.*soft\.lock"):
            fast(small(), out=out, force=True)
        assert sim.run().summary.status == fast(small(), out=out, force=True).summary.status == "finished"
    for seeds in (1, 2):
        assert len(sw.sweep(small(), None, seeds, "sweep", workers=1).results) == seeds
    with pytest.raises(sw.InputError, match="UTF-8"):
        fast(small({"name": "caf\udce9"}), out="refused/run")
    assert not Path("refused").exists()


def test_a_killed_sweeps_workers_end_where_their_parents_id_never_changes(monkeypatch, tmp_path):
    """As on Windows."""
    Path("sitecustomize.py").write_text("import os\nparent = os.getppid()\nos.getppid = lambda: parent\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    steps = ["--vary", "steps=5,1e9", "--set", "record.per_decade=1"]
    process = start_command("sweep", "ring", *steps, "--seeds", 2, "--workers", 2, "--out", "sweep")
    wait_until(lambda: any(Path("sweep/runs").glob("*")))
    process.kill()
    process.communicate(timeout=60)  # returns only once the workers have closed its output too
    assert sw.open_sweep("sweep").summary.status == "incomplete"
