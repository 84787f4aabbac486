"""The player in Chromium: what it shows at a time is what the log says."""

import re
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import classifier
from support import MEANS, SENSITIVITIES, alike, events, fast, small

HOSTILE = ["</script><script>alert(1)", '"><img src=x>', "<!--", "{{ 7 * 7 }}", "'\\", "\u2028&amp;"]
FAULTS = [
    {"kind": "cut", "edges": [[0, 1]], "at": 20, "until": 22},
    {"kind": "crash", "agents": 3, "at": 50, "until": 60},
    {"kind": "absent", "agents": 5, "at": 80, "until": 90},
]
OVERLAPS = """[...document.querySelectorAll("#player svg")].flatMap(svg => {
  const boxes = [...svg.querySelectorAll("text")].map(one => [one.textContent, one.getBoundingClientRect()]);
  return boxes.flatMap(([one, a], k) => boxes.slice(0, k).filter(([, b]) => a.left + 1 < b.right
    && b.left + 1 < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom)
    .map(([other]) => [one, other])) })"""


def stuck():
    waiting = {"agents.mode": "sync", "agents.timeout": 8.0, "network.delay": 0.25, "network.loss": 0.03}
    return fast(small(waiting | {"steps": None, "until": 100.0, "faults": FAULTS}))


def test_it_plays_and_follows_the_mouse_and_the_keyboard(page):
    page.open(sw.report(stuck(), "page.html", budget=0))
    assert page.text("#clock") == "time 100"
    page.click("#play")
    page.wait_for("+slider.value > 3 && +slider.value < 200")
    page.click("#play")
    paused = page.value("+slider.value")
    assert page.value("new Promise(done => setTimeout(() => done(+slider.value), 300))") == paused
    page.drag("#slider", 0.1, 0.3, 0.5)
    assert page.text("#clock") == "time 50"
    page.press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert page.text("#clock") == "time 51"
    cursor = page.value("+document.querySelector('.cursor').getAttribute('x1')")
    page.drag(".chart", 0.3, 0.9)
    assert (
        page.value("+slider.value") > 160
        and page.value("+document.querySelector('.cursor').getAttribute('x1')") > cursor
    )
    page.click("#slider")
    page.press("Home", " ")
    page.wait_for("+slider.value > 0")
    page.press(" ", "Tab", "ArrowDown")
    assert page.text("#play") == "Play" and page.text(".details").startswith("Agent 0")


def test_what_it_says_of_agents_and_links_is_what_the_log_says(page):
    run, states = stuck(), set()
    page.open(sw.report(run, "page.html", budget=0))
    updates = events(run, "update")
    ended = events(run).filter(pl.col("event").is_in(["deliver", "drop"]), sender=0, receiver=1)
    for time in (5, 21, 25.5, 33, 55, 58, 70.5, 85):
        present = 5 if time == 85 else 6  # an absent agent's population does not count
        target = sum(MEANS[:present]) / (present - sum(SENSITIVITIES[:present]))
        page.value(f"location.hash = 'at={time}'")
        page.wait_for(f"clock.value === 'time {time}'")
        for agent in range(6):
            page.click(f"[data-agent='{agent}']")
            said, own = page.text(".details"), updates.filter(agent=agent)
            last, later = (
                own.filter(pl.col("time") <= time).row(-1, named=True),
                own.filter(pl.col("time") > time),
            )
            following = later.row(0, named=True)
            state = "waiting" if following["time"] - following["waited"] <= time else "computing"
            state = {(3, 55): "down", (3, 58): "down", (5, 85): "absent"}.get((agent, time), state)
            if state in ("down", "absent"):
                assert said.startswith(f"Agent {agent} is {state}, with version {last['version']}.")
            else:
                assert said.startswith(f"Agent {agent} has version {last['version']}.")
                assert ("was waiting" if state == "waiting" else "it was computing") in said
            off = float(re.search(r"It is ([\d.]+)% off", said)[1])
            assert off == pytest.approx(100 * abs(last["theta"][0] - target) / target, rel=0.06)
            states.add(state)
        page.click("[data-link='0']")
        said, message = page.text(".details"), ended.filter(pl.col("time") <= time).row(-1, named=True)
        assert said.startswith("The link 0 → 1 is cut." if time == 21 else "The link 0 → 1.")
        fate = "arrived" if message["event"] == "deliver" else "was"
        assert f"Version {message['version']}, sent at time {message['sent_at']:g}, {fate}" in said
    assert states == {"waiting", "computing", "down", "absent"}


