"""The base class of populations."""

import inspect
from collections.abc import Iterator
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.parameters import Parametrised
from swaynet.agents.rules.views import Agent
from swaynet.agents.user_code import as_vector
from swaynet.primitives.draws import Key, subkey
from swaynet.primitives.jit import short_route
from swaynet.primitives.row_views import RowView
from swaynet.primitives.streams import keyed_rng
from swaynet.primitives.structs import FloatRows, Floats


class GradientRequest(RowView):
    """What a population is given for one update: it fills in `gradient`, for `theta` under `shift`."""

    prefix, noun = "request_", "a request"
    scratch = ("lent_theta", "lent_shift", "one_gradient")

    @property
    def agent(self) -> int:
        return self.table.workspace.agent

    @property
    def theta(self) -> Floats:
        return Agent(self.table, self.table.workspace.agent).theta

    @property
    def batch(self) -> int:
        return self.table.batch

    @property
    def key(self) -> Key:
        agents, agent = self.table.agents, self.table.workspace.agent
        return subkey(agents.sample_stream[agent], agents.version[agent] + 1)

    @property
    def rng(self) -> np.random.Generator:
        agent = self.table.workspace.agent
        return keyed_rng(self.table.stream, agent, self.table.agents.version[agent] + 1)


class PointRequest(GradientRequest):
    """A rule's question about the same batch at another `theta`. The answer is `gradient` or `loss`."""

    prefix = "point_"

    @property
    def theta(self) -> Floats:
        return self.table.point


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
        """The agents' mean expected loss when all deploy `theta`."""

    def risk_slopes(self, gains: Floats) -> tuple[Floats, Floats]:
        """Returns (w, c). Agent i's risk has the slope w_i·(c_i·θ − means[i] − shift) in its own θ.

        There `gains[i]` is the shift that it causes per unit of θ.
        """


@short_route
class Population(Parametrised):
    """A population. Subclass it with a `sample` and a `gradient`, and give one as `population.model`.

    In their place it may define `batch_gradient(self, agent, theta, shift, batch, rng)`: the mean gradient
    of `batch` samples. That is never compiled, so it can use any library, and both engines run it.

    Its constructor's arguments are scenario keys. With a `loss(self, theta, sample)`, or a `batch_loss` like
    `batch_gradient`, runs have a risk and an optimum, and rules can ask for losses. It may also define, as
    plain Python:

    - `scores(self, theta, gains)`: a dict of numbers for the metrics, at the agents' mean decision;
    - `stable_point(self, gains)`: the exact stable point, or None, in place of an estimate;
    - `optimum(self, gains)`: likewise the exact optimum.

    There `gains[i] * theta` is agent i's shift when everyone deploys θ. Each may leave `gains` out.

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
    """True compiles `sample` and `gradient`, with the same draws, so that both engines can run them."""
    thread_safe: bool = False
    """True lets several threads be in `batch_gradient` at once, and call it early or in vain."""

    def sample(self, agent: int, shift: Floats, rng: np.random.Generator) -> Any:
        """One sample from the population of `agent` under this `shift`. Draw from `rng` alone."""
        raise NotImplementedError("a population needs sample(self, agent, shift, rng)")

    def gradient(self, theta: Floats, sample: Any) -> ArrayLike:
        """The gradient of the loss in `theta`, with the `sample` taken as given."""
        raise NotImplementedError("a population needs gradient(self, theta, sample)")

    # The rest is for built-in populations: a quicker way to a batch's gradient, and what theory can use.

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
            request.one_loss = self.loss(request.lent_theta, sample)  # type: ignore[attr-defined]
            total += request.one_loss[0]
        request.loss = total / request.batch

    def for_batches_of(self, batch: int) -> Self:
        """Returns itself, with whatever `fill_gradient` needs for a `batch` of this size."""
        return self

    def linear_model(self) -> LinearModel | None:
        """Returns what gives closed forms, exact moments and bounds."""
        return None

    def exact_expectations(self, gains: Floats, say: Floats | None = None) -> Any:
        """Returns the gradient's mean and slopes under these `gains`, weighted by `say`; or None."""
        return None

    def labelled_rows(self) -> Any:
        """Returns the rows on which a decision's accuracy is taken, or None."""
        return None

    def may_differ_by_agent(self) -> bool:
        """Whether it can matter whose population gets more say."""
        return True


def draws_singly(population: Population) -> bool:
    """Whether its batches are made by calls of `sample`."""
    return type(population).fill_gradient is Population.fill_gradient and has_single_gradient(population)


def has_single_gradient(population: Population) -> bool:
    return (
        type(population).sample is not Population.sample
        and type(population).gradient is not Population.gradient
    )


def has_batch_gradient(population: Population) -> bool:
    return not has_single_gradient(population) and hasattr(population, "batch_gradient")


def has_loss(population: Population) -> bool:
    """Whether it has a loss(theta, sample). A population may use that name for something else."""
    if not draws_singly(population):
        return not has_batch_gradient(population) or hasattr(population, "batch_loss")
    try:
        inspect.signature(population.loss).bind("theta", "sample")  # type: ignore[attr-defined]
    except (AttributeError, TypeError, ValueError):
        return False
    return True


def one_loss(population: Any, theta: Floats, sample: Any) -> float:
    loss = population.loss(theta.copy(), sample)
    if isinstance(loss, float):
        return loss
    if loss is None or np.size(loss) != 1:
        raise ValueError(f"loss() returned {loss!r}; it must return one number")
    return np.asarray(loss, float).item()


def mean_gradient(
    population: Population, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
) -> Floats:
    """Returns a batch's mean gradient in plain Python, where a population may keep what it is given."""
    if has_batch_gradient(population):
        found = population.batch_gradient(agent, theta.copy(), shift.copy(), batch, rng)  # type: ignore[attr-defined]
        return as_vector(found, len(theta), "batch_gradient").copy()
    return sum(single_gradients(population, agent, theta, shift, batch, rng), np.zeros(len(theta))) / batch


def single_gradients(
    population: Population, agent: int, theta: Floats, shift: Floats, batch: int, rng: np.random.Generator
) -> Iterator[Floats]:
    by_batch = has_batch_gradient(population)
    for _ in range(batch):
        if by_batch:
            yield mean_gradient(population, agent, theta, shift, 1, rng)
        else:
            sample = population.sample(agent, shift.copy(), rng)
            yield as_vector(population.gradient(theta.copy(), sample), len(theta), "gradient")
