"""What a script reads refuses writes, since they would change nothing, or leave no record."""

import copy
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from swaynet.records.summary import Record

_OF_LISTS = "__setitem__ __delitem__ __iadd__ __imul__ append clear extend insert pop remove reverse sort"
_OF_DICTS = "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update"

_CALLS = {
    "theta deployed": "sim.agents.set_theta",
    "is_crashed": "sim.agents.crash or sim.agents.revive",
    "compute_time": "sim.agents.set_compute_time",
    "sensitivity gain": "sim.population.set_sensitivity",
    "mean means": "sim.population.set_mean",
    "edges neighbours": "sim.network.connect, .disconnect, .cut or .restore",
    "delay": "sim.network.set_delay",
    "loss": "sim.network.set_loss",
    "bandwidth": "sim.network.set_bandwidth",
    "status": "sim.stop",
}
_REMEDIES = {name: f"Use {call}" for names, call in _CALLS.items() for name in names.split()}
_REMEDIES |= dict.fromkeys(("state", "neighbour_state", "version", "versions"), "Only the rule changes it")
_REMEDIES |= dict.fromkeys(("index", "name", "names", "process"), "It stays the same throughout a run")
_USUAL_REMEDY = "Use sim.set for a key of the scenario, and a variable of your own for anything else"


class ReadOnly:
    """Refuses to have public attributes set. The error names the call that does make the change."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(self._refusal(name))
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(self._refusal(name))

    def _refusal(self, name: Any) -> str:
        subject = vars(self).get("_subject") or name
        return f"{subject}: what a script reads is read-only. {_REMEDIES.get(subject, _USUAL_REMEDY)}."


def _refusing(methods: str) -> Callable[[type], Any]:
    def refuse(self: ReadOnly, *arguments: Any, **options: Any) -> NoReturn:
        what = next((key for key in (*arguments[:1], *options) if isinstance(key, str)), "population")
        raise TypeError(f"{self._refusal(what)} `.copy()` gives one that you may change.")

    def decorate(kind: type) -> type:
        for method in methods.split():
            setattr(kind, method, refuse)
        return kind

    return decorate


@_refusing(_OF_LISTS)
class _List(ReadOnly, list[Any]):
    def __reduce__(self) -> Any:
        return list, (list(self),)


@_refusing(_OF_DICTS)
class _Record(ReadOnly, Record):
    def __reduce__(self) -> Any:
        return Record, (dict(self),)


class ReadOnlyObject(ReadOnly):
    """Stands for an object that the run uses."""

    def __init__(self, original: Any) -> None:
        self._original = original

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._original)

    def __getattr__(self, name: str) -> Any:
        return read_only(getattr(self._original, name), name)

    def __deepcopy__(self, copies: Any) -> Any:
        return copy.deepcopy(self._original, copies)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._original.__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self._original)


def read_only(value: Any, subject: str | None = None) -> Any:
    """Returns an array, list, set or dict in a form that refuses writes, as does all that it holds.

    An error names the `subject`, or without one the key that was written to.
    """
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    guarded: ReadOnly
    if isinstance(value, dict):
        guarded = _Record({key: read_only(item, subject) for key, item in value.items()})
    elif isinstance(value, list):
        guarded = _List(read_only(item, subject) for item in value)
    elif type(value) is tuple:
        return tuple(read_only(item, subject) for item in value)
    else:
        return frozenset(value) if isinstance(value, set) else value
    vars(guarded)["_subject"] = subject
    return guarded
