"""Strategic classification: rows (x + s_i, y), with the logistic loss and a ridge."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.agents.populations.logistic_scores import LogisticScorer
from swaynet.agents.populations.requests import GradientRequest, PointRequest
from swaynet.agents.populations.rows import BinaryRows
from swaynet.primitives.draws import Key, below, subkey
from swaynet.primitives.jit import reorders_sums, short_route
from swaynet.primitives.structs import Floats, Ints

_BLOCK = 64  # a multiple of 4


@short_route
@dataclass(frozen=True)
class Logistic(BinaryRows, Population):
    """Rows of two classes, under the logistic loss."""

    rows: Ints = field(init=False)  # room for one block of a batch
    errors: Floats = field(init=False)

    compiled = True

    def __post_init__(self) -> None:
        vars(self).update(
            dimension=self.features.shape[1], rows=np.zeros(_BLOCK, np.int64), errors=np.zeros(_BLOCK)
        )

    def scorer_for(self, count: int, batch: int) -> LogisticScorer:
        return LogisticScorer(self, count)

    def agent_weights(self) -> Floats:
        return self.weights

    def labelled_rows(self) -> Self:
        return self

    def may_differ_by_agent(self) -> bool:
        return bool(np.ptp(self.start))

    def loss(self, theta: Floats, sample: tuple[Floats, float]) -> float:
        """Returns the loss on a shifted row and its label."""
        margin = sample[0] @ theta
        return float(np.logaddexp(0, margin) - sample[1] * margin + self.ridge @ theta**2 / 2)

    def fill_loss(self, request: PointRequest) -> None:
        agent, key, theta = request.agent, request.key, request.theta
        lift, penalty, total = 0.0, 0.0, 0.0
        for k in range(len(theta)):
            lift += self.direction[k] * request.shift[k] * theta[k]
            penalty += self.ridge[k] * theta[k] * theta[k] / 2
        for sample in range(request.batch):
            row, margin = self.drawn_row(agent, key, sample), lift
            for k in range(len(theta)):
                margin += self.features[row, k] * theta[k]
            total += max(margin, 0.0) + np.log1p(np.exp(-abs(margin))) - self.labels[row] * margin
        request.loss = self.weights[agent] * (total / request.batch + penalty)

    def drawn_row(self, agent: int, key: Key, sample: int) -> int:
        return self.start[agent] + below(subkey(key, sample), self.stop[agent] - self.start[agent])

    @reorders_sums
    def fill_gradient(self, request: GradientRequest) -> None:
        """Sums over the batch. All rows have one shift, so that is applied to the sums."""
        agent, key, batch = request.agent, request.key, request.batch
        theta, shift, gradient = request.theta, request.shift, request.gradient
        features, rows, errors = self.features, self.rows, self.errors
        shifted_score, error_total = 0.0, 0.0
        for k in range(len(gradient)):
            shifted_score += self.direction[k] * shift[k] * theta[k]
        # A loop that both sums and stores would pick its order of summing by where the arrays lie in memory.
        for k in range(len(gradient)):
            gradient[k] = 0.0
        # Separate passes over a block of samples let the processor fetch several rows at once.
        for done in range(0, batch, _BLOCK):
            size = min(_BLOCK, batch - done)
            for sample in range(size):
                rows[sample] = self.drawn_row(agent, key, done + sample)
            # Rows go four at a time, as one is too short to pay for a vector loop. Spare places get no error.
            for at in range(0, size, 4):
                a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
                score_a = score_b = score_c = score_d = shifted_score
                for k in range(len(gradient)):
                    score_a += features[a, k] * theta[k]
                    score_b += features[b, k] * theta[k]
                    score_c += features[c, k] * theta[k]
                    score_d += features[d, k] * theta[k]
                errors[at], errors[at + 1], errors[at + 2], errors[at + 3] = (
                    score_a,
                    score_b,
                    score_c,
                    score_d,
                )
            for spare in range(size, (size + 3) // 4 * 4):
                errors[spare] = 0.0
            for sample in range(size):
                errors[sample] = 1.0 / (1.0 + np.exp(-errors[sample])) - self.labels[rows[sample]]
                error_total += errors[sample]
            for at in range(0, size, 4):
                a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
                error_a, error_b, error_c, error_d = (
                    errors[at],
                    errors[at + 1],
                    errors[at + 2],
                    errors[at + 3],
                )
                for k in range(len(gradient)):
                    first = error_a * features[a, k] + error_b * features[b, k]
                    gradient[k] += first + error_c * features[c, k] + error_d * features[d, k]
        for k in range(len(gradient)):
            shifted = gradient[k] + error_total * self.direction[k] * shift[k]
            gradient[k] = shifted / batch + self.ridge[k] * theta[k]
        for k in range(len(gradient) if self.weights[agent] != 1 else 0):
            gradient[k] *= self.weights[agent]
