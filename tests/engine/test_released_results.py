"""A seed gives what it gave in the first release, unless a change of the model is said to touch it."""

import hashlib
import json

import numpy as np
import pytest

import swaynet as sw
from support import ENGINES, EVENT_ORDER, ROOT, events, random_scenario
from swaynet.engine.model_changes import changes_since

RELEASED = json.loads((ROOT / "tests/cases/released.json").read_text())


@pytest.mark.parametrize("seed", range(len(RELEASED)))
def test_results_and_events_are_the_released_ones(seed):
    run, released = sw.run(random_scenario(seed), engine=ENGINES[seed % 2]), RELEASED[seed]
    log = events(run).sort(EVENT_ORDER).select(*EVENT_ORDER, "reason", "used_peers", "used_versions").rows()
    run.summary["format_version"] = 3
    since = " ".join(change.text for change in changes_since(run))
    is_same = hashlib.sha256(json.dumps(log).encode()).hexdigest()[:16] == released["events"]
    assert is_same == ("timeout" not in since)
    if is_same:
        assert released["messages"].items() <= run.summary.messages.items()
        assert (run.summary.status, run.summary.time) == (released["status"], released["time"])
        np.testing.assert_allclose(np.mean(run.summary.theta, axis=0), released["theta_mean"], rtol=1e-9)
        assert "down" in since or np.allclose(run.summary.theta_mean, released["theta_mean"], 1e-9, 0)
