"""One agent against plain PyTorch training on the same batches, with the same draws."""

import numpy as np
import pytest
from zoo import REFUSED, TRAINED, layers, nn, torch

import swaynet as sw

STEPS, entropy = 12, nn.functional.cross_entropy
ROWS, LABELS = torch.tensor(np.random.default_rng(0).normal(size=(251, 6))), torch.arange(251) % 3
SEEN = []


def made(make):
    torch.manual_seed(0)
    return make().double()


def loss(module, batch):
    return entropy(module(batch[0]), batch[1])


def noting_loss(module, batch):
    if torch.is_grad_enabled():
        SEEN.append((batch[0].clone(), batch[1], torch.get_rng_state()))
    return loss(module, batch)


def scenario(module, kind="task", **agents):
    own = {"loss": noting_loss} if kind == "task" else {"precision": 64, "ridge": 0}
    population = {"kind": kind, "module": module, "data": (ROWS, LABELS), "test_data": (ROWS, LABELS), **own}
    agents = {"count": 1, "batch": 8, "step_size": 0.1, **agents}
    return sw.load({"steps": STEPS, "population": population, "agents": agents})


def batches_of(scenario):
    """Returns the run, and each step's batch. Of a step that was done again, the last counts."""
    SEEN.clear()
    run = sw.run(scenario, threads=1)
    return run, list({rows.numpy().tobytes(): (rows, *rest) for rows, *rest in SEEN}.values())[-STEPS:]


def train_plainly(module, optimizer, batches, before_the_step=lambda step: None):
    if not module.training:
        module.train()
    for step, (rows, labels, chance) in enumerate(batches, 1):
        torch.set_rng_state(chance)
        optimizer.zero_grad()
        loss(module, (rows, labels)).backward()
        before_the_step(step)
        optimizer.step()


def assert_alike(ours, theirs):
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("make", TRAINED.values(), ids=list(TRAINED))
def test_one_agent_equals_plain_training(make):
    given, plain = made(make), made(make)
    run, batches = batches_of(scenario(given))
    assert_alike(given, plain)
    train_plainly(plain, torch.optim.SGD(plain.parameters(), 0.1), batches)
    assert_alike(run.model().module, plain)
    assert not all(map(torch.equal, plain.parameters(), given.parameters()))
    if make is not TRAINED["only batch statistics"]:  # whose loss hangs on the batches
        assert run.summary.test_loss == pytest.approx(loss(plain.eval(), (ROWS, LABELS)).item(), abs=1e-9)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("make", TRAINED.values(), ids=list(TRAINED))
def test_a_classifier_with_a_module_is_that_task(make):
    runs = [sw.run(scenario(made(make), kind, count=2)) for kind in ("task", "classifier")]
    assert runs[0].decisions == pytest.approx(runs[1].decisions, abs=1e-12)
    assert len(runs[1].model().predict(ROWS[:1])) == 1


@pytest.mark.parametrize("kind", ["task", "classifier"])
@pytest.mark.parametrize("name", REFUSED)
def test_what_no_copy_can_keep_is_refused_by_name(name, kind):
    torch.manual_seed(0)
    with pytest.raises(sw.InputError, match=name):
        sw.run(scenario(REFUSED[name](), kind).set({"population.precision": 32}))


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "sgd", "weight_decay": 0.1},
        {"kind": "sgd", "momentum": 0.9},
        {"kind": "sgd", "momentum": 0.8, "nesterov": True, "weight_decay": 0.01, "clip": 0.5},
        {"kind": "adam"},
        {"kind": "adam", "betas": [0.5, 0.9], "eps": 1e-3, "weight_decay": 0.1},
        {"kind": "adamw"},
        {"kind": "adamw", "weight_decay": 0.3, "clip": 0.4},
    ],
    ids=str,
)
def test_every_optimizer_equals_torch_optim(keys, engine):
    chosen = scenario(made(layers), optimizer=keys, step_size={"a0": 0.1, "cosine": STEPS, "final": 0.01})
    batches, plain = batches_of(chosen)[1], made(layers)
    maker = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[keys["kind"]]
    optimizer = maker(plain.parameters(), 0.1, **{key: keys[key] for key in keys.keys() - {"kind", "clip"}})
    course = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS, 0.01)

    def before_the_step(step):
        nn.utils.clip_grad_norm_(plain.parameters(), keys.get("clip", np.inf))
        optimizer._opt_called = True  # our first step has k = 1, where PyTorch's has 0
        course.step()

    train_plainly(plain, optimizer, batches, before_the_step)
    assert_alike(sw.run(chosen, engine=engine).model().module, plain)


@pytest.mark.parametrize("kind", ["task", "classifier"])
def test_a_stored_run_refuses_a_module_with_other_frozen_parameters(kind):
    module = made(TRAINED["frozen layer"])
    run = sw.run(scenario(module, kind), "run")
    assert_alike(sw.open_run("run").model(module=module).module, run.model().module)
    with pytest.raises(sw.InputError, match=r"0\.weight.*other values"):
        _ = sw.open_run("run").model(module=TRAINED["frozen layer"]()).module


def test_a_label_names_its_logit_if_there_are_more_logits_than_labels():
    changes = dict.fromkeys(("population.data", "population.test_data"), (ROWS, 2 * (LABELS % 2)))
    runs = [sw.run(scenario(made(layers), kind).set(changes)) for kind in ("task", "classifier")]
    assert runs[0].decisions == pytest.approx(runs[1].decisions, abs=1e-12)
    assert runs[1].model().classes == [0, 1, 2] and not runs[1].summary.warnings


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_sweep_sends_a_module_to_its_workers_or_says_why_not():
    def swept(module, workers):
        task = scenario(module).set({"population.loss": loss, "population.precision": 32})
        return (
            sw.sweep(task, {"agents.step_size": [0.1, 0.2]}, workers=workers).results["test_loss"].to_list()
        )

    for module in (TRAINED["old weight_norm"](), layers().bfloat16(), TRAINED["sparse buffer"]()):
        assert swept(module, 2) == swept(module, 1)
    with pytest.raises(sw.InputError, match="cannot be sent to a worker"):
        swept(TRAINED["scripted"](), 2)
