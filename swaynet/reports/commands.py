"""The commands that a page offers. Each works when it is pasted, wherever the shell is."""

import shlex

from swaynet.records.run import Run
from swaynet.records.sweep import Sweep


def why_command(run: Run, agent: str) -> tuple[str, str]:
    """Returns what stands before and after the time. A run in memory has no folder, so that is Python."""
    if run.path is None:
        return f"sw.why(run, {agent!r}, ", ")"
    return shlex.join(["swaynet", "why", str(run.path.absolute()), f"--agent={agent}", "--at"]) + " ", ""


def report_command(sweep: Sweep, run: str) -> str:
    """Returns what writes the page of one of a sweep's runs."""
    if sweep.path is None:
        return f"sw.report(study.run({run!r}), {f'{run}.html'!r})"
    return shlex.join(
        ["swaynet", "report", str(sweep.path.absolute() / "runs" / run), "--out", f"{run}.html"]
    )
