"""The cost of keeping records, against its targets. Exit status 1 if one is missed.

python benchmarks/records.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from release import RELEASE, ROOT, environment, unpack
from run import OFF, measure, row, speed

import swaynet as sw

LOGISTIC = """
import time, swaynet as sw
scenario = sw.load("leaf").set({"steps": 1, "record.events": "off"})
sw.run(scenario, engine="compiled")
started = time.perf_counter()
for _ in range(5):
    sw.run(scenario, engine="compiled")
print(time.perf_counter() - started)
"""
LOGGED = """
import sys, tempfile, time, swaynet as sw
for line in sys.stdin:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        sw.run("ring", folder, engine="compiled")
        print(time.perf_counter() - started, flush=True)
"""


def logged_speed_against_release():
    """The two sides take turns, so that both meet the same machine."""

    def seconds(worker):
        print(file=worker.stdin)
        return float(worker.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with tempfile.TemporaryDirectory() as scratch:
        command, sides = [sys.executable, "-P", "-c", LOGGED], (unpack(RELEASE, Path(scratch)), ROOT)
        workers = [subprocess.Popen(command, env=environment(side), **pipes) for side in sides]
        _, *rounds = ([seconds(worker) for worker in workers] for _ in range(31))
        for worker in workers:
            worker.communicate()
    return statistics.median(old / new for old, new in rounds)


def cost_of_blas_threads():
    """A logistic run that is nearly all stable point, on busy cores: with many threads, against one."""
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        many, one = (
            float(
                subprocess.check_output(
                    [sys.executable, "-c", LOGISTIC], env=os.environ | {"OPENBLAS_NUM_THREADS": str(count)}
                )
            )
            for count in (os.cpu_count(), 1)
        )
    finally:
        for process in busy:
            process.kill()
    return many / one


def scripted_seconds(waits):
    sim = sw.Simulation(sw.load("ring").set(OFF | {"steps": 2000}))

    def script():
        for _ in range(waits):
            yield sim.on("update", agent=3)

    sim.env.process(script())
    started = time.process_time()
    sim.run()
    return time.process_time() - started


def cost_of_waiting(waits):
    return statistics.median(scripted_seconds(waits) / scripted_seconds(0) for _ in range(7))


def figures():
    yield row(f"ring, full log, against {RELEASE}", logged_speed_against_release(), "× speed", least=0.95)
    for count in (20_000, 100_000):
        changes = {"steps": 3, "agents.count": count, "network.topology": "star"}
        for engine in ("simpy", "compiled"):
            found = measure("run", preset="ring", changes=changes, engine=engine)
            yield row(f"{engine}: a star of {count:,}, full log", found["mib"], "MiB", most=1024)
    yield speed("ring, full log, one core", "ring", {}, "compiled", 3)
    found = measure("run", preset="ring", changes={}, engine="compiled", against_floor=True)
    yield row("compiled: ring, full log, all cores", found["ratio"], "× floor", 3)
    with tempfile.TemporaryDirectory() as folder:
        wide = {"steps": 3, "agents.count": 40, "population.dimension": 100_000, "record.events": "off"}
        measure("run", preset="ring", changes=wide, engine="compiled", out=folder)
        size = Path(folder, "summary.json").stat().st_size / 1e6
    yield row("summary.json of 40 agents in 100,000 dimensions", size, "MB", most=5)
    yield row("a logistic stable point: BLAS threads against one", cost_of_blas_threads(), "×", most=1.5)
    yield row("a script that has ceased to wait, against none", cost_of_waiting(1), "×", most=1.1)
    yield row("a script that always waits, against none", cost_of_waiting(2000), "×")


if __name__ == "__main__":
    sys.exit(0 if all(list(figures())) else 1)
