"""The `task` population: its rows, its scores, its draws, its buffers, and what goes with it."""

import random
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from zoo import TRAINED, Forward, layers, nn, torch

import swaynet as sw
from resumed import assert_same, interrupted, resumed
from support import ENGINES, events, metropolis

ROWS, LABELS = torch.tensor(np.random.default_rng(0).normal(size=(60, 6))).float(), torch.arange(60) % 3
entropy = nn.functional.cross_entropy


def loss(module, batch):
    return entropy(module(batch[0]), batch[1])


def scores(module, batch):
    return {"hits": (module(batch[0]).argmax(1) == batch[1]).float().mean()}


def task(changes=None, make=layers):
    torch.manual_seed(0)
    population = {"kind": "task", "module": make(), "loss": loss}
    population |= {"data": (ROWS, LABELS), "test_data": (ROWS[:35], LABELS[:35])}
    agents = {"count": 4, "batch": 5, "step_size": 0.1}
    return sw.load({"steps": 12, "population": population, "agents": agents}).set(changes or {})


class Augmented(torch.utils.data.Dataset):
    def __len__(self):
        return len(ROWS)

    def __getitem__(self, index):
        noise = torch.randn(6) + np.random.normal() + random.random()  # noqa: NPY002
        return ROWS[index] + noise / 10, LABELS[index]


class Numbers:
    def __init__(self, count, broken=None):
        self.count, self.broken, self.reads = count, broken, 0

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.reads += 1
        return {"x": torch.tensor([index / (index != self.broken)])}


def mean_finder(data, changes):
    """Each agent's one parameter becomes the mean of its last batch."""
    module = Forward(lambda self, rows: self.mean, mean=nn.Parameter(torch.zeros(1)))
    population = {"kind": "task", "module": module, "data": data}
    population["loss"] = lambda module, batch: (module.mean - batch["x"]).square().mean() / 2
    agents = {"count": 4, "batch": 400, "step_size": 1.0, "algorithm": "isolated"}
    return sw.load({"steps": 1, "population": population, "agents": agents}).set(changes)