@pytest.mark.parametrize("width", [375, 1280])
def test_names_stay_text_and_no_label_overlaps(page, width):
    lying = [{"kind": "lie", "agents": 2, "attack": "sign-flip"}]
    page.open(
        sw.report(
            fast(small({"network.topology": nx.cycle_graph(HOSTILE), "faults": lying})), "page.html", budget=0
        ),
        width,
    )
    names = page.value("[...document.querySelectorAll('.agent title')].map(title => title.textContent)")
    assert sorted(names) == sorted(HOSTILE)
    assert page.value(OVERLAPS) == [] and "lying" in page.text(".legend")
    assert page.value("document.documentElement.scrollWidth") <= width


def test_two_runs_share_the_slider(page):
    page.open(
        sw.report([fast(small()), fast(small({"steps": 60}))], "page.html", budget=0), place="#at=45&agent=2"
    )
    first, second = page.value("[...document.querySelectorAll('.details')].map(one => one.innerText)")
    assert "had ended at time 30" in first and "has version 45" in second


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: fast(small({"record.events": "off", "faults": FAULTS[:1]})), "no full log"),
        (lambda: fast(alike({"agents.count": 500, "steps": 5})), "worst 100"),
        (lambda: fast(classifier()), "agent's accuracy"),
        (lambda: fast(alike({"agents.step_size": 1e308})), "more than a number can hold"),
        (lambda: fast(alike({"agents.count": 1, "steps": None, "until": 0})), "time"),
        (
            lambda: fast(small({"network.directed": True, "until": "1min", "network.bandwidth": 40})),
            "wait in the queue",
        ),
    ],
)
def test_odd_runs_are_shown_and_say_what_is_lacking(page, make, words):
    Path("page.html").write_text(sw.player(make()), encoding="utf-8")
    page.open(Path("page.html"))
    page.click("[data-agent='0']")
    assert words in page.text("#player")
    page.drag("#slider", 0.5)
    assert page.value(OVERLAPS) == []


def test_a_notebook_gets_the_page_in_a_frame_and_its_size_does_not_grow_with_the_log():
    short, long = (
        sw.player(fast(small({"population.variance": 1, "steps": steps}))) for steps in (2000, 20_000)
    )
    assert np.isclose(len(long), len(short), rtol=0.25) and "<script" not in long._repr_html_()


def set_while_down():
    sim = sw.Simulation(alike({"steps": 100}))
    sim.advance(50)
    sim.agents.crash(1)
    sim.agents.set_theta(1, 500.0)
    return sim.run()


def imported():
    Path("log.csv").write_text("agent,version,time,loss\n1,1,1,\n1,2,2,0.25\n")
    return sw.import_log("log.csv")


ABSENCE = {"kind": "absent", "agents": [1], "at": 10, "lasting": 5}
SHIFT = {"kind": "shift", "at": 20, "mean": 0.1}


@pytest.mark.parametrize(
    ("make", "time", "said", "unsaid"),
    [
        (set_while_down, 80, ["It is 24× off", "agent 1 is down for"], "Absent"),  # (500 - 20) / 20
        (lambda: fast(alike({"record.theta": False, "faults": [SHIFT]})), 1, ["It is 95% off"], "× off"),
        (
            lambda: fast(alike({"steps": 50, "faults": [ABSENCE | {"every": 30}]})),
            0,
            ["is absent for 5"],
            "is down",
        ),
        (
            lambda: fast(alike({"faults": [SHIFT | {"sensitivity": 1.2}]})),
            25,
            ["there is no distance"],
            "It is",
        ),
        (imported, 0, ["Agent 1 has version 1."], "Its loss"),
        (
            lambda: fast(
                alike({"agents.count": 300, "faults": [{"kind": "crash", "agents": [*range(9, 250)]}]})
            ),
            5,
            ["Down, of those shown:"],
            "Down:",
        ),
    ],
)
def test_it_says_nothing_that_is_not_so(page, make, time, said, unsaid):
    Path("page.html").write_text(sw.player(make()), encoding="utf-8")
    page.open(Path("page.html"), place=f"#at={time}&agent=1")
    assert all(words in page.text("#player") for words in said) and unsaid not in page.text("#player")


def test_an_agent_that_joins_with_its_neighbours_mean_is_shown_there(page):
    joining = ABSENCE | {"lasting": 40, "start": "neighbours"}
    run = fast(alike({"steps": 40, "agents.compute_time": 5, "faults": [joining]}))
    page.open(sw.report(run, "page.html", budget=0), place="#at=50&agent=1")
    theta = events(run, "update").filter(pl.col("agent").is_in([0, 2]), time=45)["theta"].explode().mean()
    assert f"It is {100 * (20 - theta) / 20:.3g}% off" in page.text(".details")
