"""The base graph as flat arrays. Each edge is two arcs, sorted by (sender, receiver)."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.primitives.structs import IntRows, Ints


class Graph:
    """A simple undirected graph. Repeated pairs are merged and self-loops dropped."""

    def __init__(self, count: int, pairs: ArrayLike, names: Sequence[str] | None = None) -> None:
        ends = np.asarray(pairs, np.int64).reshape(-1, 2)
        ends = ends[ends[:, 0] != ends[:, 1]]
        self.count = count
        self.names = [str(agent) for agent in range(count)] if names is None else list(names)
        self._keys = np.unique(np.concatenate([ends @ [count, 1], ends @ [1, count]]))
        self.sender, self.receiver = np.divmod(self._keys, count)
        self.first: Ints = np.searchsorted(self.sender, np.arange(count + 1))
        self.degree: Ints = np.diff(self.first)
        self.reverse: Ints = np.argsort(self.receiver, kind="stable")

    @property
    def arc_count(self) -> int:
        return len(self.sender)

    @cached_property
    def edges(self) -> IntRows:
        """Rows of (low, high), sorted. A row's position is the edge's number."""
        upward = self.sender < self.receiver
        return np.column_stack([self.sender[upward], self.receiver[upward]])

    @cached_property
    def edge_of_arc(self) -> Ints:
        upward = self.sender < self.receiver
        numbers = np.cumsum(upward) - 1
        return np.where(upward, numbers, numbers[self.reverse])

    @cached_property
    def index_of(self) -> dict[str, int]:
        return {name: agent for agent, name in enumerate(self.names)}

    def arcs(self, senders: ArrayLike, receivers: ArrayLike) -> Ints:
        """The arc from each sender to its receiver, or −1 where there is no edge."""
        keys = np.asarray(senders, np.int64) * self.count + np.asarray(receivers, np.int64)
        if not self.arc_count:
            return np.full(keys.shape, -1)
        found = np.minimum(np.searchsorted(self._keys, keys), self.arc_count - 1)
        return np.where(self._keys[found] == keys, found, -1)

    def neighbours(self, agent: int) -> Ints:
        return self.receiver[self.first[agent] : self.first[agent + 1]]

    def arc_name(self, arc: int) -> str:
        return f"{self.names[self.sender[arc]]}→{self.names[self.receiver[arc]]}"

    def parts(self) -> list[Ints]:
        # If everyone but agent 0 has a lower neighbour, all is one part, and SciPy's slow import is spared.
        if self.degree.all() and (self.receiver[self.first[1:-1]] < np.arange(1, self.count)).all():
            return [np.arange(self.count)]
        return parts(self.count, self.sender, self.receiver)


def parts(count: int, senders: ArrayLike, receivers: ArrayLike) -> list[Ints]:
    """The groups within which these arcs lead from everyone to everyone, the largest first."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    adjacency = coo_array((np.ones(np.size(senders), bool), (senders, receivers)), shape=(count, count))
    _, labels = connected_components(adjacency, connection="strong")
    groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def natural_key(node: object) -> tuple[Any, ...]:
    """Sorts node ids as people do: 2 before 10, whether they are numbers or text."""
    text = str(node)
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return (0, int(text) if "." not in text else float(text), text)
    pieces = re.split(r"(\d+)", text.casefold())
    return (1, [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], text)
