"""A resumed run equals the unbroken one, whether a checkpoint serves or not."""

import shutil
import zipfile

import numpy as np
import pytest

import swaynet as sw
from classifying import classifier, large, pytorch
from resumed import assert_same, interrupted, resumed
from rough import rough_scenario
from support import ENGINES, ROOT, alike, random_scenario, small
from swaynet.agents.populations import scorer
from swaynet.engine.checkpoints import saving
from swaynet.engine.control import session
from swaynet.records.checkpoints import checkpoint_bytes, read_checkpoint

NOISY = {"population.variance": 4, "network.loss": 0.2, "network.delay": {"kind": "exponential", "mean": 2}}
LIES = {
    "faults": [
        {"kind": "lie", "agents": [1], "attack": {"kind": "noise", "deviation": 2}},
        {"kind": "lie", "agents": [1, 3], "attack": "sign-flip", "at": 2, "until": 9, "every": 10},
    ],
    "agents.on_missing": "reuse",
}


class Escalating(sw.Attack):
    def __init__(self):
        self.calls = np.zeros(1)

    def forge(self, lie):
        self.calls[0] += 1
        return lie.mean + self.calls[0] * lie.rng.random()


class Tightening(sw.Defence):
    def __init__(self):
        self.radius = np.array([5.0])

    def pull(self, heard):
        self.radius[0] *= 0.98
        return np.clip(heard.differences, -self.radius[0], self.radius[0]).sum(axis=0) / 3


class Remembering(sw.Rule):
    layout = sw.Layout(agent={"velocity": sw.VECTOR})

    def __init__(self):
        self.calls = np.zeros(1)

    def update(self, agent, inbox, gradient, step_size):
        self.calls[0] += 1
        agent.velocity = 0.5 * agent.velocity + gradient + agent.rng.normal() / self.calls[0]
        return agent.theta + inbox.pull() - step_size * agent.velocity


class Drifting(sw.Population):
    """It keeps a Python list, which no checkpoint could hold."""

    dimension = 1

    def __init__(self):
        self.seen = []

    def sample(self, agent, shift, rng):
        self.seen = [*self.seen[-2:], rng.random()]
        return shift + sum(self.seen)

    def stable_point(self):
        return [1.5]

    def gradient(self, theta, sample):
        return theta - sample


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_random_run_that_is_stopped_anywhere_goes_on_to_the_same_bits():
    used = []
    for seed in range(45):
        rng = np.random.default_rng(seed)
        scenario = (rough_scenario if seed % 3 else random_scenario)(seed)
        scenario = scenario.set({"record.every": 2.0 if seed % 2 else None})
        first, second = rng.choice(ENGINES, 2).tolist()
        cut = interrupted(scenario, f"run-{seed}", int(rng.integers(60)), first)
        new, from_a_checkpoint = resumed(cut.path, engine=second)
        assert_same(sw.run(scenario, engine=first), new, in_order=first == second)
        assert from_a_checkpoint or cut.summary.status != "interrupted"
        used.append(from_a_checkpoint)
    assert sum(used) >= 40


def test_a_random_run_is_made_longer_from_a_checkpoint_only_if_its_end_had_not_shown():
    used = []
    for seed in range(100, 130):
        scenario, engine = rough_scenario(seed), ENGINES[seed % 2]
        scenario = scenario.set({"record.checkpoint_at": [6, 17, 22, 23.9]})
        longer = {"steps": 31} if scenario.get("steps") else {"until": 37.0}
        new, from_a_checkpoint = resumed(sw.run(scenario, engine=engine), longer)
        assert_same(sw.run(scenario.set(longer | {"record.checkpoint_at": None}), engine=engine), new)
        used.append(from_a_checkpoint)
    assert sum(used) >= 15


def with_batch_normalisation():
    nn = pytorch().nn
    module = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.ReLU(), nn.Linear(8, 3))
    return classifier({"population.hidden": None, "population.module": module})


