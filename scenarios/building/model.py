"""Puts the model together. Sizes are checked before anything of that size is made."""

from collections.abc import Callable
from functools import partial

from swaynet.agents.parameters import own_copy
from swaynet.agents.populations.base import Population, has_batch_gradient, has_single_gradient
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.populations.logistic import Logistic
from swaynet.agents.populations.predictor import Predictor
from swaynet.agents.populations.pricing import Pricing
from swaynet.agents.rules.base import usual_bits
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.network.graph import Graph
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_AGENTS, MAX_GRID_ROWS, MAX_STATE, MAX_TIME, refuse_above
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.building.agents import build_agents, build_rule, require_whole
from swaynet.scenarios.building.classifier import build_classifier, build_predictor, classifier_examples
from swaynet.scenarios.building.examples import Examples, read_examples
from swaynet.scenarios.building.graph import arcs_of, expected_edges, given_graph, matrix_names, named_pairs
from swaynet.scenarios.building.late_traces import refuse_late_traces
from swaynet.scenarios.building.logistic import build_logistic, leaf_population, logistic_warnings
from swaynet.scenarios.building.network import build_network
from swaynet.scenarios.building.reactions import build_influence
from swaynet.scenarios.building.spares import with_spares
from swaynet.scenarios.building.splits import split_examples
from swaynet.scenarios.building.state_size import refuse_too_much_state
from swaynet.scenarios.checks.consistency import refuse_conflicts, scenario_warnings
from swaynet.scenarios.files.graph_records import GraphRecords
from swaynet.scenarios.files.inputs import Inputs
from swaynet.scenarios.lookup import find_agents, per_agent_vectors, vector_length
from swaynet.scenarios.model import Model, Recording, Remarks
from swaynet.scenarios.plain import storable, users_objects
from swaynet.scenarios.scenario import Scenario
from swaynet.scenarios.schema.network import NamedTopology
from swaynet.scenarios.schema.population import (
    ClassifierSection,
    Classifying,
    CustomSection,
    GaussianSection,
    LeafSection,
    LogisticSection,
    PricingSection,
)
from swaynet.scenarios.schema.rules import users_instance
from swaynet.scenarios.settings import Settings

_MOST_DIMENSIONS_LOGGED = 8


def build(scenario: Scenario) -> Model:
    settings, remarks = scenario.settings, Remarks()
    inputs = Inputs(scenario.carried, remarks.notes, remarks.warnings)
    if settings.steps is None and settings.until is None:
        raise InputError("steps: the run has no end. Set steps, until, or both.")
    refuse_above(MAX_AGENTS, settings.agents.count or 0, "agents.count", "agents", "Use fewer.")
    section, rule = settings.population, build_rule(settings.agents)
    examples = predictor = None
    if isinstance(section, ClassifierSection):
        examples = classifier_examples(section, inputs)
        predictor = build_predictor(section, examples, remarks.notes)
    elif isinstance(section, LogisticSection):
        examples = read_examples(section, inputs)
    dimension = predictor.parameters.size if predictor else _dimension(settings, examples)
    precision = section.precision if isinstance(section, ClassifierSection) else BITS_PER_NUMBER
    _refuse_large_batches(settings, examples.features.shape[1] if predictor and examples else dimension)
    usual_bits(rule, dimension, precision)  # a rule may refuse the dimension
    records = given_graph(settings, inputs)
    refuse_large = partial(refuse_too_much_state, section, rule, dimension, precision)
    graph = _graph(settings, records, examples, inputs, refuse_large)
    population = _population(settings, examples, predictor, graph, dimension, remarks)
    agents = build_agents(settings.agents, rule, graph, population)

    usual_period = float(agents.compute_times.means.max())
    period = min(settings.network.period or usual_period, MAX_TIME)
    base, (graph, is_spare) = graph, with_spares(settings.network, graph, inputs)
    network = build_network(settings, graph, records, max(to_ticks(period), 1), precision * dimension, inputs)
    network.leave_spare(is_spare)
    if period == MAX_TIME < usual_period and network.uses_slots and not agents.sync:
        raise InputError(
            "network.period: the compute time has no finite mean to default to. Set a slot's length."
        )
    logs_theta = (
        settings.record.theta if settings.record.theta is not None else dimension <= _MOST_DIMENSIONS_LOGGED
    )

    given = scenario.to_dict()
    model = Model(
        name=settings.name,
        seed=settings.seed,
        steps=settings.steps,
        until=None if settings.until is None else to_ticks(settings.until),
        population=population,
        influence=build_influence(section, base, inputs),
        agents=agents,
        network=network,
        faults=[
            fault.build(graph, population, f"faults.{number}", inputs)
            for number, fault in enumerate(settings.faults)
        ],
        recording=_recording(settings, logs_theta, graph),
        remarks=remarks,
        filled_in=storable(given),
        files=inputs.used,
        users_code=tuple(users_objects(given)),
        read_differently=tuple(dict.fromkeys(inputs.read_differently)),
    )
    refuse_conflicts(settings, model)
    refuse_late_traces(settings, model)
    if isinstance(section, LogisticSection | LeafSection) and isinstance(population, Logistic):
        remarks.warnings += logistic_warnings(section, population, model.influence.gains)
    remarks.warnings += scenario_warnings(settings, model, period != min(usual_period, MAX_TIME))

    model.filled_in["agents"]["count"] = graph.count
    model.filled_in["network"]["period"] = period
    model.filled_in["record"]["theta"] = logs_theta
    model.filled_in["inputs"] = {path: file.sha256 for path, file in inputs.used.items()}
    if isinstance(section, GaussianSection):
        model.filled_in["population"]["dimension"] = dimension
    return model


