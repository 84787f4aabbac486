"""The base graph as flat arrays of arcs. An arc is one direction of an edge, or a one-way link."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import IntRows, Ints

SERVER = "server"


class Graph:
    """A simple graph. Repeated pairs are merged and self-loops dropped.

    Arcs are numbered in the order of (sender, receiver), so agent i sends on the `degree[i]` arcs from
    `first[i]` on. Inboxes are the same arcs in the order of (receiver, sender), from `first_inbox[i]` on.
    A `server` is the last agent. All others are `learners`: only they have populations and make updates.
    """

    def __init__(
        self,
        count: int,
        pairs: ArrayLike,
        names: Sequence[str] | None = None,
        directed: bool = False,
        has_server: bool = False,
    ) -> None:
        ends = np.asarray(pairs, np.int64).reshape(-1, 2)
        ends = ends[ends[:, 0] != ends[:, 1]]
        self.count, self.directed = count, directed
        self.learners, self.server = count - has_server, count - 1 if has_server else None
        self.names = [str(agent) for agent in range(count)] if names is None else list(names)
        keys = np.sort(np.concatenate([ends @ [count, 1], ends[: 0 if directed else None] @ [1, count]]))
        self._keys = keys[np.diff(keys, prepend=-1) > 0]  # np.unique hashes, which is far slower on millions
        self.sender, self.receiver = np.divmod(self._keys, count)
        self.first: Ints = np.searchsorted(self.sender, np.arange(count + 1))
        self.degree: Ints = np.diff(self.first)
        self.arc_of_inbox: Ints = np.argsort(self.receiver, kind="stable")
        # In an undirected graph the inboxes mirror the arcs, and share their arrays.
        self.inbox_of_arc: Ints = np.argsort(self.arc_of_inbox) if directed else self.arc_of_inbox
        self.inbox_sender: Ints = self.sender[self.arc_of_inbox] if directed else self.receiver
        self.in_degree: Ints = np.bincount(self.receiver, minlength=count) if directed else self.degree
        self.first_inbox: Ints = np.append(0, np.cumsum(self.in_degree)) if directed else self.first

    @property
    def arc_count(self) -> int:
        return len(self.sender)

    @cached_property
    def reverse(self) -> Ints:
        """The arc that leads back, or −1 where a link is one-way."""
        return self.arcs(self.receiver, self.sender) if self.directed else self.arc_of_inbox

    @cached_property
    def edges(self) -> IntRows:
        """Sorted rows of (low, high), or of (sender, receiver) if directed. A row's place is its number."""
        kept = (self.sender < self.receiver) | self.directed
        return np.column_stack([self.sender[kept], self.receiver[kept]])

    @cached_property
    def edge_of_arc(self) -> Ints:
        kept = (self.sender < self.receiver) | self.directed
        numbers = np.cumsum(kept) - 1
        return numbers if self.directed else np.where(kept, numbers, numbers[self.reverse])

    def whole_edges(self, arcs: Ints) -> Ints:
        """Returns all arcs of these arcs' edges: both ways, unless the graph is directed."""
        return arcs if self.directed else np.concatenate([arcs, self.reverse[arcs]])

    @cached_property
    def index_of(self) -> dict[str, int]:
        return {name: agent for agent, name in enumerate(self.names)}

    def arcs(self, senders: ArrayLike, receivers: ArrayLike) -> Ints:
        """Returns the arc from each sender to its receiver, or −1 where there is no edge."""
        keys = np.asarray(senders, np.int64) * self.count + np.asarray(receivers, np.int64)
        if not self.arc_count:
            return np.full(keys.shape, -1)
        found = np.minimum(np.searchsorted(self._keys, keys), self.arc_count - 1)
        return np.where(self._keys[found] == keys, found, -1)

    def receivers_of(self, agent: int) -> Ints:
        return self.receiver[self.first[agent] : self.first[agent + 1]]

    def senders_of(self, agent: int) -> Ints:
        return self.inbox_sender[self.first_inbox[agent] : self.first_inbox[agent + 1]]

    def neighbours(self, agent: int) -> Ints:
        receivers = self.receivers_of(agent)
        return np.union1d(receivers, self.senders_of(agent)) if self.directed else receivers

    def named(self, agents: Any) -> str:
        """Returns the words for some agents, as in "agents 1, 2 and 5 more"."""
        shown = first_few([self.names[agent] for agent in agents[:6]] + [""] * (len(agents) - 6))
        return f"agent {shown}" if len(agents) == 1 else f"agents {shown}"

    def arc_name(self, arc: int) -> str:
        return f"{self.names[self.sender[arc]]}→{self.names[self.receiver[arc]]}"

    def parts(self) -> list[Ints]:
        # If everyone but agent 0 has a lower neighbour, all is one part, and SciPy's slow import is spared.
        is_linked = not self.directed and self.degree.all()
        if is_linked and (self.receiver[self.first[1:-1]] < np.arange(1, self.count)).all():
            return [np.arange(self.count)]
        return parts(self.count, self.sender, self.receiver)


def parts(count: int, senders: ArrayLike, receivers: ArrayLike) -> list[Ints]:
    """Returns the groups within which these arcs lead from everyone to everyone, the largest first."""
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
