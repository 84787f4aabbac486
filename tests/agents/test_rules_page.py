"""The tables of docs/rules.md are those that the rules' declarations and the comparison give."""

import inspect
import runpy

import swaynet as sw
from support import ROOT
from swaynet.agents.rules.catalogue import RULES
from swaynet.agents.rules.compressors import TopK

PAGE = (ROOT / "docs/rules.md").read_text()
ARGUMENTS = {"lazy": [2], "local-steps": [2], "choco": [0.5, TopK(1)], "probing": [1.0]}


def needs_table():
    rules = {f"`{name}`": rule(*ARGUMENTS.get(name, [])) for name, rule in RULES.items()}
    rules["`robust-tracking` without `forget_after`"] = rules.pop("`robust-tracking`")
    rules["`robust-tracking` with `forget_after`"] = RULES["robust-tracking"](10)
    rows = ["| `sw.Need` | these rules | need | and otherwise |", "|---|---|---|---|"]
    for need in sw.Need:
        names = ", ".join(name for name, rule in rules.items() if need in (*rule.needs, *rule.requires))
        refusal = "it is refused: " * any(need in rule.requires for rule in rules.values())
        rows.append(f"| `{need.name}` | {names} | {need.wish} | {refusal}{need.otherwise} |")
    return "\n".join(rows) + "\n"


def test_the_table_of_needs_follows_the_declarations():
    assert needs_table() in PAGE, f"docs/rules.md should have:\n{needs_table()}"


def test_every_rule_is_described_with_its_keys_and_compared():
    described = PAGE[: PAGE.index("## What each rule needs")]
    for name, rule in RULES.items():
        keys = inspect.signature(rule).parameters.keys() - {"arguments", "keywords"}
        assert f"| `{name}` |" in described and all(f"`{key}`" in described for key in keys)
        assert f"\n| {name}" in PAGE


def test_the_comparison_is_what_its_script_prints(capsys):
    runpy.run_path(str(ROOT / "benchmarks/compare_rules.py"), run_name="__main__")
    errors, costs = capsys.readouterr().out.split("\n\n")
    assert errors in PAGE and costs in PAGE
