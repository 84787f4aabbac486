"""What an agent can do in a protocol, in which order, and how a run ends."""

import numpy as np
import pytest
from talking import idle, protocol, talk

import swaynet as sw
from classifying import blobs
from support import events, small, theta

RANDOM = {"kind": "exponential", "mean": 0.8}


def dsgd_gd(agent):
    while True:
        agent.send(agent.receivers, agent.theta, tag=agent.version)
        gradient, heard = (yield agent.compute()), {}
        deadline = agent.time + agent.timeout
        while len(heard) < len(agent.senders):
            if (message := (yield agent.receive(agent.version, timeout=deadline - agent.time))) is None:
                break
            heard[message.sender] = message.payload
        agent.theta = agent.theta + sum(agent.weights[one] * (x - agent.theta) for one, x in heard.items())
        agent.step(gradient)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "network",
    [
        {},
        {"bandwidth": 200, "uplink": 300},
        {"loss": {"mean_good": 5, "mean_bad": 2}, "jitter": RANDOM, "topology": "complete"},
    ],
)
def test_dsgd_gd_as_a_protocol_equals_the_rule(seed, network):
    keys = {"seed": seed, "population.variance": 4, "agents.compute_time": RANDOM, "agents.timeout": 1.7}
    keys |= {"steps": None, "until": 150, "agents.step_size": {"a0": 2, "a1": 20}, "agents.batch": 3}
    scenario = small(keys | {"network": {"loss": 0.2, "delay": RANDOM} | network})
    rule, own = (
        sw.run(scenario.set({"agents.mode": "sync"})),
        sw.run(scenario.set({"agents.algorithm": protocol(dsgd_gd)})),
    )
    assert theta(own) == pytest.approx(theta(rule), abs=1e-9)
    for name in ("sent", "delivered", "dropped", "bits"):
        assert own.summary.messages[name] == rule.summary.messages[name] > 0
    assert events(own, "timeout")["tick"].equals(events(rule, "timeout")["tick"])


def test_in_an_instant_faults_act_then_waits_time_out_then_messages_arrive_by_sender():
    seen = []

    def live(agent):
        if agent.index == 0:
            seen.append(
                ((yield agent.receive(timeout=5)), [(one.sender, one.tag) for one in agent.received()])
            )
        elif agent.index == 4:
            seen.append((yield agent.receive()))
        else:
            yield agent.sleep(4 - agent.index)
            agent.send([0, 4], None, "first")
            agent.send(0, None, "second")
        yield from idle(agent)

    links = [{"sender": sender, "delay": 1 + sender} for sender in (1, 2, 3)]
    keys = {"agents.count": 5, "network.topology": "complete", "network.links": links}
    sw.run(talk(live, keys | {"faults": [{"kind": "crash", "agents": 4, "at": 5}]}))
    assert seen == [(None, [(sender, tag) for sender in (1, 2, 3) for tag in ("first", "second")])]


def test_a_crash_ends_all_processes_and_empties_the_inbox_and_the_rest_lasts():
    seen = []

    def ticking(agent):
        while True:
            yield agent.sleep(2)
            seen.append(agent.time)

    def live(agent):
        if agent.index == 1:
            for tag in range(3):  # before the crash, during it, and after it
                agent.send(0, None, tag)
                yield agent.sleep(4)
        elif agent.index == 0 and not agent.state:
            agent.state["lives"] = 1
            agent.start(ticking(agent))
            agent.step((yield agent.compute()))
            try:
                yield from idle(agent)
            finally:
                agent.send(1, None, "last words")
        elif agent.index == 0:
            seen.append((agent.time, agent.version, agent.theta[0], (yield agent.receive()).tag))
        yield from idle(agent)

    run = sw.run(talk(live, {"faults": [{"kind": "crash", "agents": 0, "at": 3, "until": 7}]}))
    assert seen == [2, (7, 1, 1.0, 2)] and run.summary.messages.sent == 3


