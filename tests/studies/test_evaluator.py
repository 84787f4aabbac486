"""A new study needs only the evaluator and an answer."""

import os
from contextlib import nullcontext
from pathlib import Path

import pytest

import swaynet as sw
from support import fast, small
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.time_budget import OutOfTime, TimeBudget
from swaynet.records.answers import Answer, TextTable
from swaynet.records.summary import Record


class MostLoss(Answer, Record):
    def blocks(self):
        yield f"{self.name} stands a loss of {self.loss}."
        yield TextTable("Tried.", ["loss", "delivered"], [list(map(str, row)) for row in self.tried])


def most_loss(scenario, delivered, out=None, **options):
    """The toy study: the most loss, in eighths, at which every seed still delivers so many messages."""
    evaluator, low, high, tried = Evaluator(scenario, seeds=2, **options), 0, 1, []
    with evaluator.storing(out) as folder:
        while high - low > 1 / 8:
            (results,) = evaluator.evaluate([{"network.loss": (loss := (low + high) / 2)}])
            tried.append((loss, min(result.numbers["delivered"] for result in results)))
            low, high = (loss, high) if tried[-1][1] >= delivered else (low, loss)
        folder.finish()
    return MostLoss(name=scenario.settings.name, loss=low, tried=tried)


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("toy").glob("runs/*/summary.json")}


def test_a_toy_study_gets_an_answer_that_prints():
    found = most_loss(small({"name": "<b>"}), 200, workers=1)
    direct = [fast(small({"network.loss": 0.5, "seed": seed})).summary.messages.delivered for seed in (0, 1)]
    assert found["loss"] == 0.375 and found.tried[0] == (0.5, min(direct))
    assert str(found) == repr(found) and str(found).splitlines()[0] == "<b> stands a loss of 0.375."
    assert str(min(direct)) in str(found) and f"<td>{min(direct)}</td>" in found._repr_html_()
    assert "&lt;b&gt;" in found._repr_html_() and "<b>" not in found._repr_html_()


def test_a_toy_study_gets_a_cache_and_progress():
    shares = []
    first, made = most_loss(small(), 200, "toy", workers=1, progress=shares.append), stamps()
    assert most_loss(small(), 200, "toy", workers=1) == first and stamps() == made
    assert len(made) == len(shares) == len(sw.open_sweep("toy").results) == 6 and shares[-1] == 1


def test_a_toy_study_gets_workers_and_a_setup():
    def cut_all(sim):
        for agent in range(6):
            sim.network.cut(agent, (agent + 1) % 6)
        return {"process": os.getpid()}

    assert most_loss(small(), 200, "toy", workers=2, setup=cut_all).loss == 0
    assert os.getpid() not in sw.open_sweep("toy").results["process"]


def test_a_toy_study_keeps_to_its_budget():
    with pytest.raises(sw.InputError, match=r"`budget`.*5 runs"):
        most_loss(small(), 200, "toy", workers=1, budget=5)
    assert len(stamps()) == 4


@pytest.mark.parametrize("out", ["unstored", None, "toy"])
def test_results_have_the_summary_and_the_rows_of_a_plain_run(out):
    evaluator = Evaluator(small({"population.variance": 1}), seeds=2, workers=1)
    changes = [{"network.loss": 0.1, "steps": 10}, {"network.loss": 0.3, "steps": 20}]
    if out == "unstored":
        found = evaluator.evaluate(changes)
    else:
        with evaluator.storing(out) as folder:
            found = evaluator.evaluate(changes)
            folder.finish()
        assert len(folder.sweep.results) == 4 and folder.sweep.summary.missing == 0
    plain = fast(evaluator.baseline.scenario, changes[1] | {"seed": 1})
    assert found[1][1].summary == plain.summary and found[1][1].metrics.equals(plain.metrics)


def test_storing_by_force_spares_the_input_files():
    with Evaluator(small()).storing("toy") as folder:
        folder.request(Evaluator(small()).grid({}))
        folder.finish({"edges.txt": b"0 1\n1 2\n2 3\n3 4\n4 5\n"})
    evaluator = Evaluator(small({"network.topology": {"file": "toy/edges.txt"}}))
    with pytest.raises(sw.InputError, match=r"`out`.*edges\.txt"), evaluator.storing("toy", force=True):
        evaluator.evaluate([{}])
    assert Path("toy/edges.txt").exists()


def test_no_run_is_made_twice():
    made = []
    evaluator = Evaluator(
        small(), seeds=2, workers=1, observe=lambda run: made.append(run.session.model.seed)
    )
    evaluator.evaluate([{"network.loss": 1}, {}, {"network.loss": 1.0}])
    evaluator.evaluate([{}])
    assert sorted(made) == [0, 0, 1, 1]


@pytest.mark.parametrize("is_stored", [False, True])
def test_functions_that_read_alike_are_not_taken_for_each_other(is_stored):
    def numbers():
        changes = ({"setup.give": lambda number=number: number} for number in (1, 2, 1))
        return [evaluator.evaluate([change])[0][0].numbers["returned"] for change in changes]

    evaluator = Evaluator(small({"steps": 1}), setup=lambda sim, give: give())
    with evaluator.storing(None) if is_stored else nullcontext():
        assert numbers() == [1, 2, 1]


def test_a_run_that_does_not_fit_a_budget_of_time_is_given_up():
    evaluator = Evaluator(small(), budget=(budget := TimeBudget(30)))
    assert evaluator.result({}).status == "finished"
    with pytest.raises(OutOfTime) as late:
        evaluator.result({"steps": 10**9})
    assert late.value.needed > 30 > budget.spent and budget.runs == 2
