"""Copies of a PyTorch module that are still the user's model. What no copy can keep is refused by name."""

import copy
import hashlib
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import torch

from swaynet.primitives.code_digest import read_code
from swaynet.primitives.errors import InputError, brief
from swaynet.primitives.users_lines import in_words

_DEEPEST = 3  # of the lists and dicts in which tensors are looked for
_USUAL = {*vars(torch.nn.Module()), "_flat_weights", "_flat_weight_refs"}  # the last are a recurrent layer's


def own_copy_of(module: Any, dtype: torch.dtype, key: str, casts_all: bool) -> torch.nn.Module:
    """Returns a copy on the CPU, with parameters of this type, and in training mode.

    Where they have it already, buffers keep their types unless it `casts_all`.
    """
    _refuse_unfit(module, key)
    try:
        made = copied(module).cpu()
    except Exception as error:  # a user's __deepcopy__ may raise anything
        raise InputError(
            f"{key}: it cannot be copied, with {in_words(error)}. Let copy.deepcopy work on it."
        ) from None
    if casts_all or any(one.is_floating_point() and one.dtype != dtype for one in made.parameters()):
        made = made.double() if dtype == torch.float64 else made.float()  # `to` would make complex ones real
    in_evaluation = [part for part in made.modules() if not part.training]
    is_whole = len(in_evaluation) == len(list(made.modules()))
    made.train()
    for part in [] if is_whole else in_evaluation:
        part.training = False
    return made


def copied(module: torch.nn.Module, shares_frozen: bool = False) -> torch.nn.Module:
    """Returns a deep copy, with the hooks on its parameters' gradients."""
    memo: dict[int, Any] = {
        id(one): one for one in module.parameters() if shares_frozen and not one.requires_grad
    }
    # `weight_norm` and pruning leave a result that they work out anew in each call.
    memo |= {id(one): one.detach().clone() for _, one in _plain_tensors(module) if not one.is_leaf}
    with torch.no_grad():  # a scripted module's copy would otherwise hang on the original's parameters
        made = copy.deepcopy(module, memo)
    for original, parameter in zip(module.parameters(), made.parameters(), strict=True):
        parameter.requires_grad_(original.requires_grad)
        for hook in (original._backward_hooks or {}).values() if original.requires_grad else ():
            parameter.register_hook(hook)
    return made


def trained_parameters(module: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}


def other_state(module: torch.nn.Module) -> str:
    """Returns a digest of what it holds beside its parameters and buffers."""
    return read_code([_attributes(part) for part in module.modules()]).digest


def digest_of(tensor: torch.Tensor) -> str:
    values = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return hashlib.sha256(
        values.resolve_conj().reshape(-1).contiguous().view(torch.uint8).numpy().data
    ).hexdigest()[:16]


def _attributes(part: torch.nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(part).items() if name not in _USUAL}


def _plain_tensors(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    for path, part in module.named_modules():
        for name, value in _attributes(part).items():
            yield from ((f"{path}.{name}".lstrip("."), one) for one in _tensors_in(value, _DEEPEST))


def _tensors_in(value: Any, depth: int) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth and isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item, depth - 1)


def _refuse_unfit(module: Any, key: str) -> None:
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"{key}: got {brief(module)}. Give an instance of torch.nn.Module.")
    for name, tensor in chain(module.named_parameters(), module.named_buffers()):
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError(
                f"{key}: the lazy layer of {name} has no shapes yet. Call it once on a batch first."
            )
    if not (trained := trained_parameters(module)):
        raise InputError(f"{key}: it has no parameter to train. Give it some, with requires_grad.")
    for name, parameter in trained.items():
        if parameter.is_complex() or parameter.layout != torch.strided:
            raise InputError(
                f"{key}: the parameter {name} is {'complex' if parameter.is_complex() else 'sparse'}. "
                "Keep it as a dense tensor of real numbers, and convert that in forward()."
            )
        if parameter._post_accumulate_grad_hooks:
            raise InputError(
                f"{key}: the parameter {name} has a hook for its accumulated gradient, which a copy would "
                "lose. Use register_hook."
            )
    _refuse_shared_memory(module, trained, key)


def _refuse_shared_memory(module: torch.nn.Module, trained: dict[str, Any], key: str) -> None:
    tensors = chain(module.named_parameters(), module.named_buffers(), _plain_tensors(module))
    distinct = {id(one): (name, one) for name, one in reversed(list(tensors))}.values()
    spans = sorted(
        (one.data_ptr(), one.data_ptr() + one.nbytes, name)
        for name, one in distinct
        if one.layout == torch.strided and one.data_ptr()
    )
    for (_, end, name), (start, _, other) in pairwise(spans):
        if start < end and (name in trained or other in trained):
            raise InputError(
                f"{key}: {name} and {other} are two tensors on one memory, which a decision cannot keep. To "
                "tie them, give both layers the same Parameter, or take the view in forward()."
            )
