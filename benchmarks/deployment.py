"""How near a twin comes to a real program, and what a long log costs. Exit status 1 if a target is missed.

python benchmarks/deployment.py [twins] [long]

Run it on a quiet machine: the program in examples/gossip.py goes by the wall clock.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from run import row

import swaynet as sw
from swaynet.fitting.twins import figures_of

PROGRAM = Path(__file__).parents[1] / "examples/gossip.py"
RUNS, AT_ONCE, SECONDS = 9, 3, 8
FEW_TIMEOUTS = 20  # fewer are judged as if they were so many, since one stall of the machine makes several
LEARNING = {
    "population": {"mean": [4, 6, 8, 12, 14, 16], "variance": 1, "sensitivity": 0.5},
    "agents": {"initial": 0, "step_size": 0.05},
}
# Each is the program's flags, and the same as a scenario's keys.
MODES = {"async": ([], {}), "sync": (["--sync"], {"agents.mode": "sync", "agents.timeout": 0.04})}
REMEDIES = {
    "async": (["--reuse"], {"agents.on_missing": "reuse"}),
    "sync": (["--reuse", "--timeout=0.02"], {"agents.on_missing": "reuse", "agents.timeout": 0.02}),
}
TROUBLES = {"calm": [], "lopsided loss": ["--loss=0.5"], "outage": ["--outage", "4", "7"]}
IMPORTING = """
import json, re, sys, time
import swaynet as sw
started = time.perf_counter()
sw.import_log(sys.argv[1], sys.argv[2])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps([time.perf_counter() - started, int(peak[1]) / 2**10]))
"""


def real_runs(flags):
    def one(seed):
        with tempfile.TemporaryDirectory() as folder:
            given = [*flags, f"--seconds={SECONDS}", f"--seed={seed}", f"--out={folder}"]
            subprocess.run([sys.executable, PROGRAM, *given], check=True, capture_output=True)
            return {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    with ThreadPoolExecutor(AT_ONCE) as pool:
        logs = list(pool.map(one, range(RUNS)))
    for files in logs:  # only now, so as not to disturb the programs
        with tempfile.TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).write_bytes(data)
            yield sw.import_log(folder)


def compared(name, twin, runs):
    real, predicted = (
        pl.DataFrame(map(figures_of, some))
        for some in (runs, [sw.run(twin.set({"seed": seed}), engine="compiled") for seed in range(20)])
    )
    for figure, most in (("updates", 5), ("timeouts", 15)):
        one, other = (table[figure].fill_null(0).mean() for table in (real, predicted))
        off = 100 * abs(other - one) / max(one, FEW_TIMEOUTS)
        yield row(f"{name}: {figure}", off, "% off", most=most, note=f"real {one:.1f}, twin {other:.1f}")
    means, mean = real["mean decision"], predicted["mean decision"].mean()
    spread = f"real {means.min():.2f} to {means.max():.2f}, twin {mean:.2f}"
    yield row(f"{name}: mean decision", mean, "", means.min(), means.max(), note=spread)


def twins():
    """Each twin is fitted to one real run. It is held against the others, and against those of a remedy."""
    for mode, (flags, keys) in MODES.items():
        for trouble, troubling in TROUBLES.items():
            first, *others = real_runs([*flags, *troubling])
            twin = sw.fit(first, scenario=sw.load(LEARNING).set(keys)).twin
            yield from compared(f"{mode}, {trouble}", twin, others)
            remedy, changes = REMEDIES[mode]
            remedied = list(real_runs([*flags, *troubling, *remedy]))
            yield from compared(f"{mode}, {trouble}, remedy", twin.set(changes), remedied)


def write_log(folder, lines, nodes=10, rounds_at_once=20_000):
    """Writes JSON lines for each node of a ring: in each round two sendings, two deliveries and an update."""
    rng, rounds = np.random.default_rng(0), lines // nodes // 5
    for node in range(nodes):
        with Path(folder, f"n{node}.jsonl").open("wb") as file:
            for first in range(0, rounds, rounds_at_once):
                version = np.arange(first, min(first + rounds_at_once, rounds))
                start, peers = 1.8e9 + version / 10, [f"n{(node + step) % nodes}" for step in (-1, 1)]
                made = {"version": version + 1, "theta": rng.normal(size=len(version)), "waited": 0.0}
                kinds = [
                    *({"timestamp": start, "event": "send", "receiver": peer} for peer in peers),
                    *(
                        {"timestamp": start + rng.uniform(0.01, 0.05, len(start)), "event": "deliver"}
                        | {"sender": peer}
                        for peer in peers
                    ),
                    {"timestamp": start + 0.09, "event": "update", **made},
                ]
                frames = [pl.DataFrame({"node": f"n{node}", "version": version} | kind) for kind in kinds]
                pl.concat(frames, how="diagonal").sort("timestamp").write_ndjson(file)


def importing(lines):
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as out:
        write_log(logs, lines)
        return json.loads(subprocess.check_output([sys.executable, "-c", IMPORTING, logs, out]))


def long():
    (short, _), (seconds, mib) = map(importing, (1_000_000, 10_000_000))
    yield row("importing 10,000,000 lines", mib, "MiB", most=1024, note=f"{seconds:.0f} s")
    yield row("its time", seconds / short, "× a tenth", most=12, note=f"{short:.1f} s for the tenth")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["twins", "long"])
    parts = {"twins": twins, "long": long}
    results = [met for name in parser.parse_args().parts for met in parts[name]()]
    sys.exit(not all(results))
