"""What a visitor of a report wants to do, on a narrow and a wide screen, by mouse and by keyboard."""

import functools
import re
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import classifier
from support import alike, events, public_data, small
from swaynet.agents.populations import scorer

SYNC = {"agents.mode": "sync", "steps": None}
SLOW_LINK = SYNC | {"agents.count": 8, "until": 100, "network.delay": 0.1}
SLOW_LINK["network.links"] = [{"sender": 2, "receiver": 3, "delay": 5}]
LONG = {"steps": 2000}


def cut(edge, at, **more):
    return {"kind": "cut", "edges": [edge], "at": at, **more}


def crash(agent, at, **more):
    return {"kind": "crash", "agents": [agent], "at": at, **more}


def geant():
    topology = {"file": public_data("topology-zoo/Geant2012.gml")}
    return alike({"agents.count": None, "network.topology": topology, "faults": [cut(["NL", "BE"], 10)]})


def crowded():
    faults = [cut([27, 28], 10), crash(35, 10)]
    graph = nx.relabel_nodes(nx.grid_2d_graph(8, 8), lambda node: f"site {8 * node[0] + node[1]}")
    return alike({"agents.count": None, "network.topology": graph, "faults": faults})


SCENARIOS = {
    "slow link": lambda: alike(SLOW_LINK),
    "stuck": lambda: alike(
        SYNC | {"until": 60, "agents.timeout": 99, "faults": [cut([0, 1], 10), crash(0, 30, until=40)]}
    ),
    "shift": lambda: alike({"steps": 1000, "faults": [{"kind": "shift", "at": 500, "mean": 30}]}),
    "unstable": lambda: alike(LONG | {"population.sensitivity": 1.5}),
    "too large a step": lambda: alike({"steps": 200, "agents.step_size": 5, "record.events": "off"}),
    "lie": lambda: alike(
        {
            "steps": 200,
            "faults": [{"kind": "lie", "agents": 2, "attack": "sign-flip", "at": 100, "until": 150}],
        }
    ),
    "faults": lambda: alike(
        LONG
        | {
            "faults": [
                *(cut([k % 5, k % 5 + 1], 100.25 * k, lasting=1) for k in range(1, 12)),
                crash(3, 502, until=509),
            ]
        }
    ),
    "one long wait": lambda: alike(
        {"agents.mode": "sync", "steps": 3000, "faults": [crash(2, 3.5, until=9)], "agents.timeout": 4}
    ),
    "backbone": lambda: sw.load("backbone").set({"network.uplink": "2 Gbit/s", "until": "15 min"}),
    "geant": geant,
    "crowded": crowded,
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    @functools.cache
    def run_and_page(name):
        run = sw.run(SCENARIOS[name](), (folder := tmp_path_factory.mktemp("it's a run")) / "run")
        (folder / "page.html").write_text(sw.player(run), encoding="utf-8")
        return run, folder / "page.html"

    return run_and_page


@pytest.fixture
def visit(made, visitor):
    def visit(name, place=""):
        run, path = made(name)
        visitor.open(path, place)
        return run

    return visit


def test_the_chain_is_that_of_why_and_its_command_works_when_pasted(visit, visitor, command):
    run = visit("slow link")
    visitor.go_to(40, 100)
    visitor.choose(5)
    answer = sw.why(run, 5, 40)
    assert visitor.texts(".why") == answer.lines and (answer.root.kind, answer.root.sender) == ("delay", "2")
    visitor.activate(".copy")
    assert visitor.text(".copy") == "Copied"
    program, *arguments = shlex.split(visitor.page.value("getSelection().toString()"))
    assert (program, command(*arguments).out.splitlines()) == ("swaynet", answer.lines)


@pytest.mark.parametrize(("agent", "peer"), [(0, 1), (1, 0)])
def test_a_wait_that_ends_in_a_crash_or_with_the_run_is_a_wait(visit, visitor, agent, peer):
    run = visit("stuck")
    visitor.go_to(20, run.summary.time)
    visitor.choose(agent)
    first, second = visitor.texts(".why")[:2]
    assert f"agent {agent} was waiting" in first and f"from {peer}," in second


def test_distances_are_to_the_point_of_that_time(visit, visitor):
    run = visit("shift")
    visitor.go_to(480, 1000)
    visitor.choose(1)
    assert (
        float(re.search(r"It is (\S+)% off the stable point of that time", visitor.text(".details"))[1])
        < 0.01
    )
    visitor.follow("the shift")
    visitor.choose(1)
    assert "It is 63.3% off" in visitor.text(".details")  # its step at 500 has taken it from 20 to 22
    assert run.summary.stable_point == [60]


@pytest.mark.parametrize("name", ["unstable", "too large a step"])
def test_a_run_that_diverges_is_seen_to_blow_up(visit, visitor, name):
    assert visit(name).summary.status == "diverged"
    visitor.choose(0)
    assert visitor.attribute("[data-agent='0']", "fill") == "rgb(143,29,20)"
    assert re.search(r"\de1[012]", visitor.text(".standing")) and "no decision" not in visitor.text("#player")
    heights = [float(point.split(",")[1]) for point in visitor.attribute(".curve", "d")[1:].split("L")]
    assert heights[0] - heights[-1] > 90


def test_a_liar_is_marked_while_it_lies(visit, visitor):
    visit("lie")
    for time, lies in ((99, False), (100, True), (149, True), (150, False)):
        visitor.go_to(time, 200)
        assert bool(visitor.attribute(".signs", "d")) == ("Lying: 2." in visitor.text(".at-fault")) == lies


def test_each_fault_has_a_band_and_an_entry_that_goes_to_its_time_and_place(visit, visitor):
    visit("faults")
    assert len(visitor.texts(".band")) == len(visitor.texts(".marks button")) == 12
    visitor.follow("the crash")
    assert visitor.text("#clock") == "time 502" and visitor.text(".subject").startswith("Agent 3 is down")
    visitor.follow("time 1,102.75")
    assert visitor.text(".subject") == "The link 1 → 2 is cut."


def test_a_long_wait_is_shown_at_its_own_time_also_during_play(visit, visitor):
    run = visit("one long wait")
    visitor.activate("#play")
    entry = visitor.follow("waits for 4")
    time, agent = re.match(r"time (\S+): agent (\d)", visitor.text(entry)).groups()
    assert (
        visitor.page.value("new Promise(done => setTimeout(() => done(clock.value), 200))") == f"time {time}"
    )
    assert visitor.texts(".why") == sw.why(run, agent, time).lines and sw.why(run, agent, time).chain
    assert visitor.has_focus(entry) and visitor.text("#play") == "Play"


def test_each_agents_score_changes_over_time_and_a_seldom_one_is_points(visitor, monkeypatch):
    monkeypatch.setattr(scorer, "COSTLY", 1)
    run = sw.run(classifier({"steps": 100}))
    Path("page.html").write_text(sw.player(run), encoding="utf-8")
    visitor.open("page.html")
    visitor.choose(1)
    last = visitor.attribute("[data-agent='1']", "fill")
    assert f"accuracy is {100 * run.agents['accuracy'][1]:.3g}%." in visitor.text(".details")
    visitor.go_to(0, 100)
    first = run.agent_metrics.filter(agent=1).drop_nulls("accuracy")["accuracy"]
    assert f"accuracy is {100 * first[0]:.3g}%." in visitor.text(".details")
    assert visitor.attribute("[data-agent='1']", "fill") != last
    assert len(visitor.texts(".chart circle[fill='#7b3294']")) == len(first) < 10


@pytest.mark.parametrize(("name", "ends"), [("geant", ["NL", "BE"]), ("crowded", ["site 27", "site 28"])])
def test_in_a_crowded_graph_a_cut_is_named_and_can_be_chosen(visit, visitor, name, ends):
    visit(name)
    assert {*ends} <= {*visitor.texts(".graph text")} and f"Cut: {ends[0]}–{ends[1]}." in visitor.text(
        ".at-fault"
    )
    if hasattr(visitor, "reach"):
        visitor.follow("the cut")
    else:
        visitor.activate(".signs")
    assert re.fullmatch(
        rf"The link ({'|'.join(ends)}) → ({'|'.join(ends)}) is cut.", visitor.text(".subject")
    )


def test_the_graph_zooms_and_moves_and_then_names_all_in_sight(visit, visitor):
    visit("crowded")

    def places():
        return np.array([float(visitor.attribute(f"[data-agent='{k}']", "x")) for k in (0, 7, 56, 63)])

    before = places()
    visitor.zoom_in_and_move_right()
    assert np.ptp(places()) == pytest.approx(1.6 * np.ptp(before), rel=0.01)
    assert places().mean() > before.mean() + 20
    visitor.follow("the crash")
    visitor.activate(".zoom button")
    visitor.activate(".zoom button")
    in_sight = """[...document.querySelectorAll('.agent')].filter(one => [one.x, one.y].every(
        (place, k) => place.baseVal.value > 30 && place.baseVal.value < one.ownerSVGElement[
        k ? 'clientHeight' : 'clientWidth'] - 50)).map(one => one.textContent)"""
    assert "site 35" in (names := visitor.page.value(in_sight)) and {*names} <= {
        *visitor.texts(".graph text")
    }


def test_the_address_follows_the_view_and_the_view_the_address(visit, visitor):
    visit("slow link")
    visitor.go_to(40, 100)
    visitor.choose(5)
    visitor.page.wait_for("location.hash === '#at=40&agent=5'")
    said = visitor.text(".details")
    visitor.page.value("location.hash = 'at=20&link=2&to=3'")
    visitor.page.wait_for("clock.value === 'time 20'")
    assert visitor.text(".subject") == "The link 2 → 3."
    visit("slow link", "#at=40&agent=5")
    assert visitor.text(".details") == said


def test_ports_and_cables_show_their_load(visit, visitor):
    run = visit("backbone")
    loads = dict(run.pipes.select("name", "load").rows())
    visitor.choose(4)
    port = visitor.text(".pipe")
    assert float(re.search(r"load of (\S+)%", port)[1]) == pytest.approx(
        100 * loads["uplink of agent 4"], 0.05
    )
    visitor.follow("the cut of the cable")
    assert visitor.texts(".subject") == ["The cable Frankfurt → Vienna is cut."]
    assert f"mean load of {100 * loads['cable Frankfurt→Vienna']:.3g}%" in visitor.text(".pipe")
    assert "Geneva" in visitor.texts(".graph text") and visitor.text("#clock") == "10 min"


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder, runs = tmp_path_factory.mktemp("pair"), []
    for last in (1, 2):
        (folder / "edges.csv").write_text(f"0,1\n1,2\n2,3\n3,{last - 1}\n")
        changes = {"agents.count": None, "network.topology": {"file": str(folder / "edges.csv")}}
        delays = {"kind": "empirical", "values": [0.125] * 100 + [last]}
        runs.append(sw.run(alike(changes | {"network.delay": delays})))
    return sw.report(runs, folder / "page.html", budget=0)


def test_a_comparison_leads_with_all_that_differs_and_an_agent_is_chosen_once(visitor, comparison):
    visitor.open(comparison)
    rows = {row.split("\t")[0]: row.split("\t")[1:] for row in visitor.text("section tbody").splitlines()}
    assert [*rows] == ["network.delay.values", "the content of network.topology.file"]
    assert [cell[-9:] for cell in rows["network.delay.values"]] == ["0.125, 1]", "0.125, 2]"]
    assert visitor.page.value("document.querySelector('table').getBoundingClientRect().top") < 200
    visitor.choose(2)
    assert visitor.texts(".subject") == ["Agent 2 has version 30."] * 2


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a study")
    arms = {"calm": {}, "deaf": {"network.links": [{"receiver": [3, 4, 5], "loss": 0.8}]}}
    scenario = small({"steps": 300, "population.variance": 1, "population.sensitivity": 0.5})
    sweep = sw.sweep(
        scenario, {"agents.step_size": [0.001, 0.05]}, arms=arms, seeds=2, workers=1, out=folder / "s"
    )
    return sweep, sw.report(sweep, folder / "page.html")


def test_a_sweep_names_its_best_and_worst_cell_and_leads_to_each_run(visitor, study, command):
    sweep, path = study
    visitor.open(path)
    means = sweep.results.group_by("arm", "agents.step_size").agg(pl.col("gap").mean()).sort("gap")
    best, worst = (f"arm = {arm}, agents.step_size = {step}" for arm, step, *_ in means[[0, -1]].rows())
    assert f"Best by the mean gap: {best}," in visitor.text(".callout") and "network.links" in visitor.text(
        "section"
    )
    assert f"Worst by the mean gap: {worst}," in visitor.text(".callout")
    assert {*re.findall(r"--out (\w+)", " ".join(visitor.texts(".command")))} == {*sweep.results["run"]}
    visitor.activate(".fold summary")
    visitor.activate(".fold .copy")
    pasted = shlex.split(visitor.page.value("getSelection().toString()"))
    assert best in visitor.text(".fold summary") and command(*pasted[1:], "--budget", 0).status == 0
    assert sw.open_run(pasted[2]).scenario.get("agents.step_size") == 0.05 and Path(pasted[-1]).exists()


def test_a_remedy_says_what_it_does_and_the_table_what_its_numbers_are(page):
    page.open(sw.report(sw.run("lopsided-loss"), "page.html", budget=60))
    said = page.text(".callout")
    assert "on_missing=reuse\n\nThe agents then mix with a silent neighbour's last value." in said
    assert "error is the running agents' mean squared distance" in said and "worst_gap is the largest" in said


def test_the_clock_shows_round_times(page):
    run = sw.run(alike({"steps": 50, "agents.compute_time": {"kind": "exponential", "mean": 1}}))
    page.open(sw.report(run, "page.html", budget=0))
    shown = page.value(
        "[...Array(+slider.max + 1).keys()].map(k => (slider.value = k, slider.oninput(), clock.value))"
    )
    assert shown[:3] == ["time 0", "time 0.5", "time 1"] and shown[-1] == f"time {run.summary.time:.4g}"
    assert events(run)["time"][-1] == run.summary.time != round(run.summary.time, 2)


LAW = {"kind": "exponential", "mean": 0.7}
ROUGH = {"steps": None, "until": 60, "network.delay": LAW, "network.loss": 0.08, "agents.timeout": 4}
ROUGH["faults"] = [crash(2, 11.5, lasting=9), crash(4, 47)]
EVERY_ANSWER = """[...Array(+slider.max + 1).keys()].filter(k => k % 5 === 0).flatMap(k => {
  slider.value = k;
  slider.oninput();
  return [...subject.options].filter(one => one.text.startsWith("agent")).map(one => {
    subject.value = one.value;
    subject.onchange();
    return [one.text.slice(6), clock.value.slice(5), [...document.querySelectorAll(".why")].map(
      line => line.textContent)];
  }) })"""


@pytest.mark.parametrize(
    ("changes", "roots"),
    [
        ({"agents.mode": "sync"}, {"delay", "drop", "down"}),
        ({"agents.max_staleness": 1, "network.bandwidth": 50}, {"queue", "down"}),
        ({"agents.mode": "sync", "agents.timeout": 99}, {"drop"}),
        ({"agents.algorithm": {"kind": "fedavg", "local_steps": 2}}, {"drop", "down", "computing"}),
    ],
)
def test_every_agents_chain_and_root_are_those_of_why_at_many_moments(page, changes, roots):
    run = sw.run(small(ROUGH | changes))
    Path("page.html").write_text(sw.player(run), encoding="utf-8")
    page.open(Path("page.html"))
    shown = page.value(EVERY_ANSWER)
    answers = [sw.why(run, agent, time) for agent, time, _ in shown]
    assert len(answers) > 100 and [one.lines for one in answers] == [lines for *_, lines in shown]
    assert roots <= {one.root.kind for one in answers}
