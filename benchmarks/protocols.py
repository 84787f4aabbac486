"""Measures protocols: FedAvg against a plain loop and other tools, tiny messages against SimPy, and memory.

python benchmarks/protocols.py [fedavg] [rivals] [messages] [memory] [--rivals PYTHON]

All but `messages` need Fashion-MNIST. `--rivals` is a Python with Flower, pfl or FLGo.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time

import plain_fedavg as plain
import simpy
from run import row

import swaynet as sw

DESIGN = 0.849  # a plain NumPy loop's test accuracy: 0.848 to 0.850 over three seeds
AGENTS, STEPS, DELAY = 25, 2000, 0.1
ONE_THREAD = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def swaynet(training, test, seed, rounds):
    population = {"kind": "classifier", "data": training, "test_data": test, "scale": 1 / 255, "ridge": 0}
    keys = {"kind": "fedavg", "clients": plain.CHOSEN, "local_steps": plain.LOCAL_STEPS, "rounds": rounds}
    scenario = {
        "seed": seed,
        "population": population | {"hidden": plain.WIDTHS[1:-1]},
        "agents": {
            "count": plain.CLIENTS,
            "batch": plain.BATCH,
            "step_size": plain.STEP_SIZE,
            "algorithm": keys,
        },
        "record": {"events": "off", "per_decade": 1},
    }
    return sw.run(scenario, threads=1).summary.test_accuracy


def in_a_process(python, script, *arguments):
    command = [python, script, *map(str, arguments)]
    env = ONE_THREAD if python == sys.executable else ONE_THREAD | {"PYTHONPATH": ""}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return json.loads(done.stdout.splitlines()[-1]) if done.returncode == 0 else None


def timed(name, seed, python=sys.executable):
    return in_a_process(python, __file__ if name == "swaynet" else plain.__file__, name, seed, plain.ROUNDS)


def fedavg(options):
    names = "swaynet", "loop", "folded_loop"
    ours, loop, folded = zip(*([timed(name, seed) for name in names] for seed in range(3)), strict=True)
    accuracies = [one["accuracy"] for one in ours]
    off = max(abs(accuracy - DESIGN) for accuracy in accuracies)
    yield row(
        "FedAvg: accuracy's distance from 0.849",
        off,
        "",
        most=0.01,
        note=f"{[round(one, 4) for one in accuracies]}",
    )
    for name, others, most in (("a plain loop", loop, 1.15), ("a loop that keeps no gradient", folded, None)):
        ratio = statistics.median(
            one["seconds"] / other["seconds"] for one, other in zip(ours, others, strict=True)
        )
        note = " and ".join(
            f"{statistics.median(one['seconds'] for one in some):.1f} s" for some in (ours, others)
        )
        yield row(f"FedAvg: time against {name}", ratio, "×", most=most, note=note)


def rivals(options):
    ours = timed("swaynet", 0)["seconds"]
    for name in ("flower", "pfl", "flgo"):
        if theirs := timed(name, 0, options.rivals):
            note = f"{ours:.1f} and {theirs['seconds']:.1f} s; its accuracy is {theirs['accuracy']:.3f}"
            yield row(f"FedAvg: time against {name}", ours / theirs["seconds"], "×", most=1, note=note)
        else:
            print(f"{name}: skipped, since it does not run in {options.rivals}")


class Exchange(sw.Protocol):
    def live(self, agent):
        neighbours = agent.receivers
        while True:
            agent.step((yield agent.compute()))
            agent.send(neighbours, agent.theta)
            for _ in neighbours:
                yield agent.receive()


def bare_simpy():
    """The same waits and messages, with no gradient, no copy, no link and no count."""
    env = simpy.Environment()
    inboxes = [simpy.Store(env) for _ in range(AGENTS)]

    def live(agent):
        arrivals = [inboxes[(agent + side) % AGENTS].put for side in (-1, 1)]
        for _ in range(STEPS):
            yield env.timeout(1)
            for arrive in arrivals:
                env.timeout(DELAY).callbacks.append(arrive)
            for _ in arrivals:
                yield inboxes[agent].get()

    for agent in range(AGENTS):
        env.process(live(agent))
    env.run()


def seconds_of(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def messages(options):
    keys = {"steps": STEPS, "agents.count": AGENTS, "network.delay": DELAY, "agents.algorithm": Exchange()}
    for events, least in (("off", 0.25), ("all", None)):
        scenario = sw.load("ring").set(keys | {"record.events": events})
        sw.run(scenario.set({"steps": 2}))
        pairs = [(seconds_of(bare_simpy), seconds_of(sw.run, scenario)) for _ in range(7)]
        note = f"{2 * AGENTS * STEPS / statistics.median(ours for _, ours in pairs):,.0f} messages/s"
        speed = statistics.median(bare / ours for bare, ours in pairs)
        yield row(f"tiny messages against bare SimPy, log {events}", speed, "×", least, note=note)


def crowd():
    """All 1,000 clients take part in each round, and send their changes at one instant."""
    keys = {"population.hidden": plain.WIDTHS[1:-1], "agents.count": 1000, "population.partition": "even"}
    keys |= {"network.loss": 0, "steps": 6, "agents.algorithm": {"kind": "fedavg", "local_steps": 2}}
    with tempfile.TemporaryDirectory() as scratch:
        sw.run(sw.load("fashion").set(keys), scratch)
    unit = 1 if sys.platform == "darwin" else 1024
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20)


def memory(options):
    mib = in_a_process(sys.executable, __file__, "crowd")
    yield row("FedAvg: 1,000 clients, 199,210 parameters", mib / 1024, "GiB", most=2)


if __name__ == "__main__":
    if sys.argv[1:2] == ["swaynet"]:
        sys.exit(plain.main(swaynet))
    if sys.argv[1:] == ["crowd"]:
        sys.exit(crowd())
    groups = {group.__name__: group for group in (fedavg, rivals, messages, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(groups))
    parser.add_argument("--rivals", default=sys.executable)
    options = parser.parse_args()
    met = [result for name in options.groups for result in groups[name](options)]
    sys.exit(0 if all(met) else 1)
