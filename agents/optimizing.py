"""An optimizer in a run: what each agent keeps for it, and the kernels that put a direction in place."""

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.optimizers.base import Learner, Optimizer
from swaynet.agents.oracle import Oracle
from swaynet.agents.user_code import UserCode, as_vector
from swaynet.agents.workspace import OPTIMIZER
from swaynet.primitives.draws import RULE
from swaynet.primitives.jit import kernel
from swaynet.primitives.row_views import RowView
from swaynet.primitives.structs import BoundKernel, DynamicStruct, Floats, RealRows

_NORM_MARGIN = 1e-6  # as in PyTorch's `clip_grad_norm_`


class _Gradient(RowView):
    prefix = "gradient_"


class OptimizerState(UserCode):
    """A run's optimizer. Each of its hooks replaces one gradient by its direction."""

    def __init__(self, optimizer: Optimizer, theta: RealRows, oracle: Oracle, seed: int) -> None:
        fields = {
            "workspace": oracle.workspace,
            "agent_theta": theta,
            "kept_theta": theta,
            "steps": np.zeros(len(theta), np.int64),
            "clip": float(optimizer.clip),
            "gradient_of_the_batch": oracle.workspace.gradient[None],
            "gradient_of_the_rule": oracle.gradient[None],
            **{f"kept_{name}": np.zeros(theta.shape, theta.dtype) for name in optimizer.keeps},
        }
        super().__init__(optimizer, ("direction",), fields, seed, RULE)

    def for_the_batch(self) -> BoundKernel:
        return self.hook("direction", _direct_the_batch, _cells, _direct_the_batch_in_python)

    def for_the_rule(self) -> BoundKernel:
        return self.hook("direction", _direct_the_rule, _cells, _direct_the_rule_in_python)

    def cells(self, agent: int) -> Cells:
        return _kept_cells(self.table, agent)


def _kept_cells(table: DynamicStruct, agent: int) -> Cells:
    kept = {name: getattr(table, f"kept_{name}") for name in Learner.fields_in(vars(table))}
    return {
        f"the optimizer's {name}": (rows, agent) for name, rows in (kept | {"steps": table.steps}).items()
    }


def _cells(table: DynamicStruct, agent: int) -> Cells:
    return {
        **_kept_cells(table, agent),
        "the direction": (table.gradient_of_the_batch, ...),
        "the rule's direction": (table.gradient_of_the_rule, ...),
    }


@kernel
def _enter(table: DynamicStruct, agent: int, gradient: Floats) -> int:
    """Counts the step and clips the gradient. Returns whose method was running."""
    caller, table.workspace.caller, table.workspace.agent = table.workspace.caller, OPTIMIZER, agent
    table.steps[agent] += 1
    if table.clip:
        squares = 0.0
        for k in range(len(gradient)):
            squares += np.float64(gradient[k]) ** 2
        factor = table.clip / (np.sqrt(squares) + _NORM_MARGIN)
        for k in range(len(gradient) if factor < 1 else 0):
            gradient[k] *= factor
    return caller


def _direct_the_batch(table: DynamicStruct, agent: int) -> None:
    gradient = _Gradient(table, 0)
    caller = _enter(table, agent, gradient.of_the_batch)
    gradient.of_the_batch = table.owner.direction(Learner(table, agent), gradient.of_the_batch)
    table.workspace.caller = caller


def _direct_the_rule(table: DynamicStruct, agent: int) -> None:
    gradient = _Gradient(table, 0)
    caller = _enter(table, agent, gradient.of_the_rule)
    gradient.of_the_rule = table.owner.direction(Learner(table, agent), gradient.of_the_rule)
    table.workspace.caller = caller


def _direct_the_batch_in_python(table: DynamicStruct, agent: int) -> None:
    _direct_in_python(table, agent, table.gradient_of_the_batch[0])


def _direct_the_rule_in_python(table: DynamicStruct, agent: int) -> None:
    _direct_in_python(table, agent, table.gradient_of_the_rule[0])


def _direct_in_python(table: DynamicStruct, agent: int, gradient: Floats) -> None:
    """Refuses one number for a vector, which an assignment would spread over it."""
    caller = _enter(table, agent, gradient)
    direction = table.owner.direction(Learner(table, agent), gradient)
    gradient[:] = as_vector(direction, len(gradient), "direction")
    table.workspace.caller = caller
