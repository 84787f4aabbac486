"""A user's PyTorch module as a function of two vectors: its trained parameters, and its buffers."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import DTypeLike

from swaynet.agents.populations.batches import Buffers
from swaynet.agents.populations.module_copies import (
    copied,
    digest_of,
    other_state,
    own_copy_of,
    trained_parameters,
)
from swaynet.agents.populations.predictor import Packing
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.global_chance import GlobalChance
from swaynet.primitives.structs import Floats
from swaynet.primitives.threads import one_blas_thread

Loss = Callable[[torch.nn.Module], torch.Tensor]
Result = TypeVar("Result")
_LARGEST_IDLE_BUFFER = 4096  # a smaller one is held for each agent even if no rehearsal changes it
_LARGEST_EXACT = 2**53


class TorchModule:
    """Runs copies of `module`: on each thread one in training mode, and one in evaluation mode.

    Its methods that draw belong in a function that is `repeated`. `key` names the module in messages.
    """

    def __init__(self, module: Any, dtype: DTypeLike, key: str, casts_all: bool) -> None:
        self._given, self._key, self.name = module, key, type(module).__name__
        self._module = own_copy_of(module, getattr(torch, np.dtype(dtype).name), key, casts_all)
        self.parameters = _packing(trained_parameters(self._module))
        self.remembers = False  # whether a call changes more than the buffers
        self._chance, self._copies, self._written = GlobalChance(), threading.local(), set[str]()
        self.hold_buffers(())

    @property
    def overlaps(self) -> bool:
        """Whether two calls can be under way at once."""
        return not self._chance.drawn_from

    def hold_buffers(self, names: Collection[str]) -> None:
        """Says which buffers are in the vector. The others are constants."""
        self.buffers = _packing({name: one for name, one in self._module.named_buffers() if name in names})

    def rehearse(self, loss: Loss) -> None:
        """Finds out what training changes, and refuses a module that is not a function of the two vectors."""
        module, calls = copied(self._module), GlobalChance(seeds_all=True)
        before = {name: digest_of(one) for name, one in module.named_buffers()}
        versions = {name: (one._version, digest_of(one)) for name, one in module.named_parameters()}
        states = []
        for key in range(2):
            with torch.enable_grad():
                self._refuse_the_original(calls.keyed(key, lambda: loss(module)))
            states.append(other_state(module))
        for name, parameter in module.named_parameters():
            if versions.get(name) != (parameter._version, digest_of(parameter)):
                raise InputError(
                    f"{self._key}: a call changes the parameter {name}, as an embedding's max_norm does, and "
                    "only an update may. Work the changed value out in forward(), or keep it as a buffer."
                )
        self._sort_buffers(dict(module.named_buffers()), before)
        self.remembers = states[0] != states[1]
        self._chance = GlobalChance(self.remembers, calls.seen)

    def _sort_buffers(self, after: dict[str, torch.Tensor], before: dict[str, str]) -> None:
        given = dict(self._module.named_buffers())
        self._written = {name for name, one in after.items() if digest_of(one) != before.get(name)}
        fit = {name for name, one in after.items() if name in given and _fits(one, given[name].shape)}
        for name in sorted(self._written - fit):
            raise _unfit_buffer(self._key, name)
        self.hold_buffers(
            self._written | {name for name in fit if given[name].numel() <= _LARGEST_IDLE_BUFFER}
        )

    def _refuse_the_original(self, loss: torch.Tensor) -> None:
        leaves = _leaves(loss)
        if used := [name for name, one in trained_parameters(self._given).items() if id(one) in leaves]:
            raise InputError(
                f"{self._key}: the loss depends on {first_few(used, 3)} of the module that you gave, and "
                "agents train copies. In a loss or a hook, use only the module that it is handed."
            )

    def first_decision(self) -> Floats:
        return _vector(trained_parameters(self._module).values())

    def first_buffers(self, travel: bool) -> Buffers:
        held = {name: one for name, one in self._module.named_buffers() if name in self.buffers.shapes}
        sent = {name for name, one in held.items() if travel and one.is_floating_point()}
        size = sum(held[name].numel() for name in sent & self._written)
        is_sent = np.repeat([name in sent for name in held], [one.numel() for one in held.values()])
        return Buffers(_vector(held.values()), np.flatnonzero(is_sent), size)

    def constants(self) -> dict[str, str]:
        """Returns a digest of each frozen parameter and constant buffer, which are in neither vector."""
        tensors = dict(self._module.named_parameters()) | dict(self._module.named_buffers())
        held = self.parameters.shapes | self.buffers.shapes
        return {name: digest_of(one) for name, one in tensors.items() if name not in held}

    def train(self, theta: Floats, buffers: Floats, key: int, loss: Loss, out: Floats | None) -> float:
        """Returns the `loss` in training mode, writes its gradient into `out`, and updates the `buffers`."""
        own = self._copy("training").loaded(theta, buffers)
        with torch.set_grad_enabled(out is not None):
            value = self._chance.keyed(key, partial(own.train, loss, out))
        own.write_buffers(buffers, self._key)
        return value

    def apply(self, theta: Floats, buffers: Floats, key: int, work: Callable[[Any], Result]) -> Result:
        """Returns what `work` makes of the module in evaluation mode, with no gradients in its parameters."""
        if self.remembers:  # what it has learnt outside its buffers is in the copy that trains
            own = _Copy(self._copy("training").module, self.parameters, self.buffers, False)
        else:
            own = self._copy("evaluation")
        return self._chance.keyed(key, partial(work, own.loaded(theta, buffers).module))

    def trained(self, theta: Floats, buffers: Floats) -> torch.nn.Module:
        """Returns a module of its own with these parameters and buffers, in evaluation mode."""
        return copied(self._copy("training").loaded(theta, buffers).module).eval()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with ExitStack() as restoring:
            restoring.enter_context(one_blas_thread())
            if (threads := torch.get_num_threads()) > 1:
                torch.set_num_threads(1)
                restoring.callback(torch.set_num_threads, threads)
            yield

    def _copy(self, role: str) -> "_Copy":
        if role not in (copies := vars(self._copies)):
            copies[role] = _Copy(self._module, self.parameters, self.buffers, role == "training")
        return copies[role]


class _Copy:
    """A module whose parameters are views of one vector in PyTorch's memory: kernels round by alignment."""

    def __init__(self, module: torch.nn.Module, parameters: Packing, buffers: Packing, trains: bool) -> None:
        self.module, self._places = (
            copied(module, shares_frozen=True),
            [place for place, _ in parameters.places],
        )
        self._parameters = list(trained_parameters(self.module).values())
        self._theta = torch.empty(parameters.size, dtype=self._parameters[0].dtype).numpy()
        for parameter, view in zip(self._parameters, parameters.views(self._theta), strict=True):
            parameter.data = torch.from_numpy(view)
            parameter.requires_grad_(trains).grad = None
        if not trains:
            self.module.eval()
        self._modes = [(part, part.training) for part in self.module.modules()]
        # A module may put a new tensor in a buffer's place, so each is looked up in its part.
        parts, self._held, self._constants = dict(self.module.named_modules()), [], []
        places = dict(zip(buffers.shapes, buffers.places, strict=True))
        for name, buffer in self.module.named_buffers():
            path, _, last = name.rpartition(".")
            if name in places:
                self._held.append((name, parts[path], last, *places[name]))
            else:
                self._constants.append((name, parts[path], last, buffer, buffer._version))

    def loaded(self, theta: Floats, buffers: Floats) -> "_Copy":
        self._theta[:] = theta
        for part, is_training in self._modes:  # the last call may have ended with train() or eval()
            if part.training != is_training:
                part.training = is_training
        for _, part, last, place, shape in self._held:
            getattr(part, last).data.copy_(torch.from_numpy(buffers[place].reshape(shape)))
        return self

    def train(self, loss: Loss, out: Floats | None) -> float:
        value = loss(self.module)
        if out is not None:
            value.backward()
            for place, parameter in zip(self._places, self._parameters, strict=True):
                part, parameter.grad = parameter.grad, None
                out[place] = (
                    0 if part is None else (part.to_dense() if part.is_sparse else part).numpy().ravel()
                )
        return value.item()

    def write_buffers(self, buffers: Floats, key: str) -> None:
        for name, part, last, place, shape in self._held:
            if (buffer := getattr(part, last)).shape != shape:
                raise _unfit_buffer(key, name)
            buffers[place] = _numbers(buffer)
        for name, part, last, buffer, version in self._constants:
            if getattr(part, last) is not buffer or buffer._version != version:
                raise InputError(
                    f"{key}: training now writes to the buffer {name}, which the first two calls left as it "
                    "was, so it was taken for a constant. Let it change from the first call on."
                )


