"""Where processes or file systems are not as on one Linux machine: forks, no flock, no new parent."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

import swaynet as sw
from support import fast, small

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
        with pytest.raises(sw.InputError, match=r"another run or sweep is writing.*soft\.lock"):
            fast(small(), out=out, force=True)
        assert sim.run().summary.status == fast(small(), out=out, force=True).summary.status == "finished"
    for seeds in (1, 2):
        assert len(sw.sweep(small(), None, seeds, "sweep", workers=1).results) == seeds
    with pytest.raises(sw.InputError, match="UTF-8"):
        fast(small({"name": "caf\udce9"}), out="refused/run")
    assert not Path("refused").exists()
