"""`agents.optimizer` as an object, if the rule can use one, and a protocol's outer optimizer."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from swaynet.agents.optimizers.base import Learner, Optimizer
from swaynet.agents.optimizers.sgd import Sgd
from swaynet.agents.parameters import own_copy
from swaynet.agents.protocols.base import NoRule, Protocol
from swaynet.agents.rules.base import Rule
from swaynet.primitives.arguments import in_python_types, refusal
from swaynet.primitives.code_digest import instructions
from swaynet.primitives.errors import InputError
from swaynet.primitives.user_compiler.objects import names_in_methods
from swaynet.scenarios.schema.rules import AnOptimizer, CustomRule, users_instance
from swaynet.scenarios.schema.validation import as_input_error

_KEY, _OUTER = "agents.optimizer", "agents.algorithm.outer"


def build_optimizer(section: Any, rule: Rule) -> Optimizer | None:
    """Returns None for plain SGD."""
    if is_plain_sgd(section):
        return None
    if not (
        isinstance(rule, NoRule) or _reads_its_gradient(rule) or "direction_of" in names_in_methods(rule)
    ):
        raise InputError(
            f"{_KEY}: the rule {type(rule).__name__} would ignore it, since it reads no `gradient`, and none "
            "of its methods calls agent.direction_of(). Remove the optimizer, or use another rule."
        )
    return _built(section, _KEY)


def build_outer(protocol: Protocol | None) -> Optimizer | None:
    given = protocol.outer if protocol else None
    if given is None:
        return None
    if isinstance(given, Optimizer):
        given = CustomRule(kind="custom", model=given)
    if isinstance(given, CustomRule):
        return _built(given, _OUTER)
    try:
        return _built(TypeAdapter(AnOptimizer).validate_python(in_python_types(given)), _OUTER)
    except ValidationError as error:
        raise as_input_error(error, _OUTER) from None


def _built(section: Any, key: str) -> Optimizer:
    if not isinstance(section, CustomRule):
        return section.build()
    optimizer = own_copy(users_instance(section.model, Optimizer, key, "direction"))
    name, keeps = type(optimizer).__name__, optimizer.keeps
    if not isinstance(keeps, list | tuple) or not all(map(_is_free_name, keeps)):
        raise refusal(keeps, f"{name}.keeps", 'names such as ("velocity",), and not index, theta or steps')
    if not (isinstance(optimizer.clip, int | float) and optimizer.clip >= 0):
        raise refusal(optimizer.clip, f"{name}.clip", "a number above 0, or 0 for no limit")
    return optimizer


def is_plain_sgd(section: Any) -> bool:
    if section is None or isinstance(section, CustomRule):
        return section is None
    return isinstance(built := section.build(), Sgd) and built.is_plain


def _reads_its_gradient(rule: Rule) -> bool:
    """Looks for the argument in the code of `update`. If that is wrapped, it is taken to."""
    code = getattr(rule.update, "__code__", None)
    if not rule.uses_gradient or code is None or code.co_argcount < 4:
        return rule.uses_gradient
    name = code.co_varnames[3]  # after self, agent and inbox
    named = (step.argval if isinstance(step.argval, tuple) else (step.argval,) for step in instructions(code))
    return any(name in names for names in named)


def _is_free_name(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and name != "theta" and not hasattr(Learner, name)
