"""The [agents] table as settings in ticks, with its update rule."""

import copy
from typing import Any, TypeVar

import numpy as np

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.catalogue import RULES
from swaynet.agents.settings import AgentSettings, StepSize
from swaynet.agents.state import DIVERGENCE
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.lookup import per_agent_vectors, require_one_each
from swaynet.scenarios.schema.agents import AgentsSection, CustomRule, Decaying
from swaynet.scenarios.schema.values import duration_of

Base = TypeVar("Base")


def build_agents(section: AgentsSection, rule: Rule, count: int, dimension: int) -> AgentSettings:
    compute_times = Durations(count)
    if isinstance(section.compute_time, list):
        require_one_each(section.compute_time, count, "agents.compute_time")
        for agent, duration in enumerate(section.compute_time):
            compute_times.assign(agent, duration_of(duration))
    else:
        compute_times.assign(slice(None), duration_of(section.compute_time))
    initial = per_agent_vectors(section.initial, count, dimension, "agents.initial")
    if np.abs(initial).max() > DIVERGENCE:
        raise InputError(
            "agents.initial: a decision above 1e12 in size counts as diverged. Use a larger unit."
        )
    return AgentSettings(
        initial=initial,
        step_size=build_step_size(section),
        batch=section.batch,
        compute_times=compute_times,
        rule=rule,
        sync=section.mode == "sync",
        max_staleness=None if section.mode == "sync" else section.max_staleness,
        timeout=None if section.timeout is None else to_ticks(section.timeout),
        reuse=section.on_missing == "reuse",
        reuse_for=None if section.reuse_for is None else to_ticks(section.reuse_for),
    )


def build_step_size(section: AgentsSection) -> StepSize:
    step = section.step_size
    return StepSize(step.a0, step.a1, step.clock == "time") if isinstance(step, Decaying) else StepSize(step)


def build_rule(section: AgentsSection) -> Rule:
    if isinstance(section.algorithm, CustomRule):
        return copy.deepcopy(users_instance(section.algorithm.model, Rule, "agents.algorithm"))
    parameters = dict(section.algorithm)
    return RULES[parameters.pop("kind")](**parameters)


def users_instance(model: Any, base: type[Base], key: str) -> Base:
    if isinstance(model, str):
        raise InputError(
            f"{key}: this scenario names the class {model}, and swaynet never imports code from a scenario. "
            f"From Python, set {key}.model to an instance of it."
        )
    if not isinstance(model, base):
        raise InputError(
            f"{key}.model: got {model!r}. Give an instance of a subclass of swaynet.{base.__name__}."
        )
    return model
