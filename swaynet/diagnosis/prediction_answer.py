"""What `check` says: its verdict, the forecast and the main facts, and on request the theory."""

import math
from collections.abc import Iterator, Sequence

from swaynet.diagnosis.assumptions import rate_wording
from swaynet.metrics import METRICS
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import counted, number, percent, point
from swaynet.records.answers import Answer, Block, Caution, TextTable
from swaynet.records.summary import Record

_OF_THE_OPTIMUM = [name for name, metric in METRICS.items() if metric.needs in ("risk", "optimum")]
_APART = 0.1  # of the size of the point
_MARKS = {True: "holds", False: "no", None: "unknown"}


class Prediction(Answer, Record):
    """What `check` found. A value that does not apply to the scenario is None.

    Attributes:
        verdict: what to expect, in a sentence.
        forecast, forecast_reason: the forecast, or why there is none. It has the mean decision `theta_mean`
            at the run's end, the `limit` with its 95% interval `low` to `high`, whether that is `stable`,
            each agent's `say`, the `effective_sensitivity`, and `remarks` on what it leaves out.
        trial: the real run, if one was made: its `status`, the `share` that it got through, its `time`,
            `steps`, `theta_mean`, `stable_point` and `metrics`.
        stable_point, stable_point_remark, stable_point_residual, stable_point_error: as in a run's summary.
        seeks, optimum, optimum_remark, optimum_standard_error, risk_at_optimum, risk_at_stable_point: too.
        equilibrium, equilibrium_remark, nash, nash_remark: too, and only for agents that compete.
        needs: each of the rule's needs: its `name` and `wish`, whether it is `met`, the `causes` if not, and
            what happens `otherwise`.
        name, agents, edges, directed, components, component_sizes: the scenario and its graph.
        busiest_link: the fullest `pipe`, its `load`, which is the share of its rate that it is given if
            nobody waits, the `sender` and `receiver` of a direction through it, and the `message_bits`.
        busiest_during: the `fault`, `pipe` and `load`, if one of the first 20 faults that end and set a
            rate or cut a cable makes a pipe fuller than that.
        liars, lying_senders: only with lies, their names, and how many of them send to each agent.
        size: about how many `updates`, `messages` and `events` a run makes. A protocol has neither this
            nor the two about pipes, since only a run shows what it sends.
        notes, warnings: how the inputs were read, and what may be amiss.
        rho, rho_is_exact, weights_are_balanced: the mixing rate, whether that is more than a bound from
            above, and whether the weights' columns sum to 1.
        b, rho_bar, rho_bar_is_exact: only with a schedule, the smallest B, and the worst rate over B slots.
        contraction, margin, competitive, jacobian_radius, diverge_alone: the stable point's conditions.
        sigma2, varsigma2, first_step_size, step_size_caps: the constants of the bounds.
        assumptions: A1 to A8, each with its `name`, `title`, whether it `holds`, and a `reason`.
        bound_applies, reasons, bounds: whether the lemmas apply, why not, and their values at the last step.
        closed_form_reason, crossover_step, step_sizes_that_fit: the unmet condition of (55), the step from
            which its network term is below its noise term, and settings that meet the conditions.
        expected, expected_reason: the exact `theta_mean`, its `deviation`, `gap` and `consensus_error` after
            the last of the `steps`, or why there are none.
    """

    shows_theory = False

    def blocks(self) -> Iterator[Block]:
        yield self.verdict
        with_optimum = self.shows_theory or self.seeks == "optimum"
        facts = [*_forecast(self), *_trial(self, with_optimum), *_points(self, with_optimum), *_setting(self)]
        yield TextTable("", [], facts, prose=True)
        yield from self.notes
        if self.shows_theory:
            yield TextTable("Theory", [], list(_theory(self)), prose=True)
            rows = [[one.name, one.title, _MARKS[one.holds], one.reason] for one in self.assumptions]
            yield TextTable("Assumptions", [], rows, prose=True)
            yield from _bounds(self)
        else:
            yield "For assumptions, bounds and the risk, add `theory=True`."
        yield from map(Caution, self.warnings)