def test_replace_drops_only_what_waits_in_that_direction():
    def live(agent):
        if agent.index == 0:
            for tag in range(3):
                agent.send([1, 2], 1.0, tag)
            agent.send(1, 1.0, 3, replace=True)
        yield from idle(agent)

    run = sw.run(talk(live, {"network.bandwidth": 64}))
    assert events(run, "drop").select("receiver", "tag", "reason").rows() == [
        (1, "1", "replaced"),
        (1, "2", "replaced"),
    ]
    assert events(run, "deliver").filter(receiver=1).select("tag", "time").to_numpy().astype(
        float
    ) == pytest.approx(np.array([[0, 1], [3, 2]]))
    assert len(events(run, "deliver").filter(receiver=2)) == 3


def test_a_payload_is_fixed_stored_once_and_sized_by_its_numbers():
    got = []

    def live(agent):
        if agent.index == 0:
            mine = np.ones(3)
            agent.send([1, 2], {"a": mine, "b": (mine, 2, None)})
            mine[:] = 7
            agent.send(1, None)
            agent.send(1, mine, bits=0.5)
        else:
            got.append((yield agent.receive()).payload)
        yield from idle(agent)

    run = sw.run(talk(live, {"network.model_size": 640}))
    assert events(run, "send")["bits"].to_list() == [4480, 4480, 0, 5]
    assert (
        got[0]["a"] is got[1]["a"] and got[0]["a"].tolist() == [1, 1, 1] and not got[0]["a"].flags.writeable
    )


def test_a_receive_that_loses_a_race_takes_nothing():
    seen = []

    def live(agent):
        if agent.index == 0:
            yield agent.receive("a") | agent.sleep(1)
            yield agent.sleep(2)
            seen.append([one.tag for one in agent.received()])
            both = yield agent.receive("b") | agent.receive("c")
            seen.append(([one.tag for one in both.values()], [one.tag for one in agent.received()]))
            computing, kept = agent.compute(), agent.receive("d")
            seen.append(kept in (yield computing | kept))
            seen.append((len((yield kept & agent.sleep(0.5)).todict()), agent.time))
        elif agent.index == 1:
            for pause, tags in ((2, "a"), (2, "bc"), (3, "d")):
                yield agent.sleep(pause)
                for tag in tags:
                    agent.send(0, None, tag)
        yield from idle(agent)

    sw.run(talk(live, {"network.delay": 0.25}))
    assert seen == [["a"], (["b"], ["c"]), False, (2, 7.25)]


def test_compute_takes_the_old_decision_and_the_new_shift_and_each_batch_is_new():
    seen = []

    def live(agent):
        agent.theta = 2
        computing = agent.compute()
        yield agent.sleep(0.5)
        agent.theta = 6
        seen.append([(yield computing)[0], (yield agent.compute())[0], (yield agent.compute())[0]])

    sw.run(talk(live, {"agents.count": 1}))
    assert seen.pop() == [2 - (10 + 0.5 * 6), 6 - 13, 6 - 13]
    sw.run(talk(live, {"agents.count": 1, "population.variance": 1}))
    assert seen[0][1] != seen[0][2]


def test_threads_change_no_bit_although_decisions_change_while_agents_compute():
    population = {"kind": "classifier", "data": blobs(), "hidden": [300], "sensitivity": 0.1}
    agents = {"count": 5, "step_size": 0.1, "batch": 4, "algorithm": "ad-psgd", "compute_time": RANDOM}
    one, three = (
        sw.run({"steps": 30, "population": population, "agents": agents}, threads=count) for count in (1, 3)
    )
    assert (one.decisions == three.decisions).all()


def test_deploying_many_times_in_an_instant_shows_the_last():
    seen = []

    def live(agent):
        for value in range(50):
            agent.theta = value
        seen.append((yield agent.compute())[0])

    sw.run(talk(live, {"agents.count": 4, "population.influence": "all"}))
    assert seen == [49 - 10 - 0.5 * 4 * 49 / 2] * 4


