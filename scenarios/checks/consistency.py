"""Keys that are each valid, but are refused or have no effect together."""

import numpy as np

from swaynet.agents.populations.base import Population
from swaynet.agents.rules.base import layout_of
from swaynet.agents.settings import AgentSettings
from swaynet.agents.user_code import overrides
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_REPEATS, MAX_SPELLS, MAX_TIME, refuse_above
from swaynet.primitives.ticks import ONE_TICK, to_time
from swaynet.primitives.wording import duration
from swaynet.scenarios.checks.lies import lie_warnings, refuse_unfit_lies
from swaynet.scenarios.checks.needs import unmet_needs
from swaynet.scenarios.checks.traits import rule_name
from swaynet.scenarios.estimates.deliveries import starved_agents, too_short_spells
from swaynet.scenarios.estimates.loads import expected_duration, message_size
from swaynet.scenarios.estimates.pipes import queue_warning
from swaynet.scenarios.faults import CHURNS, Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys import NETWORK_KEYS, keys_that, message_droppers
from swaynet.scenarios.schema.agents import USUAL_WAITING, AgentsSection
from swaynet.scenarios.settings import Settings

_MOST_INSTANT_UPDATES = 100_000_000


def refuse_conflicts(settings: Settings, model: Model) -> None:
    agents, network = model.agents, model.network
    for unmet in unmet_needs(model, agents.rule.requires):
        raise InputError(
            f"agents.algorithm: {unmet.sentence(rule_name(model.filled_in))} Change one of the two."
        )
    refuse_unfit_lies(model, rule_name(model.filled_in))
    if agents.protocol:
        agents.protocol.check(network.graph, model.steps)
        if agents.timeout == 0:
            raise InputError("agents.timeout: within 0 no answer can come. Give a protocol a longer one.")
    own_weights = "uniform" if network.graph.directed else "metropolis"
    if network.reweight and (settings.network.weights != own_weights or agents.reuse):
        raise InputError(
            f"network.reweight: it gives each slot its own {own_weights} weights, so it cannot go "
            'with other network.weights or with agents.on_missing = "reuse". Remove one of them.'
        )
    if agents.reuse and agents.reuse_for is None and any(fault.silences_for_good for fault in model.faults):
        raise InputError(
            'agents.reuse_for: with on_missing = "reuse", a fault that never ends leaves a value that drags '
            "everyone to it. Set agents.reuse_for, or give the fault an until."
        )
    if agents.waits and agents.timeout is None:
        present = message_droppers(model)
        if layout_of(agents.rule).most_receivers is not None:
            present.append("a rule that withholds messages")
        if not agents.sync:
            present += keys_that(Trait.REMOVES_EDGES, model)
        if present:
            raise InputError(
                f"agents.timeout: with {'sync' if agents.sync else 'max_staleness'} and "
                f"{' and '.join(present)}, an agent could wait for ever. "
                "Set agents.timeout above the longest usual wait."
            )
    for number, fault in enumerate(model.faults):
        if Trait.CHANGES_MEMBERS in fault.traits:
            refuse_absence(model, f"faults.{number}", fault.effects.get(Setting.ABSENCE) == "neighbours")
    _refuse_endless(model)
    _refuse_restless_faults(model)


def refuse_absence(model: Model, key: str, sets_theta: bool = False) -> None:
    if model.network.reweight:
        raise InputError(
            f"{key}: with network.reweight, each slot has its own weights. Use a cut or a crash."
        )
    if sets_theta:
        refuse_setting_theta(model, f"{key}.start")


def refuse_setting_theta(model: Model, key: str) -> None:
    if model.agents.rule.derives_theta:
        raise InputError(
            f"{key}: this rule works its decision out from other numbers, so it cannot be given one. "
            "Leave that out, or use another rule."
        )


def _refuse_restless_faults(model: Model) -> None:
    length = expected_duration(model) if model.faults else 0
    for number, fault in enumerate(model.faults):
        last = length if fault.ends is None or fault.every else min(length, to_time(fault.ends))
        span, key = max(last - to_time(fault.begins), 0), f"faults.{number}"
        if fault.every:
            refuse_above(
                MAX_REPEATS, span / to_time(fault.every), f"{key}.every", "repeats", "Give a longer period."
            )
        for setting in fault.effects.keys() & set(CHURNS):
            spells = span * len(fault.targets) / sum(fault.effects[setting])
            most = MAX_REPEATS if fault.is_on_cables else MAX_SPELLS
            refuse_above(
                most,
                spells,
                f"{key}.mean_up",
                "cuts" if setting != Setting.CHURN else "crashes",
                "Give longer spells.",
            )


