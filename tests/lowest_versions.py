"""Prints each dependency at the lowest version that pyproject.toml allows, for `make lowest`."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in [*project["dependencies"], *project["optional-dependencies"]["cluster"]]:
    name, lowest = re.match(r"(.+?)>=([\d.]+)", requirement).groups()
    print(f"{name}=={lowest}")
