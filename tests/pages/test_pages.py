import html
import os
import re
import shutil
import subprocess
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import swaynet as sw
from support import alike, fast, small, strict_json
from swaynet import plots
from swaynet.diagnosis.plain_words import what_it_does

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=x>',
    r"$\frac$",
    "_hidden",
    "=1+1",
    "{{ 7 * 7 }}",
]
PROBE = """<script>document.querySelectorAll("details").forEach(one => one.open = true);
addEventListener("load", () => { document.body.dataset.probe = JSON.stringify({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  images: [...document.images].map(image => image.naturalWidth),
  scripts: document.scripts.length, requests: performance.getEntriesByType("resource").length,
  headings: [...document.querySelectorAll("h2")].map(heading => heading.textContent),
  text: document.body.innerText,
}) })</script>"""


def in_chromium(page, width):
    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("Chromium is not installed")
    )
    probed = Path(f"probed-{width}.html").absolute()
    probed.write_text(page.read_text(encoding="utf-8") + PROBE, encoding="utf-8")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={probed}.profile",
        f"--window-size={width},900",
        "--dump-dom",
        probed.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return strict_json(html.unescape(re.search('data-probe="([^"]*)"', dom)[1]))


@pytest.fixture
def sweep():
    vary = {"network.loss": [0, 0.2], "agents.step_size": [0.1, 0.3, 9]}
    return sw.sweep(small({"population.variance": 1}), vary, seeds=3, workers=1)


@pytest.mark.parametrize("width", [500, 1400])
def test_a_runs_page_stands_alone_and_keeps_names_as_text(width):
    run = fast(small({"name": HOSTILE[0], "network.topology": nx.cycle_graph(HOSTILE), "network.loss": 0.1}))
    page = in_chromium(sw.report(run, "page.html"), width)
    assert page["headings"] == ["Verdict", "Player", "How it ended", "Plots", "Tables", "Scenario"]
    assert (page["overflow"], page["scripts"], page["requests"]) == (
        0,
        4,
        0,
    )  # the player, its data, copying, the probe
    assert len(page["images"]) >= 5 and min(page["images"]) > 0
    assert all(name in page["text"] for name in HOSTILE)


def test_a_sweeps_page(sweep):
    page = in_chromium(sw.report(sweep, "page.html"), 500)
    assert (
        page["overflow"] == 0
        and len(page["images"]) == 5
        and all(count in page["text"] for count in ("18 runs", "6 cells", "12 finished", "6 diverged"))
    )


def test_runs_side_by_side_show_the_settings_that_differ():
    text = sw.report([fast(small()), fast(small({"network.loss": 0.25}))], "page.html").read_text(
        encoding="utf-8"
    )
    assert "<td>network.loss</td><td>0</td><td>0.25</td>" in text and "agents.count" not in text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"steps": None, "until": 0}, "0 updates"),
        ({"agents.step_size": 1e308}, "Diverged"),
        ({"agents.step_size": 0, "agents.count": 1}, "1 agent"),
        ({"record.events": "off", "faults": [{"kind": "crash", "agents": list(range(6))}]}, "Stalled"),
        ({"population": {"kind": "leaf", "dimension": 9, "test_fraction": 0}}, "training accuracy"),
    ],
)
def test_odd_runs_get_a_page(changes, words):
    assert words in sw.report(fast(alike(changes)), "page.html").read_text(encoding="utf-8")


def test_a_page_replaces_an_earlier_one_but_not_a_users_file():
    run = fast(small({"record.events": "off"}))
    Path("page.html").write_text("mine")
    with pytest.raises(sw.InputError, match="`force=True`"):
        sw.report(run, "page.html")
    sw.report(run, "page.html", force=True)
    assert "Verdict" in sw.report(run, "page.html").read_text(encoding="utf-8")


def lines_of(plot, source, **options):
    ax = Figure().subplots()
    assert plot(source, ax, **options) is ax
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def test_convergence_draws_theory_only_where_it_applies():
    run = fast(small({"agents.step_size": 1e-4}))
    lines = lines_of(plots.plot_convergence, run)
    assert lines["gap"][-1, 1] == run.summary.gap == pytest.approx(lines["gap, exact mean"][-1, 1])
    assert lines["gap, Lemmas 3 and 4"][-1, 1] > run.summary.gap
    assert not any("Lemma" in label for label in lines_of(plots.plot_convergence, fast(small())))
    assert list(lines_of(plots.plot_convergence, fast(small({"network.loss": 0.1})))) == [
        "gap",
        "consensus error",
        "worst gap",
    ]


