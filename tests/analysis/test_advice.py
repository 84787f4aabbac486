"""What `explain` names where faults are many, and what it advises."""

import numpy as np
import pytest

import swaynet as sw
from support import fast

SITES = sw.load(
    {
        "until": 600,
        "population": {"mean": np.linspace(4, 26, 12).round(1), "variance": 1, "sensitivity": 0.5},
        "agents": {"count": 12, "step_size": {"a0": 8, "a1": 100}},
        "record": {"events": "off"},
    }
)
IN_ROUNDS = {"agents.mode": "sync", "agents.timeout": 6, "network.loss": 0.005}
IN_ROUNDS |= {"network.delay": 0.05, "network.jitter": 0.02}
RESTARTS = [{"kind": "crash", "agents": site, "at": 100 + 40 * site, "lasting": 30} for site in range(12)]
REGION = {"kind": "crash", "agents": [8, 9, 10, 11], "at": 200, "until": 560}


def test_a_rolling_restart_is_one_cause():
    found = sw.explain(fast(SITES, IN_ROUNDS | {"faults": RESTARTS}))
    assert [cause.key for cause in found.causes] == ["faults", "agents.timeout"] and not found.untested
    assert found.causes[0].change == {f"faults.{place}": None for place in range(12)}
    assert "12 crash faults" in found.details[0].headline and "between time 100 and 570" in str(found)


@pytest.mark.parametrize("harmful", [[5], [2, 9]])
def test_the_few_faults_of_a_kind_that_do_the_harm_are_singled_out(harmful):
    faults = [{"kind": "crash", "agents": site, "at": 5 + site, "lasting": 1} for site in range(12)]
    for place, sites in zip(harmful, ([8, 9], [10, 11]), strict=False):
        faults[place] = REGION | {"agents": sites}
    found = sw.explain(fast(SITES, {"faults": faults}))
    assert sorted(cause.key for cause in found.causes) == [f"faults.{place}" for place in harmful]


def test_a_row_names_all_that_its_rerun_lacks():
    deaf = [{"receiver": sites, "loss": 0.7} for sites in ([0, 1], [2, 3])]
    changes = {"network.links": deaf, "agents.initial.agents.6": 1e9, "network.topology": "complete"}
    found = sw.explain(fast(SITES, changes))
    later = [row for row in found.table if "agents.initial" in row.change and len(row.change) > 1]
    assert len(later) == 2
    assert all(row.rerun.endswith("(agents.initial gone too)") for row in later)
