"""What a compiled population is given, and fills in, for one batch."""

import numpy as np

from swaynet.agents.rules.views import Agent
from swaynet.agents.state import next_batch
from swaynet.primitives.draws import Key, subkey
from swaynet.primitives.row_views import RowView
from swaynet.primitives.streams import keyed_rng
from swaynet.primitives.structs import Floats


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
        return subkey(agents.sample_stream[agent], next_batch(agents, agent))

    @property
    def rng(self) -> np.random.Generator:
        agent = self.table.workspace.agent
        return keyed_rng(self.table.stream, agent, next_batch(self.table.agents, agent))


class PointRequest(GradientRequest):
    """A rule's question about the same batch at another `theta`. The answer is `gradient` or `loss`."""

    prefix = "point_"

    @property
    def theta(self) -> Floats:
        return self.table.point
