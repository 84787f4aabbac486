"""A sweep resumes only with the code, the closed-over values and the globals that made its runs."""

import functools
import importlib
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from support import ROOT, small
from swaynet.primitives.code_digest import read_code

SCENARIO = small({"steps": 10})
RULE = """
import numpy as np, swaynet as sw
SCALE = 1.0
def pull(agent, inbox):
    return sum(one.weight * (one.payload - agent.theta) for one in inbox)
class Base(sw.Rule):
    damping = 1.0
    def step(self, gradient):
        return SCALE * self.damping * self.shape(gradient)
class Shaped(Base):
    def __init__(self, shape=np.tanh, rate=1):
        self.shape, self.rate = shape, rate
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + pull(agent, inbox) - step_size * self.step(gradient)
"""


def defined(source, **names):
    exec(source, names)
    return names


def cut_at(when):
    def setup(sim):
        yield sim.env.timeout(float(np.sum(when)))
        sim.network.cut(0, 1)

    return setup


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("sweep").glob("runs/*/summary.json")}


def study(vary=None, seeds=1, scenario=SCENARIO, **options):
    return sw.sweep(scenario, vary, seeds, "sweep", **{"workers": 1, **options})


@pytest.mark.parametrize(
    "made",
    [
        lambda value: cut_at([value]),
        lambda value: cut_at(np.r_[np.zeros(5000), value, np.zeros(5000)]),
        lambda value: defined("def f(sim): sim.advance(AT['cut'])", AT={"cut": value})["f"],
        lambda value: defined("def g(): return AT\ndef f(sim): sim.advance(g())", AT=value)["f"],
        lambda value: defined("def f(sim): [sim.advance(AT) for _ in 'a']", AT=value)["f"],
        lambda value: defined(f"def f(sim, at={value}): sim.advance(at)")["f"],
        lambda value: functools.partial(lambda at, sim: sim.advance(at[0]), (value,)),
        lambda value: (
            defined("class C:\n at = AT\n def f(self, sim): sim.advance(self.at)", AT=value)["C"]().f
        ),
        lambda value: defined(
            "import functools\n@functools.cache\ndef g(): return AT\ndef f(sim): sim.advance(g())", AT=value
        )["f"],
    ],
)
def test_a_setup_counts_with_all_that_it_reaches(made):
    study(setup=made(2))
    before = stamps()
    assert len(study(seeds=2, setup=made(2)).results) == 2 and before.items() < stamps().items()
    for other in (made(3), None):
        with pytest.raises(sw.InputError, match="your code for setup"):
            study(setup=other)


@pytest.mark.parametrize("varied", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 1.0", "SCALE = 2.0"),
        ("damping = 1.0", "damping = 2.0"),
        ("one.weight *", "0.1 *"),
        ("tanh", "sign"),
    ],
)
def test_an_edited_rule_is_refused(old, new, varied):
    def with_rule(source):
        rule = defined(source, __name__="mine")["Shaped"]()
        return (
            study({"agents.algorithm": [rule]})
            if varied
            else study(scenario=SCENARIO.set({"agents.algorithm": rule}))
        )

    with_rule(RULE)
    before = stamps()
    with_rule("# A remark, which moves every line.\n" + RULE)
    with pytest.raises(sw.InputError, match="your code for"):
        with_rule(RULE.replace(old, new))
    assert stamps() == before


def test_an_edited_class_does_not_join_its_old_runs_under_new_parameters():
    study({"agents.algorithm": [defined(RULE)["Shaped"](rate=1)]})
    assert len(study({"agents.algorithm": [defined(RULE)["Shaped"](rate=2)]}).results) == 2
    with pytest.raises(sw.InputError, match="the class Shaped"):
        study({"agents.algorithm": [defined(RULE.replace("one.weight", "0.1"))["Shaped"](rate=3)]})


