"""What a rule may ask during an update: its batch's gradient or loss at any point, and a direction."""

from typing import Self

import numpy as np

from swaynet.agents.workspace import UPDATING_RULE, Workspace
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import Floats, Hook, Reals, Struct

GRADIENT, LOSS, DEPLOY, DIRECTION = range(4)
# The methods of the agent that a rule is given.
METHODS = {GRADIENT: "gradient_at", LOSS: "loss_at", DEPLOY: "deploy", DIRECTION: "direction_of"}


class Oracle(Struct):
    """Takes a `point`, and leaves the `gradient` or `loss` there. The run's population sets the hooks."""

    workspace: Workspace
    point: Reals
    gradient: Reals
    loss: Floats  # one number
    find_gradient: Hook
    find_loss: Hook
    find_direction: Hook  # the optimizer sets it, and puts the direction in place of `gradient`
    ask_python: Hook  # it takes any question that those do not

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        point, gradient = np.zeros_like(workspace.gradient), np.zeros_like(workspace.gradient)
        return cls(workspace=workspace, point=point, gradient=gradient, loss=[0.0])


@kernel
def consult(oracle: Oracle, question: int) -> None:
    """Has a question answered. Kernels cannot raise, so one that is out of place goes to Python too."""
    in_update = oracle.workspace.caller == UPDATING_RULE
    if in_update and question == GRADIENT and oracle.find_gradient:
        oracle.find_gradient(oracle.workspace.agent)
    elif in_update and question == LOSS and oracle.find_loss:
        oracle.find_loss(oracle.workspace.agent)
    elif in_update and question == DIRECTION:
        if oracle.find_direction:
            oracle.find_direction(oracle.workspace.agent)
    else:
        oracle.ask_python(question)
