"""What checkpoints cost and save. Each figure is printed beside its target.

python benchmarks/resuming.py [kills] [late] [cost] [branches] [--count N]
"""

import argparse
import multiprocessing
import os
import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

import swaynet as sw
from swaynet.engine.checkpoints import saving, state
from swaynet.engine.control import session
from swaynet.records import writing

ROUGH = sw.load("dropouts").set({"network.delay": {"kind": "exponential", "mean": 0.5}, "network.loss": 0.1})
QUIET = ROUGH.set({"record.events": "off"})
ORDER = ["tick", "event", "agent", "sender", "receiver", "version"]


def timed(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def lasting(seconds):
    """The scenario with as many steps as take about so long."""
    sw.run(QUIET.set({"steps": 2}), engine="compiled")
    trial = timed(sw.run, QUIET.set({"steps": 50_000}), engine="compiled")[0]
    return QUIET.set({"steps": round(50_000 * seconds / trial)})


def victim(scenario, folder, engine, share, within_a_write):
    """Kills itself at that share of the run, or else halfway through the next checkpoint's bytes."""
    put, is_doomed = writing.FolderWriter._put, []

    def put_half(writer, name, data):
        if is_doomed and name.startswith("checkpoints/"):
            (writer.folder / writing._DRAFT).write_bytes(data[: len(data) // 2])
            os.kill(os.getpid(), signal.SIGKILL)
        put(writer, name, data)

    def watch(done):
        if done >= share:
            is_doomed.append(True)
            if not within_a_write:
                os.kill(os.getpid(), signal.SIGKILL)

    writing.FolderWriter._put = put_half
    session.FLUSH_SECONDS = 0.02 if scenario.get("record.checkpoint") else session.FLUSH_SECONDS
    sw.run(scenario, folder, engine=engine, progress=watch)


def killed(*arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["swaynet.engine.running", "structlog"])
    process = context.Process(target=victim, args=arguments)
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


def kills(options):
    found = Counter()
    for seed in range(options.count):
        rng, notes = random.Random(seed), []
        first, second, within = (
            rng.choice(["simpy", "compiled"]),
            rng.choice(["simpy", "compiled"]),
            seed % 3 == 0,
        )
        scenario = ROUGH.set({"seed": seed, "steps": 300, "record.checkpoint": rng.choice([1e-6, 0.01])})
        with tempfile.TemporaryDirectory() as folder:
            found["killed"] += (was_killed := killed(scenario, folder, first, rng.uniform(0, 0.8), within))
            new, whole = (
                sw.resume(folder, engine=second, on_note=notes.append),
                sw.run(scenario, engine=second),
            )
        logs = [run.events.sort(ORDER).collect() for run in (new, whole)]
        found["equal"] += (
            new.summary == whole.summary and new.metrics.equals(whole.metrics) and logs[0].equals(logs[1])
        )
        found["within a checkpoint's write"] += within and was_killed
        found["from a checkpoint"] += "from the checkpoint" in notes[-1]
    print(f"of {options.count} runs: {dict(found)} (all equal)")


def late(_):
    scenario = lasting(30)
    with tempfile.TemporaryDirectory() as folder:
        whole, expected = timed(sw.run, scenario, f"{folder}/whole", engine="compiled")
        assert killed(scenario, f"{folder}/killed", "compiled", 0.9, False)
        seconds, new = timed(sw.resume, f"{folder}/killed", out=f"{folder}/new")
        assert new.summary == expected.summary
    print(
        f"killed at nine tenths of {whole:.0f} s: it resumes in {seconds / whole:.2f} of that (at most 0.25)"
    )


def cost(_):
    """The seconds inside the checkpointer are counted, since two whole runs differ by more than 2%."""
    call, spent, sizes = saving.Checkpointer.__call__, [], []

    def counted(checkpointer, run, is_stopping):
        spent.append(timed(call, checkpointer, run, is_stopping)[0])
        sizes[:] = [state.size_of(run)] if spent[-1] > 1e-3 else sizes

    saving.Checkpointer.__call__ = counted
    scenarios = {
        "dropouts, no log": lasting(10),
        "100,000 agents": sw.load("ring").set(
            {"agents.count": 100_000, "steps": 1500, "record.events": "off"}
        ),
        "fashion": sw.load("fashion").set({"steps": 3000}),
    }
    for name, scenario in scenarios.items():
        with tempfile.TemporaryDirectory() as folder:
            spent.clear()
            seconds = timed(sw.run, scenario, folder, engine="compiled")[0]
            files = [path.stat().st_size for path in Path(folder).glob("checkpoints/*")]
        size = (
            f"{max(files):,} bytes for {sizes[0]:,}, {max(files) / sizes[0]:.2f} (at most 1.2)"
            if files
            else "none"
        )
        print(f"{name}: {sum(spent) / seconds:.2%} of {seconds:.0f} s (at most 2%); checkpoint: {size}")
    with tempfile.TemporaryDirectory() as folder:
        spent.clear()
        seconds = timed(sw.sweep, QUIET.set({"steps": 10}), seeds=500, out=folder, workers=1)[0]
    print(f"tiny runs of a sweep: {sum(spent) / seconds:.2%} of their time (nothing)")
    saving.Checkpointer.__call__ = call


def branches(_):
    scenario, vary = lasting(2), {"network.loss": [place / 40 for place in range(20)]}
    stored = sw.run(scenario, engine="compiled")
    whole = timed(sw.sweep, scenario, vary, workers=1)[0]
    seconds = timed(sw.sweep, vary=vary, start=stored, at=0.9 * stored.summary.time, workers=1)[0]
    print(f"twenty late branches, with no checkpoint: {seconds / whole:.2f} of twenty runs (at most 0.2)")


if __name__ == "__main__":
    groups = {group.__name__: group for group in (kills, late, cost, branches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"some of {', '.join(groups)}; by default all")
    parser.add_argument("--count", type=int, default=100, help="runs to kill")
    given = parser.parse_args()
    for name in given.groups or groups:
        groups[name](given)
