"""The reference is current, and leaves out no key, name or column."""

import runpy

import pytest

import swaynet as sw
from classifying import classifier
from lying import lie, seven
from support import ROOT, descendants, small
from swaynet.scenarios.schema.validation import Section

PAGES = ROOT / "docs/reference"


def missing(names, page):
    text = (PAGES / f"{page}.md").read_text(encoding="utf-8")
    return sorted(name for name in set(names) if f"`{name}`" not in text)


def test_the_pages_are_what_the_source_gives():
    pages = runpy.run_path(str(PAGES / "generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `make reference`"


def test_every_key_is_listed():
    sections = [one for one in descendants(Section) if one.__module__.startswith("swaynet.")]
    assert missing((key for one in sections for key in one.model_fields), "keys") == []


@pytest.mark.parametrize(
    "scenario",
    [
        small({"agents.algorithm": "isolated", "faults": [{"kind": "absent", "agents": 1, "at": "3s"}]}),
        seven(0, {"faults": [lie([1]), {"kind": "crash", "agents": 2, "at": 4}], "agents.defence": "median"}),
        classifier({"population.hidden": [200], "steps": 3}),
    ],
    ids=["competing", "lying", "classifying"],
)
def test_all_that_a_run_stores_is_described(scenario):
    run = sw.run(scenario)
    tables = run.metrics, run.agents, run.links, run.changes, run.events.collect()
    columns = [column for table in tables for column in table.columns]
    assert missing([*run.summary, *run.summary.messages, *columns, *tables[-1]["event"]], "results") == []
