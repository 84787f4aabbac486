"""One measurement, in a process of its own, so that its peak memory is its own. Prints JSON."""

import json
import os
import resource
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

if "one-core" in sys.argv and hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before any library sizes its thread pool

from floor import floor_rate

import swaynet as sw


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def run(preset, changes, engine, out=None, against_floor=False):
    """Whole calls of `sw.run`, set-up and files included, after a tiny one has loaded the compiled code."""
    if changes.get("agents.algorithm") == "Momentum":
        example = runpy.run_path(str(Path(__file__).parents[1] / "examples/momentum.py"))
        changes["agents.algorithm"] = example["Momentum"](0.5)
    scenario = sw.load(preset).set(changes)
    sw.run(scenario.set({"steps": 2, "agents.count": 3}), engine=engine)
    rates, floors = [], []
    for _ in range(5 if against_floor else 1):
        floors.append(floor_rate() if against_floor else 1.0)
        with tempfile.TemporaryDirectory() as scratch:
            seconds, done = timed(sw.run, scenario, out or scratch, engine=engine)
        rates.append(done.summary.updates / seconds)
    ratio = statistics.median(rate / floor for rate, floor in zip(rates, floors, strict=True))
    return {"rate": statistics.median(rates), "floor": statistics.median(floors), "ratio": ratio}


def set_delays(links):
    """A law of its own for each link."""
    sim = sw.Simulation(sw.load("ring").set({"agents.count": links, "record.events": "off"}))
    sim.network.set_delay(1, 0, {"kind": "exponential", "mean": 1})
    started = time.process_time()
    for agent in range(links):
        sim.network.set_delay(agent, (agent + 1) % links, {"kind": "exponential", "mean": 2 + agent})
    return {"seconds": time.process_time() - started}


def overlaps(count):
    """Faults that all hold at once, on one link each."""
    faults = [
        {
            "kind": "degrade",
            "sender": place % 25,
            "loss": 0.1,
            "at": place / count,
            "until": 2 + place / count,
        }
        for place in range(count)
    ]
    scenario = sw.load("ring").set({"steps": 5, "record.events": "off"})
    sw.run(scenario.set({"faults": faults[:2]}), engine="compiled")
    return {"seconds": timed(sw.run, scenario.set({"faults": faults}), engine="compiled")[0]}


def sweep(workers):
    scenario = sw.load("delays").set({"steps": 60_000})
    with tempfile.TemporaryDirectory() as scratch:
        return {
            "seconds": timed(
                sw.sweep, scenario, {"network.loss": [0, 0.1, 0.2]}, 40, scratch, workers=workers
            )[0]
        }


def explain(folder):
    sw.explain(sw.run(sw.load("ring").set({"steps": 20}), engine="compiled"))
    return {"seconds": timed(sw.explain, folder)[0]}


def check(changes):
    seconds, facts = timed(sw.check, sw.load("ring").set(changes))
    return {"seconds": seconds, "rho": facts.rho, "exact": facts.rho_is_exact}


if __name__ == "__main__":
    kinds = {kind.__name__: kind for kind in (run, set_delays, overlaps, sweep, explain, check)}
    measured = kinds[sys.argv[1]](**json.loads(sys.argv[2]))
    unit = 1 if sys.platform == "darwin" else 1024
    print(json.dumps({**measured, "mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20}))