MODELS = {
    "layers": lambda: classifier({"population.sensitivity": 0.2}),
    "large": lambda: large({"network.delay": 2.5, "agents.algorithm": "robust-tracking"}),
    "shared messages": lambda: large({"network.delay": {"kind": "exponential", "mean": 6}}),
    "module": with_batch_normalisation,
    "logistic": lambda: sw.load("leaf").set({"steps": 30, "agents.count": 4}),
    "probing": lambda: sw.load("pricing").set({"steps": 30}),
    "all, with memory": lambda: alike(NOISY | {"population.influence": "all", "population.memory": 0.5}),
    "diffusion": lambda: small(NOISY | {"agents.algorithm": "diffusion"}),
    "a user's rule": lambda: small(NOISY | {"agents.algorithm": Remembering()}),
    "lies": lambda: small(NOISY | LIES | {"agents.defence": {"kind": "ios", "liars": 1}}),
    "lies in shared messages": lambda: large(LIES | {"agents.defence": "median", "network.delay": 2.5}),
    "a user's attack and defence": lambda: small(
        NOISY | LIES | {"faults.0.attack": Escalating(), "agents.defence": Tightening()}
    ),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MODELS)
def test_every_population_and_rule_goes_on_from_a_checkpoint(name, engine):
    scenario = MODELS[name]()
    assert interrupted(scenario, "run", 25, engine).summary.status == "interrupted"
    new, from_a_checkpoint = resumed("run", out="new", scenario=scenario)
    assert from_a_checkpoint
    assert_same(sw.run(scenario, engine=engine), new)


def test_the_wall_clock_does_not_decide_when_costly_scores_are_taken(monkeypatch):
    monkeypatch.setattr(scorer, "COSTLY", 1)
    expected = sw.run(classifier({"steps": 100}))
    monkeypatch.setattr(session, "FLUSH_SECONDS", 0)
    assert_same(expected, sw.run(classifier({"steps": 100}), "run"))


def test_code_that_runs_as_python_begins_again_and_must_be_the_same():
    scenario = sw.load(
        {
            "steps": 400,
            "population": {"kind": "custom", "model": Drifting()},
            "agents": {"count": 3, "step_size": 0.1},
        }
    )
    interrupted(scenario, "run", 400)
    new, from_a_checkpoint = resumed("run", scenario=scenario)
    assert not from_a_checkpoint
    assert_same(sw.run(scenario), new)
    with pytest.raises(sw.InputError, match="scenario="):
        sw.resume("run")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(sw.InputError, match="gives other results"):
        patch.setattr(Drifting, "gradient", lambda self, theta, sample: theta - 2 * sample)
        sw.resume("run", scenario=scenario)


def test_a_run_that_is_killed_goes_on_from_its_last_timed_checkpoint(tmp_path):
    scenario = small(NOISY | {"steps": 3000, "record.checkpoint": 1e-6})

    def copy_as_a_kill_would_leave_it(share):
        if share > 0.6 and not (tmp_path / "killed").exists():
            shutil.copytree("run", "killed")

    whole = sw.run(scenario, "run", progress=copy_as_a_kill_would_leave_it)
    assert sw.open_run("killed").summary.status == "incomplete"
    before = files_of(tmp_path / "killed")
    new, from_a_checkpoint = resumed("killed", out="new")
    assert from_a_checkpoint and files_of(tmp_path / "killed") == before
    assert_same(whole, new)