def verdict(facts: Record) -> str:
    """Returns what to expect: by the forecast, or by the real run where that has more to tell."""
    found, trial = facts.forecast, facts.trial
    if trial and trial.status in ("diverged", "stalled"):
        return f"Expect no result: a real run {trial.status} at time {number(trial.time)}."
    if found and found.stable is False:
        return "Expect the agents to run away: the forecast finds no limit that attracts them."
    if found and found.limit is not None:
        limit = _beside(found.limit, facts.stable_point, "stable point", math.dist(found.low, found.high))
        return f"Expect the agents to head for {limit}."
    if trial is None:
        return "There is no forecast of where the agents end, and no real run was made."
    opening = "A real run " + ("ends" if trial.share == 1 else f"got {percent(trial.share)} of the way,")
    model = "server's model" if "has_server" in facts else "mean model"
    if (accuracy := trial.metrics.get("test_accuracy")) is not None:
        return f"{opening} with its {model} at a test accuracy of {accuracy:.3f}."
    if (loss := trial.metrics.get("test_loss")) is not None:
        return f"{opening} with its {model} at a test loss of {loss:.4g}."
    if trial.theta_mean is None or facts.seeks == "nash":
        return f"{opening} with the figures below."
    aim = (
        (facts.get("optimum"), "optimum")
        if facts.seeks == "optimum"
        else (trial.stable_point, "stable point")
    )
    spread = math.sqrt(trial.metrics.get("consensus_error", 0))
    apart = f", but the agents do not agree: they are about {number(spread, 2)} from it"
    is_apart = spread > _APART * math.hypot(*(aim[0] or trial.theta_mean))
    return f"{opening} with its mean decision at {_beside(trial.theta_mean, *aim)}{apart * is_apart}."


def _beside(theta: Sequence[float], aim: Sequence[float] | None, title: str, width: float = 0) -> str:
    """Returns a decision in words, beside the point that is sought. It is known to within `width`."""
    if aim is None:
        return point(theta)
    away, size = math.dist(theta, aim), math.hypot(*aim)
    if away <= max(width, 0.01 * size):
        return f"the {title}, {point(aim)}"
    return f"{point(theta)}, which is {percent(away / size) if size else number(away, 3)} from the {title}"


def _forecast(facts: Record) -> Iterator[tuple[str, str]]:
    if (found := facts.forecast) is None:
        yield "Forecast", f"none: {facts.forecast_reason}"
        return
    end = "" if found.theta_mean is None else f"near {point(found.theta_mean)} at the run's end, and "
    if found.limit is None:
        sensitivity = number(found.effective_sensitivity, 3)
        why = f"weighted by say, the sensitivity is {sensitivity}" if found.effective_sensitivity >= 1 else ""
        limit = "no limit was found" if found.stable is None else f"unstable{': ' if why else ''}{why}"
    else:
        limit, width = f"{point(found.limit)} in the limit", math.dist(found.low, found.high) / 2
        limit += f" (± {number(width, 2)})" if width > 1e-6 * math.hypot(*found.limit) else ""
    yield "Forecast", end + limit
    yield from (("", remark) for remark in found.remarks)


def _trial(facts: Record, with_optimum: bool) -> Iterator[tuple[str, str]]:
    if (trial := facts.trial) is None:
        return
    shown = [name for name in trial.metrics if with_optimum or name not in _OF_THE_OPTIMUM]
    figures = ", ".join(f"{name} {number(trial.metrics[name], 3)}" for name in shown)
    if trial.status in ("diverged", "stalled"):
        yield "Real run", f"it {trial.status} at time {number(trial.time)}, with this seed"
        return
    ending = "ends at" if trial.share == 1 else f"got {percent(trial.share)} of the way (see `budget`), to"
    where = "a decision too long to print" if trial.theta_mean is None else point(trial.theta_mean)
    yield "Real run", f"with this seed it {ending} {where}"
    yield "", figures


def _points(facts: Record, with_optimum: bool) -> Iterator[tuple[str, str]]:
    if facts.stable_point is None:
        yield "Stable point", f"none: {facts.stable_point_remark}"
    else:
        residual = (
            f", with a residual of {facts.stable_point_residual:.1g}" if facts.stable_point_residual else ""
        )
        if facts.stable_point_error:
            residual = f" ± {number(facts.stable_point_error, 2)} ({facts.stable_point_remark})"
        yield "Stable point", point(facts.stable_point) + residual
    if "optimum" in facts and with_optimum:
        best, remark = facts.optimum, facts.optimum_remark
        yield (
            "Optimum",
            f"none: {remark}" if best is None else point(best) + (f" ({remark})" if remark else ""),
        )
        risks = {"the optimum": facts.risk_at_optimum, "the stable point": facts.risk_at_stable_point}
        known = [f"{number(risk)} at {where}" for where, risk in risks.items() if risk is not None]
        cost = (
            f": stability costs {number(facts.risk_at_stable_point - facts.risk_at_optimum)}"
            if len(known) == 2
            else ""
        )
        if known:
            yield "Risk", " and ".join(known) + cost
    for name, title in (("equilibrium", "Equilibrium"), ("nash", "Nash point")):
        if facts.get(name) is not None:
            yield title, f"{first_few(map(point, facts[name]), 6)} (each competing agent's own)"
        elif name in facts:
            yield title, f"none: {facts[f'{name}_remark']}"
    if facts.seeks != "stable":
        yield "The rule seeks", "the optimum" if facts.seeks == "optimum" else "the Nash point"


