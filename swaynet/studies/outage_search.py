"""The search over sets and moments: for the worst outage, or for the least that breaks a goal."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from swaynet.primitives.wording import rounded
from swaynet.studies.failures import Outage
from swaynet.studies.outage_runs import OutageRuns
from swaynet.studies.paired_runs import Parts

_FIRST_EFFORT = 4  # sets of each size for each part, before larger ones get a turn
_MOVED = 3  # how many of the worst sets are tried at every moment
_LEAST_BATCH = 8
_NEAR = 0.5  # of the way to breaking the goal
_MOST_HALVINGS, _FINE_ENOUGH = 10, 0.05


class OutageSearch:
    """Tries sets at `moments`, and each single part at least at the `first_moments`.

    With a goal, sets are tried on the first seed, and only those that break it or come near get the others.
    `kept_back` is how many runs it must leave.
    """

    def __init__(
        self,
        runs: OutageRuns,
        first_moments: Sequence[float],
        moments: Sequence[float],
        lasting: float | None,
    ) -> None:
        self._runs, self._count, self._all_seeds = runs, runs.failures.count, runs.evaluator.seeds
        self._first_moments, self._moments, self._lasting = first_moments, moments, lasting
        self.seeds = self._all_seeds[:1] if runs.goals else self._all_seeds
        self.kept_back, self.runs_each = 0, len(self.seeds) * runs.runs_each

    def count_of_sets(self, up_to: int) -> int:
        return sum(math.comb(self._count, size) for size in range(1, up_to + 1))

    def runs_to_shrink(self, up_to: int) -> int:
        subsets = up_to * (up_to + 1) // 2 - 1
        seeds = len(self._all_seeds)
        return self._runs.runs_each * (
            subsets * (len(self._moments) + 2 * seeds) + up_to * _MOST_HALVINGS * seeds
        )

    def tried(self, size: int | None = None) -> dict[Parts, Outage]:
        """Returns each set at its worst moment, the worst first. To diverge is worst."""
        own = [one for one in self._as_asked() if size in (None, len(one.parts))]
        found: dict[Parts, Outage] = {}
        for outage in sorted(
            own, key=lambda one: (*(-part for part in self._badness(one)), len(one.parts), one[:2])
        ):
            found.setdefault(outage.parts, outage)
        return found

    def has_tried_all(self, up_to: int) -> bool:
        own = sum(len(one.parts) <= up_to for one in self._as_asked())
        return own == self.count_of_sets(up_to) * len(self._moments)

    def explore(self, up_to: int) -> Outage | None:
        """Tries sets until the budget is spent, or returns the first that breaks the goal."""
        for batch in self._batches(up_to):
            self._runs.run(batch, self.seeds)
            worst_first = sorted(batch, key=self._badness, reverse=True) if self._runs.goals else []
            for place, outage in enumerate(worst_first):
                is_likely = place < _MOVED or self._runs.mostly_breaks(outage, self.seeds)
                if is_likely and self._room >= len(self._all_seeds) - 1 and self._breaks(outage):
                    return outage
        return None

    def nearest(self) -> Outage:
        """Returns what came nearest to breaking the goal: on all seeds, of those that got them."""

        def nearness(outage: Outage) -> tuple[int, float]:
            runs = self._runs.of(outage, self._all_seeds)
            return sum(one.breaks_goal for one in runs), sum(one.severity for one in runs)

        worst = list(self.tried().values())
        whole = [one for one in worst if self._runs.judged[one].keys() >= {*self._all_seeds}]
        return max(whole, key=nearness, default=worst[0])

    def without_needless_parts(self, outage: Outage, moments: Sequence[float] | None = None) -> Outage:
        """Leaves parts out for as long as the rest breaks the goal, at some moment."""
        fewer = [
            Outage(parts, at, outage.lasting)
            for parts in itertools.combinations(outage.parts, len(outage.parts) - 1)
            for at in moments or dict.fromkeys((outage.at, *self._moments))
            if parts
        ]
        self._runs.run(fewer, self.seeds)
        # A set gets the other seeds at the outage's own moment, and at its worst.
        worst = {one.parts: one for one in sorted(fewer, key=self._badness)}
        likely = dict.fromkeys([*(one for one in fewer if one.at == outage.at), *worst.values()])
        found = next(filter(self._breaks, likely), None)
        return outage if found is None else self.without_needless_parts(found, moments)

    def shortest(self, outage: Outage, longest: float) -> Outage:
        """Bisects its length. It must go on breaking the goal for every seed for which it does."""
        breaking = [seed for seed in self._all_seeds if self._runs.judged[outage][seed].breaks_goal]
        too_short = 0.0
        for _ in range(_MOST_HALVINGS):
            if longest - too_short <= _FINE_ENOUGH * longest:
                break
            shorter = outage._replace(lasting=(lasting := rounded((too_short + longest) / 2, 3)))
            if self._breaks(shorter) and all(
                self._runs.judged[shorter][seed].breaks_goal for seed in breaking
            ):
                outage, longest = shorter, lasting
            else:
                too_short = lasting
        fewer = self.without_needless_parts(outage, [outage.at])
        return outage if fewer == outage else self.shortest(fewer, longest)

    @property
    def _room(self) -> int:
        return (self._runs.evaluator.runs_left - self.kept_back) // self.runs_each

    def _as_asked(self) -> list[Outage]:
        """Returns the outages that have run, but for those that were shortened and the calm ones."""
        return [
            one
            for one in self._runs.judged
            if one.lasting == self._lasting and one != self._runs.calm_of(one)
        ]

    def _breaks(self, outage: Outage) -> bool:
        """Tells whether it does for half of the seeds. One that is far from it on the first does not."""
        self._runs.run([outage], self.seeds)
        if self._runs.of(outage, self.seeds)[0].severity < _NEAR:
            return False
        self._runs.run([outage], self._all_seeds)
        return self._runs.mostly_breaks(outage, self._all_seeds)

    def _badness(self, outage: Outage) -> tuple[int, float]:
        """Returns how many seeds diverge, and the others' mean severity without its rounding."""
        severities = [one.severity for one in self._runs.of(outage, self.seeds)]
        others = [one for one in severities if one < math.inf] or [0]
        return severities.count(math.inf), float(f"{sum(others) / len(others):.12g}")

    def _batches(self, up_to: int) -> Iterator[list[Outage]]:
        """Yields single parts, then a few promising sets of each size, then more, and at last all others."""
        for at in self._first_moments:
            yield from self._new(
                (Outage((part,), at, self._lasting) for part in range(self._count)), self._count, self._count
            )
        for effort in [_FIRST_EFFORT * self._count] * bool(self._runs.goals) + [math.inf]:
            for size in range(1, up_to + 1):
                if size > 1:
                    yield from self._new(self._promising(size), min(effort, self._room // (up_to - size + 1)))
                worst = list(self.tried(size).values())[:_MOVED]
                yield from self._new(one._replace(at=at) for one in worst for at in self._moments)
        for size, at in itertools.product(range(1, up_to + 1), self._moments):
            sets = itertools.combinations(range(self._count), size)
            yield from self._new(Outage(parts, at, self._lasting) for parts in sets)

    def _promising(self, size: int) -> Iterator[Outage]:
        """Yields sets that have not been tried, each at the worst moment of the set that it extends."""
        singles, smaller, known = self.tried(1), self.tried(size - 1), set(self.tried(size))

        def severity(outage: Outage) -> float:
            diverged, mean = self._badness(outage)
            return 1e100 if diverged else float(np.clip(mean, -1e100, 1e99))

        alone = [severity(singles[(part,)]) for part in range(self._count)]
        for parts, parent in self._runs.failures.promising(
            {key: severity(one) for key, one in smaller.items()}, alone
        ):
            if parts not in known:
                known.add(parts)
                yield smaller[parent]._replace(parts=parts)

    def _new(
        self, outages: Iterable[Outage], most: float = math.inf, at_once: int = 0
    ) -> Iterator[list[Outage]]:
        """Yields those that have not run, while there is room. A goal is looked at after each batch."""
        fresh = (one for one in outages if one not in self._runs.judged)
        at_once = at_once or (max(self._count // 2, _LEAST_BATCH) if self._runs.goals else self._room)
        while batch := list(itertools.islice(fresh, max(int(min(at_once, most, self._room)), 0))):
            most -= len(batch)
            yield batch
