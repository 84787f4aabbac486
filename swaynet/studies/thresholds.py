"""Where stability is lost, or a goal stops being met, by bisection."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from swaynet.engine.control.session import Progress, Session
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import Result, require_courses
from swaynet.evaluation.spans import SpanLike, judged_during
from swaynet.evaluation.trials import LiveRun, Trial
from swaynet.primitives.arguments import as_number, refusal
from swaynet.primitives.draws import NUDGE, generator
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.ticks import NEVER
from swaynet.primitives.units import in_base_units
from swaynet.primitives.wording import counted, number, percent
from swaynet.records.answers import Answer, Block, TextTable
from swaynet.records.course import span_in_words
from swaynet.records.summary import Record
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.tables.goals import UNMET, Goal, GoalsLike, parse_goals, spell_goals, time_unmet

_MOST_HALVINGS = 40
_SCANNED, _SCANNED_A_DECADE, _MOST_SCANNED = 9, 4, 41
_NUDGE = 1e-3
_FORGOTTEN = 1e-6  # of the first distance
_ROUNDING = 1e-11  # of the decisions: below it, a small step no longer changes a float


@dataclass
class _Crossing:
    """A bracket in which the answer changes."""

    low: float
    high: float
    holds_below: bool

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def next_value(self, whole: bool, tolerance: float) -> float | None:
        """Returns the value that halves it, or None if it is narrow enough."""
        value = (self.low + self.high) // 2 if whole else self.middle
        return None if value == self.low or self.high - self.low <= tolerance * abs(value) else value

    def narrow(self, value: float, holds: bool) -> None:
        self.low, self.high = (value, self.high) if holds == self.holds_below else (self.low, value)


class _Bisection:
    """For one seed: whether it `holds` at each scanned value, and the `crossings` where that changes."""

    def __init__(self, values: list[float], answers: Sequence[bool | None]) -> None:
        self.holds, self.unjudged = list(map(bool, answers)), answers.count(None)
        pairs = itertools.pairwise(zip(values, self.holds, strict=True))
        self.crossings = [
            _Crossing(low, high, below) for (low, below), (high, above) in pairs if below != above
        ]

    @property
    def reported(self) -> _Crossing | None:
        """The first crossing at which it stops holding, or else the first of all."""
        return min(self.crossings, key=lambda crossing: not crossing.holds_below, default=None)


class Threshold(Answer, Record):
    """What `threshold` found.

    Attributes:
        verdict: the answer in words.
        key: the key that was varied.
        threshold: the mean over seeds of where the answer changes. If it changes more than once, that is
            where it first stops holding. None if the range holds no change.
        low, high: the ends of a range that encloses every seed's bracket, or None.
        stable_side: without a goal, "below" or "above" the threshold, or None.
        goal, met_side: with a goal, that goal and the side on which it is met.
        scan: with a goal or over two decades, each `value` that was tried first, and the share that `met` it.
        during: only with a span, that span. Each entry of `scan` then has the mean `time_unmet`.
        monotone: beside `scan`, False if the answer changes twice among those values.
        seeds: for each `seed` its bracket `low` to `high`, the answer at both ends, and all its `crossings`.
    """

    def blocks(self) -> Iterator[Block]:
        yield self.verdict
        if "scan" in self:
            caption = f"The share of seeds that {'meet the goal' if 'goal' in self else 'are stable'}."
            rows: list[tuple[str, ...]] = [(number(one["value"]), percent(one["met"])) for one in self.scan]
            if "during" in self:
                rows = [(*row, number(one[UNMET], 3)) for row, one in zip(rows, self.scan, strict=True)]
            yield TextTable(caption, (self.key, "share", UNMET)[: len(rows[0])], rows)


def threshold(
    scenario: ScenarioLike,
    vary: str,
    between: tuple[float, float],
    seeds: int = 4,
    *,
    goal: GoalsLike = None,
    during: SpanLike = None,
    tolerance: float = 1e-3,
    workers: int | None = None,
    cluster: Cluster = None,
    progress: Progress | None = None,
) -> Threshold:
    """Finds the value of a key at which stability is lost, or a goal stops being met.

    With a goal, or over two decades or more, several values are tried first, and each change between them is
    bisected. Without a goal, a value is stable if two runs from slightly different starts come together.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        vary: a dotted key that takes a number.
        between: the ends of the range.
        seeds: how many, counted up from the scenario's own. Each is bisected by itself.
        goal: such as "error<=0.1", or a list of which all must hold. By default, to be stable.
        during: a start and an end, as for `sweep`. The goal must then hold throughout that span.
        tolerance: the final width of a bracket, as a share of its size.
        workers, cluster, progress: as for `sweep`.

    >>> found = threshold(load("ring"), "steps", (1, 50), seeds=1, goal="sent<=1000")
    >>> found.low, found.high, found.monotone
    (19, 20, True)
    """
    goals, (low, high) = parse_goals(goal), _ends(between)
    if not 0 < (share := as_number(tolerance, "tolerance")) < 1:
        raise refusal(tolerance, "tolerance", "a share between 0 and 1, such as 0.001")
    if not isinstance(vary, str):
        raise refusal(vary, "vary", "one key, such as network.loss")
    quiet = judged_during(load(scenario), during).set({"record.events": "off", "record.per_decade": 1})
    quiet = quiet if quiet.get("record.during") else quiet.set({"record.every": None})
    if during is not None and not goals:
        raise InputError("`during`: only a goal can be judged over a span of time. Give one with `goal`.")
    evaluator = Evaluator(
        quiet,
        seeds,
        workers=workers,
        cluster=cluster,
        progress=progress,
        observe=None if goals else _is_stable,
    )
    ends = evaluator.grid({vary: [low, high]})
    if not goals and (population := evaluator.check(ends.changes[0]).population).why_no_points():
        raise InputError(
            "`goal`: two runs of a model may drift apart and both train well, so stability cannot be judged. "
            f"Give a goal, such as one for {population.usual_harm()}."
        )
    evaluator.require_metrics({one.metric: "goal" for one in goals}, ends.changes)
    key = next(iter(ends.values))
    whole = _takes_whole_numbers(quiet, key, low)
    values = _scanned(low, high, whole) if goals or 0 < 100 * low <= high else [low, high]
    evaluator.workers.most = len(evaluator.seeds)  # a bisection has only one run for each at a time
    evaluator.expected_runs = len(evaluator.seeds) * (len(values) - math.floor(math.log2(share)))

    def holds(result: Result) -> bool | None:
        return result.meets(goals) if goals else result.observed

    scans = evaluator.evaluate([{key: value} for value in values])
    require_courses({one.metric: "goal" for one in goals}, itertools.chain(*scans))
    by_seed = {
        seed: _Bisection(values, list(map(holds, scan)))
        for seed, *scan in zip(evaluator.seeds, *scans, strict=True)
    }
    for _ in range(_MOST_HALVINGS):
        wide = [
            (seed, crossing, value)
            for seed, bisection in by_seed.items()
            for crossing in bisection.crossings
            if (value := crossing.next_value(whole, share)) is not None
        ]
        if not wide:
            break
        results = evaluator.run([Trial.of({key: value}, seed) for seed, _, value in wide])
        for (seed, crossing, value), answer in zip(wide, map(holds, results), strict=True):
            crossing.narrow(value, bool(answer))
            by_seed[seed].unjudged += answer is None
    found = _conclude(key, values, goals, by_seed)
    if goals and (span := evaluator.baseline.scenario.get("record.during")):
        words = span_in_words(span, quiet.settings.time_unit)
        found.update(
            during=span, verdict=f"{found.verdict} It counts as met if it holds throughout, {words}."
        )
        for entry, scan in zip(found.scan, scans, strict=True):
            entry[UNMET] = float(np.mean([time_unmet(goals, one.course) for one in scan if one.course]))
    return found


def _ends(between: Sequence[float | str]) -> list[float]:
    listed = list(between) if hasattr(between, "__len__") and not isinstance(between, str) else []
    ends = sorted(as_number(in_base_units(end), "between") for end in listed)
    if len(ends) != 2 or ends[0] == ends[1]:
        raise refusal(between, "between", "two different finite numbers")
    return [int(end) if end.is_integer() else end for end in ends]


def _takes_whole_numbers(base: Scenario, key: str, low: float) -> bool:
    if not isinstance(base.set({key: low}).get(key), int):
        return False
    try:
        base.set({key: low + 0.5})
    except InputError:
        return True
    return False


def _scanned(low: float, high: float, whole: bool) -> list[float]:
    """Returns the values to try first: evenly spaced, or by ratios if the range spans decades."""
    if 0 < 30 * low < high:
        count = round(_SCANNED_A_DECADE * (np.log10(high) - np.log10(low))) + 1
        values = np.geomspace(low, high, np.clip(count, _SCANNED, _MOST_SCANNED))
    else:
        values = np.linspace(low, high, _SCANNED)
    inner = {round(value) if whole else float(f"{value:.12g}") for value in values[1:-1]}
    return sorted({low, high} | {value for value in inner if low < value < high})


def _is_stable(run: LiveRun) -> bool:
    """Tells whether two runs with one seed and slightly different starts come together.

    Slow divergence never reaches 1e12, but the distance of runs that share their noise shows it.
    """
    model = run.session.model
    initial, population = model.agents.initial.copy(), model.population
    means = linear.means if (linear := population.linear_model()) else 0.0
    # Mostly common to all agents, since that is the direction in which populations run away.
    direction = 1 + 0.5 * generator(model.seed, NUDGE).normal(size=initial.shape)
    nudge = _NUDGE * (1 + np.abs(initial).max() + np.abs(means).max()) * direction
    one_path = _halfway_and_end(run.session)
    other_path = one_path and _halfway_and_end(
        run.variant(lambda other: replace(other, agents=replace(other.agents, initial=initial + nudge)))
    )
    if one_path is None or other_path is None:
        return False
    halfway, end = (np.linalg.norm(one - other) for one, other in zip(one_path, other_path, strict=True))
    return bool(
        end < halfway
        or end <= max(_FORGOTTEN * np.linalg.norm(nudge), _ROUNDING * np.linalg.norm(one_path[1]))
    )


def _halfway_and_end(session: Session) -> tuple[FloatRows, FloatRows] | None:
    """Returns the decisions halfway and at the end of those that then count, or None if the run diverges."""
    model = session.model
    session.advance(
        NEVER if model.until is None else model.until // 2,
        NEVER if model.steps is None else model.steps * model.count // 2,
    )
    halfway, updates = session.world.agents.theta.copy(), session.world.updates
    session.advance()
    if session.status == "diverged" or session.measures.overflows_in(session.metrics.at_the_end):
        return None
    if session.world.updates == updates:
        raise InputError(
            "steps: no agent updates in the run's second half, so stability cannot be judged. "
            "Make the run longer, and see with `swaynet run` that it does not stall."
        )
    counted = session.measures.counted.agents
    return halfway[counted], session.world.agents.theta[counted]


def _conclude(
    key: str, values: list[float], goals: Sequence[Goal], by_seed: dict[int, _Bisection]
) -> Threshold:
    searches = list(by_seed.values())
    reported = [search.reported for search in searches if search.reported]
    sides = Counter(crossing.holds_below for crossing in reported)
    agreeing = [crossing for crossing in reported if crossing.holds_below == sides.most_common(1)[0][0]]
    recrossing = {seed: search for seed, search in by_seed.items() if len(search.crossings) > 1}
    result, side = Threshold(key=key, threshold=None, low=None, high=None), None
    lines = [_not_monotone(key, values, goals, recrossing, len(searches))] if recrossing else []
    if agreeing:
        side = "below" if agreeing[0].holds_below else "above"
        result.update(
            threshold=float(np.mean([crossing.middle for crossing in agreeing])),
            low=min(crossing.low for crossing in agreeing),
            high=max(crossing.high for crossing in agreeing),
        )
        opening = f"The goal {spell_goals(goals)} is met" if goals else "Stable"
        if recrossing:
            opening += " just"
        lines.append(
            f"{opening} {side} {key} = {result.threshold:.4g} "
            f"(from {result.low:.4g} to {result.high:.4g} over {counted(len(agreeing), 'seed')})."
        )
    if len(agreeing) < len(reported):
        lines.append(f"For {counted(len(reported) - len(agreeing), 'other seed')} it is the other way round.")
    if unchanging := [search.holds[0] for search in searches if not search.reported]:
        opening = f"For {counted(len(unchanging), 'more seed')}" if reported else "No threshold:"
        lines.append(f"{opening} {_no_change(key, values, goals, unchanging)}")
    if unjudged := sum(search.unjudged for search in searches):
        lines.append(
            f"In {counted(unjudged, 'run')} a metric of the goal had no value, which counted as missing it."
        )
    result.update({"goal": spell_goals(goals), "met_side": side} if goals else {"stable_side": side})
    if goals or len(values) > 2:
        shares = np.mean([search.holds for search in searches], axis=0).tolist()
        scan = [{"value": float(value), "met": share} for value, share in zip(values, shares, strict=True)]
        result.update(monotone=not recrossing and len(sides) < 2, scan=scan)
    seeds = [_seed_entry(seed, one, values, "met" if goals else "stable") for seed, one in by_seed.items()]
    return Threshold(result, verdict=" ".join(lines), seeds=seeds)


def _no_change(key: str, values: list[float], goals: Sequence[Goal], holds: list[bool]) -> str:
    words = ("missed", "met") if goals else ("unstable", "stable")
    states = " or, for other seeds, ".join(sorted({words[one] for one in holds}))
    ends = f"{key} = {values[0]:g} and {values[-1]:g}"
    if len(values) == 2 and not goals:
        return f"both ends are on one side. {ends} are both {states}. Widen `between`."
    return (
        f"{f'the goal {spell_goals(goals)}' if goals else 'it'} is {states} at all {len(values)} values "
        f"tried between {ends}. A change may lie outside that range, or between two of the values."
    )


def _seed_entry(seed: int, search: _Bisection, values: list[float], holding: str) -> dict[str, object]:
    bracket = search.reported or _Crossing(values[0], values[-1], search.holds[0])
    return {
        "seed": seed,
        "low": bracket.low,
        "high": bracket.high,
        f"low_is_{holding}": bracket.holds_below,
        f"high_is_{holding}": bracket.holds_below != bool(search.reported),
        "crossings": [crossing.middle for crossing in search.crossings],
    }


def _not_monotone(
    key: str, values: list[float], goals: Sequence[Goal], recrossing: dict[int, _Bisection], seeds: int
) -> str:
    seed, search = next(iter(recrossing.items()))
    borders = [values[0], *(crossing.middle for crossing in search.crossings), values[-1]]
    spans = list(itertools.pairwise(borders))[not search.holds[0] :: 2]
    return (
        f"The answer is not monotone for {len(recrossing)} of {counted(seeds, 'seed')}: with seed {seed}, "
        f"{f'{spell_goals(goals)} holds' if goals else 'it is stable'} for {key} "
        f"{' and '.join(f'from {low:.4g} to {high:.4g}' for low, high in spans)}."
    )
