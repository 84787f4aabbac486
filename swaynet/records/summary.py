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
MEASURED = "measured"  # the engine of an imported run
ENDED_BY_THE_PROTOCOL = "its protocol ended"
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
    """`run.summary`: how a run ended. It also has each metric's last value. What is not finite is None.

    Attributes:
        status, ended_because: how it ended, and why.
        time, updates, steps: when. `steps` is the updates for each agent.
        agents, theta, theta_mean: the agents' names, a decision for each, and the mean decision.
        theta_norm: the mean's length, which stands for it in the JSON if decisions are large.
        messages: `sent`, `delivered`, `dropped`, `in_flight`, the `late` among the delivered, `resent` (the
            tries after the first), and the `bits` of all tries.
        notes, warnings: how the inputs were read and the metrics taken, and what may be amiss.
        seeks: the point by which the run is judged: "stable", "optimum" or "nash".
        stable_point, stable_point_remark, stable_point_residual: the point or None; why there is none, or
            how it was estimated; and its residual.
        stable_point_error, gap_unresolved: an estimate's standard error, and whether the mean decision is
            within two of them.
        optimum, optimum_remark, optimum_standard_error: the same for the optimum, where there is a loss.
        risk_at_optimum, risk_at_stable_point: the risk at those points.
        equilibrium, equilibrium_remark, nash, nash_remark: only for agents that compete, their points with
            a row for each, or why there are none.
        own_metrics: the names of a population's scores and an algorithm's reports. Each is also a metric.
        overflowed: the scores that overflowed at the end, if any did.
        down: the judged agents that are down at the end, if any are.
        liars, judged, starved: only with lies, `record.judged` or a defence, two lists of names and a count
            of updates.
        imbalances, bias_warning: what may give some agents more say, and the warning of that, if the run
            did not land within 2% of its point.
        classifier: its `classes`; the names and shapes of its `parameters` and `buffers`; whether it
            `is_module`; a row's `row_shape` and `input_type`; and a table's `columns` with their categories.
            If some have no name, `places` has the table's width and then each one's index.
            With a module, `constants` has a digest of each frozen parameter and constant buffer.
        task: its `parameters`, `buffers` and `constants`, as for a classifier.
        measured: only for an imported log, its `files`, the `columns` of the log that they give, the time
            `origin` that became 0, each clock's lead in `offsets`, and the mode of `waiting` that it shows.
        protocol: only if the agents followed one, whether it `has_server`.
        scripted, processed: whether a script or a branch, or a structlog processor, took part.
        script_is_recorded, branches: true if only recorded changes were made; those that `resume` made.
        script_known_until: if the script had not ended, the time up to which its changes are known.
        returned: in a sweep, the numbers that `setup` returned.
        during: only with `record.during`, its start and its end, which is `until` or None if it is open.
        name, seed, events, time_unit: from the scenario.
        format_version, versions, engine, code_digest: what made it.
    """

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

    @property
    def has_server(self) -> bool:
        """Whether the last agent is a server, of whose decision the metrics are."""
        return "protocol" in self and self["protocol"]["has_server"]

    def __getitem__(self, key: str) -> Any:
        return self._deferred[key].value if key in self._deferred else super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def aim_in(summary: Summary) -> Aim:
    """Returns the point that the run's rule seeks."""
    return AIMS[summary.seeks]


def has_live_script(summary: Mapping[str, Any]) -> bool:
    """Tells whether a script's own code took part in the run, and not only its recorded changes."""
    return bool(summary.get("scripted") and not summary.get("script_is_recorded"))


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
    script_known_until branches during measured""".split()  # noqa: SIM905
)
