"""The parameters of rules, populations, optimizers, attacks and defences, which scenarios set by name."""

import copy
import inspect
import pickle
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias, TypeVar

import numpy as np

# A built-in rule annotates its constructor with these, and the schema checks scenarios by them.
Whole: TypeAlias = Annotated[int, "from 1 on"]
Share: TypeAlias = Annotated[float, "above 0, and at most 1"]
Positive: TypeAlias = Annotated[float, "above 0"]
NonNegative: TypeAlias = Annotated[float, "from 0 on"]
Decay: TypeAlias = Annotated[float, "from 0 up to 1"]
TwoDecays: TypeAlias = Annotated[Any, "two numbers from 0 up to 1"]
Real: TypeAlias = Annotated[float, "any number"]
EachAgentsCount: TypeAlias = Annotated[Any, "from 0 on: one for all, or one for each agent"]
Switch: TypeAlias = Annotated[bool, "true or false"]
Timespan: TypeAlias = Annotated[float, "in the scenario's unit of time"]
AnOptimizer: TypeAlias = Annotated[Any, "a name, a table with its kind, or your own instance"]

Owner = TypeVar("Owner", bound="Parametrised")
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Parametrised:
    """Remembers what it was made from, so that it can be made again with one argument changed."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_made_from"] = arguments, keywords
        return made


def parameters_of(owner: Parametrised) -> dict[str, Any]:
    """Returns its public numbers and texts, and its constructor's arguments."""
    names = [name for name in (*_class_data(type(owner)), *vars(owner)) if name[0] != "_"]
    simple = [name for name in names if isinstance(getattr(owner, name), int | float | str)]
    return {name: getattr(owner, name) for name in simple} | _arguments(owner)


def with_parameters(owner: Owner, changes: Mapping[str, Any]) -> Owner:
    """Returns a changed copy. The constructor runs again, so what it works out from an argument follows."""
    before = _arguments(owner)
    given = {name: value for name, value in changes.items() if name in before}
    changed = copy.copy(owner)
    if given:
        as_made, changed = _made(owner, {}), _made(owner, given)
        for name, value in vars(owner).items():
            if name not in ("_made_from", *given) and not _is_same(value, vars(as_made).get(name)):
                vars(changed)[name] = value  # it was assigned after the constructor
    vars(changed).update({name: value for name, value in changes.items() if name not in before})
    for name, value in vars(changed).items():
        if isinstance(value, list) and isinstance(vars(owner).get(name), np.ndarray):
            vars(changed)[name] = np.array(value)  # a scenario holds an array as a list
    return changed


def own_copy(owner: Owner) -> Owner:
    """Returns a copy for one run or search to change. It also has its own copies of the class's arrays."""
    made = copy.deepcopy(owner)
    for name in _class_data(type(owner)):
        if name not in vars(made) and isinstance(getattr(owner, name), np.ndarray):
            vars(made)[name] = getattr(owner, name).copy()
    return made


def _class_data(kind: type) -> list[str]:
    return [
        name for base in kind.__mro__ for name, value in vars(base).items() if not hasattr(value, "__get__")
    ]


def _bound(owner: Parametrised) -> inspect.BoundArguments:
    arguments, keywords = vars(owner).get("_made_from", ((), {}))
    bound = inspect.signature(type(owner).__init__).bind_partial(owner, *arguments, **keywords)
    bound.apply_defaults()
    return bound


def _arguments(owner: Parametrised) -> dict[str, Any]:
    bound = _bound(owner)
    named = [name for name, parameter in bound.signature.parameters.items() if parameter.kind in _BY_NAME]
    return {name: value for name, value in bound.arguments.items() if name in named and value is not owner}


def _made(owner: Owner, changes: Mapping[str, Any]) -> Owner:
    bound = _bound(owner)
    bound.arguments.update(changes)
    return type(owner)(*bound.args[1:], **bound.kwargs)


def _is_same(one: Any, other: Any) -> bool:
    try:
        return one is other or pickle.dumps(one) == pickle.dumps(other)
    except (pickle.PicklingError, AttributeError, TypeError):  # a lambda, which the constructor made
        return other is not None
