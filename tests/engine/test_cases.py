import json

import numpy as np
import pytest

import swaynet as sw
from rough import CASES
from support import EVENT_ORDER, both_engines, events, theta

each_case = pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)


@both_engines
@each_case
def test_case(case, engine):
    expected, run = json.loads(case.with_suffix(".json").read_text()), sw.run(case, engine=engine)
    np.testing.assert_allclose(theta(run), expected.pop("theta"), rtol=0, atol=1e-9)
    assert expected.pop("messages").items() <= run.summary.messages.items()
    assert expected.items() <= run.summary.items()


@each_case
def test_the_engines_log_the_same_events(case):
    one, other = (
        events(sw.run(case, engine=name)).drop("theta").sort(EVENT_ORDER) for name in ("simpy", "compiled")
    )
    assert len(one) and one.equals(other)
