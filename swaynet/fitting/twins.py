"""A twin: a scenario with what was fitted to a real run, and its figures beside that run's."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from swaynet.evaluation.evaluator import Evaluator
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.wording import number
from swaynet.records.run import Run
from swaynet.scenarios.building.graph import given_graph
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.scenario import Scenario
from swaynet.tables.agents import Staleness, Waits, staleness
from swaynet.tables.log_pass import Piece, Tally, read_log

SEEDS = 8
_SPREADS = 3.7  # a further seed lies within so many standard deviations of eight, 99 times in 100
_NOTABLE = 0.01
_MOST_COORDINATES, _DIMENSION = 3, "the numbers in a decision"
_SCORES = ("consensus_error", "train_loss", "test_loss", "train_accuracy", "test_accuracy")
# The keys of [network], and the kinds of fault, that a twin keeps from its scenario.
_NOT_MEASURED = ("topology", "directed", "weights", "reweight", "schedule", "period", "spare", "shift", "lie")


class _Silences(Tally):
    """The `longest` time in which some direction delivered nothing, after its first delivery."""

    columns = "time", "sender", "receiver"

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.longest, self.heard_at = 0.0, np.full(len(run.links), np.nan)

    def add(self, piece: Piece) -> None:
        arrived = piece.on_arcs("deliver")
        arcs, times = arrived["arc"].to_numpy(), arrived["time"].to_numpy()
        before = arrived.select(pl.col("time").shift().over("arc").fill_null(pl.Series(self.heard_at[arcs])))
        self.longest = max(
            self.longest, float(np.nan_to_num(times - before.to_series().to_numpy()).max(initial=0))
        )
        self.heard_at[arcs] = times


def twin_of(scenario: Scenario, fitted: Change, real: Run, notes: list[str]) -> Scenario:
    """Returns the scenario on the fitted network, for as long as the real run. It adds to the `notes`."""
    settings, changes = scenario.settings, dict(fitted)
    given = settings.network.model_dump(exclude_defaults=True)
    measured = [f"network.{key}" for key in given if key not in _NOT_MEASURED]
    faults = dict(enumerate(scenario.get("faults") or ()))
    kept = {place: fault for place, fault in faults.items() if fault["kind"] in _NOT_MEASURED}
    if left_out := [*measured, *(f"faults.{place}" for place in faults if place not in kept)]:
        notes.append(
            f"The twin leaves out the scenario's {first_few(left_out, 9)}: the log has what happened."
        )
    changes["faults"] = [*kept.values(), *fitted.get("faults", ())]
    if "network.topology" in fitted:
        changes["network.topology"] = fitted["network.topology"] | {"nodes": _order(scenario, real, notes)}
    if "network.links" in fitted:  # so that `explain` can blame a link's loss apart from its delay
        rows = fitted["network.links"]
        changes["network.links"] = [
            {"sender": row["sender"], "receiver": row["receiver"], key: row[key]}
            for key in ("loss", "bandwidth", "delay")
            for row in rows
            if row.get(key)
        ]
    if "agents.compute_time" not in fitted:
        notes.append("The twin has the scenario's compute times, since the log gives none.")
    if real.settings.agents.waits and not settings.agents.waits and not real.has_protocol:
        notes.append(
            "The real agents wait, and the scenario's do not. Give it their agents.mode or "
            "agents.max_staleness, and any agents.timeout."
        )
    if "time_unit" in real.summary:
        changes["time_unit"] = real.summary.time_unit
    return scenario.set(dict.fromkeys(measured) | changes | {"steps": None, "until": real.summary.time})


def _order(scenario: Scenario, real: Run, notes: list[str]) -> list[str]:
    """Returns the agents in the order in which the scenario's lists have them."""
    logged, graph = real.summary.agents, given_graph(scenario.settings, Inputs(scenario.carried, [], []))
    if graph is None:
        notes.append(f"A list with a value for each agent is taken in the order {first_few(logged, 12)}.")
        return logged
    if strangers := sorted({*graph.names} ^ {*logged}):
        raise InputError(
            f"network.topology: its agents differ from the log's in {first_few(strangers)}. Spell them "
            "alike, or leave the key out."
        )
    return list(graph.names)


def figures_of(run: Run) -> dict[str, float | None]:
    read_log(run, [_Silences(run), Waits(run), Staleness(run)])
    summary, silences = run.summary, _Silences.of(run)
    can_time_out = run.logs("waited") or Waits.of(run).timeouts
    figures: dict[str, float | None] = {
        "updates": summary.updates or (None if run.is_measured else 0),
        "timeouts": Waits.of(run).timeouts if can_time_out else None,
        "messages dropped": summary.messages.dropped,
        "longest silence": max(
            silences.longest, float(np.nan_to_num(summary.time - silences.heard_at).max(initial=0))
        ),
    }
    with suppress(InputError):
        ages = staleness(run)
        if len(ages):
            figures["mean staleness"] = float(np.average(ages["staleness"], weights=ages["count"]))
    mean = [] if summary.has_large_decisions else summary.theta_mean[:_MOST_COORDINATES]
    figures[_DIMENSION] = (len(summary.theta_mean) or None) if not summary.has_large_decisions else None
    figures |= {"mean decision" + f" {place}" * (len(mean) > 1): value for place, value in enumerate(mean)}
    return figures | {name: summary.get(name) for name in (*_SCORES, *summary.own_metrics)}


def side_by_side(real: Run, twin: Scenario) -> pl.DataFrame:
    """Returns each figure that both have: the real one, the twin's mean and range, and if they differ."""
    evaluator = Evaluator(
        twin.set({"record.events": "all"}), SEEDS, workers=1, observe=lambda run: figures_of(run.finished())
    )
    seeds, rows = [result.observed for result in evaluator.evaluate([{}])[0]], []
    for name, value in figures_of(real).items():
        values = np.array([figures.get(name) for figures in seeds], float)
        if value is not None and np.isfinite(values).all():
            room = max(_SPREADS * values.std(ddof=1), _NOTABLE * abs(values.mean()))
            differs = bool(abs(value - values.mean()) > room)
            if differs or name != _DIMENSION:
                rows.append((name, value, values.mean(), values.min(), values.max(), differs))
    floats = dict.fromkeys(("real", "twin", "lowest", "highest"), pl.Float64)
    return pl.DataFrame(rows, {"figure": pl.String, **floats, "differs": pl.Boolean}, orient="row")


def likeness(table: pl.DataFrame) -> Iterator[str]:
    """Yields what is to be said first of a twin."""
    unlike = table.filter("differs").select("figure", "real", "twin").rows()
    if unlike:
        told = first_few(
            (
                f"{name} ({number(real, 3)} real, {number(twin, 3)} in the twin)"
                for name, real, twin in unlike
            ),
            9,
        )
        yield f"The twin differs from the real run by more than its seeds do, in {told}."
    else:
        yield f"The twin is like the real run in all that both have: {', '.join(table['figure'])}."
