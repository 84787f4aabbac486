"""The compressors Q of `choco`. Each changes a vector v in place, by less than ‖v‖ on average."""

import math

import numpy as np

from swaynet.agents.parameters import Whole
from swaynet.primitives.errors import InputError
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import Floats


def _bits_to_choose(count: int) -> int:
    return (count - 1).bit_length()


class _Sparse:
    def __init__(self, k: Whole) -> None:
        self.k = k

    def kept(self, dimension: int) -> int:
        if self.k > dimension:
            raise InputError(
                f"agents.algorithm.compress.k: a decision has only {dimension} numbers. Keep at most that."
            )
        return self.k


@short_route
class TopK(_Sparse):
    """Keeps the largest numbers in size; of equals, the first.

    That takes k (64 + ⌈log₂ d⌉) bits, and loses at most 1 − k/d of the vector's square.

    Args:
        k: how many numbers are kept.
    """

    kind = "top-k"

    def bits(self, dimension: int, precision: int) -> int:
        return self.kept(dimension) * (precision + _bits_to_choose(dimension))

    def apply(self, vector: Floats, sizes: Floats, rng: np.random.Generator) -> None:
        # `sizes` is a heap of the k largest so far, with the least of them first.
        for place in range(self.k):
            sizes[place] = -1.0
        for value in vector:
            if abs(value) > sizes[0]:
                self.replace_least(sizes, abs(value))
        ties = self.k
        for value in vector:
            ties -= abs(value) > sizes[0]
        for place in range(len(vector)):
            if abs(vector[place]) == sizes[0] and ties > 0:
                ties -= 1
            elif abs(vector[place]) <= sizes[0]:
                vector[place] = 0.0

    def replace_least(self, heap: Floats, size: float) -> None:
        place, child = 0, 1
        while child < self.k:
            child += child + 1 < self.k and heap[child + 1] < heap[child]
            if heap[child] >= size:
                break
            heap[place], place, child = heap[child], child, 2 * child + 1
        heap[place] = size


@short_route
class RandomK(_Sparse):
    """Keeps numbers at random, unscaled. Their places cost no bits, since the receiver can draw them too.

    That takes 64 k bits, and loses 1 − k/d of the vector's square on average.

    Args:
        k: how many numbers are kept.
    """

    kind = "random-k"

    def bits(self, dimension: int, precision: int) -> int:
        return self.kept(dimension) * precision

    def apply(self, vector: Floats, sizes: Floats, rng: np.random.Generator) -> None:
        wanted = self.k
        for place in range(len(vector)):
            if wanted and rng.random() * (len(vector) - place) < wanted:
                wanted -= 1
            else:
                vector[place] = 0.0


@short_route
class Quantize:
    """Rounds at random: ‖v‖ sign(v) ⌊s·|v|/‖v‖ + U⌋ / (s τ), for a uniform U and τ = 1 + min(d/s², √d/s).

    That takes 64 + d (1 + ⌈log₂(s + 1)⌉) bits, and loses at most 1 − 1/τ of its square on average.

    Args:
        levels: s, the number of steps into which the norm is divided.
    """

    kind = "quantize"

    def __init__(self, levels: Whole) -> None:
        self.levels = levels

    def bits(self, dimension: int, precision: int) -> int:
        return precision + dimension * (1 + _bits_to_choose(self.levels + 1))

    def apply(self, vector: Floats, sizes: Floats, rng: np.random.Generator) -> None:
        squares, spread = 0.0, math.sqrt(len(vector)) / self.levels
        for value in vector:
            squares += value * value
        norm, tau = math.sqrt(squares), 1 + (spread * spread if spread < 1 else spread)
        for place in range(len(vector) if norm > 0 else 0):
            level = np.floor(self.levels * abs(vector[place]) / norm + rng.random())
            vector[place] = math.copysign(norm * level / (self.levels * tau), vector[place])
