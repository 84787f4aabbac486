"""The base class of populations: all that the engine and the theory ask of one."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.parameters import Parametrised
from swaynet.agents.populations.batches import Batch, BatchEvaluator, BatchResult, Buffers
from swaynet.agents.populations.expectations import Expectations
from swaynet.agents.populations.requests import GradientRequest, PointRequest
from swaynet.agents.populations.rows import BinaryRows
from swaynet.agents.populations.scorer import Scorer
from swaynet.agents.user_code import as_loss, as_vector, overrides
from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.jit import short_route
from swaynet.primitives.structs import FloatRows, Floats, Ints


class LinearModel(Protocol):
    """A population whose agent i has the gradient curvature·θ − means[i] − shift, plus noise."""

    @property
    def means(self) -> FloatRows: ...
    @property
    def variance(self) -> float: ...
    @property
    def curvature(self) -> float: ...
    @property
    def dimension(self) -> int: ...

    def risk(self, theta: Floats, gains: Floats) -> float:
        """Returns the agents' mean expected loss when all deploy `theta`."""

    def risk_slopes(self, gains: Floats) -> tuple[Floats, Floats]:
        """Returns (w, c). Agent i's risk has the slope w_i·(c_i·θ − means[i] − shift) in its own θ.

        There `gains[i]` is the shift that it causes per unit of θ.
        """


class StoredFacts(NamedTuple):
    """What a population adds to a run: keys of the summary, and columns of the agents and of the model."""

    summary: Mapping[str, Any] = {}
    agents: Mapping[str, np.ndarray] = {}
    model: Mapping[str, ArrayLike | None] = {}


@short_route
class Population(Parametrised):
    """What an agent's samples are, and the gradient of its loss on them.

    Subclass it with a `sample` and a `gradient`, or else with a `batch_gradient`, and give an instance as
    `population.model`. All else is optional. Its constructor's arguments, and any other public number or
    text, are scenario keys. Each run works on its own copy.

    In `scores`, `stable_point` and `optimum`, `gains[i] * theta` is agent i's shift when everyone deploys θ.
    Those three are never compiled, and each may leave `gains` out.

    >>> import swaynet as sw
    >>> class Median(sw.Population):
    ...     def sample(self, agent, shift, rng):
    ...         return rng.laplace(5.0 + shift[0])
    ...     def gradient(self, theta, sample):
    ...         return np.sign(theta - sample)
    ...     def stable_point(self, gains):
    ...         return 5 / (1 - gains.mean())
    >>> population = {"kind": "custom", "model": Median(), "sensitivity": 0.5}
    >>> sw.run(sw.load("ring").set({"steps": 5, "population": population})).summary.stable_point
    [10.0]
    """

    dimension: int = 1
    """How many numbers a decision has."""
    compiled: bool = False
    """True compiles `sample` and `gradient`, with the same draws, and `loss` if a compiled rule asks."""
    thread_safe: bool = False
    """True lets several threads be in `batch_gradient` at once, and call it early or in vain."""

    def sample(self, agent: int, shift: Floats, rng: np.random.Generator) -> Any:
        """Draws one sample from the population of `agent` under this `shift`. Draw from `rng` alone."""
        raise NotImplementedError("a population needs sample(self, agent, shift, rng)")

    def gradient(self, theta: Floats, sample: Any) -> ArrayLike:
        """Returns the gradient of the loss in `theta`, with the `sample` taken as given."""
        raise NotImplementedError("a population needs gradient(self, theta, sample)")

    def loss(self, theta: Floats, sample: Any) -> float:
        """Returns the loss of `theta` on a `sample`. With it, runs have a risk, and rules can ask for it."""
        raise NotImplementedError("this population has no loss(self, theta, sample)")

    def batch_gradient(
        self, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
    ) -> ArrayLike:
        """Returns the mean gradient in `theta` of `batch` samples of `agent`, drawn by `rng` under `shift`.

        One of your own takes the place of `sample` and `gradient`. It is never compiled, so it can use any
        library.
        """
        return gradient_over(self, theta, draw_samples(self, agent, shift, batch, rng))

    def batch_loss(
        self, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
    ) -> float:
        """Returns the mean loss of the batch that `batch_gradient` draws. It takes the place of `loss`."""
        return loss_over(self, theta, draw_samples(self, agent, shift, batch, rng))

    def scores(self, theta: Floats, gains: Floats) -> Mapping[str, float]:
        """Returns numbers by name for the metrics, the summary and sweeps, at the mean decision `theta`.

        A name that swaynet uses itself, such as `gap` or `risk`, is refused.
        """
        return {}

    def stable_point(self, gains: Floats) -> ArrayLike | None:
        """Returns the exact stable point under these `gains`, or None to have it estimated."""
        return None

    def optimum(self, gains: Floats) -> ArrayLike | None:
        """Returns the decision with the lowest risk under these `gains`, or None to have it estimated."""
        return None

    # The rest is no part of the public interface. A built-in population overrides what it can do better.

    def agent_buffers(self) -> Buffers:
        return Buffers()

    def agent_weights(self) -> Floats | None:
        """Returns the factor by which it multiplies each agent's gradient, if it has such."""
        return None

    def fill_gradient(self, request: GradientRequest) -> None:
        """Averages a batch into `request`. It lends copies, which a method may change."""
        total = request.gradient
        request.gradient = 0.0
        for _ in range(request.batch):
            request.lent_theta, request.lent_shift = request.theta, request.shift
            sample = self.sample(request.agent, request.lent_shift, request.rng)
            request.one_gradient = self.gradient(request.lent_theta, sample)
            for k in range(len(total)):
                total[k] += request.one_gradient[k]
        for k in range(len(total)):
            total[k] /= request.batch

    def fill_loss(self, request: PointRequest) -> None:
        """Averages the loss over the batch that `fill_gradient` draws."""
        total = 0.0
        for _ in range(request.batch):
            request.lent_theta, request.lent_shift = request.theta, request.shift
            sample = self.sample(request.agent, request.lent_shift, request.rng)
            request.one_loss = self.loss(request.lent_theta, sample)
            total += request.one_loss[0]
        request.loss = total / request.batch

    def for_batches_of(self, batch: int) -> Self:
        """Returns itself, with whatever `fill_gradient` needs for a `batch` of this size."""
        return self

    def batch_evaluator(self) -> BatchEvaluator | None:
        """Returns what works on whole batches in Python, if that takes the place of `fill_gradient`."""
        return _UsersBatches(self) if overrides(self, Population.batch_gradient) else None

    def has_loss(self) -> bool:
        by_batch = overrides(self, Population.batch_gradient)
        return overrides(self, Population.batch_loss if by_batch else Population.loss)

    def first_decision(self) -> Floats | None:
        """Returns the start that `agents.initial = "model"` asks for, if it has one."""
        return None

    def of_agents(self, agents: Ints) -> "Population":
        """Returns the population whose agent i is `agents[i]`, for the points of those agents alone."""
        return _Subset(self, agents)

    def scorer_for(self, count: int, batch: int) -> Scorer | None:
        """Returns what takes the built-in losses and accuracies, for `count` agents with this `batch`."""
        return None

    def stored_facts(self) -> StoredFacts:
        return StoredFacts()

    def why_no_points(self) -> str | None:
        """Returns the reason, if no stable point and no optimum are to be sought."""
        return None

    def usual_harm(self) -> str:
        """Returns the metric by which a study of failures judges, unless it is given one."""
        return "worst_accuracy" if self.why_no_points() else "error"

    def linear_model(self) -> LinearModel | None:
        """Returns what gives closed forms, exact moments and bounds."""
        return None

    def labelled_rows(self) -> BinaryRows | None:
        """Returns its rows, if its loss is the logistic one."""
        return None

    def exact_expectations(self, gains: Floats, say: Floats | None = None) -> Expectations | None:
        """Returns the gradient's mean and slopes over its `labelled_rows`, with agents weighted by `say`."""
        return Expectations(rows, gains, say) if (rows := self.labelled_rows()) else None

    def may_differ_by_agent(self) -> bool:
        """Tells whether it can matter whose population gets more say."""
        return True


