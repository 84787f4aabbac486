"""A user's PyTorch module as a classifier's model. Only this file imports PyTorch."""

import copy
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from swaynet.agents.populations.predictor import Packing, Predictor
from swaynet.primitives.code_digest import read_code
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.threads import one_blas_thread

_GENERATOR = threading.RLock()  # PyTorch has one for the whole process


class TorchModule(Predictor):
    """Runs a copy of `module` on each thread, whose parameters are views of one vector.

    Decisions and inputs are copied into PyTorch's own memory, since some kernels round by its alignment.
    """

    is_module = True

    def __init__(self, module: torch.nn.Module, row_shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._module = _copied(module).to("cpu", getattr(torch, np.dtype(dtype).name))
        self._row_shape, self.name = row_shape, type(module).__name__
        self.parameters = Packing({name: tuple(one.shape) for name, one in _trained(self._module).items()})
        self.buffers = Packing({name: tuple(one.shape) for name, one in self._module.named_buffers()})
        self.takes_indices = any(
            isinstance(part, torch.nn.Embedding | torch.nn.EmbeddingBag) for part in module.modules()
        )
        self._copies = threading.local()

    def rehearse(self, inputs: np.ndarray) -> Any:
        """Returns the module's output for some rows, and notes whether it draws or remembers."""
        with _GENERATOR, torch.random.fork_rng([]), torch.no_grad():
            module, before = _copied(self._module), torch.get_rng_state()
            module.eval()(self._tensor(inputs))
            output = module.train()(self._tensor(inputs))
            memory = _other_state(module)
            module(self._tensor(inputs))
            self.remembers = _other_state(module) != memory
            self.overlaps = torch.equal(before, torch.get_rng_state()) and not self.remembers
        return output.numpy() if isinstance(output, torch.Tensor) else output

    def initial(self, seed: int) -> tuple[Floats, Floats]:
        return _vector(_trained(self._module).values()), _vector(self._module.buffers())

    def logits(self, theta: Floats, buffers: Floats, inputs: np.ndarray) -> np.ndarray:
        with torch.no_grad(), self._drawing_from(0):
            return self._loaded(theta, buffers, False)(self._tensor(inputs)).numpy()

    def slopes(self, theta: Floats, buffers: Floats, inputs: np.ndarray, contrast: Floats) -> np.ndarray:
        with torch.enable_grad(), self._drawing_from(0):
            rows = self._tensor(inputs).requires_grad_()
            logits = self._loaded(theta, buffers, False)(rows.clone())  # a first layer may work in place
            (slopes,) = torch.autograd.grad((logits @ torch.from_numpy(contrast)).sum(), rows)
        return slopes.numpy().reshape(inputs.shape)

    def train(
        self, theta: Floats, buffers: Floats, inputs: np.ndarray, labels: Ints, key: int, out: Floats | None
    ) -> np.ndarray:
        module = self._loaded(theta, buffers, True)
        with torch.set_grad_enabled(out is not None), self._drawing_from(key):
            logits = module(self._tensor(inputs))
            if out is not None:
                loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels))
                parts = torch.autograd.grad(loss, self._copies.parameters, allow_unused=True)
                for view, part in zip(self.parameters.views(out), parts, strict=True):
                    view[...] = 0 if part is None else (part.to_dense() if part.is_sparse else part).numpy()
        if len(buffers):
            buffers[:] = _vector(module.buffers())
        return logits.detach().numpy()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with ExitStack() as restoring:
            restoring.enter_context(one_blas_thread())
            if (threads := torch.get_num_threads()) > 1:
                torch.set_num_threads(1)
                restoring.callback(torch.set_num_threads, threads)
            yield

    def trained(self, theta: Floats, buffers: Floats) -> torch.nn.Module:
        """Returns a module of its own with these parameters and buffers, in evaluation mode."""
        return _copied(self._loaded(theta, buffers, False))

    def _loaded(self, theta: Floats, buffers: Floats, training: bool) -> torch.nn.Module:
        """Returns this thread's copy, which now has `theta`."""
        own = self._copies
        if not hasattr(own, "module"):
            frozen = {id(one): one for one in self._module.parameters() if not one.requires_grad}
            own.module = _copied(self._module, frozen).train(training)
            own.parameters, own.training = list(_trained(own.module).values()), training
            own.theta = torch.empty(self.parameters.size, dtype=own.parameters[0].dtype).numpy()
            for parameter, view in zip(own.parameters, self.parameters.views(own.theta), strict=True):
                parameter.data = torch.from_numpy(view)
        if own.training != training:
            own.module.train(training)
            own.training = training
        own.theta[:] = theta
        if len(buffers):
            for buffer, view in zip(own.module.buffers(), self.buffers.views(buffers), strict=True):
                buffer.data.copy_(torch.from_numpy(view))
        return own.module

    @contextmanager
    def _drawing_from(self, key: int) -> Iterator[None]:
        """Gives a module that draws the generator, set to `key`, and then puts back the user's state."""
        if self.overlaps:
            yield
            return
        with _GENERATOR:
            state = torch.get_rng_state()
            torch.default_generator.manual_seed(key)
            try:
                yield
            finally:
                torch.set_rng_state(state)

    def _tensor(self, inputs: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(inputs.reshape(-1, *self._row_shape)).clone()


def _copied(module: torch.nn.Module, shared: dict[int, Any] | None = None) -> torch.nn.Module:
    with torch.no_grad():  # a scripted module's copy would otherwise hang on the original's parameters
        made = copy.deepcopy(module, shared)
    for original, parameter in zip(module.parameters(), made.parameters(), strict=True):
        parameter.requires_grad_(original.requires_grad)
    return made


def _other_state(module: torch.nn.Module) -> str:
    """Returns a digest of what it holds beside its parameters and buffers."""
    usual = {*vars(torch.nn.Module()), "_flat_weights", "_flat_weight_refs"}  # a recurrent layer's views
    held = [
        {key: value for key, value in vars(part).items() if key not in usual} for part in module.modules()
    ]
    return read_code(held).digest


def _trained(module: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def _vector(tensors: Iterable[torch.Tensor]) -> Floats:
    return np.concatenate([np.zeros(0), *(tensor.detach().numpy().ravel() for tensor in tensors)])
