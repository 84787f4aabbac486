"""The cost of keeping records, against its targets. Exit status 1 if one is missed.

python benchmarks/records.py
"""

import sys
import tempfile
from pathlib import Path

from run import measure, row, speed


def figures():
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


if __name__ == "__main__":
    sys.exit(0 if all(list(figures())) else 1)
