"""Pipes: what has a rate, which all the transfers that pass through it share."""

import math
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cached_property
from typing import Self

import numpy as np

from swaynet.primitives.structs import Floats, Ints

UNLIMITED = math.inf


class PipeKind(StrEnum):
    """In the order in which a message passes them. A link is one direction's own `bandwidth`."""

    LINK, UPLINK, CABLE, DOWNLINK = auto(), auto(), auto(), auto()

    def named(self, start: str, end: str) -> str:
        """Returns the name of the pipe between these ends. Both of a port's are its agent."""
        return f"{self} of agent {start}" if self.is_port else f"{self} {start}→{end}"

    @property
    def is_port(self) -> bool:
        return self in (PipeKind.UPLINK, PipeKind.DOWNLINK)


class Paths:
    """What each arc passes through: arc a has the `steps` from `first[a]` up to `first[a + 1]`, in order."""

    def __init__(self, arc_count: int, arcs: Ints, steps: Ints) -> None:
        order = np.argsort(arcs, kind="stable")
        self.arcs, self.steps = arcs[order], steps[order]
        self.first: Ints = np.searchsorted(self.arcs, np.arange(arc_count + 1))

    @classmethod
    def joined(cls, arc_count: int, parts: Sequence[tuple[Ints, Ints]]) -> Self:
        """Returns the paths that these pairs of arcs and steps make, one after another."""
        return cls(arc_count, *np.concatenate([np.zeros((2, 0), np.int64), *parts], axis=1))

    def of(self, arc: int) -> Ints:
        return self.steps[self.first[arc] : self.first[arc + 1]]

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.first)

    def differ_from(self, other: "Paths") -> np.ndarray:
        """Marks the arcs whose path is another."""
        differ = self.lengths != other.lengths
        ours, theirs = ~differ[self.arcs], ~differ[other.arcs]
        differ[self.arcs[ours][self.steps[ours] != other.steps[theirs]]] = True
        return differ

    def sums(self, per_step: np.ndarray) -> Floats:
        """Returns each arc's sum over what it passes through."""
        return np.bincount(self.arcs, per_step[self.steps], len(self.lengths)).astype(float)

    def extremes(self, extreme: np.ufunc, per_step: Floats, otherwise: float) -> Floats:
        """Returns each arc's `np.minimum` or `np.maximum` over what it passes through."""
        found = np.full(len(self.lengths), otherwise)
        extreme.at(found, self.arcs, per_step[self.steps])
        return found

    def loads(self, per_arc: np.ndarray, count: int) -> Floats:
        """Returns, for each of `count` things, the sum over the arcs that pass through it."""
        return np.bincount(self.steps, per_arc[self.arcs], count).astype(float)