def test_a_long_run_keeps_a_checkpoint_from_near_its_end_and_a_short_one_none(tmp_path, monkeypatch):
    scenario = small(NOISY | {"steps": 4000, "record.events": "off"})
    sw.run(scenario.set({"steps": 10}), "short")
    assert not (tmp_path / "short/checkpoints").exists()
    monkeypatch.setattr(saving, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(saving, "_RUNNING_PER_SAVING", 1e-9)
    notes = []
    new = sw.resume(sw.run(scenario, "long"), {"steps": 4100}, on_note=notes.append)
    assert float(notes[-1].rstrip(".").split()[-1]) >= 3800
    assert_same(sw.run(scenario.set({"steps": 4100})), new)


@pytest.mark.parametrize("harm", ["cut", "flipped", "empty", "pickled", "missing"])
def test_a_damaged_checkpoint_costs_a_note(tmp_path, harm):
    interrupted(small(NOISY), "run", 40)
    file = tmp_path / "run/checkpoints/newest.npz"
    data = file.read_bytes()
    middle = len(data) // 2
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    file.write_bytes({"cut": data[:middle], "flipped": flipped}.get(harm, b""))
    if harm == "pickled":
        np.savez(file, json=np.array([Exploding()], object))
    if harm == "missing":
        file.unlink()
    notes = []
    assert_same(sw.run(small(NOISY)), sw.resume("run", on_note=notes.append))
    assert any("newest.npz is damaged" in note for note in notes) == (harm != "missing")
    assert "from time 0" in notes[-1]


class Exploding:
    def __reduce__(self):
        return pytest.fail, ("a checkpoint was unpickled",)


def test_another_runs_checkpoint_is_not_used(tmp_path):
    for seed in (0, 1):
        interrupted(small(NOISY | {"seed": seed}), f"run-{seed}", 40)
    shutil.copy(tmp_path / "run-1/checkpoints/newest.npz", tmp_path / "run-0/checkpoints/newest.npz")
    new, from_a_checkpoint = resumed("run-0")
    assert not from_a_checkpoint
    assert_same(sw.run(small(NOISY)), new)


def test_a_checkpoints_file_keeps_every_bit(tmp_path):
    rows = np.zeros((5, 100), np.float32)
    rows[1], rows[3, 7] = np.nan, -0.0
    state = {
        "rows": rows,
        "few": np.array([-0.0, np.inf, 0.1]),
        "counts": {3: 1, "$array": 2},
        "zeros": rows[0],
    }
    (tmp_path / "file").write_bytes(data := checkpoint_bytes(state))
    found = read_checkpoint(data)
    assert found["counts"] == state["counts"]
    for name in ("rows", "few", "zeros"):
        assert (found[name].tobytes(), found[name].shape) == (state[name].tobytes(), state[name].shape)
    assert all(name.endswith(".npy") for name in zipfile.ZipFile(tmp_path / "file").namelist())


def stored_runs():
    folders = [path.parent for path in sorted((ROOT / "tests/stored").glob("format-*/*/summary.json"))]
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}/{path.name}")


@stored_runs()
def test_a_run_of_any_stored_format_is_resumed_or_refused_with_a_reason(folder):
    stored = sw.open_run(folder)
    if stored.changes is None or stored.lacks_code or sw.replay(folder).model_changes:
        with pytest.raises(sw.InputError, match=r"format 1 kept none of its changes|scenario=|that are down"):
            sw.resume(folder)
        return
    new = sw.resume(folder, out="new")
    assert new.summary.status != "interrupted" and new.summary.updates >= stored.summary.updates
    if stored.summary.status == "finished":
        assert np.array(new.summary.theta) == pytest.approx(np.array(stored.summary.theta), rel=1e-6)


def test_the_commands_say_how_to_go_on(command, tmp_path):
    interrupted(small(NOISY), "my run", 40)
    refusal = command("run", "ring", "--out", "my run")
    assert refusal.status == 2 and "swaynet resume 'my run'" in refusal.err
    result = command("resume", "my run", "--out", "whole", "--set", "steps=40", "--json")
    assert (result.status, result.json["updates"]) == (0, 240) and "from the checkpoint" in result.err
    assert command("run", "ring", "--set", "steps=2", "--out", "my run", "--force").status == 0
    assert not (tmp_path / "my run/checkpoints").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "agents.count=3", "--at", 5], "agents.count: it cannot change in the middle"),
        (["--set", "network.loss=0.1", "--at", 31], "--at: the run got only as far as time 30"),
        (["--set", "network.loss=0.1", "--at", -1], "--at: got -1"),
        (["--set", "network.loss=0.1"], "network.loss: the run ends at time 30"),
        (["--set", "network.loss=7", "--at", 5], "network.loss"),
        (
            ["--set", 'faults.0={kind="crash", agents=1, at=5}', "--at", 5],
            "faults.0: at time 5, only a fault",
        ),
        (["--set", "population.mean=[[1,2],[1,2],[1,2],[1,2],[1,2],[1,2]]", "--at", 5], "population.mean"),
        (["--out", "run", "--force"], "which this command reads"),
        (["--out", "run/inner"], "which this command reads"),
    ],
)
def test_what_cannot_be_done_gets_one_message_and_leaves_nothing(command, tmp_path, arguments, message):
    sw.run(small(), "run")
    before = files_of(tmp_path)
    result = command("resume", "run", *arguments)
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert files_of(tmp_path) == before


def test_an_input_file_that_has_changed_is_refused(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\n")
    sw.run(alike({"network.topology": {"file": "edges.csv"}}), "run")
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nc,a\n")
    with pytest.raises(sw.InputError, match=r"edges.csv has changed since the run"):
        sw.resume("run", {"steps": 50})
