"""A run goes on only with the code, the script and the checkpoints that made its past."""

import io
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from resumed import assert_same, interrupted, resumed
from support import both_engines, fast, small, start_command
from swaynet.engine import reruns
from swaynet.primitives.release import cache_folder


def rule(late_factor, with_layout=True):
    class Late(sw.Rule):
        layout = sw.Layout() if with_layout else None

        def update(self, agent, inbox, gradient, step_size):
            return agent.theta - (late_factor if agent.version > 100 else 1.0) * step_size * gradient

    return Late()


def scenario(late_factor, with_layout=True):
    changes = {"steps": 1000, "agents.step_size": 0.001, "record.events": "off"}
    return small(changes | {"agents.algorithm": rule(late_factor, with_layout)})


@pytest.mark.parametrize("with_layout", [True, False])
def test_code_that_changes_late_in_a_run_is_refused_everywhere(with_layout):
    sw.run(scenario(1.0, with_layout).set({"record.checkpoint_at": [900]}), "run")
    changed = scenario(3.0, with_layout)
    with pytest.raises(sw.InputError, match="other results"):
        sw.resume("run", {"steps": 1100}, scenario=changed)
    with pytest.raises(sw.InputError, match="other results"):
        sw.sweep(changed, {"network.loss": [0.1]}, start="run", at=950, workers=1)
    found = sw.explain("run", scenario=changed)
    assert "other results" in str(found) and found.reruns.count == 0
    assert "other results" in sw.report("run", "page.html", scenario=changed).read_text()


def test_a_change_after_the_last_row_of_an_interrupted_run_is_refused():
    first = interrupted(scenario(1.0).set({"record.per_decade": 1}), "run", 800, "compiled", stride=1)
    assert 101 < first.summary.steps < 166  # the rows are at 100 and 1,000 updates
    with pytest.raises(sw.InputError, match="other results"):
        sw.resume("run", scenario=scenario(3.0))


def test_unchanged_code_goes_on_from_its_checkpoint_without_the_whole_past(monkeypatch):
    fast(scenario(1.0).set({"record.checkpoint_at": [900]}), out="run")
    compare, made = reruns.have_same_past, []
    monkeypatch.setattr(reruns, "have_same_past", lambda *runs: made.append(runs[1]) or compare(*runs))
    longer, used_checkpoint = resumed("run", {"steps": 1100}, scenario=scenario(1.0))
    assert used_checkpoint and [run.summary.steps for run in made] == [21]
    assert longer.summary.theta == fast(scenario(1.0), {"steps": 1100}).summary.theta


def test_code_that_differs_only_in_the_future_goes_on_without_the_old_checkpoint():
    fast(scenario(1.0).set({"steps": 90, "record.checkpoint_at": [80]}), out="run")
    longer, used_checkpoint = resumed("run", {"steps": 1000}, scenario=scenario(3.0).set({"steps": 90}))
    assert not used_checkpoint and longer.summary.theta == fast(scenario(3.0)).summary.theta


