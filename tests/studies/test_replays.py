import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import swaynet as sw
from classifying import blobs, large
from support import ROOT, events, fast, random_scenario, small
from swaynet.agents.populations.classifier import Classifier


@pytest.mark.parametrize("seed", range(6))
def test_a_run_agrees_with_its_replay_on_the_other_engine(seed):
    run = fast(random_scenario(seed), out="run")
    found = sw.replay("run", engine="simpy")
    assert found.agrees and found.events_compared == len(events(run))


def test_the_first_event_that_differs_is_named(command):
    fast(small(), out="run")
    Path("run/files.jsonl").unlink()  # format 1 has no record that would notice first
    summary = Path("run/summary.json")
    summary.write_text(summary.read_text().replace('"format_version": 4', '"format_version": 1'))
    part = Path("run/events/part-0000000.parquet")
    tampered = (pl.col("agent") == 2) & (pl.col("time") >= 7)
    pl.read_parquet(part.read_bytes()).with_columns(
        step_size=pl.when(tampered).then(0.5).otherwise("step_size")
    ).write_parquet(part)
    result = command("replay", "run", "--json")
    stored, replayed = result.json["first_difference"].values()
    assert result.status == 1 and "update at time 7" in result.err
    assert (stored["agent"], stored["step_size"], replayed["step_size"]) == (2, 0.5, 0.1)


def test_a_changed_input_is_named():
    Path("edges.txt").write_text("0 1\n2 3\n4 5\n")
    fast(small({"network.topology": {"file": "edges.txt"}, "record.events": "off"}), out="run")
    Path("edges.txt").write_text("0 2\n1 3\n4 5\n")
    found = sw.replay("run")
    assert (
        not found.agrees and "edges.txt has changed" in found.verdict and "theta" in found.differing_results
    )


def test_a_scripted_run_of_format_1_cannot_be_replayed():
    shutil.copytree(ROOT / "tests/stored/format-1/run", "run")
    summary = Path("run/summary.json")
    summary.write_text(summary.read_text().replace('"scripted": false', '"scripted": true'))
    with pytest.raises(sw.InputError, match="script"):
        sw.replay("run")


@pytest.mark.parametrize(
    ("error", "steps", "agrees", "words"),
    [
        (2e-7, 10, True, "is rounding at 32"),
        (2e-7, 3000, True, "began as rounding"),
        (0.01, 10, False, "theta"),
    ],
)
def test_rounding_at_32_bits_is_told_from_a_real_difference(monkeypatch, error, steps, agrees, words):
    """Other kernels are stood in for by gradients that are a little off."""
    rows = blobs()[0], np.random.default_rng(0).integers(3, size=240)
    run = fast(large({"population.data": rows, "steps": steps, "agents.step_size": 0.5}))
    evaluate = Classifier.evaluate

    def otherwise(self, batch, theta, out):
        outcome = evaluate(self, batch, theta, out)
        out *= np.float32(1 + error)
        return outcome

    monkeypatch.setattr(Classifier, "evaluate", otherwise)
    found = sw.replay(run)
    assert found.agrees == agrees and words in found.verdict, found.verdict
