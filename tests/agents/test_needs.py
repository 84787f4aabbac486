"""A warning about a rule's needs comes where the need is unmet, and what it foretells happens."""

import numpy as np
import pytest

import swaynet as sw
from support import events, fast, random_scenario, small

CHOCO = {"kind": "choco", "consensus_step": 0.5, "compress": {"kind": "top-k", "k": 1}}
FORGETS = {"kind": "robust-tracking", "forget_after": 30}
STABLE_POINT = 100 / 3

RANDOM = {"kind": "exponential", "mean": 1.0}
SYNC, DIRECTED = {"agents.mode": "sync"}, {"network.directed": True}
FIRST_THREE_FASTER = {"agents.compute_time": [1, 1, 1, 2, 2, 2]}
CHORDS = DIRECTED | {"network.topology": {"edges": [[i, (i + 1) % 6] for i in range(6)] + [[0, 3], [0, 4]]}}
STAR, MATCHING = {"network.topology": "star"}, {"network.schedule": {"kind": "matching"}}
ONE_WAY_SILENCE = {"network.links": [{"sender": 1, "receiver": 2, "loss": 1}]}
LOPSIDED = {"network.links": [{"receiver": [3, 4, 5], "loss": 0.6}]}
PARTITION = {"faults": [{"kind": "partition", "groups": [[0, 1, 2], [3, 4, 5]], "at": 20}]}


def cut(**times):
    return {"faults": [{"kind": "cut", "edges": [[1, 2]], "at": 20, **times}]}


TIMING_OUT = SYNC | {"agents.timeout": 1.5}
TWO_CUTS = {"faults": cut(until=60)["faults"] + cut(edges=[[2, 3]], at=30, until=47)["faults"]}


def is_warned(run, need):
    return any(f"needs {need.wish}." in text for text in run.summary.warnings)


def outcome(rule, changes):
    """The needs that are warned of, and how far above the stable point the agents' mean ends."""
    settings = {"steps": 6000, "agents.step_size": {"a0": 40, "a1": 1000}, "agents.algorithm": rule}
    scenario = small(settings | {"record.events": "off", "record.per_decade": 1}).set(changes)
    run = fast(scenario)
    unmet = [need.name.lower() for need in sw.Need if is_warned(run, need)]
    return unmet, np.inf if run.summary.status == "diverged" else run.summary.theta_mean[0] - STABLE_POINT


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        *(
            (rule, {})
            for rule in ("tracking", "extra", "robust-tracking", FORGETS, "push-sum", "gossip", CHOCO)
        ),
        ("extra", {"network.delay": 1.0}),
        ("extra", {"network.delay": {"kind": "uniform", "low": 0.1, "high": 0.8}}),
        ("extra", {"faults": [{"kind": "degrade", "delay": 0.5}]}),
        ("extra", SYNC | FIRST_THREE_FASTER | {"network.delay": RANDOM}),
        ("extra", SYNC | FIRST_THREE_FASTER | {"network.delay": 3.0, "agents.timeout": 2.01}),
        ("extra", cut()),
        ("tracking", {"network.dropout": 0.3} | MATCHING | cut()),
        ("extra", {"network.loss": 0.05, "network.retries": {"count": 20, "after": 0.01}}),
        ("tracking", DIRECTED),
        ("robust-tracking", CHORDS | FIRST_THREE_FASTER | {"network.loss": 0.3} | cut(until=60)),
        ("robust-tracking", cut(at=1e6)),
        (FORGETS, cut()),
        (FORGETS, LOPSIDED),
        (FORGETS | {"forget_after": 1}, FIRST_THREE_FASTER),
        ("push-sum", CHORDS),
        ("push-sum", FIRST_THREE_FASTER | SYNC),
        ("push-sum", FIRST_THREE_FASTER | {"agents.max_staleness": 2}),
        ("push-sum", {"agents.compute_time": [1, 1, 1, RANDOM, RANDOM, RANDOM]}),
        ("gossip", STAR | MATCHING),
        (
            "gossip",
            {"network.schedule": {"kind": "periodic", "slots": [[[0, 1], [2, 3], [4, 5]], [[1, 2], [3, 4]]]}},
        ),
        (CHOCO, {"network.delay": RANDOM}),
        (CHOCO, {"network.bandwidth": 64, "network.max_wait": 0}),
        (CHOCO, {"network.schedule": {"kind": "b-connected", "b": 1}}),
        (CHOCO, {"network.loss": 0.3, "network.retries": {"count": 20, "after": 1}}),
        (CHOCO, FIRST_THREE_FASTER | {"agents.step_size.clock": "time"}),
    ],
    ids=str,
)
def test_where_its_needs_are_met_a_rule_is_not_warned_of_and_ends_near_the_stable_point(rule, changes):
    unmet, miss = outcome(rule, changes)
    assert not unmet and abs(miss) < 1.5


