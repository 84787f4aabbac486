"""Sets this checkout beside the last release: speed on both engines, a sweep's tiny runs, and a first run.

python benchmarks/release.py [speed] [sweep] [first] [--spambase FILE] [--only NAME…] [--against COMMIT]

Each side is a process that stays alive, and they take turns, so that both meet the same machine.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from run import LOSSY, OFF, row

RELEASE = "7336f81"
ROOT = Path(__file__).parents[1]
WORKER = """
import json, sys, time
import swaynet as sw
for line in sys.stdin:
    preset, changes, call, options = json.loads(line)
    scenario = sw.load(preset).set(changes)
    started = time.thread_time()
    getattr(sw, call)(scenario, **options)
    print(time.thread_time() - started, flush=True)
"""
SEEDS = 100
CASES = {
    "ring": ("ring", {}),
    "ring, delays and loss": ("ring", LOSSY),
    "ring, sync": ("ring", {"agents.mode": "sync"}),
    "ring, 20 dimensions": ("ring", {"population.dimension": 20}),
    "ring, tracking": ("ring", {"agents.algorithm": "tracking"}),
    "ring, local-steps": ("ring", {"agents.algorithm": {"kind": "local-steps", "every": 4}}),
    "ring, 5 steps": ("ring", {"steps": 5}),
    "ring, 200 steps": ("ring", {"steps": 200}),
    "b-connected": ("b-connected", {}),
    "dropouts": ("dropouts", {}),
    "all-influence": ("all-influence", {}),
}


def unpack(commit, folder):
    archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def environment(checkout, **more):
    return os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "", **more}


@contextlib.contextmanager
def side_by_side(sides):
    """Gives a function that times a job on each side, so many turns after one to warm up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    workers = [
        subprocess.Popen([sys.executable, "-P", "-c", WORKER], env=environment(side), **pipes)
        for side in sides
    ]

    def seconds(worker, job):
        print(json.dumps(job), file=worker.stdin)
        return float(worker.stdout.readline())

    yield lambda job, turns: [[seconds(worker, job) for worker in workers] for _ in range(turns + 1)][1:]
    for worker in workers:
        worker.communicate()


def speed(sides, options):
    cases = CASES | ({"spam": ("spam", {"population.file": options.spambase})} if options.spambase else {})
    with side_by_side(sides) as timed:
        for engine, steps in (("compiled", 60_000), ("simpy", 2000)):
            for name, (preset, changes) in cases.items():
                if options.only and f"{engine}: {name}" not in options.only:
                    continue
                keys = OFF | {"steps": steps // (2 if preset == "spam" else 1)} | changes
                times = timed((preset, keys, "run", {"engine": engine}), 200 if "steps" in changes else 11)
                note = "{:.3f} s then, {:.3f} s now".format(*map(min, zip(*times, strict=True)))
                ratio = statistics.median(old / new for old, new in times)
                yield row(f"{engine}: {name}", ratio, "× speed", least=0.97, note=note)


def sweep(sides, options):
    """In memory. studies.py measures sweeps into a folder."""
    with side_by_side(sides) as timed:
        times = timed(("ring", {"steps": 20}, "sweep", {"seeds": SEEDS, "workers": 1}), 15)
    each = (1000 * min(side) / SEEDS for side in zip(*times, strict=True))
    ratio, note = statistics.median(new / old for old, new in times), "{:.2f} ms then, {:.2f} ms now"
    yield row("a sweep's run of 20 steps", ratio, "× time", most=2 / 3, note=note.format(*each))


def first(sides, options):
    def seconds(side, engine):
        with tempfile.TemporaryDirectory() as scratch:
            command = [
                sys.executable,
                "-m",
                "swaynet.cli",
                "run",
                "ring",
                "--set=steps=5",
                f"--engine={engine}",
            ]
            started = time.perf_counter()
            variables = environment(side, SWAYNET_CACHE=scratch)
            subprocess.run(command, cwd=scratch, env=variables, capture_output=True, check=True)
            return time.perf_counter() - started

    for engine in ("compiled", "simpy"):
        old, new = map(min, zip(*([seconds(side, engine) for side in sides] for _ in range(3)), strict=True))
        yield row(
            f"{engine}: a first run", new / old, "× time", most=1.3, note=f"{old:.1f} s then, {new:.1f} s now"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["speed", "sweep", "first"])
    parser.add_argument("--spambase", help="the path of spambase.data")
    parser.add_argument("--only", nargs="+", help='such as "compiled: ring"')
    parser.add_argument("--against", default=RELEASE, help="the commit to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sides = unpack(options.against, Path(scratch)), ROOT
        met = [result for name in options.groups for result in globals()[name](sides, options)]
    sys.exit(0 if all(met) else 1)
