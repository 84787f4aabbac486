"""An impairment is one way in which a scenario departs from equal agents on perfect links.

Each fault and each key of [network] describes itself as one. Checks, diagnosis, plots and tables ask for
its traits, and so list no kinds.
"""

from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any

import numpy as np

from swaynet.primitives.structs import Ints

Change = dict[str, Any]  # as `Scenario.set` takes it
NOBODY = np.zeros(0, np.int64)


class Trait(Flag):
    """What an impairment does. The needs of a rule that it can deny follow from these."""

    NONE = 0
    DROPS_MESSAGES = auto()
    SILENCES = auto()  # nothing at all passes while it holds
    CUTS_EDGES = auto()  # both directions at once
    REMOVES_EDGES = auto()  # for whole slots, so that in `sync` nobody waits for them
    STOPS_AGENTS = auto()
    SLOWS_AGENTS = auto()
    DELAYS_MESSAGES = auto()
    LIMITS_CAPACITY = auto()
    MOVES_TARGET = auto()  # the stable point itself
    COMES_AND_GOES = auto()  # at random
    CHANGES_MEMBERS = auto()  # and everyone knows it
    REPLAYS = auto()  # what a file says
    FALSIFIES = auto()  # what messages say


@dataclass(frozen=True, eq=False)
class Impairment:
    """`removal` is the change that makes it harmless, and `absence` the words for that, if not "without it".

    It singles out `agents`, and acts on `arcs`, if not on all. One that `is_secondary` does harm only
    together with another. One that `is_setting` is the user's to choose, so its removal is a remedy.
    `effect` is a sentence on how it acts, where that is not by the network. `pipes` has the names or kinds
    of those whose rate it sets. Many rows of `links` with one `noun` are named together, by their `ways`.
    """

    key: str
    title: str
    removal: Change
    traits: Trait = Trait.NONE
    agents: Ints = field(default_factory=lambda: NOBODY)
    arcs: Ints | None = None
    absence: str = ""
    is_secondary: bool = False
    is_setting: bool = False
    effect: str = ""
    pipes: tuple[str, ...] = ()
    noun: str = ""
    ways: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        """The list that it is a row of, or else its own key."""
        return self.key.rstrip("0123456789").rstrip(".")

    @property
    def label(self) -> str:
        return f"{self.title} ({self.key})" if "." in self.key else self.title