@pytest.mark.parametrize(
    ("changes", "means"),
    [
        ({"population.partition": "contiguous"}, [12, 37, 62, 87]),
        ({"population.partition": "pooled"}, [49.5] * 4),
        (
            {"population.partition": {"classes": 1}, "population.labels": np.arange(100) // 25},
            [12, 37, 62, 87],
        ),
        ({"population.data": [Numbers(3), Numbers(5), Numbers(41), Numbers(61)]}, [1, 2, 20, 30]),
    ],
)
def test_each_agent_draws_from_its_own_rows(changes, means):
    assert sorted(sw.run(mean_finder(Numbers(100), changes)).decisions.ravel()) == pytest.approx(
        means, rel=0.12
    )


def test_only_the_rows_that_are_drawn_are_read():
    data = Numbers(1_000_000)
    run = sw.run(mean_finder(data, {"population.precision": 64}))
    assert data.reads < 20_000 and run.summary.theta_mean == pytest.approx([500_000], rel=0.05)
    assert run.summary.test_loss is None and "no test rows" in " ".join(run.summary.notes)


def test_the_scores_are_those_of_each_model_on_the_test_rows():
    run = sw.run(task({"population.scores": scores, "network.loss": 0.5}))
    test, summary = (ROWS[:35], LABELS[:35]), run.summary
    mean, own = run.model().module, [run.model(agent).module for agent in range(4)]
    losses, hits = [loss(one, test).item() for one in own], [scores(one, test)["hits"].item() for one in own]
    assert [summary.test_loss, summary.train_loss, summary.hits] == pytest.approx(
        [loss(mean, test).item(), loss(mean, (ROWS, LABELS)).item(), scores(mean, test)["hits"].item()]
    )
    assert [summary.worst_loss, summary.median_loss] == pytest.approx([max(losses), np.median(losses)])
    found = [summary.lowest_hits, summary.median_hits, summary.highest_hits]
    assert found == pytest.approx([min(hits), np.median(hits), max(hits)])
    assert run.agents["own_hits"].to_list() == pytest.approx(hits) and "test_accuracy" not in summary


def test_rows_react_to_what_their_population_sees():
    def react(module, batch, gain):
        return batch[0], batch[1] - gain * module(batch[0])

    line, ones = nn.Linear(1, 1, bias=False).double(), np.ones((4, 1))
    population = {"kind": "task", "module": line, "data": (ones, 3 * ones), "react": react}
    population["loss"] = lambda module, batch: (module(batch[0]) - batch[1]).square().mean() / 2
    gains, agents = np.array([0.5, 0, 1, -0.2]), {"count": 4, "step_size": 0.2}
    run = sw.run({"steps": 9, "population": population | {"sensitivity": gains}, "agents": agents})
    decisions, ring = np.full(4, line.weight.item()), metropolis(nx.cycle_graph(4), 4)
    for _ in range(9):
        decisions = ring @ decisions - 0.2 * (decisions - 3 + gains * decisions)
    assert run.decisions.ravel() == pytest.approx(decisions, abs=1e-12)
    assert run.summary.train_loss == pytest.approx(np.mean(((1 + gains) * decisions.mean() - 3) ** 2) / 2)


def test_a_loss_may_take_gradients_itself():
    def of_slopes(module, batch):
        rows = batch[0].requires_grad_()
        return torch.autograd.grad(module(rows).sum(), rows, create_graph=True)[0].square().mean()

    curve = sw.run(task({"population.loss": of_slopes})).metrics["test_loss"]
    assert curve[-1] < curve[0]


def states():
    return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002


def noisy():
    return Forward(lambda self, rows: self.net(rows + np.random.rand() + random.random()), net=layers())  # noqa: NPY002


@pytest.mark.parametrize("kind", ["task", "classifier"])
@pytest.mark.parametrize(
    "make", [noisy, *map(TRAINED.get, ("batch statistics", "dropout", "rising dropout", "transformer"))]
)
def test_threads_and_resuming_change_no_bit_and_no_generator(make, kind):
    rough = {"network.loss": 0.2, "agents.compute_time": {"kind": "exponential", "mean": 1}}
    scenario = task(rough | {"agents.optimizer": "adam", "agents.step_size": 0.01}, make)
    population = {"kind": kind, "module": scenario.get("population.module"), "data": Augmented()}
    own = {"loss": loss} if kind == "task" else {}
    before = states()
    scenario = scenario.set({"population": population | {"test_data": Augmented()} | own})
    runs = [sw.run(scenario, threads=threads) for threads in (1, 2, 4)]
    assert states() == before
    torch.rand(1), random.random()
    interrupted(scenario, "run", 25)
    again, is_from_checkpoint = resumed("run", scenario=scenario)
    assert is_from_checkpoint
    for run in (*runs[1:], again):
        assert_same(runs[0], run)
    assert not np.array_equal(runs[0].decisions, sw.run(scenario.set({"seed": 1})).decisions)


def test_a_script_keeps_its_own_draws_beside_the_threads():
    def drawn(threads):
        sim, found = sw.Simulation(task({"population.data": Augmented()}), threads=threads), []

        def script():
            while True:
                found.append(random.random())
                yield sim.env.timeout(0.25)

        random.seed(1)
        sim.env.process(script())
        return sim.run().decisions.tolist(), found

    assert drawn(1) == drawn(4)


@pytest.mark.parametrize("kind", ["task", "classifier"])
def test_augmentation_is_drawn_anew_each_time(kind):
    seen = set()

    def forward(self, rows):
        seen.update(rows[:, 0].tolist() if self.training else ())
        return self.net(rows)

    population = {"kind": kind, "module": Forward(forward, net=layers()), "data": Augmented()}
    sw.run(task({"population": population | ({"loss": loss} if kind == "task" else {})}), threads=1)
    assert len(seen) >= 4 * 12 * 5


def one_row_each(changes):
    def make():
        mask = torch.tensor([0, -torch.inf])
        net = nn.Sequential(nn.BatchNorm1d(6, momentum=0.25), nn.Linear(6, 3))
        return Forward(lambda self, rows: self.net(rows) + self.mask[0], {"mask": mask}, net=net).double()

    data = [(ROWS[agent, None], LABELS[agent, None]) for agent in range(4)]
    return task({"population.data": data} | changes, make)


def statistics(run):
    return np.array([run.model(agent).buffers["net.0.running_mean"] for agent in range(4)])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("rule", ["dsgd-gd", "diffusion", "tracking"])
def test_buffers_are_mixed_by_the_weights_of_the_messages_that_were_used(rule, engine):
    run = sw.run(one_row_each({"network.loss": 0.3, "agents.algorithm": rule}), engine=engine)
    versions = {(agent, 0): np.zeros(6) for agent in range(4)}
    for update in events(run, "update").iter_rows(named=True):
        agent, version = update["agent"], update["version"]
        own = versions[agent, version - 1]
        heard = zip(update["used_peers"], update["used_versions"], update["used_weights"], strict=True)
        pull = sum(weight * (versions[peer, sent] - own) for peer, sent, weight in heard)
        versions[agent, version] = own + 0.25 * (ROWS[agent].numpy() - own) + pull
    assert statistics(run) == pytest.approx(np.array([versions[agent, 12] for agent in range(4)]), abs=1e-7)
    assert run.model().buffers["mask"].tolist() == [0, -np.inf]
    numbers = (2 if rule == "tracking" else 1) * (12 + 21) + 12
    assert run.summary.messages.bits == run.summary.messages.sent * 64 * numbers


def test_a_stale_variance_does_not_turn_negative():
    crash = [{"kind": "crash", "agents": 0, "at": 0.5, "until": 30}]
    sim = sw.Simulation(
        one_row_each({"faults": crash, "steps": 24, "network.topology": "complete"}).set(
            {"population.module": nn.Sequential(nn.BatchNorm1d(6, momentum=0.9), nn.Linear(6, 3))}
        )
    )
    sim.advance(31.5)
    sim.stop()
    run = sim.run()
    assert run.agents["updates"][0] == 1 and run.model(0).buffers["0.running_var"].min() >= 0


def test_an_agent_that_starts_from_its_neighbours_takes_their_buffers():
    absent = [{"kind": "absent", "agents": 0, "at": 0, "until": 5.5, "start": "neighbours"}]
    found = statistics(sw.run(one_row_each({"faults": absent, "steps": None, "until": 5.7})))
    assert found[0] == pytest.approx(found[[1, 3]].mean(axis=0)) and found[0].all()


def test_every_tool_takes_a_task(command):
    crash = [{"kind": "crash", "agents": 1, "at": 3, "until": 9}]
    scenario = task({"population.scores": scores, "faults": crash}, TRAINED["batch statistics"])
    run = sw.run(scenario, "run")
    assert "test loss" in str(run) and "worst_loss" in sw.explain("run", scenario=scenario).verdict
    for arguments in (
        ("plot", "run", "--out", "loss.png"),
        ("report", "run", "--out", "run.html"),
        ("explain", "run"),
    ):
        assert command(*arguments).status == 0
    assert "never imports code" in command("run", "run/scenario.toml").err
    assert "agrees" in sw.replay("run", scenario=scenario).verdict and "test loss" in str(sw.check(scenario))
    with pytest.raises(sw.InputError, match="scenario="):
        sw.replay("run")
    halves = [(ROWS[:30], ROWS[:30, 0].gt(0).long()), Augmented()]
    study = sw.sweep(scenario, {"population.data": halves, "agents.optimizer": ["sgd", "adam"]}, workers=2)
    assert study.results["test_loss"].n_unique() == 4 and "worst loss" in str(study).replace("_", " ")
    assert sw.weakest(scenario, workers=1).metric == "worst_loss"


def test_a_cluster_gives_the_same_results_with_draws_from_every_generator():
    from distributed import Client

    def dask_draws_from_random():
        import random

        from dask.sizeof import sizeof

        before = random.getstate()
        sizeof(list(range(1000)))  # as a worker's own thread does with each message
        return random.getstate() != before

    scenario, varied = task({"population.data": Augmented()}), {"network.loss": [0, 0.5]}
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
        there = sw.sweep(scenario, varied, cluster=client)
        assert not any(client.run(dask_draws_from_random).values())
    assert there.results["test_loss"].equals(sw.sweep(scenario, varied, workers=1).results["test_loss"])


@pytest.mark.parametrize(
    "data", [ROWS.double().numpy(), list(ROWS.chunk(4)), list(ROWS), [list(one) for one in ROWS.chunk(4)]]
)
def test_one_array_or_a_list_gives_batches_of_its_rows(data):
    def of_rows(module, rows):
        assert rows.shape[1:] == (6,)
        return module(rows).square().mean()

    run = sw.run(task({"population.data": data, "population.test_data": ROWS, "population.loss": of_rows}))
    assert run.agents["rows"].to_list() == [15] * 4


def test_a_function_that_leaves_the_module_in_training_mode_changes_no_score():
    def careless(module, batch):
        found = scores(module.eval(), batch)
        module.train()
        return found

    runs = [sw.run(task({"population.scores": one}, TRAINED["dropout"])) for one in (scores, careless)]
    assert_same(*runs, apart_from=["code_digest"])


def test_the_sample_of_test_rows_is_not_taken_at_one_stride():
    share = {"population.scores": lambda module, batch: {"odd": (batch["x"] % 2).mean()}}
    run = sw.run(mean_finder(Numbers(50), {"population.test_data": Numbers(2000), "agents.batch": 2} | share))
    assert run.metrics["odd"][0] == pytest.approx(0.5, abs=0.1)


def test_a_sweep_over_data_reads_only_what_is_drawn_and_a_threshold_needs_a_goal():
    data = [Numbers(100_000), Numbers(200_000)]
    scenario = mean_finder(Numbers(9), {"agents.batch": 4})
    study = sw.sweep(scenario, {"population.data": data}, workers=1)
    assert study.results["population.data"].to_list() == ["Numbers of 100,000", "Numbers of 200,000"]
    assert data[0].reads < 10_000
    with pytest.raises(sw.InputError, match="Give a goal, such as one for train_loss"):
        sw.threshold(scenario, "agents.step_size", (0.1, 3))


def test_a_classifier_refuses_labels_that_are_drawn():
    class Flipping(Augmented):
        def __getitem__(self, index):
            return ROWS[index], random.randrange(2)

    with pytest.raises(sw.InputError, match="labels change"):
        task({"population": {"kind": "classifier", "data": Flipping()}})


HERE = r"\(test_tasks.py, line \d+\)"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"loss": lambda module, batch: module(batch[0])}, rf"{HERE} returns a tensor .* shape \(5, 3\)"),
        ({"loss": lambda module, batch: loss(module, batch).item()}, rf"{HERE} returns 1\.\d+"),
        ({"loss": lambda module, batch: loss(module, batch).detach()}, f"{HERE} returns has no gradient"),
        ({"loss": lambda module, batch: module(batch)}, f"loss: it fails {HERE} with TypeError"),
        ({"loss": lambda batch: 0}, f"loss: it fails {HERE} with TypeError"),
        ({"loss": nn.MSELoss()}, "takes an output and a target"),
        ({"data": [ROWS, LABELS]}, "give a tuple"),
        ({"data": [(row, row) for row in ROWS]}, "If its entries are rows"),
        ({"loss": 3}, "population.loss.*a function"),
        ({"scores": lambda module, batch: 0.5}, f"scores: the function {HERE} returns 0.5"),
        ({"scores": lambda module, batch: {"gap": 1}}, "'gap' is taken"),
        ({"scores": lambda module, batch: {"loss": 1}}, "'loss' is taken"),
        ({"react": lambda module, batch, gain: None, "sensitivity": 1}, f"{HERE} returns None"),
        ({"sensitivity": 0.1}, "only through population.react"),
        ({"module": nn.Linear(6, 3, device="meta")}, "weight is on the device meta"),
        ({"module": layers}, "instance of torch.nn.Module"),
        ({"data": (ROWS, LABELS[:9])}, "same number of rows"),
        ({"data": (ROWS, ["a"] * 60)}, "do not make tensors"),
        ({"data": iter(ROWS)}, "a length and items"),
        ({"data": "rows.csv"}, "population.data"),
        ({"data": []}, "has no rows"),
        ({"data": torch.utils.data.DataLoader(Augmented())}, "its .dataset"),
        ({"data": [torch.zeros(size) for size in range(1, 9)]}, "population.collate"),
        ({"partition": {"dirichlet": 1}}, "population.labels"),
        ({"labels": [0, 1]}, "one for each of the 60 rows"),
        ({"test_fraction": 0.1}, "test_data already"),
    ],
)
def test_bad_input_is_named(changes, words):
    with pytest.raises(sw.InputError, match=words):
        sw.run(task({f"population.{key}": value for key, value in changes.items()}))


@pytest.mark.parametrize("threads", [1, 4])
def test_a_row_that_cannot_be_read_is_named_and_leaves_the_run_so_far(threads):
    scenario = mean_finder(Numbers(10_000, broken=4321), {"steps": 1000, "agents.batch": 20})
    with pytest.raises(sw.UserCodeError, match=f"reading item 4321 fails {HERE} with ZeroDivisionError"):
        sw.run(scenario, "run", threads=threads)
    assert Path("run/metrics.parquet").exists() and sw.open_run("run").summary.updates > 0


def test_a_test_row_that_cannot_be_read_costs_only_the_scores():
    run = sw.run(mean_finder(Numbers(50), {"population.test_data": Numbers(5000, broken=4999)}))
    assert run.summary.status == "finished" and run.summary.test_loss is None
    assert "reading item 4999 fails" in " ".join(run.summary.warnings) and run.model().parameters["mean"] > 10
