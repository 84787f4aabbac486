"""A finding: one thing that `explain` has to say, with the remedy that goes with it."""

import shlex
from dataclasses import dataclass, field

from swaynet.diagnosis.experiments.causes import Cause
from swaynet.diagnosis.remedies import Search
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.impairments import Change


@dataclass(frozen=True)
class Finding:
    """`settings` is the search for a remedy among the settings. `repair` is a cause that must go instead.

    A note is on what was not measured, and does not make the run unhealthy.
    """

    kind: str
    headline: str
    lines: list[str] = field(default_factory=list)
    settings: Search = field(default_factory=Search)
    repair: Cause | None = None
    is_note: bool = False

    @property
    def search(self) -> Search:
        """The remedy that is offered, with its outcome."""
        return self.settings if self.repair is None else Search(self.repair.change, self.repair.after)


def set_options(changes: Change) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={spell(value)}')}" for key, value in changes.items())