def _setting(facts: Record) -> Iterator[tuple[str, str]]:
    parts = (
        f"{'strongly ' if facts.directed else ''}connected"
        if facts.components == 1
        else f"in {facts.components:,} parts of {first_few(facts.component_sizes)}"
    )
    agents = counted(facts.agents, "agent") + " and a server" * ("has_server" in facts)
    size = f"{agents}, {counted(facts.edges, 'arc' if facts.directed else 'edge')}"
    yield "Graph", f"{size}, {parts}"
    if (link := facts.busiest_link) is not None and link.load:
        yield "Fullest pipe", f"{_load(link)}, if nobody waits; a message has {link.message_bits:,} bits"
    if (link := facts.busiest_during) is not None:
        yield f"During {link.fault}", _load(link)
    if "liars" in facts:
        yield "Liars", f"{first_few(facts.liars, 8)}; at most {max(facts.lying_senders):,} send to one agent"
    for place, need in enumerate(facts.needs):
        state = "met" if need.met else f"not met. With {' and '.join(need.causes)}, {need.otherwise}"
        yield ("The rule needs" if place == 0 else ""), f"{need.wish}: {state}"
    if facts.size:
        yield "Size", "about " + ", ".join(f"{count:,} {name}" for name, count in facts.size.items())


def _load(link: Record) -> str:
    given = (
        f"is given {percent(link.load)} of what it can carry" if link.load < math.inf else "carries nothing"
    )
    return f"the {link.pipe} {given}"


def _theory(facts: Record) -> Iterator[tuple[str, str]]:
    yield "Mixing", f"ρ {rate_wording(facts, 'rho')}"
    if "b" in facts:
        yield (
            "Schedule",
            "no B joins the graph for certain"
            if facts.b is None
            else f"B = {facts.b:,}, ρ̄ {rate_wording(facts, 'rho_bar')}",
        )
    if facts.contraction is not None:
        side = "below 1" if facts.margin > 0 else "not below 1"
        source = "Proposition 1" if facts.competitive is None else "Corollary 1"
        yield (
            "Contraction",
            f"{number(facts.contraction)}, which is {side} (margin {number(facts.margin)}; {source})",
        )
        if facts.competitive is not None:
            yield "Competing", f"agents that competed would need √(Σε²) = {number(facts.competitive)} below 1"
    elif facts.jacobian_radius is not None:
        yield (
            "Contraction",
            f"{number(facts.jacobian_radius)} at the stable point: the best response's spectral radius",
        )
    if (alone := facts.diverge_alone) is not None:
        names = f": {first_few(alone, 8)}" if alone else ""
        yield "Alone", f"{counted(len(alone), 'agent')} would diverge{names}"
    if facts.expected is None:
        yield "Expected", f"no exact moments ({facts.expected_reason})"
    else:
        expected = facts.expected
        yield (
            "Expected",
            (
                f"after {expected.steps:,} steps, a mean of {point(expected.theta_mean)} ± "
                f"{number(expected.deviation, 3)}, "
                f"gap {number(expected.gap)}, consensus error {number(expected.consensus_error)}"
            ),
        )
    if facts.step_size_caps is not None:
        caps = facts.step_size_caps
        yield (
            "Step size",
            (
                f"{number(facts.first_step_size, 3)} at first; "
                f"the caps are {number(caps.lemma_3, 3)} (Lemma 3) and {number(caps.lemma_4, 3)} (Lemma 4)"
            ),
        )


def _bounds(facts: Record) -> Iterator[str]:
    if facts.bound_applies:
        last = facts.bounds
        yield (
            f"Lemmas 3 and 4 apply. After {last.steps:,} steps they bound the gap by {number(last.gap)} and "
            f"the consensus error by {number(last.consensus_error)}; without A6, by "
            f"{number(last.gap_without_a6)} and {number(last.consensus_error_without_a6)}."
        )
        if "closed_form_gap" in last:
            step = facts.crossover_step
            crossing = "never falls" if step is None else f"is from step {step:,}"
            yield (
                f"(55) bounds the gap by {number(last.closed_form_gap)}. "
                f"Its network term {crossing} below its noise term."
            )
        elif facts.closed_form_reason:
            yield f"The closed form (55) does not apply. The unmet condition is {facts.closed_form_reason}."
    else:
        yield "No bound applies:"
        yield from (f"  {reason}" for reason in facts.reasons)
    for name, options in sorted((facts.step_sizes_that_fit or {}).items(), reverse=True):
        yield (
            f"{'Lemmas 3 and 4' if name == 'lemmas' else 'The closed form (55)'} would apply with: {options}"
        )
