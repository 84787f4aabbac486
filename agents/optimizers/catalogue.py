"""The built-in optimizers by name."""

from swaynet.agents.optimizers.adam import Adam, AdamW
from swaynet.agents.optimizers.base import Optimizer
from swaynet.agents.optimizers.sgd import Sgd

OPTIMIZERS: dict[str, type[Optimizer]] = {"sgd": Sgd, "adam": Adam, "adamw": AdamW}
