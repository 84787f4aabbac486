"""Keyed draws: each is a pure function of (seed, purpose, agent or edge, counter).

No generator state is carried along, so a result depends on neither the engine nor the order of
events, and changing the network leaves the samples' noise as it was.
"""

import hashlib
import math
from typing import Any

import numpy as np

from swaynet.primitives.jit import entry, kernel, outlined_kernel

SAMPLE, COMPUTE, DELAY, LOSS, DROPOUT, MATCHING, TOPOLOGY, SPLIT, DATA, ESTIMATE, NUDGE = range(11)
JITTER, BURST, CHURN, RULE, INITIAL, LIE, CABLE = range(11, 18)

Key = Any  # an unsigned 64-bit integer inside kernels
_U = np.uint64
_GOLDEN = _U(0x9E3779B97F4A7C15)


def seed_key(seed: int) -> int:
    """Spreads a user's seed over 63 bits, so that seeds 0 and 1 share no stream."""
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=8).digest()) >> 1


def generator(seed: int, purpose: int, owner: int = 0, counter: int = 0) -> np.random.Generator:
    """Returns a keyed NumPy generator, for draws that are made outside kernels."""
    return np.random.Generator(
        np.random.Philox(key=[seed_key(seed), purpose], counter=[0, 0, owner, counter])
    )


@kernel
def subkey(key: Key, index: int) -> Key:
    """Returns output number `index` of the SplitMix64 stream that starts at `key` (Steele et al., 2014)."""
    bits = _U(key) + _U(np.int64(index)) * _GOLDEN
    bits = (bits ^ (bits >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> _U(27))) * _U(0x94D049BB133111EB)
    return bits ^ (bits >> _U(31))


@kernel
def draw_key(seed: int, purpose: int, owner: int, counter: int) -> Key:
    return subkey(_stream_key(seed, purpose, owner), counter)


@kernel
def _stream_key(seed: int, purpose: int, owner: int) -> Key:
    return subkey(seed, (purpose << 48) + owner)


def stream_keys(seed: int, purpose: int, owners: Any) -> Any:
    """Returns a key for each owner. `subkey(that key, counter)` is `draw_key` at half the work."""
    return _stream_key(seed, purpose, owners).view(np.int64)


@kernel
def pair(first: int, second: int) -> int:
    """Returns the owner of a link's draws, which depends on the two ends alone."""
    return (first << 24) + second


@kernel
def uniform(key: Key) -> float:
    """Returns a uniform draw from [0, 1)."""
    return np.int64(key >> _U(11)) * 2.0**-53


@kernel
def below(key: Key, count: int) -> int:
    """Returns one of 0, …, count − 1."""
    return int(uniform(key) * count)


@entry
def signed_subkey(key: Key, index: int) -> Any:
    """`subkey`, for Python to call."""
    return np.int64(subkey(key, index))


@entry
def fill_between(key: Key, start: int, stop: int, out: Any) -> None:
    """Draws each entry of `out` from start, …, stop − 1."""
    for place in range(len(out)):
        out[place] = start + below(subkey(key, place), stop - start)


def _ziggurat_edges(tail_start: float, layers: int) -> np.ndarray:
    """Returns the right edges of equal-area layers under exp(−x²/2) (Marsaglia and Tsang, 2000)."""
    height = math.exp(-(tail_start**2) / 2)
    area = tail_start * height + math.sqrt(math.pi / 2) * math.erfc(tail_start / math.sqrt(2))
    edges = [area / height, tail_start]
    while len(edges) < layers:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


_TAIL_START = 3.6541528853610088  # the one value at which 256 layers end exactly at the peak
_EDGES = _ziggurat_edges(_TAIL_START, 256)
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@kernel
def normal(key: Key) -> float:
    """Returns a standard normal draw, by the ziggurat method: 98.5% need one multiplication."""
    layer = key & _U(255)
    value = (2.0 * uniform(key) - 1.0) * _EDGES[layer]
    return value if abs(value) < _EDGES[layer + _U(1)] else _normal_by_rejection(key)


@outlined_kernel
def _normal_by_rejection(key: Key) -> float:
    while True:
        layer = np.int64(key & _U(255))
        value = (2.0 * uniform(key) - 1.0) * _EDGES[layer]
        if abs(value) < _EDGES[layer + 1]:
            return value
        while layer == 0:
            key = subkey(key, 1)
            excess = -math.log(1.0 - uniform(key)) / _TAIL_START
            if -2.0 * math.log(1.0 - uniform(subkey(key, 2))) > excess * excess:
                return math.copysign(_TAIL_START + excess, value)
        height = _HEIGHTS[layer] + uniform(subkey(key, 1)) * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
        if height < math.exp(-value * value / 2):
            return value
        key = subkey(key, 2)