def _refuse_endless(model: Model) -> None:
    agents, means = model.agents, model.agents.compute_times.means
    if model.steps is None and model.until is not None and model.until > _MOST_INSTANT_UPDATES:
        # Agents that wait are paced by the slowest agent or link.
        waits = agents.waits or agents.protocol
        pace = max(means.max(), model.network.mean_delays.max(initial=0)) if waits else means.min()
        if pace <= ONE_TICK:
            raise InputError(
                "agents.compute_time: an update takes no time, so the run would hardly get nearer to until. "
                "Give a compute time above 0, or set steps."
            )
    if model.until is None and model.steps is not None:
        usual = np.where(np.isfinite(means), means, ONE_TICK)
        length = model.steps * (usual.max() if agents.sync else 1 / np.mean(1 / usual))
        if length > MAX_TIME:
            raise InputError(
                f"steps: the run would last {length:.3g}, and simulated time is limited to 9e9. "
                "Use fewer steps or a shorter agents.compute_time."
            )


def _idle_waiting(given: AgentsSection, agents: AgentSettings) -> dict[str, bool]:
    if agents.protocol:
        return {
            f"agents.{key} has no effect, because a protocol says itself what it waits for.": getattr(
                given, key
            )
            != usual
            for key, usual in USUAL_WAITING.items()
        }
    return {
        "agents.max_staleness has no effect in sync.": agents.sync and given.max_staleness is not None,
        "agents.timeout has no effect, because nobody waits.": given.timeout is not None and not agents.waits,
        'agents.reuse_for has no effect without on_missing = "reuse".': given.reuse_for is not None
        and given.on_missing != "reuse",
        "agents.on_missing has no effect, because this rule reuses no message.": given.on_missing == "reuse"
        and not agents.reuse,
    }


def scenario_warnings(settings: Settings, model: Model, period_differs: bool) -> list[str]:
    given, agents, network = settings.agents, model.agents, model.network
    step = agents.step_size
    idle = {
        **_idle_waiting(given, agents),
        **{
            f"network.{key.name} has no effect without {key.idle_without}.": not key.can_act(model)
            for key in NETWORK_KEYS
            if key.idle_without and key.is_set(key.value_in(settings.network))
        },
        "record.agent_scores has no effect without a population's own scores().": model.recording.agent_scores
        and not overrides(model.population, Population.scores),
        f"agents.step_size is 0 from step {step.cosine:,.0f} on. Raise its cosine, or give it a final.": (
            not (step.final or step.by_time) and 0 < step.cosine < (model.steps or 0)
        ),
        "network.reweight has no effect without a schedule.": settings.network.reweight
        and not network.reweight,
        "network.period has no effect without async and a schedule or dropout.": period_differs
        and (agents.sync or not network.uses_slots),
    }
    warnings = [text for text, applies in idle.items() if applies]
    for path, sha256 in (settings.inputs or {}).items():
        if path in model.files and model.files[path].sha256 != sha256:
            warnings.append(f"{path} has changed since this scenario was stored.")
    parts = network.graph.parts()
    if len(parts) > 1:
        listed = first_few(
            "{" + first_few(network.graph.names[agent] for agent in part) + "}" for part in parts
        )
        warnings.append(
            f"The graph is not strongly connected, so its {len(parts):,} parts do not all hear each other: "
            f"{listed}."
            if network.graph.directed
            else f"The graph is not connected, so its {len(parts):,} parts cannot agree: {listed}."
        )
    if agents.protocol:  # the rest goes by what a rule sends, and when
        return warnings
    for number, arcs, time_up in too_short_spells(model):
        up, needed = (
            duration(time, settings.time_unit)
            for time in (time_up, message_size(model) / network.rates[arcs].max())
        )
        warnings.append(
            f"faults.{number} leaves {first_few(map(network.graph.arc_name, arcs))} up for {up} at a "
            f"time, and a message needs at least {needed} there. So none gets through once it has begun."
        )
    if model.until is None and model.faults and starved_agents(model).all():
        warnings.append(
            "The faults hardly ever leave an agent up for as long as a step takes, so the run may never "
            "reach steps. Give longer spells up or a shorter agents.compute_time, or set until."
        )
    warnings += [unmet.sentence(rule_name(model.filled_in)) for unmet in unmet_needs(model)]
    return warnings + lie_warnings(model) + list(filter(None, [queue_warning(model)]))
