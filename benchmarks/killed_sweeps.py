"""Sweeps that are killed or interrupted at random moments must open, and resume to an unbroken one's table.

python benchmarks/killed_sweeps.py [COUNT]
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

from kills import BLOWS

import swaynet as sw
from swaynet.evaluation import sweep_folder

SCENARIO = sw.load("delays").set({"steps": 40, "agents.count": 5, "record.events": "all"})
VARY = {"network.loss": [0, 0.2], "agents.step_size": [0.1, 9]}
SEEDS = 10


def study(folder, seeds=SEEDS, workers=1, **options):
    return sw.sweep(SCENARIO, VARY, seeds, folder, goal="gap<=9000", workers=workers, **options)


def victim(folder, workers, force, share, ready):
    def tell(done):
        if done >= share and not ready.closed:
            ready.send(None)
            ready.close()

    os.setpgid(0, 0)  # Ctrl-C reaches the workers too, as from a terminal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    study(None, 2, workers)
    sweep_folder.FLUSH_SECONDS = 0.02  # so that many kills fall while the results are written
    try:
        tell(0)
        study(folder, workers=workers, force=force, progress=tell)
    finally:
        os._exit(0)


def trial(seed, folder, unbroken):
    """The sweep is a new one, extends a smaller one, or replaces it."""
    rng, context = random.Random(seed), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["swaynet.studies.sweeps", "structlog"])
    blow, start = list(BLOWS)[seed % len(BLOWS)], rng.choice(["new", "new", "extended", "replaced"])
    if start != "new":
        study(folder, 2)
    listening, ready = context.Pipe(duplex=False)
    workers, share = 2 if seed % 5 == 4 else 1, max(rng.uniform(-0.15, 0.7), 0)
    process = context.Process(target=victim, args=(folder, workers, start == "replaced", share, ready))
    process.start()
    ready.close()
    listening.recv()
    time.sleep(rng.uniform(0, rng.choice([0.005, 0.06])))
    for number in BLOWS[blow]:
        if process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        time.sleep(rng.uniform(0, 0.03))
    process.join(60)
    assert process.exitcode is not None, "it did not stop"
    status = judged(folder, unbroken, may_be_half_removed=start == "replaced")
    # Only a sweep that was killed while it removed the one before needs to be told again to replace it.
    resumed = study(folder, force=start == "replaced" and status in ("not begun", "half removed"))
    assert resumed.results.equals(unbroken)
    assert judged(folder, unbroken) == "finished"
    return blow, status


def judged(folder, unbroken, may_be_half_removed=False):
    if not Path(folder, "sweep.json").exists():
        return "not begun"
    try:
        opened = sw.open_sweep(folder)
        runs = [opened.run(name) for name in opened.results["run"]]
    except sw.InputError:
        if may_be_half_removed:
            return "half removed"
        raise
    for run, row in zip(runs, opened.results.iter_rows(named=True), strict=True):
        assert row.items() <= unbroken.filter(run=row["run"]).row(0, named=True).items()
        logged = run.events.filter(event="update").collect().height
        assert row["updates"] == run.summary.updates == run.metrics["updates"][-1] == logged
    return opened.summary.status


def campaign(seeds):
    found = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        unbroken = study(Path(scratch, "unbroken")).results
        for seed in seeds:
            found[trial(seed, Path(scratch, str(seed)), unbroken)] += 1
    return found


if __name__ == "__main__":
    outcomes = campaign(range(int(sys.argv[1]) if sys.argv[1:] else 50))
    for (blow, status), count in sorted(outcomes.items()):
        print(f"{blow:<20}{status:<14}{count:>4}")
    print(f"All {outcomes.total()} agree with themselves, and resume to the unbroken table (target: all).")
