"""Where a scenario will land, from a rehearsal of its network and the drift of the common decision."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from swaynet.agents.parameters import own_copy
from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.agents.rules.needs import Need
from swaynet.agents.step_size import StepSize
from swaynet.comparison.statistics import half_width
from swaynet.diagnosis.rehearsal import MOST_AGENTS, Rehearsal, rehearsals
from swaynet.network.schedules import Cycle
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import FloatRows, Floats
from swaynet.primitives.ticks import ONE_TICK, to_ticks, to_time
from swaynet.records.summary import Record
from swaynet.scenarios.building.model import build
from swaynet.scenarios.checks.needs import unmet_needs
from swaynet.scenarios.checks.traits import departures_from_lock_step
from swaynet.scenarios.estimates.pipes import queue_warning
from swaynet.scenarios.faults import FaultSection, Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.scenario import Scenario, quieted
from swaynet.scenarios.schema.network import chance_of
from swaynet.scenarios.schema.validation import as_data
from swaynet.theory.drift import Drift, drift_of

_NARROW = 0.004  # the interval's half-width that is aimed for, as a share of the limit's size
_SMALL_STEP = 0.25
_MOST_DISAGREEMENT = 0.15
_LEAST_CYCLES = 20
_MOST_LAG = 0.02
_MOST_PHASES = 4
_STRETCHES = 80
_STOPPED = "in a rehearsal the agents came to a stop, or took too long"


class _NoForecast(Exception):
    """Raised with the reason why there is no forecast."""


@dataclass(frozen=True)
class _Phase:
    """A stretch of the run from `start` on, in which the network behaves as in this rehearsal."""

    start: float
    rehearsal: Rehearsal


def forecast(
    scenario: Scenario, model: Model, *, to_the_end: bool = True
) -> tuple[Record | None, str | None]:
    """Returns the forecast, or the reason why there is none. Without `to_the_end`, it has only the limit."""
    try:
        return _Forecaster(scenario, model).result(to_the_end), None
    except _NoForecast as reason:
        return None, str(reason)


class _Forecaster:
    def __init__(self, scenario: Scenario, model: Model) -> None:
        if not is_dsgd_gd(model.agents.rule):
            what = "a protocol" if model.agents.protocol else "another rule"
            raise _NoForecast(f"it follows DSGD-GD's update, and this is {what}")
        if model.agents.optimizer:
            raise _NoForecast("it follows steps along the plain gradient, and the optimizer makes others")
        if model.agents.defence or not model.judges_all:
            raise _NoForecast("it needs agents that are all honest and judged, and have no defence")
        if len(model.network.graph.parts()) > 1 and not model.network.graph.directed:
            raise _NoForecast("the graph is in parts, which cannot agree on one point")
        if any(fault.every for fault in model.faults_that(Trait.MOVES_TARGET)):
            raise _NoForecast("the populations keep shifting, so there is no one point to head for")
        if model.faults_that(Trait.CHANGES_MEMBERS | Trait.REPLAYS) or model.network.is_spare is not None:
            raise _NoForecast("it assumes a steady network, and members change or a trace is replayed")
        if queue_warning(model):
            raise _NoForecast("a queue grows without end, so the network never settles")
        step = model.agents.step_size
        if not step.is_the_papers:
            raise _NoForecast("it follows a constant step size or a0 / (a1 + k), and no other course")
        self._curvature = linear.curvature if (linear := model.population.linear_model()) else 1.0
        if (
            step.a1 is None
            and step.a0 * (self._curvature - min(model.influence.gains.min(), 0)) > _SMALL_STEP
        ):
            raise _NoForecast(f"it holds for small steps, and a constant step of {step.a0:g} is not one")
        self._scenario, self._model = scenario.carrying(model.files), model
        self._drift, self._gains = self._populations(math.inf)
        self._too_large_steps = False
        self._faults = scenario.settings.faults
        self._lasting = [fault for fault in self._faults if fault.lasts]

    def result(self, to_the_end: bool) -> Record:
        rehearsal, limit = self._settled()
        theta, remarks = self._at_the_end(rehearsal) if to_the_end else (None, [])
        return Record(
            theta_mean=None if theta is None or not np.isfinite(theta).all() else theta.tolist(),
            **limit,
            remarks=remarks,
        )

    def _populations(self, time: float) -> tuple[Drift, Floats]:
        """Returns the populations' drift and gains, under the lasting shifts that have begun by then."""
        model = self._model
        linear, sensitivity = model.population.linear_model(), model.influence.sensitivity.copy()
        population = own_copy(model.population) if linear else model.population
        for fault in model.faults:
            if fault.ends is None and to_time(fault.begins) <= time:
                if Setting.SENSITIVITY in fault.effects:
                    sensitivity[fault.targets] = fault.effects[Setting.SENSITIVITY]
                if Setting.MEAN in fault.effects and (shifted := population.linear_model()):
                    shifted.means[fault.targets] = fault.effects[Setting.MEAN]
        influence = replace(model.influence, sensitivity=sensitivity)
        drift = drift_of(population, influence)
        if isinstance(drift, str):
            raise _NoForecast(drift)
        return drift, influence.gains

    def _settled(self) -> tuple[Rehearsal, dict[str, Any]]:
        """Rehearses the conditions that last, until the limit's interval is narrow."""
        cycle, found, obstacle = self._longest_cycle(), None, _STOPPED
        disagreement = math.inf
        for rehearsal in self._rehearsals(self._lasting):
            if rehearsal.kept < 0.5:
                is_reused = self._model.agents.reuse
                values = (
                    "a reused value that is not refreshed holds" if is_reused else "ever older values hold"
                )
                obstacle = f"{values} the agents back"
            elif rehearsal.disagreement > _MOST_DISAGREEMENT:
                obstacle = (
                    "the agents do not move as one: they are cut in parts, or mix too slowly to rehearse"
                )
            elif rehearsal.duration < _LEAST_CYCLES * cycle:
                obstacle = f"the network changes too slowly to rehearse, in spells of about {cycle:.3g}"
            else:
                limit, is_narrow = self._limit(rehearsal)
                found = rehearsal, limit
                if is_narrow:
                    break
                continue
            found = None
            if (
                rehearsal.disagreement > max(0.9 * disagreement, _MOST_DISAGREEMENT)
                and rehearsal.duration > 2 * cycle
            ):
                break  # agents that only mix slowly would have drawn closer
            disagreement = rehearsal.disagreement
        if found is None:
            raise _NoForecast(obstacle)
        return found

    def _rehearsals(self, faults: list[FaultSection], effort: float = 1.0) -> Iterable[Rehearsal]:
        on_the_network = [fault for fault in faults if Trait.MOVES_TARGET not in fault.traits]
        from_the_start = [as_data(fault.from_the_start()) for fault in on_the_network]
        model = self._model
        if self._faults or model.count <= MOST_AGENTS:
            model = build(quieted(self._scenario).set({"faults": from_the_start}))
        is_fair = not unmet_needs(model, [Need.BALANCED_WEIGHTS, Need.STRONGLY_CONNECTED])
        if is_fair and model.network.schedule is None and not departures_from_lock_step(model):
            return [Rehearsal.of_lock_step(model)]
        if model.count > MOST_AGENTS:
            raise _NoForecast(f"a network is rehearsed for up to {MOST_AGENTS} agents")
        return rehearsals(model, effort)

    def _longest_cycle(self) -> float:
        """Returns the time that the slowest of the network's changes takes to come round."""
        network = self._model.network
        slots: list[float] = [network.schedule.length if isinstance(network.schedule, Cycle) else 0]
        section = self._scenario.settings.network
        rows: list[Any] = [section, *section.links]
        chances = [chance_of(value) for row in rows for value in (row.dropout, row.loss) if value]
        slots += [sum(spells) for spells in chances if isinstance(spells, tuple)]
        return max([to_time(network.period) * max(slots), *(fault.cycle for fault in self._lasting)])

    def _limit(self, rehearsal: Rehearsal) -> tuple[dict[str, Any], bool]:
        batches = rehearsal.credit * limiting_step_sizes(self._model.agents.step_size, rehearsal.rates)
        batches = batches / batches.sum(axis=1).mean()
        say = np.maximum(batches.mean(axis=0), 0)
        step, gains = self._model.agents.step_size, self._gains
        lasting_steps = np.full(len(say), step.a0 if step.a1 is None else 0.0)
        offset = self._drift.with_offsets(batches, rehearsal.leads, lasting_steps)
        theta, stable = (None, False) if offset is None else self._drift.limit(offset.mean(axis=0))
        limit: dict[str, Any] = {
            "limit": None,
            "low": None,
            "high": None,
            "say": say.tolist(),
            "stable": stable,
        }
        limit["effective_sensitivity"] = float(say @ gains)
        if theta is None or offset is None:
            margins = batches @ (gains - self._curvature)
            return limit, stable is None or bool(abs(margins.mean()) > 2 * _half_width(margins))
        width = _half_width(self._drift.newton_steps(theta, offset.mean(axis=0), offset))
        limit |= {"limit": theta.tolist(), "low": (theta - width).tolist(), "high": (theta + width).tolist()}
        return limit, math.hypot(*width) <= _NARROW * math.hypot(*theta)

    def _at_the_end(self, last: Rehearsal) -> tuple[Floats | None, list[str]]:
        """Returns the mean decision at the run's end, and what that leaves out."""
        model, remarks = self._model, []
        memory, gain = model.influence.memory, np.abs(model.influence.gains).max()
        # A population lags by memory / (1 − memory) updates, and the agents move this far meanwhile.
        if memory * model.agents.step_size.at(1) * gain > _MOST_LAG * (1 - memory):
            return None, [
                "the populations' memory changes the way to the limit, so the run's end is not forecast"
            ]
        starts = sorted({0.0, *(fault.at for fault in self._lasting)})
        if len(starts) > _MOST_PHASES:
            return None, ["too many lasting faults begin at different times to follow the run to its end"]
        phases = [_Phase(start, self._brief(start)) for start in starts[:-1]] + [_Phase(starts[-1], last)]
        theta = model.agents.initial[phases[0].rehearsal.rates > 0].mean(axis=0)
        versions, now = np.zeros(model.count), 0.0
        for phase, following in zip(phases, [*starts[1:], math.inf], strict=True):
            rates = phase.rehearsal.rates
            ends = [following, math.inf if model.until is None else to_time(model.until)]
            if model.steps is not None and model.agents.sync:
                ends.append(now + ((model.steps - versions[rates > 0]) / rates[rates > 0]).max())
            elif model.steps is not None:
                ends.append(now + (model.steps * model.count - versions.sum()) / rates.sum())
            span = max(min(ends) - now, 0)
            if span:
                theta = self._followed(theta, phase.rehearsal, now, versions, span)
            now, versions = now + span, versions + rates * span
        passing = [
            f"faults.{place}"
            for place, fault in enumerate(self._faults)
            if not fault.lasts and fault.at < now
        ]
        if passing:
            remarks.append(
                f"it leaves out the faults that end ({first_few(passing)}), whose effect may linger"
            )
        if any(Trait.MOVES_TARGET in fault.traits for fault in self._lasting):
            remarks.append("a lasting shift moves the stable point too")
        if (model.agents.reuse_for or 0) > to_ticks(now / 100) and model.agents.reuse and starts[-1]:
            return None, ["values that are reused long after a lasting fault pull the agents aside"]
        step = model.agents.step_size
        period = max((fault.every or 0 for fault in self._lasting), default=0)
        if period * (last.rates * step.at(np.maximum(now if step.by_time else versions, 1))).mean() > 1:
            return None, [
                "the agents still swing with a fault that repeats, about the limit or on the way to it"
            ]
        if period:
            remarks.append("it averages over the faults that repeat, and the agents swing about that")
        if model.agents.step_size.a1 is None and not self._drift.allows_for_offsets:
            remarks.append("it leaves out the offset that a constant step size keeps")
        if self._too_large_steps or model.agents.step_size.at(1) > _SMALL_STEP:
            remarks.append("it holds for small steps, and the first ones here are not small")
        return theta, remarks

    def _followed(
        self, theta: Floats, rehearsal: Rehearsal, now: float, versions: Floats, span: float
    ) -> Floats:
        drift = self._populations(now + ONE_TICK)[0]
        times = span * np.append(0, np.geomspace(1e-5, 1, _STRETCHES))[:, None]
        totals = _step_totals(self._model.agents.step_size, now, versions, rehearsal.rates, times)
        for total, length in zip(totals, np.diff(times, axis=0), strict=True):
            weights = rehearsal.credit.mean(axis=0) * total
            offset = drift.with_offsets(weights, rehearsal.leads, total / length)
            if offset is None:
                self._too_large_steps = True
            theta = drift.follow(theta, weights if offset is None else offset)
        return theta

    def _brief(self, time: float) -> Rehearsal:
        """Returns a short rehearsal of the lasting faults that have begun by then."""
        found = list(self._rehearsals([fault for fault in self._lasting if fault.at <= time], 0.2))
        if not found:
            raise _NoForecast(_STOPPED)
        return found[-1]


def limiting_step_sizes(step: StepSize, rates: np.ndarray) -> Floats:
    """Returns the step sizes' proportions as time grows. On its own clock, a slow agent's stays larger."""
    if step.a1 is None or step.by_time:
        return np.ones(len(rates))
    return np.divide(1, rates, out=np.zeros(len(rates)), where=rates > 0)


def _step_totals(step: StepSize, now: float, versions: Floats, rates: Floats, times: FloatRows) -> FloatRows:
    """Returns ∫γ_i dt, with a row for each stretch between these `times` from now."""
    if step.a1 is None:
        return step.a0 * np.diff(times, axis=0) * np.ones(len(rates))
    clocks, speeds = (
        (now, np.ones(len(rates))) if step.by_time else (versions, np.maximum(rates, 1e-9 * rates.max()))
    )
    # The half makes the integral match the sum over updates, which are numbered from 1.
    offset = 0.5 / rates.max() if step.by_time else 0.5
    return step.a0 * np.diff(np.log(step.a1 + offset + clocks + speeds * times), axis=0) / speeds


def _half_width(batches: np.ndarray) -> Floats:
    if len(batches) < 2:
        return np.zeros(batches.shape[1:])
    return half_width(batches.std(axis=0, ddof=1), len(batches))