@pytest.mark.parametrize("shapes", [(np.tanh, np.sign), (lambda x: x, lambda x: x / 2)])
def test_instances_that_differ_only_in_a_function_are_two_cells(shapes):
    one, other = (defined(RULE)["Shaped"](shape) for shape in shapes)
    results = study({"agents.algorithm": [one, other, one]}).results
    alone = [sw.run(SCENARIO.set({"agents.algorithm": rule})).summary.gap for rule in (one, other)]
    assert results["gap"].to_list() == alone and results["agents.algorithm"].n_unique() == 2
    for again in ([other, one], [other]):
        assert study({"agents.algorithm": again}).results.equals(results)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("def f(sim): LOCK.locked()", "a lock"), ("def f(sim): globals()['LOCK']", r"globals\(\)")],
)
def test_code_that_cannot_be_compared_runs_but_does_not_resume(source, reason):
    setup = defined(source, LOCK=threading.Lock())["f"]
    assert study(setup=setup).results["status"][0] == "finished"
    with pytest.raises(sw.InputError, match=f"may have run other code.*{reason}"):
        study(setup=setup)


def test_a_value_in_a_module_of_the_users_counts_and_reaches_the_workers(monkeypatch, tmp_path):
    Path("my_settings.py").write_text("LIMIT = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    settings = importlib.import_module("my_settings")
    settings.LIMIT = 2
    try:
        setup = defined("def f(sim): return {'limit': settings.LIMIT}", settings=settings)["f"]
        importing = defined("def f(sim):\n from my_settings import LIMIT")["f"]
        assert study(seeds=2, setup=setup, workers=2).results["limit"].to_list() == [2, 2]
        before, settings.LIMIT = read_code(importing).digest, 3
        assert read_code(importing).digest != before
        with pytest.raises(sw.InputError, match="your code"):
            study(setup=setup)
    finally:
        del sys.modules["my_settings"]


def test_a_digest_holds_in_another_process_and_after_use():
    source = (
        "import re, pathlib\nHELD = {'a', 'b', 'c'}, re.compile('x'), pathlib.Path('p')\nf = lambda: HELD"
    )
    script = f"from swaynet.primitives.code_digest import read_code\n{source}\nprint(read_code(f).digest)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT, check=True
    )
    assert printed.stdout.strip() == read_code(defined(source)["f"]).digest
    graph = nx.path_graph(3)
    before = read_code(graph).digest
    assert len(graph.edges) == 2 and read_code(graph).digest == before != read_code(nx.path_graph(4)).digest


def test_keys_that_are_newer_than_a_sweep_take_their_defaults():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    marker, stored = json.loads(Path("sweep/sweep.json").read_text()), Path("sweep/scenario.toml")
    del marker["fingerprint"]["agents.batch"]
    Path("sweep/sweep.json").write_text(json.dumps(marker))
    stored.write_text(stored.read_text().replace("batch = 1\n", ""))
    scenario, before = sw.load("scenario.toml"), stamps()
    with pytest.raises(sw.InputError, match=r"differs in agents\.batch"):
        study({"network.loss": [0]}, scenario=scenario.set({"agents.batch": 2}))
    results = study({"network.loss": [0, 0.3, 0.5]}, scenario=scenario, goal="bits<=1e9").results
    assert before.items() < stamps().items() and results["goal_met"].to_list() == [None, None, True]


def test_an_edited_copy_of_the_scenario_does_not_pass_for_the_original():
    study()
    stored = Path("sweep/scenario.toml")
    stored.write_text(stored.read_text().replace("steps = 10", "steps = 11"))
    with pytest.raises(sw.InputError, match="differs in steps"):
        study(scenario=sw.load(stored))


def test_a_sweep_of_format_1_with_code_cannot_be_vouched_for():
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)
    marker = Path("sweep/sweep.json")
    marker.write_text(marker.read_text().replace('"your code": []', '"your code": ["0123456789abcdef"]'))
    with pytest.raises(sw.InputError, match="kept no record"):
        study({"network.loss": [0]}, scenario=sw.load("scenario.toml"), setup=cut_at(1))
    assert len(sw.open_sweep("sweep").metrics) > 2
