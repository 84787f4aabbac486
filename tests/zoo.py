"""Modules of many kinds. Each takes rows of 6 numbers and gives 3, and is made after seeding PyTorch."""

import importlib
import warnings

import pytest

from classifying import pytorch

torch = pytorch()
nn = torch.nn
importlib.import_module("torch.utils.checkpoint")


class Forward(nn.Module):
    def __init__(self, function, buffers=None, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)
        for name, buffer in (buffers or {}).items():
            self.register_buffer(name, buffer)

    def forward(self, rows):
        return self.function(self, rows)


def layers(*middle):
    return nn.Sequential(nn.Linear(6, 6), *middle, nn.Tanh(), nn.Linear(6, 3))


def frozen_statistics():
    module = layers(nn.BatchNorm1d(6))
    module[1].running_mean.fill_(3)
    module[1].eval()
    return module


def frozen_layer():
    module = layers()
    module[0].requires_grad_(False)
    return module


def masked_gradient():
    module = layers()
    module[0].weight.register_hook(lambda gradient: gradient.tril())
    return module


def tied():
    module = layers(nn.Linear(6, 6))
    module[1].weight = module[0].weight
    return module


def tied_by_a_view():
    module = layers(nn.Linear(6, 6))
    module[1].weight = nn.Parameter(module[0].weight.t())
    return module


def old_weight_norm():
    with warnings.catch_warnings(action="ignore"):
        return layers(nn.utils.weight_norm(nn.Linear(6, 6)))


def scripted():
    with warnings.catch_warnings(action="ignore"):
        return torch.jit.script(layers(nn.BatchNorm1d(6)))


def transformer():
    def forward(self, rows):
        return self.head(self.block(self.embed(rows[..., None]), self.mask)[:, -1])

    block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, batch_first=True)
    mask = torch.full((6, 6), -torch.inf).triu(1)
    return Forward(forward, {"mask": mask}, embed=nn.Linear(1, 8), block=block, head=nn.Linear(8, 3))


def recurrent():
    def forward(self, rows):
        return self.head(self.cell(rows.view(-1, 3, 2))[0][:, -1])

    return Forward(forward, cell=nn.LSTM(2, 4, 2, batch_first=True), head=nn.Linear(4, 3))


def rising_dropout():
    def forward(self, rows):
        self.calls += self.training
        return self.net(nn.functional.dropout(rows, 0.3 * (int(self.calls) > 4), self.training))

    return Forward(forward, {"calls": torch.tensor(0)}, net=layers())


def counting_attribute():
    def forward(self, rows):
        self.calls += self.training
        return self.net(rows) * (1 + self.calls / 10)

    return Forward(forward, net=layers(), calls=0)


def replaced_buffer():
    def forward(self, rows):
        if self.training:
            self.mean = 0.8 * self.mean + 0.2 * rows.mean(0)
        return self.net(rows - self.mean)

    return Forward(forward, {"mean": torch.zeros(6)}, net=layers())


def growing_buffer():
    def forward(self, rows):
        self.seen = torch.cat([self.seen, rows[0]])
        return self.net(rows)

    return Forward(forward, {"seen": torch.zeros(0)}, net=layers())


def hook_on_the_original():
    module = layers()
    module.register_forward_hook(lambda _, __, output: output + module[0].bias[:3])
    return module


def limited_embedding():
    table = nn.Embedding(2, 3, max_norm=0.1)
    return Forward(lambda self, rows: self.table((rows[:, 0] > 0).long()), table=table)


def moving_teacher():
    def forward(self, rows):
        self.teacher.data.lerp_(self.net[0].bias, 0.1)
        return self.net(rows + self.teacher)

    return Forward(forward, net=layers(), teacher=nn.Parameter(torch.zeros(6), requires_grad=False))


def recomputed():
    def forward(self, rows):
        if not torch.is_grad_enabled():
            return self.net(rows)
        return torch.utils.checkpoint.checkpoint(self.net, rows.detach().requires_grad_(), use_reentrant=True)

    return Forward(forward, net=layers())


def keeping_activations():
    def forward(self, rows):
        self.kept = [self.net(rows)]
        return self.kept[0]

    return Forward(forward, net=layers(nn.Dropout()))


def hugging_face():
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    sizes = {"vocab_size": 9, "n_positions": 6, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    return Forward(lambda self, rows: self.model((3 * rows).long() % 9).logits[:, -1, :3], model=model)


TRAINED = {
    "plain": layers,
    "batch statistics": lambda: layers(nn.BatchNorm1d(6)),
    "only batch statistics": lambda: layers(nn.BatchNorm1d(6, track_running_stats=False)),
    "frozen statistics": frozen_statistics,
    "wholly in evaluation": lambda: layers(nn.BatchNorm1d(6), nn.Dropout()).eval(),
    "frozen layer": frozen_layer,
    "masked gradient": masked_gradient,
    "tied": tied,
    "dropout": lambda: layers(nn.Dropout()),
    "rising dropout": rising_dropout,
    "counting attribute": counting_attribute,
    "replaced buffer": replaced_buffer,
    "old weight_norm": old_weight_norm,
    "weight_norm": lambda: layers(nn.utils.parametrizations.weight_norm(nn.Linear(6, 6))),
    "spectral_norm": lambda: layers(nn.utils.parametrizations.spectral_norm(nn.Linear(6, 6))),
    "scripted": scripted,
    "convolution": lambda: nn.Sequential(nn.Unflatten(1, (1, 6)), nn.Conv1d(1, 3, 6), nn.Flatten()),
    "recomputed": recomputed,
    "keeping activations": keeping_activations,
    "recurrent": recurrent,
    "transformer": transformer,
    "hugging face": hugging_face,
    "squeezing": lambda: Forward(lambda self, rows: self.net(rows).squeeze(), net=layers()),
    "unused layer": lambda: Forward(lambda self, rows: self.net(rows), net=layers(), idle=nn.Linear(2, 2)),
    "complex buffer": lambda: Forward(
        lambda self, rows: self.net((rows * self.turn).imag),
        {"turn": torch.randn(6, dtype=torch.complex128)},
        net=layers(),
    ),
    "sparse buffer": lambda: Forward(
        lambda self, rows: self.net((self.graph @ rows.T).T),
        {"graph": torch.eye(6).roll(1, 0).to_sparse()},
        net=layers(),
    ),
    "large whole numbers": lambda: Forward(
        lambda self, rows: self.net(rows) * (self.prime % 10),
        {"prime": torch.tensor(2**61 - 1)},
        net=layers(),
    ),
}
REFUSED = {
    "0.weight and 1.weight|1.weight and 0.weight": tied_by_a_view,
    "the buffer seen": growing_buffer,
    "depends on 0.bias": hook_on_the_original,
    "changes the parameter table.weight": limited_embedding,
    "changes the parameter teacher": moving_teacher,
    "lazy layer of 1.running_mean": lambda: layers(nn.LazyBatchNorm1d(affine=False)),
    "parameter turn is complex": lambda: Forward(
        lambda self, rows: (rows[:, :3] * self.turn).real, turn=nn.Parameter(torch.ones(3) * 1j)
    ),
}
