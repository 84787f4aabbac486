"""Puts the model together. Sizes are checked before anything of that size is made."""

from swaynet.agents.rules.base import Rule, usual_bits
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_AGENTS, MAX_STATE, MAX_TIME, refuse_above
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.agents import build_agents, build_protocol, build_rule
from swaynet.scenarios.building.graph import arcs_of, expected_edges, given_graph, matrix_names, named_pairs
from swaynet.scenarios.building.late_traces import refuse_late_traces
from swaynet.scenarios.building.network import build_network
from swaynet.scenarios.building.optimizer import build_optimizer
from swaynet.scenarios.building.reactions import build_influence
from swaynet.scenarios.building.recording import build_recording
from swaynet.scenarios.building.server import for_a_server, with_server
from swaynet.scenarios.building.spares import with_spares
from swaynet.scenarios.building.state_size import refuse_too_much_state
from swaynet.scenarios.checks.consistency import refuse_conflicts, scenario_warnings
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.model import Model, Remarks
from swaynet.scenarios.plain import storable, users_objects
from swaynet.scenarios.populations.base import Plan
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.schema.network import NamedTopology
from swaynet.scenarios.settings import Settings


def build(scenario: Scenario) -> Model:
    settings, remarks = scenario.settings, Remarks()
    inputs = Inputs(scenario.carried, remarks.notes, remarks.warnings)
    protocol, steps = build_protocol(settings.agents), settings.steps
    if steps is None and settings.until is None and not (protocol and (steps := protocol.most_steps())):
        raise InputError("steps: the run has no end. Set steps, until, or both.")
    refuse_above(MAX_AGENTS, settings.agents.count or 0, "agents.count", "agents", "Use fewer.")
    section, rule = settings.population, build_rule(settings.agents)
    plan = section.plan(settings.seed, settings.agents, inputs)
    dimension, precision = plan.dimension, plan.precision
    numbers = settings.agents.batch * (dimension if plan.sample_size is None else plan.sample_size)
    refuse_above(MAX_STATE, numbers, "agents.batch", "numbers in a batch", "Use a smaller batch.")
    usual_bits(rule, dimension, precision)  # a rule may refuse the dimension
    records = given_graph(settings, inputs)
    graph = _graph(settings, records, plan, rule, inputs)
    population = plan.build(graph)
    agents = build_agents(settings.agents, rule, protocol, graph, population, precision)

    usual_period = float(agents.compute_times.means.max())
    period = min(settings.network.period or usual_period, MAX_TIME)
    base = graph
    if protocol and protocol.has_server:
        settings, graph = for_a_server(settings, remarks.warnings), with_server(base)
    graph, is_spare = with_spares(settings.network, graph, inputs)
    model_bits = precision * (dimension + population.agent_buffers().size)
    network = build_network(settings, graph, records, max(to_ticks(period), 1), model_bits, inputs)
    network.leave_spare(is_spare)
    if period == MAX_TIME < usual_period and network.uses_slots and not agents.sync:
        raise InputError(
            "network.period: the compute time has no finite mean to default to. Set a slot's length."
        )

    faults = [
        fault.build(network, population, f"faults.{number}", inputs)
        for number, fault in enumerate(settings.faults)
    ]
    given = scenario.to_dict()
    model = Model(
        name=settings.name,
        seed=settings.seed,
        steps=steps,
        until=None if settings.until is None else to_ticks(settings.until),
        population=population,
        influence=build_influence(section, base, inputs),
        agents=agents,
        network=network,
        faults=faults,
        recording=build_recording(settings, steps, graph, population, agents, faults),
        remarks=remarks,
        filled_in=storable(given),
        files=inputs.used,
        users_code=tuple(users_objects(given)),
        read_differently=tuple(dict.fromkeys(inputs.read_differently)),
    )
    refuse_conflicts(settings, model)
    refuse_late_traces(settings, model)
    remarks.warnings += section.warnings(population, model.influence.gains)
    remarks.warnings += scenario_warnings(settings, model, period != min(usual_period, MAX_TIME))

    model.filled_in["agents"]["count"] = graph.learners
    model.filled_in["network"]["period"] = period
    model.filled_in["record"]["theta"] = model.recording.theta
    model.filled_in["inputs"] = {path: file.sha256 for path, file in inputs.used.items()}
    model.filled_in["population"] |= plan.filled_in
    return model


def depends_on_seed(scenario: Scenario) -> bool:
    """Tells whether `build` draws anything from the scenario's seed: a graph, or rows and their split."""
    settings = scenario.settings
    draws_graph = getattr(settings.network.topology, "seed", 0) is None
    return draws_graph or settings.population.depends_on_seed


def _graph(settings: Settings, records: GraphRecords | None, plan: Plan, rule: Rule, inputs: Inputs) -> Graph:
    directed, optimizer = settings.network.directed, build_optimizer(settings.agents.optimizer, rule)
    if records is not None:
        graph = Graph(len(records.names), arcs_of(records, directed), records.names, directed)
        refuse_too_much_state(plan, rule, optimizer, graph.count, graph.arc_count)
        return graph
    topology = settings.network.topology
    assert isinstance(topology, NamedTopology)
    names = matrix_names(settings, inputs) or plan.agent_names
    count = settings.agents.count or len(names or ()) or plan.agent_count
    if not count:
        raise InputError("agents.count: this key is missing. Give the number of agents.")
    refuse_too_much_state(plan, rule, optimizer, count, 2 * expected_edges(topology, count))
    pairs = named_pairs(topology, count, settings.seed, directed)
    return Graph(count, pairs, names if len(names or ()) == count else None, directed)
