"""FedAvg on Fashion-MNIST without swaynet: as a NumPy loop, and in Flower, pfl and FLGo.

python benchmarks/plain_fedavg.py {loop,folded_loop,flower,pfl,flgo} SEED ROUNDS

It prints the seconds and the test accuracy as JSON. The time is from the images in memory to the accuracy.
"""

import contextlib
import gzip
import importlib
import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

FOLDER = Path("/usr/share/datasets/fashion-mnist")
WIDTHS, CLIENTS, CHOSEN, LOCAL_STEPS, BATCH, STEP_SIZE, ROUNDS = (784, 200, 200, 10), 100, 10, 60, 10, 0.1, 50


def images(part):
    pixels = gzip.decompress((FOLDER / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FOLDER / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(
        labels, np.uint8, offset=8
    )


def scaled(pixels, labels):
    return pixels.astype(np.float32) / 255, labels.astype(np.int64)


def first_weights(rng):
    shapes = [shape for ends in itertools.pairwise(WIDTHS) for shape in ((ends[1], ends[0]), ends[1])]
    inputs = np.repeat(WIDTHS[:-1], 2)
    return [
        (rng.uniform(-1, 1, shape) / size**0.5).astype(np.float32)
        for shape, size in zip(shapes, inputs, strict=True)
    ]


def forward(weights, rows):
    first = np.maximum(rows @ weights[0].T + weights[1], 0)
    second = np.maximum(first @ weights[2].T + weights[3], 0)
    return [rows, first, second], second @ weights[4].T + weights[5]


def accuracy(weights, rows, labels):
    return float((forward(weights, rows)[1].argmax(axis=1) == labels).mean())


def layers_backwards(weights, rows, labels, factor):
    """Yields each layer's number, its inputs and its errors, before it is changed."""
    inputs, logits = forward(weights, rows)
    errors = np.exp(logits - logits.max(axis=1, keepdims=True))
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(BATCH), labels] -= 1
    errors *= factor / BATCH
    for layer in (2, 1, 0):
        below = (errors @ weights[2 * layer]) * (inputs[layer] > 0) if layer else None
        yield layer, inputs[layer], errors
        errors = below


def plain_step(weights, rows, labels):
    for layer, inputs, errors in layers_backwards(weights, rows, labels, 1):
        weights[2 * layer] -= STEP_SIZE * (errors.T @ inputs)
        weights[2 * layer + 1] -= STEP_SIZE * errors.sum(axis=0)


def folded_step(weights, rows, labels):
    """Puts the step size into the errors. That spares a pass, and leaves no gradient for an optimizer."""
    for layer, inputs, errors in layers_backwards(weights, rows, labels, STEP_SIZE):
        weights[2 * layer] -= errors.T @ inputs
        weights[2 * layer + 1] -= errors.sum(axis=0)


def loop(training, test, seed, rounds, step=plain_step):
    rng, (rows, labels) = np.random.default_rng(seed), scaled(*training)
    weights, shares = first_weights(rng), rng.permutation(len(rows)).reshape(CLIENTS, -1)
    for _ in range(rounds):
        trained = []
        for client in rng.choice(CLIENTS, CHOSEN, replace=False):
            trained.append([part.copy() for part in weights])
            for batch in rng.choice(shares[client], (LOCAL_STEPS, BATCH)):
                step(trained[-1], rows[batch], labels[batch])
        weights = [sum(parts) / CHOSEN for parts in zip(*trained, strict=True)]
    return accuracy(weights, *scaled(*test))


def folded_loop(training, test, seed, rounds):
    return loop(training, test, seed, rounds, folded_step)


def network():
    from torch import nn

    first, second, third = (nn.Linear(*ends) for ends in itertools.pairwise(WIDTHS))
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)


def tensors(part, seed):
    import torch

    torch.manual_seed(seed)
    torch.set_num_threads(1)
    return tuple(map(torch.from_numpy, scaled(*part)))


def torch_accuracy(module, rows, labels):
    return float((module(rows).argmax(1) == labels).double().mean())


