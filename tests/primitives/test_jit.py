import os
import shutil
import subprocess
import sys
from pathlib import Path

import swaynet

PROGRAM = """
from swaynet.caller import answer
print(answer(), sum(answer.stats.cache_hits.values()))
"""
CALLER = """
from swaynet.callee import value
from swaynet.primitives.jit import entry

@entry
def answer():
    return value()
"""
CALLEE = """
from swaynet.primitives.jit import kernel

@kernel
def value():
    return {}
"""


def test_the_cache_is_outside_the_install_and_notices_a_changed_callee(tmp_path):
    package = tmp_path / "site" / "swaynet"
    shutil.copytree(
        Path(swaynet.__file__).parent / "primitives",
        package / "primitives",
        ignore=lambda *_: ["__pycache__"],
    )
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    environment = os.environ | {"PYTHONPATH": str(package.parent), "SWAYNET_CACHE": str(tmp_path / "cache")}

    def start(value):
        (package / "callee.py").write_text(CALLEE.format(value))
        return subprocess.check_output(
            [sys.executable, "-B", "-c", PROGRAM], env=environment, text=True
        ).split()

    assert [start(1), start(1), start(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
    assert not list(package.rglob("*.nb*"))
