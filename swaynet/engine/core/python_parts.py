"""Rules and populations that are not compiled, put in the place of the hooks for the same steps."""

from collections.abc import Callable
from functools import partial

from swaynet.agents.influence import feel_shift
from swaynet.agents.populations.base import mean_gradient
from swaynet.agents.rules.base import has_layout
from swaynet.agents.rules.desk import decide
from swaynet.agents.rules.undeclared import UndeclaredRule
from swaynet.agents.state import adopt
from swaynet.agents.user_code import blame
from swaynet.engine.core import steps
from swaynet.engine.core.world import World
from swaynet.primitives.draws import SAMPLE, generator
from swaynet.primitives.jit import bind, quietly
from swaynet.scenarios.model import Model

Step = Callable[[int], None]


def has_python_parts(model: Model) -> bool:
    rule = model.agents.rule
    return not (model.population.compiled and has_layout(rule) and rule.compiled)


class PythonParts:
    def __init__(self, world: World, model: Model) -> None:
        self._world, self._model = world, model
        self._begin_send, self._end_send, self._begin_update, self._end_update = (
            bind(step, world, 0)
            for step in (steps.begin_send, steps.end_send, steps.begin_update, steps.end_update)
        )
        self._sample: Step
        if world.sample:
            self._sample = bind(_sample, world, 0)
        else:
            self._sample, self._feel = self._sample_in_python, bind(_feel, world, 0)
        self._compose: Step
        self._decide: Step
        self.undeclared: UndeclaredRule | None = None
        if world.desk is None:
            self.undeclared = UndeclaredRule(model.agents.rule, model.network.graph, world.agents, world.turn)
            self._compose, self._decide = self.undeclared.compose, self._decide_in_python
            self._adopt = bind(_adopt, world, 0)
        elif world.desk.compiles:
            self._compose, self._decide = bind(_compose, world, 0), bind(_decide, world, 0)
        else:
            self._compose, self._decide = (
                partial(quietly, step, world.desk.table) for step in (world.desk.compose, decide)
            )

    def send(self, agent: int) -> int:
        if self._begin_send(agent):
            self._compose(agent)
        return self._end_send(agent)

    def update(self, agent: int) -> None:
        self._begin_update(agent)
        self._sample(agent)
        self._decide(agent)
        self._end_update(agent)

    def _decide_in_python(self, agent: int) -> None:
        assert self.undeclared is not None
        self.undeclared.decide(agent)
        self._adopt(agent)

    def _sample_in_python(self, agent: int) -> None:
        self._feel(agent)
        model, agents, turn = self._model, self._world.agents, self._world.turn
        step = int(agents.version[agent]) + 1
        rng = generator(model.seed, SAMPLE, agent, step)
        with blame(model.population, agent, step):
            turn.gradient[:] = mean_gradient(
                model.population, agent, agents.theta[agent], turn.shift, model.agents.batch, rng
            )


def _sample(world: World, agent: int) -> None:
    world.sample(agent)


def _compose(world: World, agent: int) -> None:
    world.compose(agent)


def _decide(world: World, agent: int) -> None:
    world.decide(agent)


def _feel(world: World, agent: int) -> None:
    feel_shift(world.deployment, agent, len(world.turn.shift))


def _adopt(world: World, agent: int) -> None:
    adopt(world.agents, world.deployment, agent, len(world.turn.shift))