class _Subset(Population):
    """It states no points, since those that the whole states are for all its agents."""

    def __init__(self, whole: Population, agents: Ints) -> None:
        self._whole, self._agents, self.dimension = whole, agents.tolist(), whole.dimension

    def batch_gradient(self, agent: int, *rest: Any) -> ArrayLike:
        return self._whole.batch_gradient(self._agents[agent], *rest)

    def batch_loss(self, agent: int, *rest: Any) -> float:
        return self._whole.batch_loss(self._agents[agent], *rest)

    def batch_evaluator(self) -> BatchEvaluator | None:
        return self._whole.batch_evaluator() and _UsersBatches(self)

    def has_loss(self) -> bool:
        return self._whole.has_loss()


class _UsersBatches(BatchEvaluator):
    def __init__(self, population: Population) -> None:
        self._population, self.name = population, type(population).__name__
        self.thread_safe = population.thread_safe

    def evaluate(self, batch: Batch, theta: Floats, out: Floats | None) -> BatchResult:
        rng = generator(batch.seed, SAMPLE, batch.agent, batch.step)
        arguments = self._population, batch.agent, theta, batch.shift, batch.size, rng
        if out is None:
            return BatchResult(mean_loss(*arguments), batch.buffers)
        out[:] = mean_gradient(*arguments)
        return BatchResult(None, batch.buffers)


# These call a population's methods as plain Python. They lend copies, and check what comes back.


def mean_gradient(
    population: Population, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
) -> Floats:
    """Returns an array that the population may write to again at its next call."""
    found = population.batch_gradient(agent, theta.copy(), shift.copy(), batch, rng)
    return as_vector(found, len(theta), "batch_gradient")


def mean_loss(
    population: Population, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
) -> float:
    return as_loss(population.batch_loss(agent, theta.copy(), shift.copy(), batch, rng), "batch_loss")


def draw_samples(
    population: Population, agent: int, shift: Floats, batch: int, rng: np.random.Generator
) -> Iterator[Any]:
    """Draws each only when the last has been used, since a population may fill one array again and again."""
    return (population.sample(agent, shift.copy(), rng) for _ in range(batch))


def gradient_over(population: Population, theta: Floats, samples: Iterable[Any]) -> Floats:
    total, count = np.zeros(len(theta)), 0
    for sample in samples:
        total += as_vector(population.gradient(theta.copy(), sample), len(theta), "gradient")
        count += 1
    return total / count


def loss_over(population: Population, theta: Floats, samples: Iterable[Any]) -> float:
    losses = [as_loss(population.loss(theta.copy(), sample), "loss") for sample in samples]
    return sum(losses) / len(losses)
