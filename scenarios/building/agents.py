"""The [agents] table as settings in ticks, with its update rule."""

from typing import Any

import numpy as np

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import Population
from swaynet.agents.protocols.base import NoRule, Protocol
from swaynet.agents.rules.base import AIMS, Rule, layout_of
from swaynet.agents.rules.layout import Layout, Reads
from swaynet.agents.rules.needs import Need
from swaynet.agents.settings import AgentSettings
from swaynet.agents.step_size import StepSize
from swaynet.agents.user_code import overrides
from swaynet.network.graph import Graph
from swaynet.primitives.arguments import refusal
from swaynet.primitives.divergence import DIVERGENCE
from swaynet.primitives.durations import Durations
from swaynet.primitives.errors import InputError, suggest
from swaynet.primitives.structs import FloatRows
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.defence import build_defence
from swaynet.scenarios.building.optimizer import build_optimizer, build_outer
from swaynet.scenarios.lookup import each_agents_value, initial_vectors
from swaynet.scenarios.schema.agents import USUAL_WAITING, AgentsSection, Decaying
from swaynet.scenarios.schema.rules import CustomRule, require_whole, users_instance
from swaynet.scenarios.schema.values import duration_of


def build_agents(
    section: AgentsSection,
    rule: Rule,
    protocol: Protocol | None,
    graph: Graph,
    population: Population,
    precision: int,
) -> AgentSettings:
    """Returns the settings of the agents in the topology's `graph`, and of a server beside them."""
    has_server = bool(protocol and protocol.has_server)
    if protocol:
        section = section.model_copy(update=USUAL_WAITING)
    compute_times = Durations(graph.count + has_server)
    for agents, duration, _ in each_agents_value(section.compute_time, graph, "agents.compute_time", 1.0):
        compute_times.assign(agents, duration_of(duration))
    for column in (compute_times.codes, compute_times.times):  # a server's is unused, so must not stand out
        column[graph.count :] = column[0]
    defence, guards_against = build_defence(section.defence, graph)
    step_size = build_step_size(section)
    step_size.check()
    return AgentSettings(
        initial=_initial(section.initial, graph, population, precision, has_server),
        step_size=step_size,
        batch=section.batch,
        compute_times=compute_times,
        rule=rule,
        sync=section.mode == "sync",
        max_staleness=None if section.mode == "sync" else section.max_staleness,
        timeout=None if section.timeout is None else to_ticks(section.timeout),
        reuse=section.on_missing == "reuse" and layout_of(rule).reads is Reads.NEWEST,
        reuse_for=None if section.reuse_for is None else to_ticks(section.reuse_for),
        optimizer=build_optimizer(section.optimizer, rule),
        defence=defence,
        guards_against=guards_against,
        protocol=protocol,
        outer=build_outer(protocol),
    )


def _initial(given: Any, graph: Graph, population: Population, precision: int, has_server: bool) -> FloatRows:
    """Returns each agent's first decision, and their mean for a server. One that all share is held once."""
    dimension = population.dimension
    if given == "model":
        if (vectors := population.first_decision()) is None:
            raise InputError(
                "agents.initial: \"model\" is a classifier's or a task's own start. Give numbers."
            )
    elif isinstance(given, float):
        vectors = np.full(dimension, given)
    else:
        vectors = initial_vectors(given, graph, dimension)
    if not np.abs(vectors).max() <= DIVERGENCE:
        raise InputError(
            "agents.initial: a decision above 1e12 in size counts as diverged. Use a larger unit."
        )
    if has_server and vectors.ndim == 2:
        vectors = np.vstack([vectors, vectors.mean(axis=0)])
    return np.broadcast_to(vectors.astype(f"float{precision}"), (graph.count + has_server, dimension))


def build_step_size(section: AgentsSection) -> StepSize:
    step = section.step_size
    if not isinstance(step, Decaying):
        return StepSize(step)
    by_time, drops = step.clock == "time", tuple(step.drops or ())
    course = step.warmup or 0.0, step.cosine or 0.0, step.final or 0.0, step.function
    return StepSize(step.a0, step.a1, by_time, step.power or 1.0, drops, step.factor or 1.0, *course)


def build_protocol(section: AgentsSection) -> Protocol | None:
    """Returns None if the algorithm is a rule, or only the name of a user's class."""
    algorithm = section.algorithm
    if not isinstance(algorithm, CustomRule):
        try:
            return algorithm.build() if issubclass(algorithm.maker, Protocol) else None
        except InputError as error:  # an optimizer does not know that it is the outer one
            raise InputError(str(error).replace("agents.optimizer", "agents.algorithm.outer")) from None
    if not isinstance(algorithm.model, Protocol):
        return None
    return own_copy(users_instance(algorithm.model, Protocol, "agents.algorithm", "live"))


def build_rule(section: AgentsSection) -> Rule:
    if build_protocol(section):
        return NoRule()
    if not isinstance(section.algorithm, CustomRule):
        return section.algorithm.build()
    rule = own_copy(users_instance(section.algorithm.model, Rule, "agents.algorithm"))
    _refuse_wrong_declarations(rule)
    return rule


def _refuse_wrong_declarations(rule: Rule) -> None:
    name = type(rule).__name__
    for attribute in ("send_every", "deploy_every"):
        require_whole(rule, attribute, 0)
    if not isinstance(rule.layout, Layout | None):
        raise refusal(rule.layout, f"{name}.layout", "a sw.Layout(…), or None")
    if not isinstance(rule.seeks, str) or rule.seeks not in AIMS:
        raise InputError(f"{name}.seeks: {rule.seeks!r} is not known. {suggest(str(rule.seeks), AIMS)}")
    for attribute, needs in (("needs", rule.needs), ("requires", rule.requires)):
        if not (isinstance(needs, list | tuple | set) and all(isinstance(need, Need) for need in needs)):
            raise refusal(needs, f"{name}.{attribute}", "a list such as [sw.Need.UNDIRECTED]")
    if rule.layout is None and overrides(rule, Rule.send):
        raise InputError(f"agents.algorithm: {name}.send() needs a layout. Give it one, or use payload().")
    if rule.layout and not overrides(rule, Rule.send) and list(rule.layout.message) != ["payload"]:
        raise InputError(
            f"agents.algorithm: {name} declares the fields of its messages. Give it a send() to fill them."
        )
    if not overrides(rule, Rule.update):
        raise InputError(
            f"agents.algorithm: {name} has no update(self, agent, inbox, gradient, step_size). Add one."
        )
