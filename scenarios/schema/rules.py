"""Rules, protocols, optimizers, attacks and defences: their keys are their constructors' arguments."""

import inspect
from collections.abc import Mapping
from numbers import Integral
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, Field, StrictBool, create_model, model_validator

from swaynet.agents import parameters
from swaynet.agents.lies.defences import DEFENCES, Defence
from swaynet.agents.optimizers.base import Optimizer
from swaynet.agents.optimizers.catalogue import OPTIMIZERS
from swaynet.agents.parameters import Parametrised, parameters_of, with_parameters
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.protocols.catalogue import PROTOCOLS
from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.catalogue import RULES
from swaynet.primitives.arguments import as_count, refusal
from swaynet.primitives.errors import InputError, suggest
from swaynet.scenarios.schema.validation import (
    Count,
    Fraction,
    Index,
    NonNegative,
    Number,
    Positive,
    Probability,
    Section,
    Timespan,
    either,
    problem,
)
from swaynet.scenarios.schema.values import per_agent

Base = TypeVar("Base")
_CHECKS = {
    parameters.Real: Number,
    parameters.EachAgentsCount: Annotated[
        Any, per_agent("a whole number, one for each agent", Index, number=Index, listed=list[Index])
    ],
    parameters.Whole: Count,
    parameters.Share: Annotated[Probability, Field(gt=0)],
    parameters.Positive: Positive,
    parameters.NonNegative: NonNegative,
    parameters.Decay: Fraction,
    parameters.TwoDecays: Annotated[
        Any,
        either(
            "two numbers, such as [0.9, 0.999]",
            listed=Annotated[list[Fraction], Field(min_length=2, max_length=2)],
        ),
    ],
    parameters.Switch: StrictBool,
    parameters.Timespan: Timespan,
}


class BuiltIn(Section):
    """The keys of a built-in class, which `build` makes from them."""

    kind: str
    """The name of the built-in class."""
    maker: ClassVar[Any]

    def build(self) -> Any:
        given = {
            name: value.build() if isinstance(value, BuiltIn) else value
            for name, value in self
            if name != "kind"
        }
        return self.maker(**given)


def _section(kind: str, maker: type) -> type[BuiltIn]:
    hints, fields = get_type_hints(maker.__init__, include_extras=True), {"kind": (Literal[kind], ...)}  # type: ignore[misc]
    for name, parameter in inspect.signature(maker).parameters.items():
        if name in hints and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            fields[name] = (
                _check(hints[name]),
                ... if parameter.default is parameter.empty else parameter.default,
            )
    section = create_model(maker.__name__, __base__=BuiltIn, **fields)  # type: ignore[call-overload]
    section.maker = maker
    return section


def _check(hint: Any) -> Any:
    """Returns the schema's type for an annotation. A union of classes with a `kind` becomes a table."""
    if get_origin(hint) not in (Union, UnionType):
        return _CHECKS[hint]
    if NoneType in get_args(hint):
        return _check(get_args(hint)[0]) | None
    kinds = [_section(maker.kind, maker) for maker in get_args(hint)]
    names = ", ".join(f'"{maker.kind}"' for maker in get_args(hint))
    return Annotated[Any, either(f"a table whose kind is one of {names}", kinds=kinds)]


class UsersObject(Section):
    """A user's `model`, with its parameters as further keys. A stored run has only its class's name."""

    model_config = ConfigDict(extra="allow")
    model: Any
    """From Python, an instance of your own class."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        model = values.get("model") if isinstance(values, dict) else None
        if not isinstance(model, Parametrised) or values.keys() <= cls.model_fields.keys():
            return values
        held = parameters_of(model)
        names = {name.casefold(): name for name in held}
        changes = {key: value for key, value in values.items() if key not in cls.model_fields}
        for key in changes.keys() - names.keys():
            hint = suggest(key, [*reversed(names), *cls.model_fields])  # its own come before the base class's
            raise problem(f"{type(model).__name__} has no such parameter. {hint}", key)
        for key, value in changes.items():
            if isinstance(value, dict) and not isinstance(held[names[key]], dict | None):
                raise problem(
                    f"it is a {type(held[names[key]]).__name__}, which has no keys. Give a whole one.", key
                )
            if isinstance(value, list) and isinstance(held[names[key]], np.ndarray):
                changes[key] = np.array(value)  # a scenario holds it as a list
        try:
            return values | {"model": with_parameters(model, {names[key]: changes[key] for key in changes})}
        except Exception as error:  # the user's constructor
            raise problem(
                f"{type(model).__name__} refuses it: {type(error).__name__}: {error}", next(iter(changes))
            ) from None


class CustomRule(UsersObject):
    """Your own rule, protocol, optimizer, attack or defence. Its class's parameters are further keys."""

    kind: Literal["custom"]
    """An instance of your own class."""


def one_of(catalogue: Mapping[str, type], example: str, *bases: type) -> Any:
    """Returns the schema's type for a built-in class by its kind, or a user's instance of one of `bases`."""
    kinds: Any = (*(_section(kind, maker) for kind, maker in catalogue.items()), CustomRule)
    named = " or ".join(f"swaynet.{base.__name__}" for base in bases)
    expected = f"a name, a table such as {example}, or an instance of {named}"
    return Annotated[BuiltIn | CustomRule, either(expected, kinds=kinds)]


def users_instance(model: Any, base: type[Base], key: str, method: str | None = None) -> Base:
    """Returns a user's object, if it is an instance of `base` that has its own `method`."""
    if isinstance(model, str):
        raise InputError(
            f"{key}: this scenario names the class {model}, and swaynet never imports code from a scenario. "
            f"From Python, set {key}.model to an instance of it, or hand a stored run its scenario=."
        )
    if not isinstance(model, base):
        raise InputError(
            f"{key}.model: got {model!r}. Give an instance of a subclass of swaynet.{base.__name__}."
        )
    if method and getattr(type(model), method) is getattr(base, method):
        raise InputError(f"{key}: {type(model).__name__} has no {method}(). Add one.")
    return model


def require_whole(owner: object, attribute: str, least: int) -> int:
    value, name = getattr(owner, attribute), f"{type(owner).__name__}.{attribute}"
    if not isinstance(value, Integral):
        raise refusal(value, name, f"an int of {least} or more")
    return as_count(int(value), name, least, 10**18)


DEFAULT_RULE = _section("dsgd-gd", RULES["dsgd-gd"])(kind="dsgd-gd")
ADefence: Any = one_of(DEFENCES, '{kind = "trim", liars = 1}', Defence)
AnOptimizer: Any = one_of(OPTIMIZERS, '{kind = "sgd", momentum = 0.9}', Optimizer)
_CHECKS[parameters.AnOptimizer] = AnOptimizer
Algorithm: Any = one_of(RULES | PROTOCOLS, '{kind = "lazy", every = 10}', Rule, Protocol)
