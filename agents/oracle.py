"""What a rule may ask during an update: its batch's gradient or loss at any point."""

import inspect
from types import FunctionType
from typing import Any, Self

import numpy as np

from swaynet.agents.workspace import UPDATING_RULE, Workspace
from swaynet.primitives.jit import kernel, takes_short_route
from swaynet.primitives.structs import Floats, Hook, Reals, Struct
from swaynet.primitives.user_compiler.checks import call_python
from swaynet.primitives.user_compiler.functions import code_objects

GRADIENT, LOSS, DEPLOY, DRAW = range(4)
VERBS = {GRADIENT: "gradient_at", LOSS: "loss_at", DEPLOY: "deploy"}
_DEEPEST = 3  # of helpers that call helpers


class Oracle(Struct):
    """Takes a `point`, and leaves the `gradient` or `loss` there. Python answers where a hook is None."""

    workspace: Workspace
    point: Reals
    gradient: Reals
    loss: Floats  # one number
    find_gradient: Hook
    find_loss: Hook
    in_python: int  # the address of the run's `Sampler`

    @classmethod
    def of(cls, workspace: Workspace, sampler: object) -> Self:
        point, gradient = np.zeros_like(workspace.gradient), np.zeros_like(workspace.gradient)
        return cls(workspace=workspace, point=point, gradient=gradient, loss=[0.0], in_python=id(sampler))


@kernel
def consult(oracle: Oracle, question: int) -> None:
    """Has a question answered. Kernels cannot raise, so one that is out of place goes to Python too."""
    in_update = oracle.workspace.caller == UPDATING_RULE
    if in_update and question == GRADIENT and oracle.find_gradient:
        oracle.find_gradient(oracle.workspace.agent)
    elif in_update and question == LOSS and oracle.find_loss:
        oracle.find_loss(oracle.workspace.agent)
    else:
        call_python(oracle.in_python, question)


def questions_of(rule: Any) -> set[int]:
    """Returns those that the rule's code names, so that a run compiles no others."""
    names = rule.update.__code__.co_names if takes_short_route(rule) else _names_in(rule, _DEEPEST)
    return {question for question in (GRADIENT, LOSS) if VERBS[question] in names}


def deploys_each_theta(rule: Any) -> bool:
    """Whether populations surely see each version's θ and nothing else. A user's rule may do anything."""
    return (
        takes_short_route(rule) and rule.deploy_every == 1 and VERBS[DEPLOY] not in _names_in(rule, _DEEPEST)
    )


def _names_in(value: Any, depth: int) -> set[str]:
    if isinstance(value, FunctionType):
        names = {name for code in code_objects(value.__code__) for name in code.co_names}
        reached = [found for name in names if inspect.isfunction(found := value.__globals__.get(name))]
    elif hasattr(value, "__dict__") and not inspect.ismodule(value):
        holders = value, *type(value).__mro__[:-1]
        names, reached = set(), [member for holder in holders for member in vars(holder).values()]
    else:
        return set()
    return names.union(*(_names_in(each, depth - 1) for each in reached if depth))
