"""Runs that are killed or interrupted at random moments must open, agree with themselves, and be replaceable.

python benchmarks/kills.py [COUNT]
"""

import contextlib
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import swaynet as sw
from swaynet.engine.control import session

SCENARIO = sw.load("dropouts").set({"steps": 1e9, "network.delay": {"kind": "exponential", "mean": 0.5}})
BLOWS = {
    "kill": [signal.SIGKILL],
    "Ctrl-C": [signal.SIGINT],
    "SIGTERM": [signal.SIGTERM],
    "two Ctrl-C": [signal.SIGINT] * 2,
    "four Ctrl-C": [signal.SIGINT] * 4,
    "Ctrl-C, then kill": [signal.SIGINT, signal.SIGKILL],
}


def victim(folder, engine, changes, ready):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sw.run(SCENARIO.set({"steps": 2}), engine=engine)
    session.FLUSH_SECONDS = 0.1  # so that many blows fall while files are written
    try:
        ready.send(None)
        sw.run(SCENARIO.set(changes), folder, engine=engine, force=True)
    finally:
        os._exit(0)


def trial(seed, folder):
    """What a reader finds after one blow. The folder may hold an earlier run, which is being replaced."""
    rng, context = random.Random(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["swaynet.engine.running", "structlog"])
    blow, engine = list(BLOWS)[seed % len(BLOWS)], rng.choice(["simpy", "compiled"])
    listening, ready = context.Pipe(duplex=False)
    changes = {"seed": seed, "steps": rng.choice([300, 1e9, 1e9])}
    process = context.Process(target=victim, args=(folder, engine, changes, ready))
    process.start()
    ready.close()
    listening.recv()
    time.sleep(rng.uniform(0, rng.choice([0.06, 0.5])))
    for number in BLOWS[blow]:
        if process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)
        time.sleep(rng.uniform(0, 0.03))
    process.join(60)
    assert process.exitcode is not None, "it did not stop"
    return blow, judged(folder, seed)


def judged(folder, seed):
    if not Path(folder, "summary.json").exists():
        return "not begun"
    run = sw.open_run(folder)
    summary, log = run.summary, run.events.select("tick", "event").collect()
    counts = Counter(dict(log["event"].value_counts().rows()))
    assert log["tick"].is_sorted() and len(run.agents) == len(summary.agents)
    if summary.status == "incomplete":
        assert counts["update"] >= summary.updates
    else:
        assert (
            counts["update"] == summary.updates == run.metrics["updates"][-1] == run.agents["updates"].sum()
        )
        assert counts["send"] == summary.messages.sent == run.links["sent"].sum()
        assert (counts["deliver"], counts["drop"]) == (summary.messages.delivered, summary.messages.dropped)
    assert sw.replay(run, engine="compiled").agrees
    return summary.status if summary.seed == seed else "the old run"


def campaign(seeds):
    found = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            found[trial(seed, folder)] += 1
        sw.run(SCENARIO.set({"steps": 2, "record.events": "off"}), folder, engine="compiled", force=True)
        assert not Path(folder, "events").exists(), "a killed run left parts that its record does not list"
    return found


if __name__ == "__main__":
    outcomes = campaign(range(int(sys.argv[1]) if sys.argv[1:] else 200))
    for (blow, status), count in sorted(outcomes.items()):
        print(f"{blow:<20}{status:<14}{count:>4}")
    print(f"All {outcomes.total()} agree with themselves and with their replay (target: all).")
