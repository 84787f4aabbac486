"""How often `explain` and `check` are right, and what they cost. Each figure is printed beside its target.

python benchmarks/diagnosis.py [causes] [forecasts] [speed] [large] [--count N] [--spambase FILE]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time

from troubles import judge_explain, judge_forecast, planted

import swaynet as sw

SLOW = {"network.links": None, "agents.compute_time": [1, 1, 1, 3, 3, 3]}
VARIATIONS = {
    "as it is": {},
    "slow agents": SLOW,
    "slow agents, nearly unstable": SLOW
    | {
        "network.topology": "complete",
        "agents.step_size.a0": 100,
        "population.sensitivity": [0.5] * 3 + [1.4] * 3,
    },
    "bursts and delays": {
        "network.dropout": {"mean_up": 40, "mean_down": 10},
        "network.delay": {"kind": "exponential", "mean": 2},
    },
}


def causes(options):
    judged = []
    for seed in range(options.first, options.first + options.count):
        judged.append(one := judge_explain(seed, wide=True))
        if one["right"] is False or one["alarm"] or one["missed"] or any(one["worse"]):
            print(f"miss: seed {seed}, planted {one['keys']}:\n{one['found']}\n", flush=True)
    right, alarms, missed = (
        [one[name] for one in judged if one[name] is not None] for name in ("right", "alarm", "missed")
    )
    worse = [verdict for one in judged for verdict in one["worse"]]
    print(f"first cause is a planted one: {sum(right)} of {len(right)} that matter (at least 95%)")
    print(f"alarms: {sum(alarms)} of {len(alarms)} harmless (none)")
    print(f"called healthy: {sum(missed)} of {len(missed)} that miss their goal or end cut off (none)")
    print(f"remedies that make their run worse: {sum(worse)} of {len(worse)} (none)")


def forecasts(options):
    for name, changes in VARIATIONS.items():
        found = judge_forecast(
            sw.load("lopsided-loss").set(changes), long=25 if "unstable" not in name else 500
        )
        print(f"lopsided-loss, {name}: {found['end']:.2%} at the end (5%), {found['limit']:.2%} limit (3%)")
    judged, refused = [], 0
    for seed in range(options.count):
        _, _, troubled, keys = planted(seed)
        passing = [key for key in keys if troubled.get(f"{key}.until") and not troubled.get(f"{key}.every")]
        if keys and not passing:
            found = judge_forecast(troubled, long=100)
            refused += found is None
            if found and found["sensitivity"] < 0.9:
                judged.append(found)
                if (found["end"] or 0) > 0.05 or found["limit"] > 0.03:
                    print(f"  miss: seed {seed}, planted {keys}: {found}")
    for name, target in (("end", 0.05), ("limit", 0.03)):
        misses = [found[name] for found in judged if found[name] is not None]
        within = sum(miss <= target for miss in misses)
        print(
            f"lasting troubles, {name}: {within} of {len(misses)} within {target:.0%}, "
            f"the worst {max(misses):.1%}"
        )
    only_limits = sum(found["end"] is None for found in judged)
    print(f"lasting troubles with a reason in place of a forecast: {refused}, and of its end: {only_limits}")


def command(*arguments):
    """Seconds, MiB and processor seconds of one command in a process of its own, start-up included."""
    watcher = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "-m", "swaynet.cli", *sys.argv[1:]], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([time.perf_counter() - started, peak, used.ru_utime + used.ru_stime]))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", watcher, *map(str, arguments)]))


def speed(options):
    from swaynet.scenarios.presets import preset_names

    for preset in preset_names():
        changes = ["--set", f"population.file={options.spambase}"] if preset == "spam" else []
        if changes and not options.spambase:
            continue
        with tempfile.TemporaryDirectory() as folder:
            command("run", preset, *changes, "--engine", "compiled", "--out", folder)
            explain, check = (
                min(command(*arguments) for _ in range(2))  # the first may have to compile
                for arguments in (("explain", folder), ("check", preset, *changes))
            )
        print(f"{preset}: explain {explain[0]:.1f} s (under 5), check {check[0]:.1f} s (under 3)", end="; ")
        print(f"of processor time, {explain[2]:.1f} and {check[2]:.1f} s")


def large(options):
    crash = '[{kind = "crash", agents = [20, 21, 22, 23, 24], at = 200000, until = 390000}]'
    with tempfile.TemporaryDirectory() as folder:
        changes = ["--set", "steps=400000", "--set", "network.loss=0.05", "--set", f"faults={crash}"]
        command("run", "ring", *changes, "--engine", "compiled", "--out", folder)
        unbudgeted, (seconds, mib, _) = (
            command("explain", folder, "--budget", 0)[0],
            command("explain", folder),
        )
    print(f"explain, 50,000,000 events: {seconds:.1f} s (at most 20 over {unbudgeted:.1f} s with no reruns)")
    print(f"explain, 50,000,000 events: {mib:.0f} MiB (at most 2048)")
    for name, changes in (("full log", {}), ("no log", {"record.events": "off"})):
        scenario = sw.load("ring").set({"agents.count": 100_000, "steps": 20, "network.loss": 0.1, **changes})
        with tempfile.TemporaryDirectory() as folder:
            sw.report(sw.run(scenario.set({"agents.count": 3}), engine="compiled"), f"{folder}/first.html")
            started = time.perf_counter()
            sw.run(scenario, f"{folder}/run", engine="compiled")
            ran = time.perf_counter()
            sw.report(f"{folder}/run", f"{folder}/run.html")
            ratio = (time.perf_counter() - ran) / (ran - started)
        print(
            f"report, 100,000 agents, {name}: {ratio:.1f} times its run of {ran - started:.1f} s (at most 3)"
        )


if __name__ == "__main__":
    groups = {group.__name__: group for group in (causes, forecasts, speed, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"some of {', '.join(groups)}; by default all")
    parser.add_argument("--count", type=int, default=300, help="scenarios with planted troubles")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first of them")
    parser.add_argument("--spambase", help="spambase.data, for the preset that needs it")
    given = parser.parse_args()
    for name in given.groups or groups:
        groups[name](given)