def _recording(settings: Settings, logs_theta: bool, graph: Graph) -> Recording:
    record = settings.record
    if record.every and settings.until is not None and settings.steps is None:
        rows = settings.until / record.every
        refuse_above(MAX_GRID_ROWS, rows, "record.every", "rows of metrics", "Give a longer time.")
    every = None if record.every is None else max(to_ticks(record.every), 1)
    judged = None if record.judged is None else find_agents(graph, record.judged, "record.judged")
    return Recording(record.events, record.per_decade, logs_theta, every, bool(record.agent_scores), judged)


def depends_on_seed(scenario: Scenario) -> bool:
    """Whether `build` draws anything from the scenario's seed: a graph, or rows and their split."""
    settings = scenario.settings
    draws_graph = getattr(settings.network.topology, "seed", 0) is None
    return draws_graph or isinstance(settings.population, Classifying)


def _refuse_large_batches(settings: Settings, numbers_in_a_sample: int) -> None:
    section = settings.population
    is_one_draw = isinstance(section, GaussianSection)
    if not (is_one_draw or (isinstance(section, CustomSection) and has_batch_gradient(section.model))):
        numbers = settings.agents.batch * numbers_in_a_sample
        refuse_above(MAX_STATE, numbers, "agents.batch", "numbers in a batch", "Use a smaller batch.")


def _dimension(settings: Settings, examples: Examples | None) -> int:
    section = settings.population
    if isinstance(section, GaussianSection):
        return section.dimension or vector_length(section.mean) or vector_length(settings.agents.initial) or 1
    if isinstance(section, CustomSection):
        population = users_instance(section.model, Population, "population")
        if not (has_single_gradient(population) or has_batch_gradient(population)):
            raise InputError(
                f"population.model: {type(population).__name__} needs both a sample() and a gradient(), "
                "or else a batch_gradient()."
            )
        return require_whole(population, "dimension", 1)
    if isinstance(section, LeafSection):
        return section.dimension + section.intercept
    assert examples is not None and isinstance(section, LogisticSection)
    return examples.features.shape[1] + section.intercept


def _graph(
    settings: Settings,
    records: GraphRecords | None,
    examples: Examples | None,
    inputs: Inputs,
    refuse_large: Callable[[int, float], None],
) -> Graph:
    directed = settings.network.directed
    if records is not None:
        graph = Graph(len(records.names), arcs_of(records, directed), records.names, directed)
        refuse_large(graph.count, graph.arc_count)
        return graph
    topology = settings.network.topology
    assert isinstance(topology, NamedTopology)
    names = matrix_names(settings, inputs) or (examples.group_names if examples else None)
    count = settings.agents.count or len(names or ())
    if not count and examples and examples.owners is not None:
        count = int(examples.owners.max()) + 1
    if not count:
        raise InputError("agents.count: this key is missing. Give the number of agents.")
    refuse_large(count, 2 * expected_edges(topology, count))
    pairs = named_pairs(topology, count, settings.seed, directed)
    return Graph(count, pairs, names if len(names or ()) == count else None, directed)


def _population(
    settings: Settings,
    examples: Examples | None,
    predictor: Predictor | None,
    graph: Graph,
    dimension: int,
    remarks: Remarks,
) -> Population:
    section = settings.population
    if isinstance(section, GaussianSection):
        means = per_agent_vectors(section.mean, graph, dimension, "population.mean", None)
        if isinstance(section, PricingSection):
            return Pricing(means, section.variance, curvature=section.ridge)
        return Gaussian(means, section.variance)
    if isinstance(section, CustomSection):
        return own_copy(section.model)  # so that nothing carries over from one run to the next
    if isinstance(section, LeafSection):
        return leaf_population(section, graph.names, settings.seed)
    assert examples is not None
    split = split_examples(section, examples, graph.names, settings.seed, remarks.notes)
    if isinstance(section, LogisticSection):
        return build_logistic(section, examples, split, section.weighting)
    assert predictor is not None
    return build_classifier(section, examples, predictor, split, settings.seed, remarks.warnings)
