"""Scenarios with planted troubles, and a judgement of `explain` and `check` by plain runs."""

import networkx as nx
import numpy as np

import swaynet as sw

END = 4000.0
MATTERS = (0.04, 1.5)  # more distance, as a share of the stable point's size; or times as long a step
HARMLESS = (0.01, 1.15)


class Damped(sw.Rule):
    """A user's rule: DSGD-GD that mixes less."""

    layout = sw.Layout()

    def update(self, agent, inbox, gradient, step_size):
        return agent.theta + 0.8 * inbox.pull() - step_size * gradient


def planted(seed, wide=False):
    """A clean scenario, the same with harmless flaws, that with troubles too, and the troubles' keys.

    A `wide` one may have up to 200 agents, a softmax classifier, a user's rule, and the further troubles.
    """
    rng = np.random.default_rng([7 + wide, seed])
    count = int(rng.choice([30, 60, 200]) if wide and rng.random() < 0.2 else rng.integers(5, 11))
    graph = nx.connected_watts_strogatz_graph(
        count, int(rng.choice([2, 4])) + 2 * (count > 10), 0.4, seed=seed
    )
    is_softmax = wide and count <= 10 and rng.random() < 0.2
    population, agents = _softmax(rng) if is_softmax else _population(rng, count)
    mode = rng.choice(["async", "async", "sync", "stale"])
    agents |= {"sync": {"mode": "sync"}, "stale": {"max_staleness": 3}}.get(mode, {})
    agents |= {"algorithm": Damped()} if wide and not is_softmax and rng.random() < 0.2 else {}
    given = {"seed": seed, "until": END, "population": population, "agents": agents}
    clean = sw.load(given | {"network": {"topology": {"edges": [list(edge) for edge in graph.edges]}}})
    calm = clean.set({"agents.timeout": 0.2} if mode != "async" else {})
    edge = list(list(graph.edges)[rng.integers(len(graph.edges))])
    for change in (
        {"network.loss": 0.05},
        {"network.delay": 0.4},
        {"network.dropout": 0.1},
        {"faults.0": {"kind": "cut", "edges": [edge], "at": 50.0, "until": 120.0}},
    ):
        calm = calm.set(change) if rng.random() < 0.3 else calm
    options = [make for make, modes in (TROUBLES | (FURTHER if wide else {})).items() if mode in modes]
    options = [
        make for make in options if not (is_softmax and make in (narrow_link, wild_start, slow_memory))
    ]
    troubled, keys = calm, []
    for place in rng.permutation(len(options))[: rng.choice([0, 1, 2], p=[0.25, 0.45, 0.3])]:
        some = sorted(rng.permutation(count)[: rng.integers(1, count // 2 + 1)].tolist())
        change = options[place](rng, troubled, some, count)
        troubled, keys = troubled.set(change), [*keys, *change]
    return clean, calm, troubled, keys


def _softmax(rng):
    labels = rng.integers(0, 4, 2000)
    features = 1.5 * rng.normal(size=(4, 6))[labels] + rng.normal(size=(2000, 6))
    population = {"kind": "classifier", "data": (features, labels), "test_fraction": 0.5, "sensitivity": 0}
    return population | {"partition": {"classes": 2}}, {"batch": 8, "step_size": {"a0": 10, "a1": 200}}


def _population(rng, count):
    if rng.random() < 0.3 and count <= 10:
        population = {"kind": "leaf", "dimension": 3, "rows": 40, "ridge": 0.2, "heterogeneity": 0.5}
        steps = {"batch": 32, "step_size": {"a0": 8, "a1": 200}}
        return population | {"sensitivity": float(rng.uniform(0, 0.1))}, steps
    means = rng.uniform(2, 25, (count, rng.integers(1, 3))).round(1)
    gains = rng.uniform(0.05, 0.85, count).round(2)
    step = {"a0": 8, "a1": 200} if rng.random() < 0.8 else 0.004
    return {"mean": means, "variance": float(rng.choice([0, 1, 4])), "sensitivity": gains}, {
        "step_size": step
    }


def _row(scenario, key, row):
    return {f"{key}.{len(scenario.get(key))}": row}


def lopsided_loss(rng, scenario, some, count):
    return _row(scenario, "network.links", {"receiver": some, "loss": round(rng.uniform(0.4, 0.9), 2)})


def lopsided_delay(rng, scenario, some, count):
    delay = {"kind": "exponential", "mean": round(rng.uniform(3, 12), 1)}
    return _row(scenario, "network.links", {str(rng.choice(["sender", "receiver"])): some, "delay": delay})


def slow_agents(rng, scenario, some, count):
    time = round(rng.uniform(2, 8), 1)
    change = {"agents.compute_time": [time if agent in some else 1.0 for agent in range(count)]}
    return change | ({"agents.timeout": 20.0} if scenario.get("agents.timeout") else {})


def _span(rng):
    at = round(rng.uniform(0.3, 0.75) * END)
    return {"at": at} if rng.random() < 0.35 else {"at": at, "until": round(rng.uniform(0.88, 0.99) * END)}


def crash(rng, scenario, some, count):
    return _row(scenario, "faults", {"kind": "crash", "agents": some, **_span(rng)})


def partition(rng, scenario, some, count):
    others = [agent for agent in range(count) if agent not in some]
    return _row(scenario, "faults", {"kind": "partition", "groups": [some, others], **_span(rng)})


def long_timeout(rng, scenario, some, count):
    return {"agents.timeout": round(rng.uniform(15, 40)), "network.loss": 0.04}


def short_timeout(rng, scenario, some, count):
    return {"agents.timeout": 0.1, "network.delay": round(rng.uniform(1.5, 3), 1)}


def narrow_link(rng, scenario, some, count):
    size = 64 * (3 if scenario.get("population.kind") == "leaf" else len(scenario.get("population.mean")[0]))
    return _row(
        scenario, "network.links", {"receiver": some, "bandwidth": round(size / rng.uniform(2, 6), 1)}
    )


def flapping_link(rng, scenario, some, count):
    edges = [
        edge for edge in scenario.get("network.topology.edges") if (edge[0] in some) != (edge[1] in some)
    ]
    every = round(rng.uniform(200, 900))
    return _row(
        scenario,
        "faults",
        {"kind": "cut", "edges": edges, "at": 20, "until": round(0.9 * every), "every": every},
    )


def slow_spell(rng, scenario, some, count):
    return _row(
        scenario,
        "faults",
        {"kind": "slow", "agents": some, "factor": round(rng.uniform(4, 10)), **_span(rng)},
    )


def deaf_agent(rng, scenario, some, count):
    return _row(scenario, "network.links", {"receiver": some[0], "loss": 1.0})


def lone_agent(rng, scenario, some, count):
    edges = [edge for edge in scenario.get("network.topology.edges") if some[0] in edge]
    return _row(scenario, "faults", {"kind": "cut", "edges": edges, "at": round(rng.uniform(0, 0.5) * END)})


def slow_memory(rng, scenario, some, count):
    return {"population.memory": 1 - round(rng.uniform(1, 4)) * 1e-4}


def wild_start(rng, scenario, some, count):
    return {"agents.initial": {"agents": {str(some[0]): 10.0 ** rng.integers(6, 10)}}}


def wrong_step(rng, scenario, some, count):
    step, factor = scenario.get("agents.step_size"), rng.choice([1 / 100, 1 / 30, 100])
    return {
        "agents.step_size": step | {"a0": step["a0"] * factor} if isinstance(step, dict) else step * factor
    }


ANY = ("async", "sync", "stale")
TROUBLES = {
    lopsided_loss: ANY,
    lopsided_delay: ANY,
    slow_agents: ANY,
    crash: ("async", "stale"),
    partition: ANY,
    narrow_link: ANY,
    flapping_link: ANY,
    slow_spell: ANY,
    long_timeout: ("sync",),
    short_timeout: ("sync",),
}
FURTHER = dict.fromkeys((deaf_agent, lone_agent, slow_memory, wild_start, wrong_step), ANY)


def quiet(scenario, changes=None):
    return sw.run(scenario.set({"record.events": "off", **(changes or {})}), engine="compiled")


def distance(run):
    """Of the running agents from the stable point, as a share of its size."""
    if run.summary.status == "diverged":
        return np.inf
    if run.summary.stable_point is None:  # a classifier, for which it is the worst agent's share of mistakes
        return 1 - run.summary.worst_accuracy
    theta = np.array(run.summary.theta, float)[~run.agents["crashed"].to_numpy()]
    stable = np.array(run.summary.stable_point)
    return float(np.sqrt(np.square(theta - stable).sum(axis=1).mean()) / np.linalg.norm(stable))


def step_time(run):
    return run.summary.time / max(np.quantile(run.agents["updates"], 0.5, method="higher"), 1)


def is_cut_off(run):
    """Whether some running agent does not reach, or is not reached by, all the others at the end."""
    graph = nx.DiGraph(
        run.links.filter(~run.links["cut"], run.links["loss"] < 1).select("sender", "receiver").rows()
    )
    graph.add_nodes_from(range(len(run.agents)))
    return not nx.is_strongly_connected(graph.subgraph(np.flatnonzero(~run.agents["crashed"].to_numpy())))


def goal_on_the_worst(run):
    """One that this run meets with room to spare: 5% of the stable point's size, or 5 points of accuracy."""
    summary = run.summary
    if summary.stable_point is None:
        return "worst_accuracy", ">=", summary.worst_accuracy - 0.05
    return "worst_gap", "<=", (summary.worst_gap**0.5 + 0.05 * np.linalg.norm(summary.stable_point)) ** 2


def judge_explain(seed, wide=False):
    """`right`, `alarm` and `missed` are None where the scenario does not put them to the test."""
    clean, calm, troubled, keys = planted(seed, wide)
    logs = seed % 2 and len(clean.get("network.topology.edges")) < 50
    run = sw.run(troubled.set({"record.events": "all" if logs else "off"}), engine="compiled")
    before, perfect, goal = quiet(calm), quiet(clean), None
    matters = distance(run) - distance(before) > MATTERS[0] or step_time(run) / step_time(before) > MATTERS[1]
    is_bad = is_cut_off(run)
    harmless = (
        distance(run) - distance(perfect) < HARMLESS[0]
        and step_time(run) / step_time(perfect) < HARMLESS[1]
        and (distance(perfect) < 0.02 or perfect.summary.stable_point is None)
        and not is_bad
    )
    if wide and seed % 3 == 0:
        metric, sign, bound = goal_on_the_worst(before)
        value, goal = run.summary[metric], f"{metric}{sign}{bound}"
        harmless = run.summary.status != "diverged" and (value >= bound if sign == ">=" else value <= bound)
        matters = is_bad = not harmless
    found = sw.explain(run, goal=goal)
    remedies = [finding.remedy for finding in found.details if finding.remedy and not goal]
    return {
        "seed": seed,
        "keys": keys,
        "found": found,
        "right": bool(found.causes and found.causes[0].key in keys) if matters else None,
        "alarm": not found.healthy if harmless else None,
        "missed": found.healthy if is_bad else None,
        "worse": [distance(quiet(troubled, remedy)) > distance(run) * 1.000001 for remedy in remedies],
    }


def judge_forecast(scenario, long=300):
    """Its misses, as shares: of the mean of 20 runs at their end, and of a run `long` times as long."""
    forecast = sw.check(scenario).forecast
    if forecast is None or forecast.limit is None:
        return None
    ends = [quiet(scenario, {"seed": seed}).summary.theta_mean for seed in _seeds(scenario)]
    longer = {key: scenario.get(key) * long for key in ("steps", "until") if scenario.get(key)}
    run = quiet(scenario, longer)
    far = np.array(run.summary.theta)[~run.agents["crashed"].to_numpy()].mean(axis=0)
    return {
        "sensitivity": forecast.effective_sensitivity,
        "end": forecast.theta_mean and _miss(forecast.theta_mean, np.mean(ends, axis=0)),
        "limit": _miss(forecast.limit, far),
    }


def _seeds(scenario):
    """Generated rows change with the seed, so such a scenario is judged by its own run alone."""
    return [scenario.get("seed")] if scenario.get("population.kind") == "leaf" else range(20)


def _miss(forecast, measured):
    return float(np.linalg.norm(np.subtract(forecast, measured)) / np.linalg.norm(measured))
