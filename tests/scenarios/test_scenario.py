import re
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from support import fast, random_scenario, small
from swaynet.scenarios.assignments import parse_assignment, parse_variation
from swaynet.scenarios.presets import preset_names, preset_text

ENDLESS_CUT = [{"kind": "cut", "edges": [[0, 1]]}]
ALIKE = {"population.mean": 1, "population.sensitivity": 0}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.los": 0.1}, "network.los: unknown key. Did you mean 'loss'"),
        ({"netwrok.loss": 0.1}, "Did you mean 'network'"),
        ({"network.topology": "rign"}, "Did you mean 'ring'"),
        ({"network.delay": {"kind": "exponential", "maen": 1}}, "Did you mean 'mean'"),
        ({"network.delay": {"kind": "uniform", "low": 2, "high": 1}}, "network.delay.high"),
        ({"population.mean": [1, 2]}, "population.mean: 2 values for 6 agents"),
        ({"population.mean": [1, 2, 3, 4, 5, np.nan]}, "population.mean.5"),
        ({"agents.compute_time": [1, 2]}, "agents.compute_time: 2 values"),
        ({"agents.count": True}, "agents.count"),
        ({"agents.count": 2.5}, "agents.count"),
        ({"population.memory": 1}, "population.memory"),
        ({"network.dropout": 20}, "0.2 for 20%"),
        ({"network.weights": 0.6}, "not doubly stochastic"),
        ({"network.weights": {"matrix": np.full((6, 6), 0.2)}}, "not doubly stochastic"),
        ({"network.weights": {"matrix": np.full((6, 6), 1 / 6)}}, "have no edge"),
        ({"network.topology": {"file": "nowhere.gml"}}, "network.topology.file: cannot read"),
        ({"network.topology": {"kind": "grid", "rows": 4}}, "divisor"),
        ({"network.links": [{"sender": 0, "receiver": 3, "loss": 1}]}, "network.links.0: no edge"),
        ({"network.schedule": {"kind": "periodic", "slots": [[[0, 3]]]}}, "network.schedule.slots.0"),
        ({"steps": None}, "no end"),
        ({"agents.mode": "sync", "network.loss": 0.1}, "agents.timeout"),
        ({"agents.mode": "sync", "faults": ENDLESS_CUT}, "agents.timeout"),
        ({"agents.max_staleness": 2, "network.dropout": 0.1}, "agents.timeout"),
        ({"agents.max_staleness": 2, "network.schedule": "matching"}, "agents.timeout"),
        ({"agents.on_missing": "reuse", "faults": ENDLESS_CUT}, "agents.reuse_for"),
        ({"agents.mode": "sync", "faults": [{"kind": "crash", "agents": 0}]}, "agents.timeout"),
        (
            {"network.schedule": "matching", "network.reweight": True, "agents.on_missing": "reuse"},
            "reweight",
        ),
        ({"faults": [{"kind": "crash", "agents": 0, "at": 5, "until": 5}]}, "faults.0.until"),
        ({"agents.algorithm": "lazy"}, "agents.algorithm.every"),
        ({"format_version": 2}, "Upgrade"),
        ({"agents.count": 1_000_001}, "limit of 1,000,000"),
        ({"agents.count": 10_000, "network.topology": "complete", **ALIKE}, "limit of 20,000,000"),
        ({"population.dimension": 10**9}, "limit of 100,000,000"),
        ({"population": {"kind": "leaf"}, "agents.batch": 10**7}, "numbers in a batch is above"),
        ({"until": 1e10}, "9e9"),
        ({"format_version": 2.0}, "Upgrade"),
        ({"population.sensitivity": -1e300}, "limited to 1e30"),
        ({"network.delay": {"kind": "lognormal", "median": 1, "sigma": 1e300}}, "limited to 1e30"),
        ({"steps": None, "until": 10, "agents.compute_time": [1, 1, 0, 1, 1, 1]}, "takes no time"),
        ({"steps": None, "until": 10, "agents.compute_time": 0, "agents.mode": "sync"}, "takes no time"),
        ({"steps": 10**10}, "9e9"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(changes, message):
    with pytest.raises(sw.InputError, match=re.escape(message)):
        sw.run(small(changes), "run")
    assert not Path("run").exists()


def test_set_gives_a_new_scenario_and_indexes_lists():
    base = sw.load("lopsided-loss")
    changed = base.set(
        {"network.links.0.loss": 0.1, "population.mean.5": 0, "agents.step_size.clock": "time"}
    )
    assert [base.get("network.links.0.loss"), changed.get("network.links.0.loss")] == [0.6, 0.1]
    assert changed.get("population.mean") == [4, 6, 8, 12, 14, 0]
    assert changed.get("agents.step_size") == {"a0": 30, "a1": 1000, "clock": "time"}


def test_paths_in_a_file_are_relative_to_it_and_others_to_the_working_directory():
    Path("study").mkdir()
    Path("study/edges.txt").write_text("0 1\n1 2\n")
    Path("edges.txt").write_text("0 1\n")
    Path("study/own.toml").write_text(
        'steps = 1\npopulation.mean = 1\nagents.step_size = 0.1\nnetwork.topology.file = "edges.txt"'
    )
    assert len(fast("study/own.toml").summary.agents) == 3
    assert len(fast("study/own.toml", {"network.topology.file": "edges.txt"}).summary.agents) == 2


@pytest.mark.parametrize("seed", range(15))
def test_the_stored_scenario_runs_to_the_same_result(seed):
    first = fast(random_scenario(seed), out="run").summary
    assert fast("run/scenario.toml").summary == first


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" = ", "  =  ").replace("\n", " \n\n "),
        lambda text: text.replace('"', "'"),
        lambda text: (
            text.replace("[population]", "[Population]")
            .replace('"gaussian"', '"Gaussian"')
            .replace("steps", "STEPS")
        ),
    ],
)
def test_a_scenario_reads_the_same_however_it_is_saved(saved):
    Path("own.toml").write_bytes(saved(preset_text("ring")).encode())
    assert sw.load("own.toml").to_dict() == sw.load("ring").to_dict()


