"""A user's PyTorch module as a classifier's model: a task whose loss is the cross-entropy."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from swaynet.agents.populations.batches import Buffers
from swaynet.agents.populations.predictor import Predictor
from swaynet.agents.populations.torch_module import TorchModule
from swaynet.primitives.global_chance import repeated
from swaynet.primitives.structs import Floats, Ints


class ModulePredictor(Predictor):
    """Inputs are copied into PyTorch's own memory, since some kernels round by its alignment."""

    is_module = True

    def __init__(self, module: TorchModule, row_shape: tuple[int, ...]) -> None:
        self.module, self._row_shape, self.name = module, row_shape, module.name
        self.parameters, self.buffers = module.parameters, module.buffers

    @property
    def overlaps(self) -> bool:  # type: ignore[override]
        return self.module.overlaps

    def rehearse(self, inputs: np.ndarray) -> Any:
        """Returns the module's output for some rows, and has it note what training changes."""
        outputs = []

        def loss(module: torch.nn.Module) -> torch.Tensor:
            outputs.append(output := module(self._tensor(inputs)))
            return output.sum() if isinstance(output, torch.Tensor) else torch.zeros(())

        self.module.rehearse(loss)
        self.buffers, self.remembers = self.module.buffers, self.module.remembers
        self._in_evaluation(inputs)
        return outputs[0].detach().numpy() if isinstance(outputs[0], torch.Tensor) else outputs[0]

    @repeated
    def _in_evaluation(self, inputs: np.ndarray) -> None:
        start = self.module.first_decision(), self.module.first_buffers(False).first
        self.module.apply(*start, 0, lambda module: module(self._tensor(inputs)))

    def initial(self, seed: int, buffers_travel: bool) -> tuple[Floats, Buffers]:
        return self.module.first_decision(), self.module.first_buffers(buffers_travel)

    def constants(self) -> dict[str, str]:
        return self.module.constants()

    @repeated
    def logits(self, theta: Floats, buffers: Floats, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            rows = self._tensor(_at_least_two(inputs))
            return self.module.apply(theta, buffers, 0, lambda module: module(rows)).numpy()[: len(inputs)]

    @repeated
    def slopes(self, theta: Floats, buffers: Floats, inputs: np.ndarray, contrast: Floats) -> np.ndarray:
        def work(module: torch.nn.Module) -> torch.Tensor:
            rows = self._tensor(_at_least_two(inputs)).requires_grad_()
            logits = module(rows.clone())  # a first layer may work in place
            return torch.autograd.grad((logits @ torch.from_numpy(contrast)).sum(), rows)[0]

        with torch.enable_grad():
            return self.module.apply(theta, buffers, 0, work).numpy()[: len(inputs)].reshape(inputs.shape)

    @repeated
    def train(
        self, theta: Floats, buffers: Floats, inputs: np.ndarray, labels: Ints, key: int, out: Floats | None
    ) -> float | None:
        def loss(module: torch.nn.Module) -> torch.Tensor:
            logits = module(self._tensor(inputs))
            logits = logits[None] if logits.ndim == 1 else logits  # it squeezed a batch of one row
            exact = logits.double() if out is None else logits  # a rule may take differences of losses
            return torch.nn.functional.cross_entropy(exact, torch.from_numpy(labels))

        return self.module.train(theta, buffers, key, loss, out)

    def on_one_thread(self) -> AbstractContextManager[None]:
        return self.module.on_one_thread()

    def _tensor(self, inputs: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(inputs.reshape(-1, *self._row_shape)).clone()


def _at_least_two(inputs: np.ndarray) -> np.ndarray:
    """Doubles a single row, which `squeeze()` and batch statistics cannot take."""
    return inputs.repeat(2, axis=0) if len(inputs) == 1 else inputs