def test_neighbours_follow_absences_and_schedules():
    seen = {}

    def live(agent):
        while True:
            yield agent.sleep(0.5 if agent.time == 0 else 1)
            seen[agent.index, agent.time] = agent.receivers, dict(agent.weights)

    sw.run(talk(live, {"faults": [{"kind": "absent", "agents": 1, "at": 1, "until": 2}]}))
    assert seen[0, 0.5] == seen[0, 2.5] == ((1, 2), {1: 1 / 3, 2: 1 / 3}) and seen[0, 1.5] == ((2,), {2: 0.5})
    sw.run(talk(live, {"network.schedule": {"kind": "periodic", "slots": [[[0, 1]], [[0, 2]]]}}))
    assert [seen[0, time][0] for time in (0.5, 1.5, 2.5)] == [(1,), (2,), (1,)]


def test_parameters_are_keys_and_an_outer_optimizer_may_be_named():
    class Descent(sw.Protocol):
        def __init__(self, size, outer=None):
            self.size, self.outer = size, outer

        def live(self, agent):
            for _ in range(2):
                agent.theta = agent.theta - self.size * agent.outer_direction([1.0])
                yield agent.sleep(1)

    scenario = small({"agents.algorithm": Descent(1, {"kind": "sgd", "momentum": 0.5})})
    run = sw.run(scenario.set({"agents.algorithm.size": 2}))
    assert (run.summary.theta_mean, run.summary.ended_because, run.summary.time) == (
        [-5],
        "its protocol ended",
        2,
    )


def stepping(agent):
    while True:
        agent.step((yield agent.compute()))


def test_a_heartbeat_does_not_prolong_a_run_and_endless_talk_is_cut_off():
    def beat(agent):
        while True:
            agent.send(agent.receivers, None)
            yield agent.sleep(0.3)

    def echo(agent):
        agent.send(agent.receivers, None)
        while True:
            agent.send((yield agent.receive()).sender, None)

    def beside(other):
        live = lambda agent: (agent.start(other(agent)), stepping(agent))[1]  # noqa: E731
        return sw.run(talk(live, {"until": None, "steps": 5, "network.delay": 1})).summary

    beating, echoing = beside(beat), beside(echo)
    assert beating.status == echoing.status == "finished" and beating.time < 6.5 and echoing.updates == 15
    assert "went on sending" in echoing.warnings[0]


def test_a_stalled_run_says_who_waits_for_what():
    def live(agent):
        yield agent.receive(("turn", agent.index), (agent.index + 1) % 3)

    summary = sw.run(talk(live)).summary
    assert summary.status == "stalled"
    assert (
        "agent 2 waits for a message with the tag ('turn', 2) from 0 (test_own_protocols.py, line"
        in summary.ended_because
    )


def test_a_protocol_that_never_steps_ends():
    def live(agent):
        while True:
            agent.theta = agent.theta - 0.1 * (yield agent.compute())

    summary = sw.run(
        talk(live, {"until": None, "steps": 5, "agents.count": 1, "record.events": "off"})
    ).summary
    assert summary.status == "stalled" and "nobody has called agent.step()" in summary.ended_because


def test_a_sleep_that_is_never_yielded_is_told():
    def live(agent):
        agent.sleep(3)
        yield from stepping(agent)

    assert "never yielded" in sw.run(talk(live)).summary.warnings[0]


def divides(agent):
    yield 1 / 0


def spins(agent):
    while True:
        yield agent.sleep(0)


def polls(agent):
    yield agent.sleep(0)
    while not agent.received():
        pass


def strays(agent):
    yield agent.send(agent.index, None)


def writes(agent):
    yield agent.sleep(0)
    agent.theta -= 1


def forgets(agent):
    yield agent.step(agent.compute())


def misshapes(agent):
    yield agent.step([1, 2])


def yields_a_number(agent):
    yield 3


def yields_a_generator(agent):
    yield idle(agent)


def sends_words(agent):
    yield agent.send(agent.receivers, "hello")


def misspells(agent):
    agent.thetas = yield agent.sleep(0)


def computes_twice(agent):
    yield agent.compute() & agent.compute()