def test_broken_toml_names_its_line():
    Path("own.toml").write_text("steps = 1\nname = ring\n")
    with pytest.raises(sw.InputError, match=r"own.toml.*line 2"):
        sw.load("own.toml")


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_says_what_to_expect(name):
    assert "# Expect:" in preset_text(name) and sw.load(name).get("name") == name


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", 0.1),
        ("sync", "sync"),
        ("[1, 2]", [1, 2]),
        ("True", True),
        ("none", None),
        ("a=b.csv", "a=b.csv"),
        ("{kind=exponential,mean=2}", {"kind": "exponential", "mean": 2}),
    ],
)
def test_values_on_a_command_line(text, value):
    assert parse_assignment(f"key={text}") == ("key", value)


def test_variations_hold_tables_and_ranges():
    assert parse_variation('k=0,{kind="lazy",every=2},[1,2]')[1] == [0, {"kind": "lazy", "every": 2}, [1, 2]]
    assert parse_variation("k=lin:0:0.3:4,log:1:100:3")[1] == [0, 0.1, 0.2, 0.3, 1, 10, 100]


def test_setting_one_entry_of_a_parameter_keeps_the_others():
    class Adam(sw.Rule):
        def __init__(self, betas=(0.9, 0.99), scales=None, limits=None):
            self.betas, self.scales, self.limits = betas, scales, limits

    rule = Adam(scales=np.array([1.0, 2.0]), limits={"low": 0, "high": 1})
    scenario = sw.load("ring").set({"agents.algorithm": rule})
    changes = {"betas.0": 0.5, "scales.1": 3, "limits.high": 2}
    changed = scenario.set({f"agents.algorithm.{key}": value for key, value in changes.items()})
    made = changed.settings.agents.algorithm.model
    assert (made.betas, made.scales.tolist(), made.limits) == ((0.5, 0.99), [1, 3], {"low": 0, "high": 2})
    assert changed.set({"agents.algorithm.betas.1": 0.7}).get("agents.algorithm.betas") == (0.5, 0.7)
    assert scenario.get("agents.algorithm.betas.1") == 0.99 and "0.99" in changed.to_toml()
    assert (rule.betas, rule.scales[1], rule.limits["high"]) == ((0.9, 0.99), 2, 1)
