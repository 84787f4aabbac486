import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import swaynet

PROGRAM = """
from swaynet.primitives import notices
from swaynet.primitives.jit import bind
from swaynet.primitives.caller import Box, answer
notices.always = True
try:
    print(bind(answer, Box(numbers=[0, 0]), 0)(%d))
except IndexError:
    print("caught")
"""
CALLER = """
from swaynet.primitives.callee import value
from swaynet.primitives.structs import Ints, Struct

class Box(Struct):
    numbers: Ints

def answer(box, index):
    return value() + 0 * box.numbers[index]
"""
CALLEE = """
from swaynet.primitives.jit import kernel

@kernel
def value():
    return {}
"""


@pytest.fixture
def start(tmp_path):
    """Runs a copy of the package, and gives what it printed and whether it said that it compiles."""
    package = tmp_path / "site" / "swaynet"
    shutil.copytree(Path(swaynet.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "primitives/caller.py").write_text(CALLER)

    def run(value=1, index=0, **switches):
        (package / "primitives/callee.py").write_text(CALLEE.format(value))
        environment = os.environ | {
            "PYTHONPATH": str(package.parent),
            "SWAYNET_CACHE": str(tmp_path / "cache"),
        }
        done = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM % index],
            env=environment | switches,
            text=True,
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr
        assert not list(package.rglob("*.nb*"))
        return done.stdout.strip(), "Compiling" in done.stderr

    return run


def test_the_cache_notices_a_changed_callee_and_the_switch_for_bounds_checks(start):
    assert [start(1), start(1), start(2)] == [("1", True), ("1", False), ("2", True)]
    assert start(2, index=-1, NUMBA_BOUNDSCHECK="1") == ("caught", True)


def test_a_damaged_or_unwritable_cache_costs_only_time(start, tmp_path):
    start()
    for damage in (lambda code: b"", lambda code: code[: len(code) // 2]):
        (path,) = (tmp_path / "cache").glob("*/*")
        path.write_bytes(damage(path.read_bytes()))
        assert start() == ("1", True)
    assert start() == ("1", False)
    assert start(SWAYNET_CACHE=str(path / "below a file")) == ("1", True)
    assert start(SWAYNET_CACHE="", XDG_CACHE_HOME="", HOME=str(path)) == ("1", True)
