"""Finds the causes among the suspects, by running the scenario without them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from swaynet.diagnosis.experiments.reruns import Outcome, OutOfTime, Reruns
from swaynet.diagnosis.experiments.suspects import without
from swaynet.primitives.structs import Floats
from swaynet.scenarios.impairments import Change, Impairment

CLOSE = 0.02  # of the stable point's size
SLOWER = 4 / 3  # a step takes so much longer where a quarter of the time is lost
_SHARE_OF_HARM = 0.1  # a smaller effect is looked for once the weightier causes are out of the way
_ONE_BY_ONE = 8
_MOST_CAUSES = 6
_DRAWS = 8

Suspects = Sequence[Impairment]


@dataclass(frozen=True)
class Cause:
    """`suspects` act together, if there are several. `before` and `after` lack the causes in `given` too."""

    suspects: Suspects
    given: Suspects
    before: Outcome
    after: Outcome
    harms: bool  # the result, and not only the time
    weight: float

    @property
    def change(self) -> Change:
        return without([*self.given, *self.suspects])

    @property
    def rank(self) -> float:
        return self.weight / 3 if all(suspect.is_secondary for suspect in self.suspects) else self.weight

    @property
    def slowdown(self) -> float:
        return slowdown(self.before, self.after)


class CauseSearch:
    """`twin` is the run with no suspect. Those in `untested` could not be tried, `untested_because`."""

    def __init__(self, reruns: Reruns, suspects: Suspects, scale: float, can_settle: bool) -> None:
        self._can_settle = can_settle
        self.reruns, self.suspects, self.scale = reruns, suspects, scale
        self.causes: list[Cause] = []
        self.twin: Outcome | None = None
        self.untested = list(suspects)
        self.untested_because = reruns.obstacle
        self.chance_is_measured = True
        if not suspects and not reruns.obstacle:
            self.twin = reruns.outcome({})
        elif not reruns.obstacle:
            try:
                self._find_twin()
                self._search()
                if len(self.causes) >= _MOST_CAUSES:
                    self.untested_because = f"the search ends after {_MOST_CAUSES} causes"
                elif self.untested:
                    self.untested_because = "the scenario is refused without them"
            except OutOfTime:
                self.untested_because = f"the reruns did not fit in {reruns.budget:g} seconds (see --budget)"
        self.causes.sort(key=lambda cause: (len(cause.given), -cause.rank))

    def error(self, outcome: Outcome) -> float:
        return outcome.error(self._stand_in)

    def distance(self, outcome: Outcome) -> float:
        """The root of the error, as a share of the stable point's size."""
        return math.sqrt(self.error(outcome)) / self.scale

    @property
    def _stand_in(self) -> Floats | None:
        """Where no stable point is known, the twin's result takes its place."""
        settles = self._can_settle and self.twin is not None and self.twin.status != "diverged"
        return self.twin.mean if settles and self.twin else None

    def _find_twin(self) -> None:
        reruns = self.reruns
        allowed = reruns.budget / (min(len(self.suspects), _ONE_BY_ONE) + 5)
        while True:
            try:
                self.twin = reruns.outcome(without(self.suspects), within=allowed)
                return
            except OutOfTime as late:
                if not reruns.shorten(min(allowed / max(late.needed, 1e-9), 1) / 3):
                    self.twin = reruns.outcome(without(self.suspects))
                    return

    def _search(self) -> None:
        """Causes can hide or cancel each other, so it goes on with those found so far taken away."""
        given: list[Impairment] = []
        while len(self.causes) < _MOST_CAUSES and (
            rest := [one for one in self.suspects if one not in given]
        ):
            if given and not self._tried(rest, given):
                return
            known = len(self.causes)
            self._find_singles(rest, list(given))
            if len(self.causes) == known:
                self._find_joint(rest, list(given))
            if len(self.causes) == known:
                return
            given += [suspect for cause in self.causes[known:] for suspect in cause.suspects]

    def _find_singles(self, group: Suspects, given: Suspects) -> None:
        if len(self.suspects) <= _ONE_BY_ONE or len(group) == 1:
            parts = [[suspect] for suspect in group]
        else:
            families = _families(group)
            parts = families if len(families) > 1 else _halves(group)
        found = [cause for part in parts if (cause := self._tried(part, given))]
        for cause in sorted(found, key=lambda cause: -cause.weight):
            if len(cause.suspects) > 1:
                if len(self.causes) < _MOST_CAUSES:
                    self._find_singles(cause.suspects, given)
            else:
                self._keep(cause)

    def _find_joint(self, group: Suspects, given: Suspects) -> None:
        """Puts back whatever is not needed for most of the gain."""
        whole = cause = self._tried(group, given)
        if whole is None or cause is None:
            return
        parts = _families(group)
        while parts and len(parts) <= 4 * _ONE_BY_ONE:
            part = parts.pop(0)
            fewer = self._tried([one for one in cause.suspects if one not in part], given)
            if fewer and fewer.weight > 0.8 * whole.weight:
                cause = fewer
            elif len(part) > 1:
                parts += _halves(part)
        self._keep(cause)

    def _keep(self, cause: Cause) -> None:
        try:
            if cause.slowdown >= SLOWER or self._is_beyond_chance(cause):
                self.causes.append(cause)
        except OutOfTime:
            self.causes.append(cause)
            self.chance_is_measured = False

    def _tried(self, group: Suspects, given: Suspects) -> Cause | None:
        """The group as a cause, if taking it away helps."""
        before, after = (self.reruns.outcome(without([*given, *gone])) for gone in ([], group))
        if before is None or after is None or not group:
            return None
        far, near = (math.log1p(min(self.distance(outcome), 1e12)) for outcome in (before, after))
        # Where the twin diverges too, whatever slows the run down would seem to help.
        harms = (
            far - near > _SHARE_OF_HARM * far
            and self.distance(before) - self.distance(after) > CLOSE
            and (self.twin is None or self.distance(self.twin) < 10)
        )
        ratio = slowdown(before, after)
        if len(group) == 1 or not (harms or ratio >= SLOWER):
            self.untested = [suspect for suspect in self.untested if suspect not in group]
        if not (harms or ratio >= SLOWER):
            return None
        weight = harms * (far - near) / CLOSE + max(math.log(min(ratio, 1e12), SLOWER), 0)
        return Cause(list(group), given, before, after, harms, weight)

    def _is_beyond_chance(self, cause: Cause) -> bool:
        """Whether the run stands out from those without the cause, or else pairs of runs keep differing."""
        gain = self.distance(cause.before) - self.distance(cause.after)
        afters = [cause.after, *(self.reruns.outcome(cause.change, draw) or cause.after for draw in (1, 2))]
        if gain > CLOSE + 10 * scatter(afters) / self.scale:
            return True
        pairs = [
            [self.reruns.outcome(change, draw) for change in (without(cause.given), cause.change)]
            for draw in range(1, _DRAWS + 1)
        ]
        far, near = np.minimum(
            [[self.distance(one or cause.after) for one in pair] for pair in pairs], 1e12
        ).T
        gains = np.log1p(far) - np.log1p(near)
        return bool(
            self.distance(cause.before) > near.mean() + max(CLOSE, 4 * near.std(ddof=1))
            or gains.mean() > max(CLOSE / 2, 3 * gains.std(ddof=1) / math.sqrt(_DRAWS))
        )


def slowdown(before: Outcome, after: Outcome) -> float:
    """How many times as long a step takes. A run that diverged is too short to tell."""
    if "diverged" in (before.status, after.status) or not 0 < after.step_time < math.inf:
        return 1.0
    return max(before.step_time / after.step_time, 1e-12)


def scatter(outcomes: Sequence[Outcome]) -> float:
    """How far the mean decisions of runs that differ only in their luck lie from each other's mean."""
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.var([outcome.mean for outcome in outcomes], axis=0, ddof=1).sum()))


def _families(group: Suspects) -> list[list[Impairment]]:
    names = dict.fromkeys(suspect.family for suspect in group)
    return [[suspect for suspect in group if suspect.family == name] for name in names]


def _halves(group: Suspects) -> list[list[Impairment]]:
    return [list(group[: len(group) // 2]), list(group[len(group) // 2 :])]
