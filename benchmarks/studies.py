"""What a sweep spends on each tiny run, beside the last release, and the time to rank a backbone's edges.

python benchmarks/studies.py [Geant2012.gml]

The two sides take turns, so that both meet the same machine.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from release import RELEASE, ROOT, environment, unpack

ROUNDS = 5
# Whole calls into a folder. The workers and the compiled code stay from one call to the next.
SWEEPER = """
import sys, tempfile, time
import swaynet as sw
scenario, vary = sw.load("ring").set({"steps": 20}), {"network.loss": [0, 0.1, 0.2, 0.3]}
for line in sys.stdin:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        done = sw.sweep(scenario, vary, 100, folder, workers=int(line))
        print(len(done.results) / (time.perf_counter() - started), flush=True)
"""


def tiny_runs(sides):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-P", "-c", SWEEPER]
    sweepers = [subprocess.Popen(command, env=environment(side), **pipes) for side in sides]

    def rate(sweeper, workers):
        print(workers, file=sweeper.stdin)
        return float(sweeper.stdout.readline())

    for workers in (1, 2):
        rounds = [[rate(sweeper, workers) for sweeper in sweepers] for _ in range(ROUNDS + 1)][1:]
        now, then = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(one / other for one, other in rounds)
        print(
            f"400 runs of 20 steps, workers={workers}: {now:.0f} a second, against {then:.0f} for {RELEASE}: "
            f"{ratio:.2f} times (target: 1.5)"
        )
    for sweeper in sweepers:
        sweeper.communicate()


def backbone(graph, folder):
    command = [sys.executable, "-m", "swaynet.cli", "weakest", "ring", "--seeds", "5", "--out", folder]
    changes = ["--set", "steps=2000", "--set", f"network.topology.file={graph}"]
    started = time.perf_counter()
    subprocess.run([*command, *changes], env=environment(ROOT), capture_output=True, check=True)
    print(f"weakest, 5 seeds of 2,000 steps: {time.perf_counter() - started:.1f} s (target: under 30)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tiny_runs([ROOT, unpack(RELEASE, Path(scratch))])
        if sys.argv[1:]:
            backbone(Path(sys.argv[1]).absolute(), Path(scratch, "weakest"))
        else:
            print("weakest is skipped without the path of Geant2012.gml")
