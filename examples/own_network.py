"""A convolutional network of your own, trained by 8 agents with unlike classes over lossy links."""

import torch
from torch import nn

import swaynet as sw

torch.manual_seed(0)
network = nn.Sequential(
    nn.Unflatten(1, (1, 28)),  # a row is 28 × 28, and a convolution wants a channel
    nn.Conv2d(1, 8, 5, stride=2),
    nn.BatchNorm2d(8),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(8 * 12 * 12, 10),
)
changes = {"population.module": network, "agents.count": 8, "agents.step_size": 0.05, "steps": 150}
run = sw.run(sw.load("fashion").set(changes))

print(f"the mean model: {run.summary.test_accuracy:.3f}, the worst agent: {run.summary.worst_accuracy:.3f}")
torch.save(run.model().module.state_dict(), "network.pt")
