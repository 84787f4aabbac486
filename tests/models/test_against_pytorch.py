"""Classifiers against loops that are written with PyTorch alone."""

import copy
import itertools

import networkx as nx
import numpy as np
import pytest

import swaynet as sw
from classifying import blobs, classifier, pytorch
from support import metropolis, theta

torch = pytorch()
nn, entropy = torch.nn, torch.nn.functional.cross_entropy
flat, unflat = nn.utils.parameters_to_vector, nn.utils.vector_to_parameters
COUNT, STEPS, RIDGE = 5, 25, 0.03
RING = torch.tensor(metropolis(nx.cycle_graph(COUNT), COUNT))
ROWS, LABELS = map(torch.tensor, blobs(COUNT))


def network(*widths):
    torch.manual_seed(1)
    layers = [part for pair in itertools.pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1]).double()


def holding(module, vector):
    own = copy.deepcopy(module)
    unflat(vector.clone(), own.parameters())
    return own


def moved(module, rows, gain, favoured=2, direction=1.0):
    rows = rows.clone().requires_grad_()
    logits = module(rows)
    score = logits[:, favoured] - (logits.sum(1) - logits[:, favoured]) / 2
    return (rows + gain * direction * torch.autograd.grad(score.sum(), rows)[0]).detach()


def loss_of(module, rows, labels):
    return entropy(module(rows), labels) + RIDGE / 2 * sum(
        (one**2).sum() for one in module.parameters() if one.ndim > 1
    )


def gradient_of(module, rows, labels):
    return flat(torch.autograd.grad(loss_of(module, rows, labels), list(module.parameters())))


def by_hand(module, gains, seen=lambda decisions: decisions, mixes_first=False, **reaction):
    decisions = flat(module.parameters()).detach().repeat(COUNT, 1)
    for step in range(1, STEPS + 1):
        mixed, gradients = RING @ decisions, []
        for agent, deployed in enumerate(seen(decisions)):
            row = moved(holding(module, deployed), ROWS[agent, None], gains[agent], **reaction)
            judged = holding(module, (mixed if mixes_first else decisions)[agent])
            gradients.append(gradient_of(judged, row, LABELS[agent, None]))
        decisions = mixed - 2 / (10 + step) * torch.stack(gradients)
    return decisions.numpy()


def one_row_each(module, form, changes):
    given = {"population.module": module, "population.hidden": None}
    if form == "hidden":
        widths = [layer.out_features for layer in module[:-1:2]]
        given = {"population.hidden": widths, "agents.initial": [flat(module.parameters()).tolist()]}
    return classifier(
        {
            "steps": STEPS,
            "population.data": [(ROWS[agent, None], LABELS[agent, None]) for agent in range(COUNT)],
            "population.test_fraction": 0,
            "population.precision": 64,
            "population.ridge": RIDGE,
            "agents": {"step_size": {"a0": 2, "a1": 10}, "batch": 3},
        }
    ).set(given | changes)


both_forms = pytest.mark.parametrize("form", ["hidden", "module"])


@both_forms
@pytest.mark.parametrize("widths", [(5, 3), (5, 7, 4, 3)])
@pytest.mark.parametrize("gains", [[0] * 5, [0.3, 0, -0.2, 0.5, 0.1]], ids=["still", "reacting"])
def test_a_run_equals_a_loop(form, widths, gains):
    module = network(*widths)
    run = sw.run(one_row_each(module, form, {"population.sensitivity": gains}))
    assert theta(run) == pytest.approx(by_hand(module, gains), abs=1e-9)


@both_forms
def test_rows_react_to_everyone_and_in_the_way_that_is_asked(form):
    module, direction = network(5, 4, 3), torch.tensor([-1.0, 0, -1, 0, 0])
    reaction = {
        "sensitivity": 0.1,
        "influence": "all",
        "favoured": 0,
        "response": "lower",
        "strategic": [0, 2],
    }
    run = sw.run(one_row_each(module, form, {f"population.{key}": value for key, value in reaction.items()}))
    gains, seen = [0.1 * COUNT**0.5] * COUNT, lambda decisions: decisions.mean(0).repeat(COUNT, 1)
    assert theta(run) == pytest.approx(
        by_hand(module, gains, seen, favoured=0, direction=direction), abs=1e-9
    )


class MixesFirst(sw.Rule):
    layout, uses_gradient, compiled = sw.Layout(agent={"loss": sw.NUMBER}), False, False

    def update(self, agent, inbox, gradient, step_size):
        mixed = agent.theta + inbox.pull()
        agent.loss = agent.loss_at(2 * agent.theta)
        return mixed - step_size * agent.gradient_at(mixed)


