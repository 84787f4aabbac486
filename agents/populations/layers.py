"""Dense layers with ReLU between them. One layer alone is softmax regression."""

import itertools
from collections.abc import Sequence

import numpy as np

from swaynet.agents.populations.batches import Buffers
from swaynet.agents.populations.predictor import Packing, Predictor, cross_entropies, softmax
from swaynet.agents.populations.small_batches import MOST_ROWS, dense_gradient
from swaynet.primitives.draws import INITIAL, generator
from swaynet.primitives.structs import Floats, Ints


class Layers(Predictor):
    """The parameters have the names and the order of PyTorch's `Sequential(Linear, ReLU, Linear, …)`."""

    def __init__(self, widths: Sequence[int]) -> None:
        shapes: dict[str, tuple[int, ...]] = {}
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
            shapes |= {f"{2 * layer}.weight": (outputs, inputs), f"{2 * layer}.bias": (outputs,)}
        self.parameters, self._widths = Packing(shapes), np.array(widths, np.int64)

    def initial(self, seed: int, buffers_travel: bool) -> tuple[Floats, Buffers]:
        """Draws as PyTorch's `Linear` does: uniformly, up to 1/√inputs in size."""
        theta = generator(seed, INITIAL).uniform(-1, 1, self.parameters.size)
        for weight, bias in self._layers(theta):
            weight /= np.sqrt(weight.shape[1])
            bias /= np.sqrt(weight.shape[1])
        return theta, Buffers()

    def logits(self, theta: Floats, buffers: Floats, inputs: np.ndarray) -> np.ndarray:
        return _activations(self._layers(theta), inputs)[-1]

    def slopes(self, theta: Floats, buffers: Floats, inputs: np.ndarray, contrast: Floats) -> np.ndarray:
        layers = self._layers(theta)
        slopes = np.tile(contrast, (len(inputs), 1))
        for (weight, _), active in zip(layers[:0:-1], _activations(layers, inputs)[-2:0:-1], strict=True):
            slopes = (slopes @ weight) * (active > 0)
        return slopes @ layers[0][0]

    def train(
        self, theta: Floats, buffers: Floats, inputs: np.ndarray, labels: Ints, key: int, out: Floats | None
    ) -> float | None:
        if out is not None and len(labels) <= MOST_ROWS:
            values, errors = np.empty((2, len(labels) * sum(self._widths.tolist())), theta.dtype)
            values[: inputs.size] = inputs.ravel()
            return dense_gradient(theta, self._widths, labels, values, errors, out)
        layers = self._layers(theta)
        *activations, logits = _activations(layers, inputs)
        if out is None:
            return cross_entropies(logits, labels).mean()
        errors = softmax(logits)
        errors[np.arange(len(labels)), labels] -= 1
        errors /= len(labels)
        for layer, (of_weight, of_bias) in reversed(list(enumerate(self._layers(out)))):
            np.matmul(errors.T, activations[layer], out=of_weight)
            np.add.reduce(errors, axis=0, out=of_bias)
            if layer:
                errors = (errors @ layers[layer][0]) * (activations[layer] > 0)
        return None

    def _layers(self, vector: Floats) -> list[tuple[np.ndarray, np.ndarray]]:
        views = self.parameters.views(vector)
        return list(zip(views[::2], views[1::2], strict=True))


def _activations(layers: list[tuple[np.ndarray, np.ndarray]], inputs: np.ndarray) -> list[np.ndarray]:
    """Returns each layer's input, and then the logits."""
    found = [inputs]
    for weight, bias in layers:
        if len(found) > 1:
            np.maximum(found[-1], 0, out=found[-1])
        found.append(found[-1] @ weight.T + bias)
    return found
