"""Strategic classification: rows (x + s_i, y), with the logistic loss and a ridge."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from swaynet.agents.turn import Turn
from swaynet.primitives.draws import SAMPLE, below, draw_key, subkey
from swaynet.primitives.jit import vector_kernel
from swaynet.primitives.structs import FloatRows, Floats, Ints, Struct

_BLOCK = 64  # a multiple of 4


@dataclass(frozen=True)
class Logistic:
    """Agent i draws from rows start[i] up to stop[i].

    `direction` holds +1, −1 or 0 for each column: how it follows the shift. `ridge` is per column too.
    """

    features: FloatRows
    labels: Floats
    start: Ints
    stop: Ints
    test_features: FloatRows
    test_labels: Floats
    direction: Floats
    ridge: Floats

    @property
    def dimension(self) -> int:
        return self.features.shape[1]


class LogisticSampler(Struct):
    seed: int
    batch: int
    features: FloatRows
    labels: Floats
    start: Ints
    stop: Ints
    direction: Floats
    ridge: Floats
    rows: Ints
    errors: Floats

    @classmethod
    def of(cls, population: object, batch: int, seed: int) -> Self:
        vectors = ("labels", "start", "stop", "direction", "ridge")
        if isinstance(population, Logistic):
            arrays = {name: getattr(population, name) for name in ("features", *vectors)}
        else:
            arrays = {"features": [[]], **{name: [] for name in vectors}}
        return cls(seed=seed, batch=batch, rows=np.zeros(_BLOCK), errors=np.zeros(_BLOCK), **arrays)


@vector_kernel
def logistic_gradient(sampler: LogisticSampler, turn: Turn, state: FloatRows, agent: int, step: int) -> None:
    """The shift is the same for the whole batch, so it is applied to the sums and not to each row."""
    features, gradient, rows, errors = sampler.features, turn.gradient, sampler.rows, sampler.errors
    key = draw_key(sampler.seed, SAMPLE, agent, step)
    shifted_score, error_total = 0.0, 0.0
    for k in range(len(gradient)):
        shifted_score += sampler.direction[k] * turn.shift[k] * state[agent, k]
    # A loop that both sums and stores would pick its order of summing by where the arrays lie in memory.
    for k in range(len(gradient)):
        gradient[k] = 0.0
    # Separate passes over a block of samples let the processor fetch several rows at once.
    for done in range(0, sampler.batch, _BLOCK):
        size = min(_BLOCK, sampler.batch - done)
        for sample in range(size):
            place = below(subkey(key, done + sample), sampler.stop[agent] - sampler.start[agent])
            rows[sample] = sampler.start[agent] + place
        # Rows go four at a time, as one is too short to pay for a vector loop. Spare places get no error.
        for at in range(0, size, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            score_a = score_b = score_c = score_d = shifted_score
            for k in range(len(gradient)):
                score_a += features[a, k] * state[agent, k]
                score_b += features[b, k] * state[agent, k]
                score_c += features[c, k] * state[agent, k]
                score_d += features[d, k] * state[agent, k]
            errors[at], errors[at + 1], errors[at + 2], errors[at + 3] = score_a, score_b, score_c, score_d
        for spare in range(size, (size + 3) // 4 * 4):
            errors[spare] = 0.0
        for sample in range(size):
            errors[sample] = 1.0 / (1.0 + math.exp(-errors[sample])) - sampler.labels[rows[sample]]
            error_total += errors[sample]
        for at in range(0, size, 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            error_a, error_b, error_c, error_d = errors[at], errors[at + 1], errors[at + 2], errors[at + 3]
            for k in range(len(gradient)):
                first = error_a * features[a, k] + error_b * features[b, k]
                gradient[k] += first + error_c * features[c, k] + error_d * features[d, k]
    for k in range(len(gradient)):
        shifted = gradient[k] + error_total * sampler.direction[k] * turn.shift[k]
        gradient[k] = shifted / sampler.batch + sampler.ridge[k] * state[agent, k]
