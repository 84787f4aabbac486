import sys
from pathlib import Path

import torch
from torch import nn

import swaynet as sw

CONTEXT, WIDTH = 32, 48


class Transformer(nn.Module):
    """Guesses each next character from those before it."""

    def __init__(self, characters):
        super().__init__()
        self.character, self.place = nn.Embedding(characters, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.block = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0, batch_first=True)
        self.head = nn.Linear(WIDTH, characters)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(CONTEXT))

    def forward(self, text):
        return self.head(self.block(self.character(text) + self.place.weight, self.mask, is_causal=True))


def loss(module, batch):
    text, following = batch
    return nn.functional.cross_entropy(module(text).flatten(0, 1), following.flatten())


def windows(text, stride):
    rows = text.unfold(0, CONTEXT + 1, stride)  # views, which take no memory
    return rows[:, :-1], rows[:, 1:]


if __name__ == "__main__":  # python examples/language_model.py [TEXT], by default on the manual of the model
    file = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/model.md"
    characters, text = torch.tensor(list(file.read_bytes())).unique(return_inverse=True)
    train, test = text.tensor_split([len(text) * 9 // 10])
    torch.manual_seed(0)
    task = {"kind": "task", "module": Transformer(len(characters)), "loss": loss, "partition": "contiguous"}
    task |= {"data": windows(train, 1), "test_data": windows(test, CONTEXT)}
    agents = {"count": 4, "batch": 12, "optimizer": {"kind": "adamw", "clip": 1.0}}
    agents["step_size"] = {"a0": 0.01, "warmup": 10, "cosine": 150}
    print(sw.run({"steps": 150, "population": task, "agents": agents, "network": {"loss": 0.2}}))
