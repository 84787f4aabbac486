import signal
import sys
from typing import NamedTuple

import pytest

from support import strict_json
from swaynet.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return strict_json(self.out)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capfd, monkeypatch):
    """Runs `swaynet …` in this process, which spares each test a second of imports."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["swaynet", *map(str, arguments)])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGTERM, handler)
        return Result(ending.value.code, *capfd.readouterr())

    return run


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="run only the tests that skipped last time")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--last-skipped"):
        skipped = set(config.cache.get("swaynet/skipped", []))  # of tests, and of whole files
        items[:] = [item for item in items if {item.nodeid, item.nodeid.partition("::")[0]} & skipped]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Names the file that skips. Of several that skip in one helper, xdist would report only the first."""
    report = yield
    if report.skipped:
        report.longrepr = (str(collector.path), 1, report.longrepr[2])
    return report


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not hasattr(config, "workerinput"):
        config.cache.set("swaynet/skipped", [one.nodeid for one in terminalreporter.stats.get("skipped", ())])