def flower(training, test, seed, rounds):
    """Flower's server and strategy, with its clients in the same process, which spares it Ray."""
    os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_LOG_LEVEL": "ERROR"}
    import torch
    from flwr.common import Code, FitRes, Status, ndarrays_to_parameters, parameters_to_ndarrays
    from flwr.server import Server, SimpleClientManager
    from flwr.server.client_proxy import ClientProxy
    from flwr.server.strategy import FedAvg

    (rows, labels), module = tensors(training, seed), network()
    shares, optimizer = (
        torch.randperm(len(rows)).view(CLIENTS, -1),
        torch.optim.SGD(module.parameters(), STEP_SIZE),
    )

    def load(parameters):
        module.load_state_dict(
            dict(zip(module.state_dict(), map(torch.tensor, parameters_to_ndarrays(parameters)), strict=True))
        )

    def packed():
        return ndarrays_to_parameters([one.numpy() for one in module.state_dict().values()])

    class Client(ClientProxy):
        get_properties = get_parameters = evaluate = reconnect = None

        def fit(self, ins, timeout, group_id):
            load(ins.parameters)
            own = shares[int(self.cid)]
            for batch in own[torch.randperm(len(own))].view(LOCAL_STEPS, BATCH):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(module(rows[batch]), labels[batch]).backward()
                optimizer.step()
            return FitRes(Status(Code.OK, ""), packed(), len(own), {})

    clients = SimpleClientManager()
    for client in range(CLIENTS):
        clients.register(Client(str(client)))
    strategy = FedAvg(fraction_fit=CHOSEN / CLIENTS, fraction_evaluate=0, initial_parameters=packed())
    server = Server(client_manager=clients, strategy=strategy)
    server.set_max_workers(1)
    server.fit(rounds, None)
    load(server.parameters)
    return torch_accuracy(module, *tensors(test, seed))


def pfl(training, test, seed, rounds):
    import torch
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.data import FederatedDataset
    from pfl.data.dataset import Dataset
    from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
    from pfl.model.pytorch import PyTorchModel

    (rows, labels), module, rng = tensors(training, seed), network(), np.random.default_rng(seed)
    shares = torch.randperm(len(rows)).view(CLIENTS, -1)
    module.loss = lambda rows, labels, **_: torch.nn.functional.cross_entropy(module(rows), labels)
    module.metrics = lambda *_, **__: {}
    data = FederatedDataset(
        lambda client: Dataset((rows[shares[client]], labels[shares[client]])), lambda: rng.integers(CLIENTS)
    )
    FederatedAveraging().run(
        NNAlgorithmParams(rounds, rounds + 1, CHOSEN, None),
        SimulatedBackend(data, None),
        PyTorchModel(module, torch.optim.SGD, torch.optim.SGD(module.parameters(), 1.0)),
        NNTrainHyperParams(local_num_epochs=1, local_learning_rate=STEP_SIZE, local_batch_size=BATCH),
        NNEvalHyperParams(local_batch_size=None),
        send_metrics_to_platform=False,
    )
    return torch_accuracy(module, *tensors(test, seed))


def flgo(training, test, seed, rounds):
    """FLGo takes its data and its model from a file, which here hands over those of this module."""
    import flgo
    import flgo.algorithm.fedavg
    from flgo.benchmark.partition import IIDPartitioner
    from flgo.benchmark.toolkits.cv.classification import FromDatasetPipe
    from torch.utils.data import TensorDataset

    # Later releases of PyTorch ask for this method.
    FromDatasetPipe.TaskDataset.__getitems__ = lambda data, rows: [data[row] for row in rows]
    name, tested = f"fashion_{rounds}", tensors(test, seed)
    sys.modules["given"] = SimpleNamespace(
        train_data=TensorDataset(*tensors(training, seed)), get_model=network
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.path.insert(0, scratch)
        Path("config.py").write_text("from given import get_model, train_data\n")
        benchmark = importlib.import_module(flgo.gen_benchmark_from_file(name, "config.py"))
        benchmark.visualize = lambda *_: None  # its picture of the split takes minutes
        flgo.gen_task_by_(benchmark, IIDPartitioner(CLIENTS), "task", seed)
        options = {
            "num_rounds": rounds,
            "proportion": CHOSEN / CLIENTS,
            "num_steps": LOCAL_STEPS,
            "batch_size": BATCH,
        }
        options |= {
            "learning_rate": STEP_SIZE,
            "learning_rate_decay": 1.0,
            "train_holdout": 0.0,
            "eval_interval": 0,
        }
        runner = flgo.init("task", flgo.algorithm.fedavg, options | {"seed": seed, "no_log_console": True})
        runner.run()
    return torch_accuracy(runner.model, *tested)


def main(work):
    seed, rounds = int(sys.argv[2]), int(sys.argv.pop())
    del sys.argv[1:]  # FLGo reads them
    training, test = images("train"), images("t10k")
    work(training, test, seed, 1)  # for the imports
    started = time.perf_counter()
    found = work(training, test, seed, rounds)
    print(json.dumps({"seconds": time.perf_counter() - started, "accuracy": found}))


if __name__ == "__main__":
    main(globals()[sys.argv[1]])