def floods(agent):
    while True:
        agent.send(agent.receivers, np.zeros(2_000_000), "unread")
        yield agent.sleep(0.01)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (divides, "ZeroDivisionError"),
        (spins, "hardly any time passed"),
        (polls, "hardly any time passed"),
        (strays, "1 is not one of its receivers, which are 0, 2"),
        (writes, r"Assign a new one, as in agent.theta = agent.theta - x"),
        (forgets, r"Is a `yield` missing\?"),
        (misshapes, r"shape \(1,\)"),
        (yields_a_number, "it yielded 3"),
        (yields_a_generator, "yield from"),
        (sends_words, "Words belong in the tag"),
        (misspells, "thetas"),
        (computes_twice, "one batch at a time"),
        (floods, "lie in the inbox of agent 0, some with the tag 'unread'"),
    ],
)
def test_a_mistake_names_the_agent_and_the_line_and_leaves_a_whole_run(mistake, words, tmp_path, monkeypatch):
    def live(agent):
        agent.step((yield agent.compute()))
        yield from mistake(agent) if agent.index == 1 else idle(agent)

    monkeypatch.setattr("swaynet.engine.schedulers.protocols.post.MAX_BYTES_UNDER_WAY", 10**8)
    with pytest.raises(sw.UserCodeError, match=words) as caught:
        sw.run(talk(live, {"record.events": "faults" if mistake is spins else "all"}), tmp_path / "run")
    first = mistake.__code__.co_firstlineno
    assert any(f"(test_own_protocols.py, line {first + below})" in str(caught.value) for below in (1, 2, 3))
    assert str(caught.value).startswith("Own failed for agent 1 at time 1") and "\n" not in str(caught.value)
    stored = sw.open_run(tmp_path / "run")
    assert stored.summary.status == "interrupted" and stored.summary.updates >= 2 and len(stored.agents) == 3


def test_a_protocol_needs_a_life_that_yields_and_a_server_cannot_compute():
    with pytest.raises(sw.InputError, match="has no live"):
        sw.run(small({"agents.algorithm": type("Empty", (sw.Protocol,), {})()}))
    with pytest.raises(sw.UserCodeError, match="has no `yield`"):
        sw.run(talk(lambda agent: None))
    with pytest.raises(sw.UserCodeError, match=r"agent server .*no population"):
        sw.run(talk(stepping, has_server=True))


def test_a_decision_that_runs_away_ends_the_run():
    def live(agent):
        yield agent.sleep(1)
        agent.theta = np.inf if agent.is_server else 0
        yield from idle(agent)

    assert sw.run(talk(live, has_server=True)).summary.status == "diverged"
    assert sw.run(talk(stepping, {"agents.step_size": 100})).summary.status == "diverged"


@pytest.mark.parametrize("delay", [0, 0.1, 1, 1.5])
@pytest.mark.parametrize(
    "rival",
    [
        lambda agent: agent.compute(),
        lambda agent: agent.env.timeout(1),
        lambda agent: agent.sleep(1) & agent.sleep(0.5),
    ],
)
def test_no_message_is_lost_in_a_race(rival, delay):
    seen = []

    def live(agent):
        for number in range(5 * (agent.index == 0)):
            agent.send(1, None, tag=number)
            yield agent.sleep(2)
        while agent.index == 1:
            news = agent.receive()
            if news in (ended := (yield rival(agent) | news)):
                seen.append(ended[news].tag)

    sw.run(talk(live, {"network.delay": delay}))
    assert seen == [0, 1, 2, 3, 4]


def test_a_run_tells_of_what_its_protocol_never_touched():
    def live(agent):
        while agent.is_server:
            yield agent.receive()
        while True:
            gradient = yield agent.compute()
            if agent.index:
                agent.step(gradient)
            agent.send(agent.server, agent.theta)

    told = " ".join(sw.run(talk(live, has_server=True)).summary.warnings)
    assert "No step was made by agent 0." in told and "never assigned the server's theta" in told


def test_a_stall_names_the_tags_that_nobody_takes():
    def live(agent):
        agent.send(agent.receivers, None, tag="up")
        yield agent.receive(tag="down")

    assert "holds others with the tag up" in sw.run(talk(live)).summary.ended_because
