"""Protocols that are written in a test, as one function."""

import swaynet as sw
from support import ROOT, small

CASES = sorted((ROOT / "tests/cases/protocols").glob("*.toml"))


def case(name, changes=None):
    return sw.load(ROOT / f"tests/cases/protocols/{name}.toml").set(changes or {})


def protocol(live, **attributes):
    """Makes a protocol of a function of the agent. What the function notes outlasts the run's copy."""
    return type("Own", (sw.Protocol,), {"live": lambda self, agent: live(agent), **attributes})()


def talk(live, changes=None, **attributes):
    """Three agents on a ring, up to time 20."""
    keys = {
        "agents.count": 3,
        "population.mean": 10,
        "population.sensitivity": 0.5,
        "steps": None,
        "until": 20,
    }
    return small(keys | {"agents.algorithm": protocol(live, **attributes)}).set(changes or {})


def idle(agent):
    yield agent.sleep(1e6)