def test_decisions_show_each_agent_the_stable_point_and_the_faults():
    run = fast(small({"faults": [{"kind": "crash", "agents": 2, "at": 5, "until": 9}]}))
    ax = plots.plot_decisions(run, Figure().subplots())
    np.testing.assert_allclose(
        [line.get_ydata()[-1] for line in ax.lines], [*np.ravel(run.summary.theta), 100 / 3]
    )
    assert tuple(ax.collections[0].get_paths()[0].get_extents().intervalx) == (5, 9)


def test_a_crashed_agents_line_is_flat_from_the_crash_to_its_next_update():
    run = fast(small({"faults": [{"kind": "crash", "agents": 2, "at": 5, "until": 20}]}))
    line = lines_of(plots.plot_decisions, run)["agent 2"]
    assert np.ptp(np.interp([4.01, 10, 20.99], *line.T)) == 0 < np.ptp(np.interp([20.99, 21.01], *line.T))


@pytest.mark.parametrize(
    "plot",
    [
        plots.plot_convergence,
        plots.plot_decisions,
        plots.plot_loss,
        plots.plot_accuracy,
        plots.plot_metric,
        plots.plot_messages,
        plots.plot_queues,
        plots.plot_recovery,
    ],
)
def test_every_plot_over_a_run_labels_its_faults(plot):
    crash = {"kind": "crash", "agents": 2, "at": 3, "until": 9}
    run = fast(alike({"population": {"kind": "leaf", "dimension": 2, "ridge": 0.1}, "faults": [crash]}))
    assert "crash of agent 2" in plot(run, Figure().subplots()).get_legend_handles_labels()[1]


def test_messages_show_who_is_down_and_what_came_late():
    changes = {
        "network.delay": {"kind": "exponential", "mean": 2},
        "faults": [{"kind": "crash", "agents": 2, "at": 3, "until": 6}],
    }
    run = fast(small(changes))
    drawn = {
        one.get_label(): one
        for one in plots.plot_messages(run, Figure().subplots(), between=(0, 99)).collections
    }
    assert len(drawn["late"].get_segments()) == run.summary.messages.late > 0
    assert drawn["down"].get_segments()[0].tolist() == [[3, 2], [6, 2]]


def test_the_verdict_warns_when_the_mean_flatters():
    population = {"kind": "leaf", "dimension": 5, "ridge": 0.01}
    together, apart = (
        fast(alike({"population": population, "steps": 2000, "agents.step_size": 0.01, "network.loss": loss}))
        for loss in (0, 1)
    )
    assert "flatters" in apart._repr_html_() and "flatters" not in together._repr_html_()
    assert f"{apart.summary.worst_accuracy:.3f}" in apart._repr_html_()


def test_the_heat_map_marks_diverged_cells(sweep):
    ax = plots.plot_heat_map(sweep, Figure().subplots())
    assert [patch.get_xy() for patch in ax.patches] == [(-0.5, 1.5), (0.5, 1.5)]
    assert ax.images[0].get_array()[0, 0] == pytest.approx(sweep.results["gap"][:3].mean())


def test_a_cell_that_stalls_is_neither_best_nor_worst_by_its_mean():
    arms = {
        "slow": {"agents.step_size": 0.001},
        "fine": {},
        "stalls": {"agents.step_size": 0.3, "faults": [{"kind": "crash", "agents": [*range(6)], "at": 28}]},
    }
    said = str(sw.sweep(small(), arms=arms, workers=1))
    assert re.findall(r"(Best|Worst) by .* 2 cells .*: arm = (\w+)", said) == [
        ("Best", "fine"),
        ("Worst", "slow"),
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"agents.initial": [[1, 2]] * 6}, "The agents then start nearer to each other."),
        ({"network.retries": None}, "The agents then send each message once."),
        ({"network.links.0": None}, ""),
    ],
)
def test_a_remedy_has_the_words_of_its_value_or_none(change, words):
    assert what_it_does(change) == words