def _leaves(result: torch.Tensor) -> set[int]:
    """Returns the ids of the tensors that would get a gradient from it."""
    nodes, unvisited = set[Any](), [result.grad_fn]
    while unvisited:
        if (node := unvisited.pop()) is not None and node not in nodes:
            nodes.add(node)
            unvisited += [following for following, _ in node.next_functions]
    return {id(node.variable) for node in nodes if hasattr(node, "variable")}


def _fits(buffer: torch.Tensor, shape: tuple[int, ...]) -> bool:
    """Tells whether a vector of 64-bit floats can hold it."""
    if buffer.shape != shape or buffer.layout != torch.strided or buffer.is_complex() or buffer.is_quantized:
        return False
    return buffer.is_floating_point() or bool((buffer.double().abs() < _LARGEST_EXACT).all())


def _unfit_buffer(key: str, name: str) -> InputError:
    return InputError(
        f"{key}: training changes the buffer {name}, and each agent's own can be kept only if it is dense, "
        "real and of one shape from the start. Register it so."
    )


def _packing(tensors: dict[str, Any]) -> Packing:
    return Packing({name: tuple(one.shape) for name, one in tensors.items()})


def _numbers(tensor: torch.Tensor) -> Floats:
    return tensor.detach().double().numpy().ravel()


def _vector(tensors: Iterable[torch.Tensor]) -> Floats:
    return np.concatenate([np.zeros(0), *map(_numbers, tensors)])