# The first three agents have the low means, so the miss is negative where they have more say.
@pytest.mark.parametrize(
    ("rule", "changes", "need", "least", "most"),
    [
        ("extra", {"network.delay": 1.5}, "same_round", -np.inf, -10),
        ("extra", FIRST_THREE_FASTER, "same_round", np.inf, np.inf),
        ("extra", SYNC | {"network.delay": RANDOM, "agents.timeout": 1.5}, "same_round", -np.inf, -2),
        ("tracking", {"network.dropout": 0.3, "agents.on_missing": "reuse"}, "same_round", -np.inf, -2),
        ("extra", TIMING_OUT | TWO_CUTS | {"network.topology": "path"}, "same_round", 10, 100),
        ("extra", TIMING_OUT | cut(until=60), "same_round", 10, 100),
        ("extra", DIRECTED, "symmetric_weights", np.inf, np.inf),
        ("extra", DIRECTED | {"agents.step_size": 1e-6}, "symmetric_weights", np.inf, np.inf),
        ("extra", {"network.dropout": 0.9, "agents.step_size": 1e-6}, "steady_edges", np.inf, np.inf),
        (CHOCO, {"network.loss": 0.2}, "every_message", -np.inf, -10),
        (CHOCO, MATCHING, "every_message", -np.inf, -10),
        (CHOCO, {"network.bandwidth": 40, "network.max_wait": 1}, "every_message", -np.inf, -10),
        (CHOCO, FIRST_THREE_FASTER, "equal_step_sizes", 10, 100),
        ("robust-tracking", cut(), "links_return", -30, -10),
        ("robust-tracking", cut(until=1e6), "links_return", -30, -10),
        ("push-sum", cut(), "links_return", np.inf, np.inf),
        (FORGETS, ONE_WAY_SILENCE, "two_way_silence", -30, -5),
        (FORGETS | {"forget_after": 2}, LOPSIDED, "short_silences", 2, 30),
        (FORGETS | {"forget_after": 0.5}, FIRST_THREE_FASTER, "short_silences", -30, -2),
        (FORGETS, PARTITION, "strongly_connected", 100, np.inf),
        *((rule, CHORDS, "balanced_weights", 5, 30) for rule in ("dsgd-gd", "tracking", CHOCO)),
        ("push-sum", FIRST_THREE_FASTER | {"agents.step_size": 0.005}, "equal_speeds", -30, -5),
        ("gossip", FIRST_THREE_FASTER | {"agents.step_size": 0.005}, "equal_speeds", -30, -5),
        ("gossip", STAR, "equal_degrees", 5, 30),
    ],
    ids=str,
)
def test_where_a_need_is_unmet_the_warning_comes_true(rule, changes, need, least, most):
    unmet, miss = outcome(rule, changes)
    assert unmet == [need] and least <= miss <= most


@pytest.mark.parametrize(
    ("rule", "changes"), [("dsgd-gd", CHORDS), ("push-sum", FIRST_THREE_FASTER), ("gossip", STAR)], ids=str
)
def test_more_say_is_no_bias_among_alike_populations(rule, changes):
    unmet, miss = outcome(rule, changes | {"population.mean": 10, "population.sensitivity": 0.7})
    assert unmet and abs(miss) < 1e-3


@pytest.mark.parametrize(
    ("rule", "changes", "named"), [("gossip", SYNC, "async"), (FORGETS, DIRECTED, "an undirected graph")]
)
def test_what_has_no_meaning_is_refused(rule, changes, named):
    with pytest.raises(sw.InputError, match=f"agents.algorithm: .* needs .*{named}"):
        outcome(rule, changes)


def gentler_scenarios(count):
    """Random mixtures, with each trouble often left out, so that many meet a need."""
    calm = {
        "network.loss": 0,
        "network.links": None,
        "network.dropout": 0,
        "network.delay": 0.5,
        "agents.compute_time": 1.0,
        "agents.on_missing": "self",
        "agents.max_staleness": None,
        "faults": None,
    }
    for seed in range(count):
        rng = np.random.default_rng(seed)
        changes = {key: value for key, value in calm.items() if rng.random() < 0.75}
        changes |= {"network.schedule": None, "network.reweight": False} if rng.random() < 0.6 else {}
        yield random_scenario(seed).set(changes | {"population": {"mean": 1.0}})


def uses(run):
    """(sender, its version, receiver, its version before the update) for each message that was used."""
    rows = events(run, "update").select("agent", "version", "used_peers", "used_versions").iter_rows()
    return {
        (peer, used, agent, version - 1)
        for agent, version, peers, versions in rows
        for peer, used in zip(peers, versions, strict=True)
    }


def test_without_a_warning_the_log_shows_both_ends_using_the_same_round():
    runs = (fast(scenario, {"agents.algorithm": "extra"}) for scenario in gentler_scenarios(80))
    unwarned = [run for run in runs if not is_warned(run, sw.Need.SAME_ROUND)]
    assert len(unwarned) > 15
    for run in unwarned:
        used = uses(run)
        last = events(run, "update").group_by("agent").max()["version"].min()
        for sender, sent, receiver, own in used:
            assert sent == own and (own >= last or (receiver, own, sender, own) in used), run.summary.seed


def test_without_a_warning_the_log_shows_every_message_arriving_in_time():
    runs = (fast(scenario, {"agents.algorithm": CHOCO}) for scenario in gentler_scenarios(80))
    unwarned = [run for run in runs if not is_warned(run, sw.Need.EVERY_MESSAGE)]
    assert len(unwarned) > 15
    for run in unwarned:
        assert events(run, "drop").is_empty() and not events(run, "deliver")["late"].any(), run.summary.seed
