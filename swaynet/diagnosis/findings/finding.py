"""A finding, and the words that several kinds share."""

import math
import shlex
from dataclasses import dataclass, field, replace

from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.reruns import Outcome
from swaynet.diagnosis.remedies import Search
from swaynet.primitives.wording import number, percent
from swaynet.records.summary import Record
from swaynet.scenarios.assignments import spell
from swaynet.scenarios.impairments import Change


@dataclass(frozen=True)
class Finding:
    """`headline` is one sentence, with the cause and its cost. `tried` is how the remedy's run ended."""

    kind: str
    headline: str
    lines: list[str] = field(default_factory=list)
    remedy: Change = field(default_factory=dict)
    tried: Record | None = None

    @property
    def text(self) -> str:
        return "\n".join([self.headline, *self.lines])

    @property
    def sentence(self) -> str:
        return f"{self.text}\nRemedy: {set_options(self.remedy)}" if self.remedy else self.text

    def with_remedy(self, evidence: Evidence, search: Search) -> "Finding":
        outcome, now = search.outcome, evidence.outcome
        if outcome is None:
            lines = [f"Tried without gain: {_listed(search.failed)}."] if search.failed else []
            if search.untried:
                lines.append(f"Untried for lack of time (see --budget): {_listed(search.untried)}.")
            return replace(self, lines=[*self.lines, *lines])
        result = f"With the remedy below, the agents {ending(evidence, outcome)}"
        if not 0.9 < outcome.time / (now.time or 1) < 1.1 and now.status == "finished":
            result += f", at time {number(outcome.time)} in place of {number(now.time)}"
        if not 0.9 < outcome.step_time / (now.step_time or 1) < 1.1 and now.status == "finished":
            result += f", and a step takes {number(outcome.step_time, 3)}"
        if evidence.is_changed_by_script:
            result += ", if the script makes the same changes at the same times"
        tried = Record(error=evidence.inquiry.error(outcome), time=outcome.time, step_time=outcome.step_time)
        return replace(self, lines=[*self.lines, f"{result}."], remedy=search.remedy, tried=tried)


def set_options(changes: Change) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={spell(value)}')}" for key, value in changes.items())


def ending(evidence: Evidence, outcome: Outcome) -> str:
    """What the agents do, as in "the agents end 3% from the stable point"."""
    distance = evidence.inquiry.distance(outcome)
    if outcome.status == "diverged":
        return "diverge"
    if not math.isfinite(distance):
        return "have no point to settle on"
    target = "the stable point" if outcome.stable_point is not None else "the result on perfect links"
    verb = "stall" if outcome.status == "stalled" else "end"
    if distance < 10 and math.sqrt(outcome.spread) > max(distance / 2, 0.05) * evidence.scale:
        verb += " on average"  # the agents' mean is much nearer than they are
    if distance < 10:
        return f"{verb} {share(distance)} from {target}"
    return f"{verb} far from {target}, {number(distance, 2)} times its size away"


def share(distance: float) -> str:
    return "under 0.01%" if distance < 1e-4 else percent(distance)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _listed(changes: list[Change]) -> str:
    return "changes to " + ", ".join(dict.fromkeys(key for change in changes for key in change))
