"""`weakest`: which edges, agents or cables matter most, and the least of them that breaks a goal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.agents.lies.attacks import Attack
from swaynet.comparison.harms import Harms
from swaynet.engine.control.session import Progress
from swaynet.engine.scripting.simulation import Setup
from swaynet.evaluation.cluster import Cluster
from swaynet.evaluation.evaluator import Evaluator
from swaynet.evaluation.results import AT_THE_END
from swaynet.evaluation.spans import SpanLike, judged_during
from swaynet.metrics import METRICS
from swaynet.primitives.arguments import Folder, as_choice, as_count, as_span, as_time, refusal
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.records.answers import Block, Picture
from swaynet.records.store import strict_json
from swaynet.records.summary import Record
from swaynet.scenarios.plain import storable, to_plain
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.studies.failures import CALM, KINDS, Failures, Outage
from swaynet.studies.outage_runs import OutageRuns
from swaynet.studies.outage_search import OutageSearch
from swaynet.studies.paired_runs import require_comparable, with_one_graph
from swaynet.studies.worst_outages import BUDGET, least_that_breaks, most_harmful, share_budget
from swaynet.tables.goals import Goal, GoalsLike, Objective, parse_goals

_MOST_SETS_LISTED = 20
_MOMENTS, _OF_FAULTS = 9, 4


class WeakPoints(Harms):
    """What `weakest` found. A notebook shows it with its picture.

    An entry has `failed` (a list of names, or of pairs of names) with their `kinds`, and `at` and `lasting`.
    Over its count of `seeds` it has the mean `harm` with the 95% interval `low` to `high`, and how many
    `diverged` or `stalled`. A failure that makes a run diverge has no harm. `peak` and `calm` are the metric
    with and without it at the time `peak_at`. `recovery_time` is None unless every seed recovers. With a
    goal, `broken` counts the seeds that miss it, `time_unmet` is for how long, and `breaks_goal` says that
    at least half did, or did of the seeds that chose.

    Attributes:
        verdict: the answer in words.
        worst: the entry of the worst set, on fresh seeds. With a goal it is the least set that breaks it, or
            else the nearest. None if no harm stands out, or if the goal is missed anyway. Its `faults` are
            the scenario's with this failure, as `Scenario.set` takes them.
        confirmed: the entries that were measured on fresh seeds: the worst three, or with a goal that set,
            as shortened and as asked for.
        ranking: an entry for each part alone, the most harmful first, on the seeds that chose.
        worst_sets: the same for the worst 20 sets.
        lead: the worst set's harm less the next one's, seed by seed, as an entry.
        baseline, calm: the metric's mean when nothing fails, and the entry of those runs.
        course: `calm` and `worst`, each with the `time` and the metric's `value`, for one `seed`.
        exhaustive, sets_tried, runs: whether all sets were tried at all `moments`, how many were, and in how
            many runs.
        smaller: with a set that breaks the goal, how many smaller `sets` there are, how many were `tried`,
            and whether that was `exhaustive`.
        notes: what else to know in reading it.
        name, fail, attack, metric, more_is_better, goals, during, at, until, time_unit, seeds, up_to: what
            was asked.
    """

    def blocks(self) -> Iterator[Block]:
        yield from super().blocks()
        yield Picture(self.picture, "Where the worst failure strikes, and what it does.", wide=True)

    def picture(self) -> bytes:
        """Returns `plot_weakest` as a PNG file."""
        from swaynet.plots.harms import plot_weakest, size_of
        from swaynet.plots.style import figure_bytes, new_figure

        figure = new_figure(size_of(self))
        plot_weakest(self, figure.subplots())
        return figure_bytes(figure)


def weakest(
    scenario: ScenarioLike,
    fail: str | Sequence[str] = "edges",
    seeds: int = 5,
    out: Folder | None = None,
    *,
    attack: str | Mapping[str, object] | Attack | None = None,
    up_to: int = 1,
    at: float | SpanLike = 0.0,
    until: float | None = None,
    lasting: float | None = None,
    metric: str | None = None,
    goal: GoalsLike = None,
    during: SpanLike = None,
    setup: Setup | None = None,
    budget: int | None = None,
    workers: int | None = None,
    cluster: Cluster = None,
    force: bool = False,
    progress: Progress | None = None,
) -> WeakPoints:
    """Ranks failures of edges, agents or cables by their harm, or finds the least that breaks a goal.

    The harm is how much worse a metric is than with the same seed and no failure: at the end or, over a span,
    at the moment when that is most. What is found is measured again, on four times as many fresh seeds.

    Args:
        scenario: a scenario, a file, a preset's name or a dict.
        fail: "edges" or "cables", which are cut, "agents", which crash, or a list of these.
        seeds: how many, counted up from the scenario's own.
        out: a folder for the runs, weakest.json, weakest.png and worst.toml. The same call there resumes.
        attack: with it, "agents" lie by this attack, and do not crash.
        up_to: the most that fail together.
        at: when the failure begins, or the first and the last time between which that is chosen.
        until, lasting: when it ends, or how long it lasts. By default for good.
        metric: what is harmed. "max:NAME" says that more is better. By default it is the goal's, or the
            error, a classifier's worst accuracy, or a task's worst loss.
        goal: such as "worst_gap<=10", or a list. It then seeks the smallest set that breaks it, and the
            shortest outage of that set.
        during: the span to judge, as for `sweep`. If the failure ends, by default from its start on.
        setup: a script for every run, such as a failover, as for `sweep`.
        budget: the most runs to spend: by default 5,000, or with a goal about 1,000. If you give one with a
            goal, what is left of it goes to sets that are smaller than the one found.
        workers, cluster, force, progress: as for `sweep`.

    >>> chain = load("ring").set({"agents.count": 4, "network.topology": "path", "steps": 50})
    >>> found = weakest(chain, "agents", seeds=2, metric="dropped", workers=1)
    >>> sorted(entry.failed for entry in found.ranking[:2])
    [['1'], ['2']]
    """
    (base, notes), seeds = with_one_graph(load(scenario)), as_count(seeds, "seeds")
    kinds, up_to, goals = _kinds(fail), as_count(up_to, "up_to"), parse_goals(goal)
    first, last, lasting = _times(at, until, lasting)
    if attack is not None and kinds != ["agents"]:
        raise InputError('`attack`: only agents can lie. Give `fail="agents"`.')
    lie = {} if attack is None else {"kind": "lie", "attack": attack}
    _refuse_late(last, base.settings.until)
    if during is None and lasting and not base.get("record.during") and _have_courses(metric, goals, setup):
        during = first, None
    judged = judged_during(base, during)
    if (span := judged.get("record.during")) and span[1:] and first >= span[1]:
        raise InputError("`at`: the span of `during` is over before anything fails. Give an earlier time.")
    evaluator = Evaluator(
        judged,
        seeds,
        budget=BUDGET if budget is None else budget,
        setup=setup,
        workers=workers,
        cluster=cluster,
        progress=progress,
        adds_faults=not lie,  # a liar is left out of the metrics from the start, so its run shares no past
    )
    model, notes = evaluator.check({}), notes + evaluator.notes
    if "agents" in kinds and not (lie or model.agents.sync or model.until is not None or span):
        notes.append("With an agent down, the others make up its steps. To compare at one time, set until.")
    failures, (first_moments, moments) = Failures(model.network, kinds, lie), _moments(base, first, last)
    objective = Objective.parse(
        metric or (goals[0].metric if goals else model.population.usual_harm()), goals
    )
    switches = moments + [min(moment + lasting, MAX_TIME) for moment in moments if lasting]
    runs = OutageRuns(evaluator, failures, objective, goals, switches)
    search, up_to = OutageSearch(runs, first_moments, moments, lasting), min(up_to, failures.most_at_once)
    fresh = share_budget(search, runs, len(first_moments), len(moments), up_to, budget is not None)
    named = {objective.metric: "metric"} | {one.metric: "goal" for one in goals}
    _check(runs, Outage((), first, lasting), named)

    with evaluator.storing(out, force, goals=list(map(str, goals)) or None) as folder:
        runs.run([], evaluator.seeds)
        calm = [one.result for one in runs.of(CALM, evaluator.seeds)]
        _refuse_late(last, end := min(result.numbers["time"] for result in calm))
        require_comparable(calm, objective, named)
        if goals:
            options = {"is_thorough": budget is not None, "keeps_metric": metric is not None}
            worst, facts = least_that_breaks(search, runs, up_to, fresh, end, **options)
        else:
            worst, facts = most_harmful(search, runs, up_to, fresh)
        # The picture and the scenario have the first seed for which it breaks the goal.
        own = runs.judged[worst or CALM]
        seed = next((seed for seed in sorted(own) if own[seed].breaks_goal), evaluator.seeds[0])
        faults = [] if worst is None else failures.faults_of(worst)
        failing = judged.set(
            {"seed": seed}
            | {f"faults.{len(base.settings.faults) + place}": one for place, one in enumerate(faults)}
        )
        singles = [runs.entry(one, search.seeds) for one in search.tried(1).values()]
        found = WeakPoints(
            name=base.settings.name,
            fail=",".join(kinds),
            **({"attack": storable(to_plain(attack, "attack", Path.cwd(), {}))} if lie else {}),
            metric=runs.objective.metric,
            more_is_better=runs.objective.more_is_better,
            goals=list(map(str, goals)),
            during=span,
            time_unit=base.settings.time_unit,
            at=first,
            until=first + lasting if lasting and first == last else None,
            moments=moments,
            seeds=seeds,
            up_to=up_to,
            baseline=float(np.mean(np.array([one.value(runs.objective) for one in calm]))),
            calm=runs.entry(CALM, evaluator.seeds),
            ranking=sorted(singles, key=lambda one: (-one.diverged, -(one.harm or 0))) if goals else singles,
            worst_sets=[
                runs.entry(one, search.seeds) for one in list(search.tried().values())[:_MOST_SETS_LISTED]
            ],
            exhaustive=search.has_tried_all(up_to),
            sets_tried=len(search.tried()),
            runs=sum(map(len, runs.judged.values())),
            course={
                "seed": seed,
                "calm": _course(runs, runs.calm_of(worst or CALM), seed),
                "worst": worst and _course(runs, worst, seed),
            },
            notes=notes,
            **{"worst": None, "confirmed": [], "lead": None, "smaller": None, **facts},
        )
        found.network, found.is_fresh, found.has_script = model.network, bool(fresh), setup is not None
        if worst:
            found["worst"] = Record(found.worst, faults=storable(failing.to_dict())["faults"])
        found["verdict"] = " ".join(found.lines())
        files = {}
        if out is not None:
            files = {"weakest.json": strict_json(found).encode(), "weakest.png": found.picture()}
            files["worst.toml"] = folder.scenario_file(failing)
        folder.finish(files)
    return found


def _check(runs: OutageRuns, when: Outage, named: Mapping[str, str]) -> None:
    """Refuses failures or metrics that cannot be. The parts of one kind differ only in their names."""
    failures = runs.failures
    for part in dict.fromkeys((0, failures.count - 1)):
        try:
            runs.evaluator.check(change := runs.change_of(when._replace(parts=(part,))))
        except InputError as error:
            if re.match(r"faults\.\d+\.attack", str(error)):
                problem = re.sub(r"^faults\.\d+\.attack\.?:? ?|; `swaynet presets.*", "", str(error)).rstrip(
                    "."
                )
                raise InputError(
                    f'`attack`: {problem}. Keys go in braces, as {{kind = "constant", value = 50}}.'
                ) from None
            kind = failures.kinds_of((part,))[0]
            state = "cut" if kind != "agents" else "lying" if failures.lie else "down"
            raise InputError(f"With one of the {kind} {state}: {error}") from None
    runs.evaluator.require_metrics(named, [change])


def _kinds(fail: object) -> list[str]:
    words = fail.split(",") if isinstance(fail, str) else fail
    if not isinstance(words, list | tuple) or not words:
        raise refusal(fail, "fail", "edges, agents or cables, or a list of them")
    chosen = {as_choice(word, "fail", KINDS) for word in words}
    return [kind for kind in KINDS if kind in chosen]


def _times(at: Any, until: object, lasting: object) -> tuple[float, float, float | None]:
    """Returns the first and the last time at which a failure may begin, and how long it lasts."""
    is_range = isinstance(at, list | tuple) or (isinstance(at, str) and ":" in at)
    if isinstance(at, str) and re.search(r"[\da-df-z] ?(-|–|\.\.|,|to)", at):
        raise refusal(at, "at", "a time, or the first and the last with a colon between them")
    first, last = as_span(at, "at") if is_range else [as_time(at, "at", least=0, most=MAX_TIME)] * 2
    if first is None or last is None:
        raise refusal(at, "at", "a time, or the first and the last, as in 1min:8min")
    if until is None:
        return first, last, None if lasting is None else as_time(lasting, "lasting", above=0, most=MAX_TIME)
    if lasting is not None or is_range:
        raise InputError(
            "`until`: it cannot go with `lasting`, or with a range of times. Give `lasting` alone."
        )
    return first, last, round(as_time(until, "until", above=first, most=MAX_TIME) - first, 9)


def _have_courses(metric: str | None, goals: Sequence[Goal], setup: Setup | None) -> bool:
    """Tells whether the metrics can be judged over a span. With a setup, an unknown one may be its own."""
    asked = {one.metric for one in goals} | ({Objective.parse(metric).metric} if metric else set())
    return asked <= METRICS.keys() if setup else asked.isdisjoint(AT_THE_END)


def _refuse_late(at: float, end: float | None) -> None:
    if end is not None and at >= end:
        raise InputError(
            f"`at`: the run ends at time {end:g}, before anything fails at {at:g}. Give an earlier time."
        )


def _moments(scenario: Scenario, first: float, last: float) -> tuple[list[float], list[float]]:
    """Returns the times at which every part is tried, and all. A failure may hurt most beside a fault."""
    even = np.linspace(first, last, _MOMENTS).round(9).tolist()
    of_faults = list(dict.fromkeys(one.at for one in scenario.settings.faults if first <= one.at <= last))[
        :_OF_FAULTS
    ]
    return sorted({*even[:: _MOMENTS // 2], *of_faults}), sorted({*even, *of_faults})


def _course(runs: OutageRuns, outage: Outage, seed: int) -> Record:
    rows, name = runs.judged[outage][seed].result.metrics, runs.objective.metric
    rows = (
        rows.select("time", value=name).drop_nulls()
        if name in rows.columns
        else rows.select("time", value="time").clear()
    )
    return Record(rows.to_dict(as_series=False))
