"""A long run tells how it stands while it goes."""

import re

import numpy as np

import swaynet as sw
from classifying import blobs
from support import small


def test_a_listener_hears_the_rows_that_are_stored():
    heard = []
    run = sw.run(small(), on_metrics=heard.append)
    assert [row["gap"] for row in heard] == run.metrics["gap"].to_list()[1:]


def test_the_command_shows_the_accuracy_beside_its_progress(command, monkeypatch):
    monkeypatch.setattr("swaynet.cli.output._SECONDS_BETWEEN_LINES", 0)
    features, labels = blobs()
    np.savez("rows.npz", features=features, labels=labels)
    population = '--set=population={kind = "classifier", file = "rows.npz"}'
    result = command("run", "ring", population, "--set=agents.count=4", "--set=steps=60")
    assert re.search(r"Running: \d+%, accuracy [01]\.\d{3}", result.err)
