from pathlib import Path

import numpy as np
import polars as pl
import pytest

from swaynet.studies.paper.claims import Estimate, judged


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.1, 1.9, "holds"),
        (2.1, 3, "differs"),
        (0, 0.9, "differs"),
        (1.5, 2.5, "cannot be judged"),
        (np.nan, np.nan, "cannot be judged"),
    ],
)
def test_a_verdict_follows_from_the_interval(low, high, verdict):
    assert judged("", "", Estimate(low, low, high), 1, 2).verdict == verdict


@pytest.mark.campaign
def test_the_quick_reproduction_covers_every_experiment_and_resumes(command):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4))
    np.savetxt("mail.csv", np.c_[rows, rows[:, 0] + rng.normal(size=200) > 0], delimiter=",")
    result = command(
        "reproduce", "--quick", "--out", "paper", "--workers", 1, "--spambase", "mail.csv", "--json"
    )
    claims = pl.read_csv("paper/claims.csv")
    assert result.status == 0 and len(claims) == len(result.json["claims"])
    assert set(claims["experiment"]) == {
        "gaussian",
        "spam",
        "leaf",
        "b-connected",
        "all-influence",
        "competition",
    }
    assert set(claims.filter(experiment="all-influence")["verdict"]) == {"holds"}
    assert Path("paper/index.html").read_text(encoding="utf-8").count("<img") == 7
    assert len(list(Path("paper/figures").iterdir())) == 7 * 3
    assert set(claims.filter(experiment="competition")["verdict"]) == {"holds"}

    stamps = {path: path.stat().st_mtime_ns for path in Path("paper").rglob("summary.json")}
    again = command("reproduce", "--quick", "--out", "paper", "--workers", 1)
    assert again.status == 0 and "Skipped spam" in again.out
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
