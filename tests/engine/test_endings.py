import pytest

import swaynet as sw
from support import alike, both_engines, events, fast, small


@both_engines
def test_a_stalled_run_says_who_crashed(engine):
    summary = sw.run(
        small({"faults": [{"kind": "crash", "agents": list(range(6)), "at": 3.5}]}), engine=engine
    ).summary
    assert (summary.status, summary.updates) == ("stalled", 18)
    assert "crashed for good: 0, 1, 2" in summary.ended_because


def test_a_stalled_run_says_who_waits_for_whom():
    sim = sw.Simulation(small({"agents.mode": "sync"}))
    sim.network.cut(0, 1)
    summary = sim.run().summary
    assert summary.status == "stalled" and "agent 0 waits for 1" in summary.ended_because


@both_engines
def test_a_delay_past_the_limit_of_time_never_ends(engine):
    endless = {"kind": "pareto", "minimum": 8e9, "shape": 0.01}
    counts = sw.run(small({"network.delay": endless}), engine=engine).summary.messages
    assert counts.in_flight == counts.sent == 6 * 2 * 31


def test_directions_that_are_never_used_are_warned_of():
    run = fast(
        small(
            {
                "agents.mode": "sync",
                "agents.timeout": 0.5,
                "network.links": [{"sender": 2, "receiver": 3, "delay": 7}],
            }
        )
    )
    assert run.summary.messages.late > 0 and len(events(run, "timeout").filter(agent=3)) == 30
    assert any("never used: 2→3" in warning for warning in run.summary.warnings)


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"agents.mode": "sync", "agents.max_staleness": 1}, "max_staleness has no effect"),
        ({"agents.timeout": 1}, "timeout has no effect"),
        ({"network.topology": {"edges": [[0, 1], [1, 2], [3, 4], [4, 5]]}}, "{0, 1, 2}, {3, 4, 5}"),
        ({"network.links": [{"receiver": 3, "loss": 0.5}]}, "Unequal links may have moved the result"),
        ({"agents.compute_time": [1, 1, 1, 2, 2, 2]}, "Unequal speeds may have moved the result"),
    ],
)
def test_warnings(changes, warning):
    assert [warning in text for text in fast(small(changes)).summary.warnings] == [True]


@pytest.mark.parametrize(
    "scenario", [small({"network.loss": 0.3}), alike({"agents.compute_time": [1, 1, 1, 2, 2, 2]})]
)
def test_no_warning_where_say_cannot_matter(scenario):
    assert fast(scenario).summary.warnings == []


def test_metrics_hold_the_first_and_the_last_state():
    run = fast(small({"steps": 1234, "record.per_decade": 5}))
    first, last = run.metrics.row(0, named=True), run.metrics.row(-1, named=True)
    assert (first["time"], first["updates"], first["gap"]) == (0, 0, pytest.approx((100 / 3) ** 2))
    assert (last["updates"], last["gap"]) == (run.summary.updates, run.summary.gap)
    assert run.metrics["updates"].is_between(100, 1000, "right").sum() == 5
