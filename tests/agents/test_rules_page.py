"""The comparison in docs/rules.md is what its script prints."""

import runpy

from support import ROOT
from swaynet.agents.rules.catalogue import RULES

PAGE = (ROOT / "docs/rules.md").read_text()


def test_every_rule_is_compared():
    assert [name for name in RULES if f"\n| {name}" not in PAGE] == []


def test_the_comparison_is_what_its_script_prints(capsys):
    runpy.run_path(str(ROOT / "benchmarks/compare_rules.py"), run_name="__main__")
    errors, costs = capsys.readouterr().out.split("\n\n")
    assert errors in PAGE and costs in PAGE
