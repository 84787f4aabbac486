"""Finds the causes among the suspects, by running the scenario without them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from swaynet.diagnosis.experiments.criterion import CLOSE, Criterion, compressed, gains
from swaynet.diagnosis.experiments.reruns import Reruns, RunOutcome
from swaynet.diagnosis.experiments.suspects import MOST_NAMED, by_kind, without
from swaynet.evaluation.time_budget import OutOfTime
from swaynet.scenarios.impairments import Change, Impairment

SLOWER = 4 / 3  # a step takes so much longer where a quarter of the time is lost
_SHARE_OF_HARM = 0.1  # a smaller effect is looked for once the weightier causes are out of the way
_MOST_OF_IT = 0.8
_ONE_BY_ONE = 8
_MOST_CAUSES = 6
_DRAWS = 8

Suspects = Sequence[Impairment]


@dataclass(frozen=True)
class Cause:
    """Suspects whose removal helps. `before` and `after` lack the causes in `given` too.

    Several `suspects` are faults of one kind, or hide each other, so all must go. It does its harm only with
    its `partners`, so the removal of any of those helps as much. It `harms` the result, or only costs time.
    """

    suspects: Suspects
    given: Suspects
    before: RunOutcome
    after: RunOutcome
    harms: bool
    weight: float
    partners: Suspects = ()

    @property
    def change(self) -> Change:
        return without([*self.given, *self.suspects])

    @property
    def involved(self) -> Suspects:
        return [*self.suspects, *self.partners]

    @property
    def rank(self) -> float:
        return self.weight / 3 if all(suspect.is_secondary for suspect in self.suspects) else self.weight

    @property
    def slowdown(self) -> float:
        return slowdown(self.before, self.after)


class CauseSearch:
    """The `causes` among the suspects. `control` is the run without any, and `untested` were not tried."""

    def __init__(self, reruns: Reruns, suspects: Suspects, criterion: Criterion) -> None:
        self.reruns, self.suspects, self.criterion = reruns, suspects, criterion
        self.causes: list[Cause] = []
        self.control: RunOutcome | None = None
        self.untested, self.untested_because = list(suspects), reruns.obstacle
        self.chance_is_measured = True
        if not reruns.obstacle:
            try:
                self._find_control()
                self._search()
                if len(self.causes) >= _MOST_CAUSES:
                    self.untested_because = f"the search ends after {_MOST_CAUSES} causes"
                elif self.untested:
                    self.untested_because = "the scenario is refused without them"
            except OutOfTime:
                self.untested_because = f"the reruns did not fit in {reruns.budget.seconds:g} seconds"
        self.causes.sort(key=lambda cause: (len(cause.given), -cause.rank))

    @property
    def most_reruns(self) -> int:
        """About how many a search takes at worst: each cause, and the step size, is sought and checked."""
        causes = min(len(by_kind(self.suspects)), _MOST_CAUSES) + 1
        return causes * (2 * min(len(self.suspects), 4 * _ONE_BY_ONE) + 2 * _DRAWS)

    def weigh(self, group: Suspects, given: Suspects) -> Cause | None:
        """Returns the group as a cause, if taking it away helps."""
        before, after = (self.reruns.outcome(without([*given, *gone])) for gone in ([], group))
        if before is None or after is None or not group:
            return None
        far, near = self.criterion.readings(before), self.criterion.readings(after)
        gained = [
            gain / CLOSE
            for gain, one, other in zip(gains(far, near), far, near, strict=True)
            if gain > _SHARE_OF_HARM * abs(compressed(one)) and one - other > CLOSE
        ]
        # Where the control diverges too, whatever slows the run down would seem to help.
        if (
            self.control is not None
            and self.criterion.distance(self.control) >= 10
            and group[0] in self.suspects
        ):
            gained = []
        if before.is_cut and not after.is_cut and not self.criterion.goals:
            gained.append(1.0)
        ratio = 1.0 if self.criterion.goals else slowdown(before, after)
        helps = bool(gained) or ratio >= SLOWER
        if len(by_kind(group)) == 1 or not helps:
            self.untested = [suspect for suspect in self.untested if suspect not in group]
        weight = max(gained, default=0) + max(math.log(min(ratio, 1e12), SLOWER), 0)
        return Cause(list(group), given, before, after, bool(gained), weight) if helps else None

    def is_real(self, cause: Cause) -> bool:
        """Tells whether its gain is beyond chance. Where there is no time to tell, it counts as real."""
        if cause.slowdown >= SLOWER or cause.before.is_cut > cause.after.is_cut:
            return True
        try:
            return self._is_beyond_chance(cause)
        except OutOfTime:
            self.chance_is_measured = False
            return True

    def _find_control(self) -> None:
        reruns, change = self.reruns, without(self.suspects)
        allowed = reruns.budget.seconds / (min(len(self.suspects), _ONE_BY_ONE) + 1)
        while True:
            try:
                self.control = reruns.outcome(change, within=allowed)
                return
            except OutOfTime as late:
                # A goal is for the run's own length.
                if self.criterion.goals or not reruns.shorten(min(allowed / max(late.needed, 1e-9), 1) / 3):
                    self.control = reruns.outcome(change)
                    return

    def _search(self) -> None:
        """Goes on with the causes found so far taken away, since causes can hide or cancel each other."""
        given: list[Impairment] = []
        while len(self.causes) < _MOST_CAUSES and (
            rest := [one for one in self.suspects if one not in given]
        ):
            if given and not self.weigh(rest, given):
                return
            known = len(self.causes)
            self._find_singles(rest, list(given))
            if len(self.causes) == known and (joint := self.weigh(rest, list(given))):
                self.causes += filter(self.is_real, [self._narrowed(joint)])
            if len(self.causes) == known:
                return
            self.causes[known:] = self._merged(self.causes[known:])
            given += [suspect for cause in self.causes[known:] for suspect in cause.suspects]

    def _find_singles(self, group: Suspects, given: Suspects) -> None:
        parts = by_kind(group)
        if len(by_kind(self.suspects)) > _ONE_BY_ONE and len(parts) > 1:
            lists = by_kind(group, whole_lists=True)
            parts = lists if len(lists) > 1 else _halves(group)
        self.reruns.prepare(without([*given, *part]) for part in parts)
        found: list[Cause] = []
        try:
            found += (cause for part in parts if (cause := self.weigh(part, given)))
        finally:  # what was found before the time ran out still counts
            singles = [self._narrowed(cause) for cause in found if len(by_kind(cause.suspects)) == 1]
            self.causes += filter(self.is_real, singles)
        for cause in sorted(found, key=lambda cause: -cause.weight):
            if len(by_kind(cause.suspects)) > 1 and len(self.causes) < _MOST_CAUSES:
                self._find_singles(cause.suspects, given)

    def _narrowed(self, whole: Cause) -> Cause:
        """Puts back whatever is not needed for most of the gain."""
        cause, parts = whole, by_kind(whole.suspects, whole_lists=True)
        with suppress(OutOfTime):  # it is still a cause, if not the smallest
            while parts and len(parts) <= 4 * _ONE_BY_ONE:
                part = parts.pop(0)
                fewer = self.weigh([one for one in cause.suspects if one not in part], whole.given)
                if (
                    fewer
                    and fewer.weight > _MOST_OF_IT * whole.weight
                    and not self._splits_harm(whole, fewer)
                ):
                    cause = fewer
                elif len(part) > 1:
                    parts += _halves(part)
            # Of like faults that share the harm, some can always be spared. That singles out none.
            named: list[Impairment] = []
            for kind in by_kind(whole.suspects):
                needed = [one for one in kind if one in cause.suspects]
                named += needed if len(needed) <= max(MOST_NAMED, len(kind) / 4) else kind
            cause = self.weigh(named, whole.given) or cause
        return cause

    def _splits_harm(self, whole: Cause, fewer: Cause) -> bool:
        """Tells whether it leaves out faults of its own kinds that the next round would only name too."""
        kinds = (kind for kind in by_kind(whole.suspects) if any(one in fewer.suspects for one in kind))
        rest = [one for kind in kinds for one in kind if one not in fewer.suspects]
        return bool(self.weigh(rest, [*whole.given, *fewer.suspects]))

    def _merged(self, causes: list[Cause]) -> list[Cause]:
        """Joins causes that act only together: to take either away does what taking both away does."""
        merged: list[Cause] = []
        for cause in sorted(causes, key=lambda cause: -cause.rank):
            for place, lead in enumerate(merged):
                both = self.weigh([*lead.suspects, *cause.suspects], cause.given)
                least = 0.5 if cause.suspects[0].is_secondary else _MOST_OF_IT
                if both and lead.weight > _MOST_OF_IT * both.weight and cause.weight > least * both.weight:
                    merged[place] = replace(lead, partners=[*lead.partners, *cause.suspects])
                    break
            else:
                merged.append(cause)
        return merged

    def _is_beyond_chance(self, cause: Cause) -> bool:
        """Tells whether the run stands out from those without the cause, or pairs of runs keep differing."""
        reruns, readings = self.reruns, self.criterion.readings
        which = int(np.argmax(gains(readings(cause.before), readings(cause.after))))

        def drawn(change: Change, draws: range) -> list[RunOutcome]:
            if not reruns.budget.can_afford(2 * len(draws)):  # half of what is left is for remedies
                raise OutOfTime
            reruns.prepare([change], draws)
            return [reruns.outcome(change, draw) or cause.after for draw in draws]

        def read(outcomes: Sequence[RunOutcome]) -> np.ndarray:
            return np.minimum([readings(one)[which] for one in outcomes], 1e12)

        afters, before = [cause.after, *drawn(cause.change, range(1, 3))], read([cause.before])[0]
        noise = scatter(afters) / self.criterion.scale if self.criterion.by_distance else 0
        if before - read(afters)[0] > CLOSE + 10 * max(noise, read(afters).std(ddof=1)):
            return True
        far, near = (read(drawn(one, range(1, _DRAWS + 1))) for one in (without(cause.given), cause.change))
        paired = np.array(gains(far.tolist(), near.tolist()))
        return bool(
            before > near.mean() + max(CLOSE, 4 * near.std(ddof=1))
            or paired.mean() > max(CLOSE / 2, 3 * paired.std(ddof=1) / math.sqrt(_DRAWS))
        )


def slowdown(before: RunOutcome, after: RunOutcome) -> float:
    """Returns how many times as long a step takes. A run that diverged is too short to tell."""
    if "diverged" in (before.status, after.status) or not 0 < after.step_time < math.inf:
        return 1.0
    return max(before.step_time / after.step_time, 1e-12)


def scatter(outcomes: Sequence[RunOutcome]) -> float:
    """Returns the spread of the mean decisions of runs that differ only in their luck."""
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.var([outcome.mean for outcome in outcomes], axis=0, ddof=1).sum()))


def _halves(group: Suspects) -> list[list[Impairment]]:
    return [list(group[: len(group) // 2]), list(group[len(group) // 2 :])]
