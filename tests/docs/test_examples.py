"""Each script in examples/ shows what it claims."""

import doctest
import importlib.util
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import swaynet as sw
from classifying import skip_without_what_it_needs
from support import ROOT

CLAIMS = {}


def claim(check):
    """`check` gets the script's names, and the numbers on each line that it printed."""
    CLAIMS[check.__name__] = check


@claim
def adversary(names, lines):
    assert lines[0] == [100 / 25]  # one edge of 25
    assert names["attacked"].consensus_error > 5 * names["undisturbed"].consensus_error


@claim
def all_influence(names, lines):
    for gain, mean, *stable in lines:
        assert [mean, *stable] == pytest.approx([10 / (1 - gain)] * 2, rel=0.02) if gain < 1 else mean > 1e4


@claim
def b_connected(names, lines):
    _, gaps, disagreements = zip(*lines[1:], strict=True)
    assert max(gaps) < 5**2 and list(disagreements) == sorted(set(disagreements))


@claim
def delay_dropout_study(names, lines):
    disagreements = np.array([line[2] for line in lines[1:10]]).reshape(3, 3)
    assert (np.diff(disagreements, axis=0) > 0).all() and (np.diff(disagreements, axis=1) > 0).all()
    assert len(names["study"].results) == 180 and Path("runs/delay-dropout.html").exists()


@claim
def language_model(names, lines):
    counts = names["train"].bincount() / len(names["train"])
    by_frequency = -(counts * counts.log()).nansum()  # the loss of a guess that ignores what came before
    assert lines[1][0] == sum(one.numel() for one in names["task"]["module"].parameters())
    assert lines[1][1] < by_frequency - 0.4


@claim
def least_squares(names, lines):
    summary = names["summary"]
    assert summary.engine == "compiled" and summary.squared_error == pytest.approx(0.09, rel=0.1)
    assert summary.theta_mean == pytest.approx(summary.stable_point, abs=0.02)
    assert summary.stable_point == pytest.approx([2, -4, 1], abs=0.06)


@claim
def momentum(names, lines):
    assert len((ROOT / "examples/momentum.py").read_text().splitlines()) <= 20
    results = names["study"].results.filter(seed=0).sort("agents.algorithm.beta")
    plain = sw.run(names["scenario"].set({"agents.algorithm": "dsgd-gd"}), engine="compiled")
    assert results["gap"][0] == plain.summary.gap > results["gap"][1] and set(results["engine"]) == {
        "compiled"
    }


@claim
def own_network(names, lines):
    (mean, worst), network = lines[0], names["network"]
    assert mean > 0.75 and mean > worst > 0.4
    network.load_state_dict(names["torch"].load("network.pt"))
    assert network[2].num_batches_tracked == 150


@claim
def partition_heals(names, lines):
    before, apart, after = lines[:3]
    assert before + after == pytest.approx([100 / 3] * 4, abs=1)
    assert apart[0] == pytest.approx(6 / (1 - 0.4), abs=0.5) and apart[1] > 100


@claim
def perfgd(names, lines):
    assert len((ROOT / "examples/perfgd.py").read_text().splitlines()) <= 30
    plain, counting, best = lines
    assert best == [12 / 3, 12**2 / 6] and plain == pytest.approx([12 / 1.5, 0], abs=0.2)
    assert counting[1] > 0.999 * best[1] and names["summary"].engine == "compiled"


@claim
def pricing(names, lines):
    assert [line[0] for line in lines[:2]] == pytest.approx([35 / 3.5] * 2, abs=0.15)


@claim
def static_ring(names, lines):
    (stable,), (mean,), (expected, deviation) = lines
    assert stable == 100 and abs(mean - expected) < 3 * deviation
    assert len(sw.check("ring").diverge_alone) == 6


@claim
def rewiring(names, lines):
    (time, dead, one, other), (rewired, left_alone) = lines
    assert 50 < time < 56 and (dead, one, other) == (3, 2, 4) and rewired < left_alone / 100


@claim
def storm(names, lines):
    assert len((ROOT / "examples/storm.py").read_text().splitlines()) <= 30
    (_, plain_apart), (gap, apart) = lines
    assert gap < 0.02**2 * 20 * 20**2 and apart < plain_apart / 5 and names["summary"].engine == "compiled"
    # Without noise or a shift, the corrected estimate is the gradient itself. Plain momentum would lag.
    exact = names["scenario"].set({"steps": 50, "population.variance": 0, "population.sensitivity": 0})
    run = sw.run(exact.set({"agents.algorithm": names["Storm"](0.02)}), engine="compiled")
    assert run.summary.theta_mean == pytest.approx([10 * (1 - 0.99**50)] * 20)


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("examples/*.py")} - {"gossip"}))
def test_an_example_is_short_and_true(name, capfd):
    example = ROOT / "examples" / f"{name}.py"
    assert len(example.read_text().splitlines()) < 50
    skip_without_what_it_needs(example.read_text())
    names = runpy.run_path(str(example), run_name="__main__")
    printed = capfd.readouterr().out.splitlines()
    lines = [
        [float(text.replace(",", "")) for text in re.findall(r"-?\d[\d,]*\.?\d*", line)] for line in printed
    ]
    CLAIMS[name](names, lines)


def test_the_real_program_stands_alone_and_its_log_tells_what_it_printed():
    script = ROOT / "examples/gossip.py"
    assert not re.search(r"^\s*(import|from) swaynet", script.read_text(), re.MULTILINE)
    flags = "--sync", "--seconds", "1", "--out", "logs"
    printed = subprocess.check_output([sys.executable, script, *flags], text=True, timeout=60)
    run = sw.import_log("logs")
    assert printed == f"The mean decision is {run.summary.theta_mean[0]:.2f}\n"
    assert len(run.links) == 12 and run.summary.messages.dropped == 0 < run.summary.updates


def test_the_examples_in_docstrings_hold():
    """Only modules that have examples are imported, since others may need an extra."""
    names = [found.name for found in pkgutil.walk_packages(sw.__path__, "swaynet.")]
    names = [name for name in names if ">>>" in Path(importlib.util.find_spec(name).origin).read_text()]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0 == sum(result.failed for result in results)
