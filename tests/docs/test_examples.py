import doctest
import importlib
import pkgutil
import runpy

import pytest

import swaynet as sw
from support import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
LINE_LIMITS = {"momentum": 40}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_runs(example, capfd):
    assert len(example.read_text().splitlines()) < LINE_LIMITS.get(example.stem, 50)
    runpy.run_path(str(example), run_name="__main__")
    printed = capfd.readouterr().out
    assert printed.strip()
    if example.stem == "compare_rules":
        assert printed in (ROOT / "docs" / "rules.md").read_text()


def test_the_examples_in_docstrings_hold():
    names = [found.name for found in pkgutil.walk_packages(sw.__path__, "swaynet.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names if "__main__" not in name]
    assert sum(result.attempted for result in results) > 0 == sum(result.failed for result in results)
