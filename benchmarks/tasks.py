"""Measures tasks: speed against plain PyTorch, memory, and nanoGPT's run on a CPU.

python benchmarks/tasks.py [memory] [speed] [one_agent] [ring] [lossy_ring] --text tinyshakespeare.txt

It needs PyTorch, and for the last three the text from https://github.com/karpathy/char-rnn (data/). One
agent takes minutes, and each ring eight times as long on one core.
"""

import argparse
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch
from run import row
from torch import nn
from torch.nn import functional

import swaynet as sw

LAYERS, HEADS, WIDTH, CONTEXT, BATCH, STEPS, CHARACTERS = 4, 4, 128, 64, 12, 2000, 65
ADAMW = {"betas": [0.9, 0.99], "weight_decay": 0.1}
PLAIN_LOOP = 1.912  # the mean of two runs of a loop that shares no code with swaynet


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH, bias=False) for _ in range(2))
        self.look, self.join = nn.Linear(WIDTH, 3 * WIDTH, False), nn.Linear(WIDTH, WIDTH, False)
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH, False), nn.Linear(4 * WIDTH, WIDTH, False)
        for layer in (self.look, self.widen):
            nn.init.normal_(layer.weight, std=0.02)
        for layer in (self.join, self.narrow):
            nn.init.normal_(layer.weight, std=0.02 / (2 * LAYERS) ** 0.5)

    def forward(self, state):
        parts = self.look(self.norms[0](state)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(*parts, is_causal=True)
        state = state + self.join(seen.transpose(1, 2).flatten(2))
        return state + self.narrow(functional.gelu(self.widen(self.norms[1](state))))


class Gpt(nn.Module):
    """With nanoGPT's sizes for a CPU: no biases or dropout, and tied embeddings."""

    def __init__(self):
        super().__init__()
        self.characters = nn.Parameter(0.02 * torch.randn(CHARACTERS, WIDTH))
        self.places = nn.Parameter(0.02 * torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH, bias=False))

    def forward(self, text):
        return self.blocks(functional.embedding(text, self.characters) + self.places) @ self.characters.T


def loss(module, batch):
    text, following = batch
    return functional.cross_entropy(module(text).flatten(0, 1), following.flatten())


def windows(text, stride):
    rows = text.unfold(0, CONTEXT + 1, stride)
    return rows[:, :-1], rows[:, 1:]


def scenario(text, count):
    train, test = text.tensor_split([len(text) * 9 // 10])
    torch.manual_seed(0)
    task = {"kind": "task", "module": Gpt(), "loss": loss}
    agents = {"count": count, "batch": BATCH, "optimizer": {"kind": "adamw", "clip": 1.0, **ADAMW}}
    return sw.load(
        {
            "steps": STEPS,
            "population": task | {"data": windows(train, 1), "test_data": windows(test, CONTEXT)},
            "agents": agents | {"step_size": {"a0": 1e-3, "warmup": 100, "cosine": STEPS, "final": 1e-4}},
            "record": {"per_decade": 3},
        }
    )


def trained(options, count, lost=0.0):
    if options.text is None:
        sys.exit("This group needs --text.")
    text, started = torch.tensor(list(options.text.read_bytes())).unique(return_inverse=True)[1], time.time()
    found = sw.run(scenario(text, count).set({"network.loss": lost}), threads=options.threads).summary
    return found, f"{found.test_loss:.3f}; worst agent {found.worst_loss:.3f}; {time.time() - started:.0f} s"


def one_agent(options):
    found, note = trained(options, 1)
    yield row("one agent: off the plain loop by", abs(found.test_loss - PLAIN_LOOP), "", most=0.03, note=note)


def ring(options):
    found, note = trained(options, 8)
    yield row("eight agents on a ring", found.test_loss, "loss", note=note)


def lossy_ring(options):
    found, note = trained(options, 8, 0.2)
    yield row("eight agents on a ring that loses 20%", found.test_loss, "loss", note=note)


def speed(options):
    """Eight agents on a ring with the full log take turns with a plain loop. Scoring is left out."""
    torch.set_num_threads(1)
    text, module = torch.randint(CHARACTERS, (100_000,)), Gpt()
    rows, optimizer = windows(text, 1), torch.optim.AdamW(module.parameters(), 1e-3, **ADAMW)

    def plain():
        for _ in range(8):
            chosen = torch.randint(len(rows[0]), (BATCH,))
            optimizer.zero_grad()
            loss(module, [part[chosen] for part in rows]).backward()
            nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()

    sim = sw.Simulation(scenario(text, 8).set({"record.per_decade": 1}), threads=1)
    sim.advance(10.5)
    times = []
    for _ in range(15):
        marks = [time.process_time()]
        for side in (plain, lambda: sim.advance(sim.env.now + 1)):
            side()
            marks.append(time.process_time())
        times.append(np.diff(marks) / 8)
    ratio, note = (
        statistics.median(ours / theirs for theirs, ours in times),
        f"{1e3 * np.median(times, 0)[1]:.0f} ms",
    )
    yield row("an update of the transformer with AdamW", ratio, "× plain", most=1.1, note=note)


class OnDemand:
    """Rows of 4,000 bytes, which exist only while they are read."""

    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.full((1000,), index / self.count)


def memory(options):
    """It goes first, since it reads the process's peak."""
    peaks = []
    for count in (1000, 1_000_000):
        task = {"kind": "task", "module": nn.Linear(1000, 1), "data": OnDemand(count)}
        task["loss"] = lambda module, rows: module(rows).square().mean()
        sw.run({"steps": 100, "population": task, "agents": {"count": 8, "batch": 32, "step_size": 1e-4}})
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
    yield row(
        "1,000,000 rows of 4,000 bytes, made on demand", (peaks[1] - peaks[0]) / 1e6, "B a row", most=64
    )


if __name__ == "__main__":
    groups = {group.__name__: group for group in (memory, speed, one_agent, ring, lossy_ring)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--text", type=Path)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    met = [result for name in options.groups for result in groups[name](options)]
    sys.exit(0 if all(met) else 1)
