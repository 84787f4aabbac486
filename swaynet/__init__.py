"""swaynet simulates learning agents, and the populations that react to them, on an unreliable network.

>>> import swaynet as sw
>>> sw.run(sw.load("ring").set({"steps": 100})).summary.status
'finished'
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from swaynet.primitives import threads as _threads  # noqa: F401 (it must see every fork)
from swaynet.primitives.release import VERSION

__version__ = VERSION

# A checkout without symbolic links has text files in their place, and the folders one level up.
if not os.path.isdir(os.path.join(__path__[0], "agents")):  # noqa: PTH112, PTH118
    __path__.append(os.path.dirname(__path__[0]))  # noqa: PTH120

if TYPE_CHECKING:
    from swaynet import analysis as analysis
    from swaynet import plots as plots
    from swaynet.agents.lies.attacks import Attack as Attack
    from swaynet.agents.lies.defences import Defence as Defence
    from swaynet.agents.populations.base import Population as Population
    from swaynet.agents.rules.base import Rule as Rule
    from swaynet.agents.rules.base import broadcast as broadcast
    from swaynet.agents.rules.layout import NUMBER as NUMBER
    from swaynet.agents.rules.layout import VECTOR as VECTOR
    from swaynet.agents.rules.layout import Layout as Layout
    from swaynet.agents.rules.needs import Need as Need
    from swaynet.comparison.sweep_answer import open_sweep as open_sweep
    from swaynet.diagnosis.explanation import explain as explain
    from swaynet.diagnosis.prediction import check as check
    from swaynet.diagnosis.stuck import why as why
    from swaynet.engine.control.signals import Interrupted as Interrupted
    from swaynet.engine.resuming import resume as resume
    from swaynet.engine.running import run as run
    from swaynet.engine.scripting.simulation import Simulation as Simulation
    from swaynet.primitives.errors import InputError as InputError
    from swaynet.primitives.errors import UserCodeError as UserCodeError
    from swaynet.records.run import Run as Run
    from swaynet.records.run import open_run as open_run
    from swaynet.records.sweep import Sweep as Sweep
    from swaynet.records.trained import TrainedModel as TrainedModel
    from swaynet.reports.player import player as player
    from swaynet.reports.reporting import report as report
    from swaynet.scenarios.scenario import Scenario as Scenario
    from swaynet.scenarios.scenario import load as load
    from swaynet.studies.fitting.fit import fit as fit
    from swaynet.studies.paper.reproduction import reproduce as reproduce
    from swaynet.studies.replays import replay as replay
    from swaynet.studies.strong_points import strongest as strongest
    from swaynet.studies.sweeps import sweep as sweep
    from swaynet.studies.thresholds import threshold as threshold
    from swaynet.studies.weak_points import weakest as weakest

# Every import of any part of swaynet runs this file, so the names are imported when first used.
_HOMES = {
    "Attack": "agents.lies.attacks",
    "Defence": "agents.lies.defences",
    "InputError": "primitives.errors",
    "Interrupted": "engine.control.signals",
    "Layout": "agents.rules.layout",
    "NUMBER": "agents.rules.layout",
    "Need": "agents.rules.needs",
    "Population": "agents.populations.base",
    "Rule": "agents.rules.base",
    "Run": "records.run",
    "Scenario": "scenarios.scenario",
    "Simulation": "engine.scripting.simulation",
    "Sweep": "records.sweep",
    "TrainedModel": "records.trained",
    "UserCodeError": "primitives.errors",
    "VECTOR": "agents.rules.layout",
    "broadcast": "agents.rules.base",
    "check": "diagnosis.prediction",
    "explain": "diagnosis.explanation",
    "fit": "studies.fitting.fit",
    "load": "scenarios.scenario",
    "open_run": "records.run",
    "open_sweep": "comparison.sweep_answer",
    "player": "reports.player",
    "replay": "studies.replays",
    "report": "reports.reporting",
    "reproduce": "studies.paper.reproduction",
    "resume": "engine.resuming",
    "run": "engine.running",
    "strongest": "studies.strong_points",
    "sweep": "studies.sweeps",
    "threshold": "studies.thresholds",
    "weakest": "studies.weak_points",
    "why": "diagnosis.stuck",
}
_MODULES = ("analysis", "plots")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"swaynet.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'swaynet' has no attribute {name!r}")
    return getattr(import_module(f"swaynet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
