"""A run's summary, and the versions that made it."""

import functools
import platform
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from importlib.metadata import version
from typing import Any

from swaynet.metrics.optimum import AIMS, FACTS, METRICS, POINTS, Aim
from swaynet.primitives.release import VERSION

FORMAT_VERSION = 4
INCOMPLETE = "incomplete"
CUT_SHORT = ("interrupted", INCOMPLETE)
ENDED_BY_ITSELF = ("finished", "diverged", "stalled")
OWN = "own_"  # before a number of the user's whose name is taken
OPTIMUM_NAMES = frozenset((*FACTS, *(metric.name for metric in METRICS)))


class Why(StrEnum):
    """The metrics' column `why`: what a row is there for."""

    STEPS = "steps"  # log-spaced counts of updates, with the first and the last state
    GRID = "grid"  # a multiple of record.every
    FAULT = "fault"  # something has just begun or ended


class Record(dict[str, Any]):
    """A JSON object whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no {name!r}; there is {', '.join(self)}") from None


class _Once:
    """A function's result, kept. Unlike `functools.cache` it can be pickled."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    @functools.cached_property
    def value(self) -> Any:
        return self._read()


class Summary(Record):
    """summary.json. docs/formats.md describes each key. A number that is not finite is None."""

    status: str
    agents: list[str]
    theta: list[list[float]] | None
    theta_mean: list[float]
    stable_point: list[float] | None
    gap: float | None
    consensus_error: float | None
    error: float | None
    worst_gap: float | None
    updates: int
    time: float
    messages: Record
    warnings: list[str]

    _deferred: Mapping[str, _Once] = {}

    def defer(self, key: str, read: Callable[[], Any]) -> None:
        """Has a value read when it is first asked for. Very many numbers have a file of their own."""
        self._deferred = {**self._deferred, key: _Once(read)}

    @property
    def has_large_decisions(self) -> bool:
        """Whether even the mean decision is too long for JSON."""
        return "theta_mean" in self._deferred

    def __getitem__(self, key: str) -> Any:
        return self._deferred[key].value if key in self._deferred else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def aim_in(summary: Summary) -> Aim:
    """Returns the point that the run's rule seeks."""
    return AIMS[summary.seeks]


def numbers_of(summary: Summary) -> dict[str, Any]:
    """Returns every number of a summary, with its counts of messages. One without a value is None."""
    no_numbers = RESERVED_NAMES.union(POINTS)
    return {
        name: value
        for name, value in (*summary.items(), *summary.messages.items())
        if name not in ("format_version", "seed", "script_known_until")
        and (type(value) in (int, float) or (value is None and name not in no_numbers))
    }


def bias_warning(imbalances: Sequence[str], command: str = "swaynet explain") -> str:
    return f"{' and '.join(imbalances).capitalize()} may have moved the result: `{command}` tells."


@functools.cache
def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("simpy", "numpy", "numba", "networkx", "polars")}
    return {"python": platform.python_version(), "swaynet": VERSION, **packages}


# What summaries and sweeps' tables call other things, and so no population or rule may call a number.
RESERVED_NAMES = frozenset(
    """format_version name seed status ended_because theta theta_mean stable_point stable_point_remark
    stable_point_residual stable_point_error gap_unresolved own_metrics equilibrium equilibrium_remark
    messages delivered dropped in_flight late resent imbalances bias_warning warnings notes events engine
    scripted processed versions agents why run failure traceback path code_digest
    script_known_until branches""".split()  # noqa: SIM905
)
