"""The commands to use before a run: presets and check."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument, Option

import swaynet
from swaynet.cli.options import Changes, Json, Source, scenario_from
from swaynet.cli.output import show
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import aligned
from swaynet.scenarios.presets import preset_headline, preset_names, preset_text


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A preset to print.")] = None,
    as_json: Json = False,
) -> None:
    """List the presets, or print one to start a file from."""
    if name is not None:
        text = preset_text(name)
        show([] if as_json else text.splitlines(), {"name": name.casefold(), "text": text}, as_json)
    else:
        listed = {preset: preset_headline(preset) for preset in preset_names()}
        show(aligned([], list(listed.items())), {"presets": listed}, as_json)


def check(
    source: Source,
    changes: Changes = None,
    budget: Annotated[
        float, Option(metavar="SECONDS", help="For a real run, where theory has no forecast.")
    ] = 5.0,
    as_json: Json = False,
) -> None:
    """Say what theory predicts for a scenario, and forecast where it will land."""
    facts = swaynet.check(scenario_from(source, changes), budget=budget)
    marks = {True: "holds", False: "no", None: "unknown"}
    assumptions = [[f"  {one.name}", one.title, marks[one.holds], one.reason] for one in facts.assumptions]
    lines = [
        *facts.notes,
        *aligned([], list(_facts(facts))),
        "",
        "Assumptions",
        *aligned([], assumptions),
        "",
    ]
    show([*lines, *_bounds(facts)], facts, as_json, facts.warnings)


def _facts(facts: Any) -> Iterator[tuple[str, str]]:
    from swaynet.diagnosis.assumptions import rate_wording
    from swaynet.primitives.wording import counted, number, percent, point

    parts = (
        f"{'strongly ' if facts.directed else ''}connected"
        if facts.components == 1
        else f"in {facts.components:,} parts of {first_few(facts.component_sizes)}"
    )
    size = f"{counted(facts.agents, 'agent')}, {counted(facts.edges, 'arc' if facts.directed else 'edge')}"
    yield "Graph", f"{size}, {parts}; ρ {rate_wording(facts, 'rho')}"
    if (link := facts.busiest_link) is not None:
        load = f"is given {percent(link.load)} of what it can carry, if nobody waits"
        yield (
            "Busiest link",
            f"{link.sender}→{link.receiver} {load}; a message has {link.message_bits:,} bits",
        )
    if "liars" in facts:
        yield "Liars", f"{first_few(facts.liars, 8)}; at most {max(facts.lying_senders):,} send to one agent"
    for place, need in enumerate(facts.needs):
        state = "met" if need.met else f"not met. With {' and '.join(need.causes)}, {need.otherwise}"
        yield ("The rule needs" if place == 0 else ""), f"{need.wish}: {state}"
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
    if facts.stable_point is None:
        yield "Stable point", f"none: {facts.stable_point_remark}"
    else:
        residual = (
            f", with a residual of {facts.stable_point_residual:.1g}" if facts.stable_point_residual else ""
        )
        if facts.stable_point_error:
            residual = f" ± {number(facts.stable_point_error, 2)} ({facts.stable_point_remark})"
        yield "Stable point", point(facts.stable_point) + residual
    yield from _other_points(facts)
    yield from _forecast(facts)
    yield from _trial(facts)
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
    yield "Size", "about " + ", ".join(f"{count:,} {name}" for name, count in facts.size.items())


def _other_points(facts: Any) -> Iterator[tuple[str, str]]:
    from swaynet.primitives.wording import number, point

    if "optimum" in facts:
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


def _forecast(facts: Any) -> Iterator[tuple[str, str]]:
    import math

    from swaynet.primitives.wording import number, percent, point

    found, stable = facts.forecast, facts.stable_point
    if found is None:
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
        if (
            stable is not None
            and math.dist(found.limit, stable) > max(2 * width, 0.01 * math.hypot(*stable))
            and any(stable)
        ):
            away = percent(math.dist(found.limit, stable) / math.hypot(*stable))
            limit += f", which is {away} from the stable point above"
    yield "Forecast", end + limit
    yield from (("", remark) for remark in found.remarks)


def _trial(facts: Any) -> Iterator[tuple[str, str]]:
    from swaynet.primitives.wording import number, percent, point

    if (trial := facts.trial) is None:
        return
    figures = ", ".join(f"{name} {number(value, 3)}" for name, value in trial.metrics.items())
    if trial.status in ("diverged", "stalled"):
        yield "Real run", f"it {trial.status} at time {number(trial.time)}, with this seed"
        return
    ending = "ends at" if trial.share == 1 else f"got {percent(trial.share)} of the way (see --budget), to"
    where = "a decision too long to print" if trial.theta_mean is None else point(trial.theta_mean)
    yield "Real run", f"with this seed it {ending} {where}"
    yield "", figures


def _bounds(facts: Any) -> Iterator[str]:
    from swaynet.primitives.wording import number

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
