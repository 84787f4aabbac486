"""Defences: what `inbox.pull()` returns in place of the weighted sum. A new one is listed in `DEFENCES`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.agents.parameters import EachAgentsCount, Parametrised, Positive
from swaynet.primitives.errors import InputError
from swaynet.primitives.jit import kernel, short_route
from swaynet.primitives.row_views import RowView
from swaynet.primitives.structs import FloatRows, Floats, Ints


class Heard(RowView):
    """The messages of one update. `Defence.pull` describes it."""

    prefix, noun = "heard_", "what is heard"

    @property
    def agent(self) -> int:
        return self.table.workspace.agent

    @property
    def liars(self) -> int:
        return self.table.guard.liars[self.agent]

    @property
    def differences(self) -> FloatRows:
        return self.table.guard.differences[: self.table.workspace.count]

    @property
    def weights(self) -> Floats:
        return self.table.guard.weights[: self.table.workspace.count]

    @property
    def senders(self) -> Ints:
        return self.table.guard.senders[: self.table.workspace.count]

    @property
    def scratch(self) -> Floats:
        """Room for two numbers for each message."""
        return self.table.guard.scratch


class Defence(Parametrised):
    """How an agent mixes messages that it cannot trust: what `inbox.pull()` returns.

    Subclass it with a `pull`, and give an instance as `agents.defence`. It is compiled as a rule is, and its
    constructor's arguments are scenario keys.

    >>> import swaynet as sw
    >>> class Bounded(sw.Defence):
    ...     def pull(self, heard):
    ...         return heard.weights @ np.clip(heard.differences, -1.0, 1.0)
    >>> sw.run(sw.load("ring").set({"steps": 10, "agents.defence": Bounded()})).summary.starved
    0
    """

    compiled: bool = True
    """False runs it as Python, on either engine."""
    liars: Any = None
    """How many lies it guards against in one update: a number, one for each agent, or None."""

    def pull(self, heard: Heard) -> ArrayLike:
        """Returns the pull on `heard.agent`. It is not called without a message, as the pull is then 0.

        `heard.differences` has a row for each message, by sender: its decision minus the agent's own.
        There are also their `heard.weights` and `heard.senders`, the agent's own number of `heard.liars`,
        and `heard.pull`, a vector of zeros to add to.
        """
        raise NotImplementedError("a defence needs pull(self, heard)")

    def fewest_messages(self, liars: Ints) -> Ints:
        """Returns how many messages an update needs against this many `liars`. With fewer it is starved."""
        return 2 * liars + 1


@kernel
def _sort(values: Floats, count: int) -> None:
    """Sorts the first `count` by Shell's method, which needs no memory and is quick on a few."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for end in range(gap, count):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@kernel
def _distance(differences: FloatRows, row: int, point: Floats) -> float:
    squares = 0.0
    for k in range(len(point)):
        squares += (np.float64(differences[row, k]) - point[k]) ** 2
    return np.sqrt(squares)


@kernel
def _add(pull: Floats, factor: float, differences: FloatRows, row: int) -> None:
    for k in range(len(pull)):
        pull[k] += factor * differences[row, k]


@short_route
class Clip(Defence):
    """Shortens each difference to a radius (He, Karimireddy and Jaggi, 2022). Give one of the two keys.

    Args:
        radius: the greatest length of a difference.
        liars: how many lies b it guards against, for all agents or for each. The radius is then the
            (2b + 1)-th largest length (Gaucher, Dieuleveut and Hendrikx, 2024).
    """

    def __init__(self, radius: Positive | None = None, liars: EachAgentsCount | None = None) -> None:
        if (radius is None) == (liars is None):
            raise InputError("agents.defence: clip takes either a radius or liars. Give one of the two.")
        self.radius, self.liars = math.inf if radius is None else float(radius), liars

    def pull(self, heard: Heard) -> Floats:
        differences, scratch, count = heard.differences, heard.scratch, len(heard.weights)
        radius = self.radius
        for row in range(count):
            scratch[row] = scratch[count + row] = _distance(differences, row, heard.pull)
        if radius == math.inf:
            _sort(scratch, count)
            radius = scratch[count - 2 * heard.liars - 1] if count > 2 * heard.liars else 0.0
        for row in range(count):
            length = scratch[count + row]
            share = radius / length if length > radius else 1.0
            _add(heard.pull, heard.weights[row] * share, differences, row)
        return heard.pull


@short_route
class Trim(Defence):
    """Takes the trimmed mean in each coordinate, with the own decision (Fang, Yang and Bajwa, 2022).

    Args:
        liars: how many of the lowest and of the highest values are left out, for all agents or for each.
    """

    def __init__(self, liars: EachAgentsCount) -> None:
        self.liars = liars

    def pull(self, heard: Heard) -> Floats:
        differences, column, pull, liars = heard.differences, heard.scratch, heard.pull, heard.liars
        count = len(differences)
        for k in range(len(pull) if count > 2 * liars else 0):
            for row in range(count):
                column[row] = differences[row, k]
            _sort(column, count)
            total = 0.0
            for row in range(liars, count - liars):
                total += column[row]
            pull[k] = total / (count - 2 * liars + 1)
        return pull


@short_route
class Median(Defence):
    """Takes the median in each coordinate, with the agent's own decision."""

    def pull(self, heard: Heard) -> Floats:
        differences, column, pull = heard.differences, heard.scratch, heard.pull
        count = len(differences)
        for k in range(len(pull)):
            for row in range(count):
                column[row] = differences[row, k]
            column[count] = 0.0
            _sort(column, count + 1)
            pull[k] = (column[count // 2] + column[(count + 1) // 2]) / 2
        return pull


@short_route
class Ios(Defence):
    """Drops what is farthest from the mean, again and again: the iterative outlier scissor (Wu et al., 2023).

    Args:
        liars: how many messages are dropped, for all agents or for each.
    """

    def __init__(self, liars: EachAgentsCount) -> None:
        self.liars = liars

    def fewest_messages(self, liars: Ints) -> Ints:
        return liars + 1

    def pull(self, heard: Heard) -> Floats:
        differences, is_left, pull = heard.differences, heard.scratch, heard.pull
        count = len(differences)
        if count <= heard.liars:
            return pull
        for row in range(count):
            is_left[row] = 1.0
        for _ in range(heard.liars):
            self.find_mean(heard)
            farthest, longest = 0, -1.0
            for row in range(count):
                distance = _distance(differences, row, pull) if is_left[row] else -1.0
                if distance > longest:
                    farthest, longest = row, distance
            is_left[farthest] = 0.0
        self.find_mean(heard)
        return pull

    def find_mean(self, heard: Heard) -> None:
        """Leaves the weighted mean of what is left in `heard.pull`."""
        weights, is_left, total = heard.weights, heard.scratch, 1.0
        for row in range(len(weights)):
            total -= 0.0 if is_left[row] else weights[row]
        heard.pull = 0.0
        for row in range(len(weights) if total > 0 else 0):
            if is_left[row]:
                _add(heard.pull, weights[row] / total, heard.differences, row)


DEFENCES: dict[str, type[Defence]] = {"clip": Clip, "trim": Trim, "median": Median, "ios": Ios}