@both_forms
def test_a_rule_gets_gradients_and_losses_at_other_points(form):
    module = network(5, 4, 3)
    sim = sw.Simulation(
        one_row_each(module, form, {"agents.algorithm": MixesFirst(), "population.sensitivity": 0.3})
    )
    sim.advance(1)
    row, doubled = moved(module, ROWS[3, None], 0.3), holding(module, 2 * flat(module.parameters()).detach())
    assert sim.agents[3].state.loss == pytest.approx(loss_of(doubled, row, LABELS[3, None]).item(), abs=1e-12)
    assert theta(sim.run()) == pytest.approx(by_hand(module, [0.3] * COUNT, mixes_first=True), abs=1e-9)


@both_forms
def test_the_scores_are_those_of_rows_that_have_reacted(form):
    module, gains, (rows, labels) = (
        network(5, 4, 3),
        [0.3, 0, 0.3, 0.5, 0.1],
        map(torch.tensor, blobs(1200, seed=1)),
    )
    run = sw.run(
        one_row_each(module, form, {"population.sensitivity": gains, "population.test_data": (rows, labels)})
    )
    decisions, summary = torch.tensor(theta(run)), run.summary
    mean = holding(module, decisions.mean(0))

    def scores(own, gain):
        logits = own(moved(own, rows, gain))
        return entropy(logits, labels).item(), (logits.argmax(1) == labels).double().mean().item()

    own = np.array([scores(holding(module, decisions[agent]), gain) for agent, gain in enumerate(gains)])
    risk = np.mean(
        [
            loss_of(mean, moved(mean, ROWS[at, None], gain), LABELS[at, None]).item()
            for at, gain in enumerate(gains)
        ]
    )
    assert [summary.test_loss, summary.test_accuracy] == pytest.approx(
        np.mean([scores(mean, gain) for gain in gains], 0)
    )
    assert run.agents.select("test_loss", "accuracy").to_numpy() == pytest.approx(own)
    assert [summary.worst_loss, summary.worst_accuracy] == pytest.approx([own[:, 0].max(), own[:, 1].min()])
    assert [summary.median_loss, summary.median_accuracy] == pytest.approx(np.median(own, axis=0))
    assert summary.train_loss == summary.risk == pytest.approx(risk) and summary.gap is None
    assert "fixed 1,000 of the 1,200 test rows" in " ".join(summary.notes)


def test_layers_and_a_module_draw_the_same_rows():
    module, changes = (
        network(5, 6, 3),
        {"population.precision": 64, "network.loss": 0.3, "population.sensitivity": 0.2},
    )
    layers = sw.run(classifier(changes | {"agents.initial": [flat(module.parameters()).tolist()]}))
    assert theta(layers) == pytest.approx(
        theta(sw.run(classifier(changes | {"population.module": module}))), abs=1e-9
    )
    module.load_state_dict({name: torch.tensor(array) for name, array in layers.model(2).parameters.items()})
    assert module(ROWS).detach().numpy() == pytest.approx(layers.model(2).logits(ROWS))


def test_local_buffers_are_each_agents_own_and_frozen_parameters_stay():
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.BatchNorm1d(5, momentum=0.25), nn.Linear(5, 4).requires_grad_(False), nn.Linear(4, 3)
    )
    before = copy.deepcopy(module.state_dict())
    run = sw.run(one_row_each(module, "module", {"steps": 4, "population.buffers": "local"}), "run")
    seen = (1 - 0.75**4) * ROWS.numpy()
    for agent in range(COUNT):
        assert run.model(agent).buffers["0.running_mean"] == pytest.approx(seen[agent])
    mean = sw.open_run("run").model(module=module).module
    assert mean[0].running_mean.numpy() == pytest.approx(seen.mean(0)) and mean[0].num_batches_tracked == 4
    assert not mean.training and torch.equal(mean[1].weight, module[1].weight.double())
    assert flat(one for one in mean.parameters() if one.requires_grad).tolist() == pytest.approx(
        run.summary.theta_mean
    )
    assert run.summary.messages.bits == run.summary.messages.sent * 64 * (10 + 15)
    assert module.training and all(
        torch.equal(before[name], now) for name, now in module.state_dict().items()
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_module_trains_as_its_source_does():
    module = network(5, 4, 3)
    run = sw.run(one_row_each(torch.jit.script(module), "module", {}))
    assert theta(run) == pytest.approx(by_hand(module, [0] * COUNT), abs=1e-9)


def test_an_embedding_gets_whole_numbers_which_cannot_react():
    torch.manual_seed(0)
    words = np.random.default_rng(0).integers(6, size=(200, 1))
    module = nn.Sequential(nn.Embedding(6, 2, sparse=True), nn.Flatten())
    scenario = classifier(
        {"population.module": module, "population.data": (words, words % 2), "agents.step_size": 3}
    )
    assert sw.run(scenario).summary.worst_accuracy == 1
    with pytest.raises(sw.InputError, match="cannot react"):
        sw.run(scenario.set({"population.sensitivity": 0.1}))
