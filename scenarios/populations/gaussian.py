"""The `gaussian` and `pricing` populations."""

from typing import Literal

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.pricing import Pricing
from swaynet.network.graph import Graph
from swaynet.primitives.structs import FloatRows
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import per_agent_vectors, vector_length
from swaynet.scenarios.populations.base import Plan, PopulationSection
from swaynet.scenarios.schema.agents import AgentsSection
from swaynet.scenarios.schema.validation import Count, NonNegative
from swaynet.scenarios.schema.values import PerAgentVectors


class GaussianSection(PopulationSection):
    """Agents estimate the mean of Gaussian samples, which moves with the shift."""

    depends_on_seed = False

    kind: Literal["gaussian"] = "gaussian"
    """Gaussian samples under a squared loss, which is the default."""
    mean: PerAgentVectors
    """The samples' mean without a shift: a number, one for each agent, or a vector for each agent."""
    variance: NonNegative = 1.0
    """The variance of each coordinate of a sample, where 0 gives a run without noise."""
    dimension: Count | None = None
    """How many numbers a decision has: by default as many as the vectors that are given, or 1."""

    def plan(self, seed: int, agents: AgentsSection, inputs: Inputs) -> Plan:
        dimension = self.dimension or vector_length(self.mean) or vector_length(agents.initial) or 1

        def build(graph: Graph) -> Gaussian:
            return self.with_means(per_agent_vectors(self.mean, graph, dimension, "population.mean", None))

        return Plan(dimension, build, sample_size=0, filled_in={"dimension": dimension})

    def with_means(self, means: FloatRows) -> Gaussian:
        return Gaussian(means, self.variance)


class PricingSection(GaussianSection):
    """Agents set prices, and the samples are the demand at those prices."""

    kind: Literal["pricing"]  # type: ignore[assignment]
    """Gaussian demand, with the revenue as a negative loss."""
    ridge: NonNegative = 0.0
    """The cost of high prices: the loss gains (ridge/2)‖θ‖²."""

    def with_means(self, means: FloatRows) -> Pricing:
        return Pricing(means, self.variance, curvature=self.ridge)
