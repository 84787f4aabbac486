"""What `why` and the player cost, and the README's picture of it. Figures are printed beside their targets.

python benchmarks/watching.py [large] [picture]
"""

import sys
import tempfile
import time
from pathlib import Path

from diagnosis import command

import swaynet as sw

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from browser import browser  # noqa: E402

ONE_FRAME = """{ const started = performance.now();
  for (let k = 0; k < 100; k++) { slider.value = k; slider.oninput(); document.body.getBoundingClientRect(); }
  (performance.now() - started) / 100 }"""


def large():
    changes = {"agents.count": 200, "steps": 50_000, "agents.mode": "sync", "agents.timeout": 30}
    drop = {"kind": "degrade", "sender": 9, "receiver": 10, "loss": 1.0, "at": 40_000, "until": 40_000.5}
    with tempfile.TemporaryDirectory() as folder, browser() as page:
        run = sw.run(sw.load("ring").set(changes | {"faults": [drop]}), f"{folder}/run", engine="compiled")
        assert sw.why(run, 14, 40_020).root.kind == "drop"
        seconds, _, busy = command("why", run.path, "--agent", 14, "--at", 40_020)
        print(f"why, 50,000,000 events: {seconds:.1f} s, {busy:.1f} s of processor time (under 3)")
        seconds, mib, _ = command("report", run.path, "--out", path := Path(folder, "page.html"))
        print(f"its report: {seconds:.0f} s (under 60), {mib:.0f} MiB (under 2048)")
        text = path.read_text(encoding="utf-8")
        assert all(table in text for table in ("Agents.", "the most drops", "The smallest B", "How old"))
        started = time.perf_counter()
        page.open(path)
        seconds, megabytes = time.perf_counter() - started, path.stat().st_size / 1e6
        print(f"the page: {megabytes:.1f} MB (at most 5), ready in {seconds:.1f} s (within 2)")
        print(f"a frame of 200 agents takes {page.value(ONE_FRAME):.0f} ms (under 40)")


def picture():
    faults = [
        {"kind": "cut", "edges": [[5, 6], [9, 10]], "at": 60, "until": 110},
        {"kind": "crash", "agents": 3, "at": 80, "until": 130},
    ]
    scenario = sw.load("ring").set(
        {
            "steps": None,
            "until": 400,
            "population": {"mean": [float(4 + agent) for agent in range(16)], "sensitivity": 0.5},
            "agents": {"count": 16, "step_size": {"a0": 10, "a1": 60}, "max_staleness": 2, "timeout": 3},
            "network.topology": {"kind": "grid", "rows": 4},
            "network.links": [{"receiver": [12, 13], "loss": 0.5}],
            "faults": faults,
        }
    )
    with tempfile.TemporaryDirectory() as folder, browser() as page:
        (path := Path(folder, "page.html")).write_text(sw.player(sw.run(scenario)), encoding="utf-8")
        page.open(path, 1000, place="#at=96&agent=0")
        (ROOT / "docs/player.png").write_bytes(page.picture("#player"))


if __name__ == "__main__":
    for group in (large, picture):
        if group.__name__ in sys.argv[1:] or not sys.argv[1:]:
            group()
