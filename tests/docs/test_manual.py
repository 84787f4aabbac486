"""The README and docs/ do what they say."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from classifying import skip_without_what_it_needs
from support import ROOT, events, fast, public_data

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = sorted((ROOT / "docs/reference").glob("*.md"))
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def named(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@named([page for page in PAGES if BLOCK.search(page.read_text())])
def test_a_page_runs_from_top_to_bottom(page, command, capfd):
    """An `output` block has parts of lines that the block before it printed."""
    names, printed = {"__name__": "page"}, ""
    for language, title, text in BLOCK.findall(page.read_text()):
        skip_without_what_it_needs(text)
        if title:
            Path(title).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
            printed = capfd.readouterr().out
        elif language == "output":
            assert [line for line in text.splitlines() if line not in printed] == [], printed
        elif language == "sh":
            printed = ""
            for line in text.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program == "make":
                    assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
                elif program == "python":
                    script = [sys.executable, ROOT / arguments[0], *arguments[1:]]
                    printed += subprocess.check_output(script, text=True, timeout=120)
                else:
                    result = command(*arguments)
                    assert (program, result.status) == ("swaynet", 0), f"{line}\n{result.err}"
                    printed += result.out
        else:
            assert language == "text", "only text is shown without being run"


@named([*PAGES, *REFERENCE, ROOT / "CHANGELOG.md"])
def test_links_and_paths_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / path).exists(), path


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] + REFERENCE if f"({page.relative_to(ROOT)}" not in readme] == []


@pytest.mark.parametrize("mode", ["async", "sync"])
def test_the_backbone_scenario_is_short_and_runs_on_a_public_graph(mode):
    blocks = {title: text for _, title, text in BLOCK.findall((ROOT / "docs/networks.md").read_text())}
    assert len(blocks["links.toml"].splitlines()) <= 40
    Path("backbone.toml").write_text(blocks["links.toml"])
    changes = {"network.topology.file": public_data("topology-zoo/Geant2012.gml"), "agents.mode": mode}
    run = fast("backbone.toml", changes | {"record.events": "faults"})
    assert run.summary.status == "finished" and run.summary.theta_mean == pytest.approx([20], rel=0.1)
    assert {"cut", "loss", "crashed"} <= set(events(run, "drop")["reason"]) and run.summary.messages.resent
