"""What the populations that take a PyTorch module share: their keys, and the module once it is checked."""

import importlib.util
from typing import TYPE_CHECKING, Annotated, Any

from numpy.typing import DTypeLike

from swaynet.primitives.errors import InputError, brief
from swaynet.scenarios.schema.validation import word

if TYPE_CHECKING:
    from swaynet.agents.populations.torch_module import TorchModule

BufferChoice = Annotated[str, word("shared", "local")]
HIDDEN_STATE = (
    "The module keeps something from call to call that is neither a parameter nor a buffer, so all agents "
    "share it. To give each its own, use register_buffer."
)


def given_code(value: Any, key: str) -> Any:
    """Returns a user's object, and refuses the mere name of one that a stored scenario has."""
    if isinstance(value, str):
        raise InputError(
            f"{key}: this scenario names {brief(value)}, and swaynet never imports code from a scenario. "
            "From Python, set it again, or hand a stored run its scenario=."
        )
    return value


def require_torch(key: str) -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            f"{key}: a module needs PyTorch, which is not installed. Run `pip install 'swaynet[torch]'`, "
            "or use a classifier with population.hidden."
        )


def torch_module(module: Any, dtype: DTypeLike, key: str, casts_all: bool) -> "TorchModule":
    require_torch(key)
    from swaynet.agents.populations.torch_module import TorchModule

    return TorchModule(given_code(module, key), dtype, key, casts_all)


def has_embedding(module: Any) -> bool:
    """Tells whether whole numbers are its inputs as they are."""
    if module is None:
        return False
    from torch import nn

    return any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in module.modules())