class Scheduled(sw.Rule):
    def update(self, agent, inbox, gradient, step_size):
        return agent.theta - np.fromfile("factors.bin")[agent.version // 20] * step_size * gradient


def test_python_code_that_reads_a_changed_file_is_refused():
    np.ones(2).tofile("factors.bin")
    run = sw.run(small({"agents.algorithm": Scheduled()}))
    np.array([1.0, 3.0]).tofile("factors.bin")
    with pytest.raises(sw.InputError, match="other results"):
        sw.resume(run, {"steps": 31})
    assert "other results" in str(sw.explain(run))


def test_a_short_run_with_an_agent_that_is_absent_from_the_start_goes_on():
    absent = {"steps": 20, "faults": [{"kind": "absent", "agents": [2], "at": 0, "until": 25}]}
    own = scenario(1.0).set(absent | {"agents.initial": [1, 2, 3, 4, 5, 6]})
    sw.run(own, "run")
    assert_same(sw.resume("run", {"steps": 40}, scenario=own), sw.run(own.set({"steps": 40})))


class Shifted(sw.Population):
    dimension = 1

    def sample(self, agent, shift, rng):
        return 3 + shift + rng.normal()

    def gradient(self, theta, sample):
        return theta - sample


def test_a_run_replays_with_its_own_scenario_and_a_population_of_the_users():
    own = sw.load({"steps": 5, "population": Shifted(), "agents": {"count": 3, "step_size": 0.1}})
    own = own.set({"population.sensitivity": 0.5})
    run = sw.run(own)
    assert sw.replay(run, scenario=own).agrees and sw.replay(run, scenario=run.scenario).agrees


def outage(sim):
    yield sim.env.timeout(10)
    sim.network.cut(0, 1)
    yield sim.env.timeout(20)
    sim.network.restore(0, 1)


def by_hand(sim):
    sim.advance(10)
    sim.network.cut(0, 1)
    sim.advance(30)
    sim.network.restore(0, 1)


def reacting(sim):
    sim.network.cut(0, 1)
    yield sim.on("update", agent=2, version=30)
    sim.network.restore(0, 1)


def under(setup, given, out=None, signal_at=np.inf):
    def interrupt(_):
        if sim.env.now >= signal_at and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    sent, sim = [], sw.Simulation(given, out, progress=interrupt)
    try:
        if process := setup(sim):
            sim.env.process(process)
        return sim.run()
    except sw.Interrupted as stopped:
        return stopped.run


LONG = small({"steps": 60})


@pytest.mark.parametrize("setup", [outage, by_hand, reacting])
def test_a_script_that_had_not_ended_is_needed_to_go_on(setup, command):
    assert under(setup, LONG, "run", signal_at=20).summary.status == "interrupted"
    result = command("resume", "run", "--out", "more")
    assert result.status == 2 and "setup=" in result.err and not Path("more").exists()
    assert_same(sw.resume("run", setup=setup), under(setup, LONG))


@pytest.mark.parametrize("setup", [outage, by_hand, reacting])
def test_a_script_that_had_ended_is_not(setup):
    assert under(setup, LONG, "run", signal_at=40).summary.status == "interrupted"
    assert sw.resume("run").summary.theta == under(setup, LONG).summary.theta


def test_a_finished_run_whose_script_waits_is_extended_only_with_it():
    short = under(outage, small({"steps": 20}))
    for changes, at in (({"steps": 60}, None), ({"network.loss": 0.5}, 15)):
        with pytest.raises(sw.InputError, match="setup="):
            sw.resume(short, changes, at=at)
    assert_same(sw.resume(short, {"steps": 60}, setup=outage), under(outage, LONG))
    branch = sw.resume(short, {"network.loss": 0.5, "until": 20}, at=15)
    with pytest.raises(sw.InputError, match="setup="):
        sw.resume(branch, {"until": 50})


def test_a_branch_with_a_script_keeps_its_change_when_it_goes_on():
    short = under(outage, small({"steps": 20}))
    sw.resume(short, {"network.loss": 0.5}, at=15, setup=outage, out="branch")
    longer = sw.resume("branch", {"steps": 60}, setup=outage)
    assert longer.changes["call"].to_list() == ["network.cut", "set", "network.restore"]
    assert longer.summary.theta == sw.resume(under(outage, LONG), {"network.loss": 0.5}, at=15).summary.theta


def test_a_run_that_was_shortened_keeps_its_scripts_later_changes():
    whole = under(outage, LONG)
    assert sw.resume(sw.resume(whole, {"steps": 20}), {"steps": 60}).summary.theta == whole.summary.theta


def test_another_script_is_refused():
    run = under(outage, LONG, signal_at=20)
    with pytest.raises(sw.InputError, match=r"setup: .*other results"):
        sw.resume(run, setup=reacting)


@both_engines
def test_a_checkpoint_with_a_forged_index_is_not_used(engine):
    given = small({"steps": 40, "record.checkpoint_at": [20], "network.delay": 3})
    sw.run(given, "run", engine=engine)
    assert resumed("run", {"steps": 50})[1]
    (path,) = Path("run/checkpoints").glob("at-*")
    arrays, file = dict(np.load(path)), io.BytesIO()
    text = arrays["json"].tobytes().replace(b'"values": [-1,', b'"values": [999999999,')
    assert text != arrays["json"].tobytes()
    np.savez(file, **arrays | {"json": np.frombuffer(text, np.uint8)})
    path.write_bytes(file.getvalue() + path.read_bytes()[-32:])
    longer, used_checkpoint = resumed("run", {"steps": 50})
    assert not used_checkpoint and longer.summary.theta == sw.run(given.set({"steps": 50})).summary.theta


def test_a_checkpoint_of_another_installation_is_not_used(tmp_path):
    fast(small({"steps": 40, "record.checkpoint_at": [20]}), out="run")
    other = tmp_path / "cache"
    other.mkdir()
    for compiled in filter(Path.is_dir, cache_folder().iterdir()):
        (other / compiled.name).symlink_to(compiled)
    for name, told in ((cache_folder(), "from the checkpoint"), (other, "another installation")):
        environment = os.environ | {"SWAYNET_CACHE": str(name)}
        assert told in start_command("resume", "run", "--set", "steps=50", env=environment).communicate()[1]
    assert sys.platform == "win32" or (other / "checkpoints.key").stat().st_mode & 0o077 == 0
