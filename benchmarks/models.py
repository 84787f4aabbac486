"""Measures classifiers on Fashion-MNIST: speed against plain PyTorch, scoring, memory and accuracy.

python benchmarks/models.py [memory] [one_core] [two_cores] [scoring] [accuracy]

It needs PyTorch and the images. With gossipy-dfl installed, it measures that too.
"""

import argparse
import functools
import gzip
import importlib.util
import statistics
import sys
import time
import types
from pathlib import Path

import numpy as np
import torch
from run import measure, row
from torch import nn
from torch.nn.functional import cross_entropy

import swaynet as sw
from swaynet.engine.recording.measures import Measures

AGENTS, BATCH, TURNS = 16, 32, 9
EVEN = {"network.loss": 0, "population.partition": "even"}
FASHION = sw.load("fashion").set(EVEN)


def unpacked(key, header):
    data = gzip.decompress(Path(FASHION.get(f"population.{key}")).read_bytes())
    return torch.from_numpy(np.frombuffer(data, np.uint8, offset=header).copy())


@functools.cache
def training_set():
    return unpacked("file", 16).view(-1, 28, 28) / 255, unpacked("labels", 8).long()


def dense():
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def lenet():
    return nn.Sequential(
        nn.Unflatten(1, (1, 28)),
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


# Each of these returns a function that makes some steps of 16 updates.


def learner(module):
    images, labels = training_set()
    optimiser = torch.optim.SGD(module.parameters(), 0.05)

    def learn(before_the_step=lambda: None):
        rows = torch.randint(len(labels), (BATCH,))
        optimiser.zero_grad()
        cross_entropy(module(images[rows]), labels[rows]).backward()
        before_the_step()
        optimiser.step()

    return learn


def plain(make, models=1):
    learners = [learner(make()) for _ in range(models)]
    return lambda steps: [learners[update % models]() for update in range(steps * AGENTS)]


def gossip_loop(make):
    modules = [make() for _ in range(AGENTS)]
    learners, own = list(map(learner, modules)), [list(module.parameters()) for module in modules]

    @torch.no_grad()
    def mix(agent, sent):
        for parameter, left, right in zip(
            own[agent], sent[agent - 1], sent[(agent + 1) % AGENTS], strict=True
        ):
            parameter.add_(left).add_(right).div_(3)

    def train(steps):
        for _ in range(steps):
            sent = [[parameter.detach().clone() for parameter in parameters] for parameters in own]
            for agent, learn in enumerate(learners):
                learn(lambda: mix(agent, sent))  # noqa: B023 (it is called at once)

    return train


def gossipy(make):
    """At its best: one message for each update, no scoring, and shards so small that shuffling is free."""
    sys.modules.setdefault("torchvision", types.ModuleType("torchvision"))  # it only fetches data sets
    from gossipy import LOG, core, model, node, simul
    from gossipy.model.handler import TorchModelHandler

    class Net(model.TorchModel):
        def __init__(self):
            super().__init__()
            self.layers = make()

        def forward(self, rows):
            return self.layers(rows)

        def init_weights(self):
            """They are PyTorch's."""

    LOG.disabled, simul.track = True, lambda rounds, **_: (tick for tick in rounds)
    network = core.StaticP2PNetwork(AGENTS, sum(np.roll(np.eye(AGENTS), side, 0) for side in (1, -1)))
    shard = tuple(part[: 2 * BATCH] for part in training_set()), None
    handlers = [
        TorchModelHandler(Net(), torch.optim.SGD, {"lr": 0.05}, cross_entropy, 0) for _ in range(AGENTS)
    ]
    nodes = {at: node.GossipNode(at, shard, 1, handler, network) for at, handler in enumerate(handlers)}
    untested = types.SimpleNamespace(has_test=lambda: False)
    simulator = simul.GossipSimulator(nodes, untested, 1, core.AntiEntropyProtocol.PUSH)
    simulator.init_nodes()
    return simulator.start


def ours(module=None, threads=1):
    """On the default engine with the full log. Scoring is measured apart."""
    changes = {"steps": 10**6, "record.per_decade": 1, "population.module": module, "agents.step_size": 0.05}
    sim = sw.Simulation(FASHION.set(changes), threads=threads)
    return lambda steps: sim.advance(sim.env.now + steps)


def in_turns(sides, steps, clock):
    """Returns each side's median time for an update, and its median ratio to the first side."""
    times = {name: [] for name in sides}
    for _ in range(TURNS + 1):
        for name, train in sides.items():
            started = clock()
            train(steps)
            times[name].append((clock() - started) / (steps * AGENTS))
    first = np.array(next(iter(times.values()))[1:])
    return {name: (statistics.median(own[1:]), np.median(own[1:] / first)) for name, own in times.items()}


def compared(title, found, targets):
    for name, (seconds, ratio) in found.items():
        yield row(
            f"{title}: {name}", ratio, "× plain", most=targets.get(name), note=f"{1e6 * seconds:.0f} µs"
        )


def rivals(make):
    sides = {"a hand-written gossip loop": gossip_loop(make)}
    return sides | ({"gossipy": gossipy(make)} if importlib.util.find_spec("gossipy") else {})


def one_core():
    torch.set_num_threads(1)
    sides = {"plain": plain(dense), "hidden": ours(), "module": ours(dense())}
    found = in_turns(
        sides | {"plain, 16 models": plain(dense, AGENTS)} | rivals(dense), 20, time.process_time
    )
    yield from compared("784-128-10, one core", found, {"hidden": 1.0, "module": 1.3})


def two_cores():
    """By the clock on the wall, so both cores must be idle. If not, PyTorch's threads wait for each other."""
    torch.set_num_threads(2)
    for title, make, steps, most in (("LeNet-5", lenet, 6, 0.9), ("784-128-10", dense, 10, None)):
        sides = {"plain": plain(make), "module": ours(make(), None)} | (
            {} if most else {"hidden": ours(None, None)}
        )
        yield from compared(
            f"{title}, two cores", in_turns(sides | rivals(make), steps, time.perf_counter), {"module": most}
        )


def scoring():
    spent, measure_row = [], Measures.measure

    def timed(*arguments, **options):
        started = time.process_time()
        found = measure_row(*arguments, **options)
        spent.append(time.process_time() - started)
        return found

    sw.run(FASHION.set({"steps": 1}))
    Measures.measure, started = timed, time.process_time()
    sw.run(FASHION, threads=1)
    Measures.measure, whole = measure_row, time.process_time() - started
    yield row(
        "the share of scoring in 1,000 steps", sum(spent) / whole, "", most=0.2, note=f"of {whole:.1f} s"
    )


def memory():
    """It goes first, since a process's peak counts what its parent held."""
    complete = EVEN | {"agents.count": 32, "network.topology": "complete"}
    huge = EVEN | {"agents.count": 100, "population.hidden": [1258], "steps": 20}
    for name, changes, most in (
        ("32 agents, all joined, 1,000 steps", complete, 1024),
        ("100 agents on a ring, 1,000,120 parameters", huge, 3072),
    ):
        yield row(
            name,
            measure("run", preset="fashion", changes=changes, engine="simpy")["mib"] / 1024,
            "GiB",
            most=most / 1024,
        )


def accuracy():
    """The targets are from a NumPy loop that shares no code with swaynet."""
    for hidden, count, steps, a0, a1, wanted in (
        ([], 16, 1000, 100, 1000, 0.818),
        ([128], 16, 1000, 200, 1000, 0.843),
        ([256, 128, 100], 8, 8000, 600, 2000, 0.886),
    ):
        changes = {"population.hidden": hidden, "agents.count": count, "steps": steps}
        found = sw.run(
            FASHION.set(changes | {"agents.step_size": {"a0": a0, "a1": a1}})
        ).summary.test_accuracy
        yield row(
            f"hidden = {hidden}: off by", abs(found - wanted), "", most=0.01, note=f"{found:.4f} for {wanted}"
        )


if __name__ == "__main__":
    groups = {group.__name__: group for group in (memory, one_core, two_cores, scoring, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    met = [result for name in parser.parse_args().groups for result in groups[name]()]
    sys.exit(0 if all(met) else 1)
