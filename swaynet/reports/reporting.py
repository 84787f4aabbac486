"""Reports: one page for a run, for several runs side by side, or for a sweep."""

import os
from collections.abc import Sequence
from pathlib import Path

from swaynet.diagnosis.experiments.reruns import BUDGET
from swaynet.engine.reruns import with_own_code
from swaynet.primitives.arguments import as_number
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run, RunLike
from swaynet.records.sweep import Sweep, SweepLike, open_results
from swaynet.reports.one_run import MOST_AGENTS, run_sections
from swaynet.reports.page import check_page_path, write_page
from swaynet.reports.side_by_side import comparison_sections
from swaynet.reports.sweep import sweep_sections
from swaynet.scenarios.scenario import ScenarioLike
from swaynet.tables.goals import GoalsLike


def report(
    sources: RunLike | SweepLike | Sequence[RunLike],
    out: str | os.PathLike[str],
    *,
    force: bool = False,
    budget: float | None = None,
    goal: GoalsLike = None,
    metric: str | None = None,
    scenario: ScenarioLike | list[ScenarioLike | None] | None = None,
) -> Path:
    """Writes one HTML page that needs no network, and returns its path.

    A run's page has `explain`'s answer, the player, plots and tables. Several runs stand side by side. For
    over 10,000 agents, the plots of the graph and its messages, and the log's tables, are left out.

    Args:
        sources: a run, a list of runs, or a sweep. Each may be given by its folder.
        out: the file.
        force: replace a file that swaynet did not write.
        budget: the seconds that reruns may take in all. By default 20, or 0 for over 10,000 agents.
        goal, metric, scenario: as for `explain`. Several runs take a list of scenarios.

    >>> import tempfile, swaynet as sw
    >>> run = sw.run(sw.load("ring").set({"steps": 4, "record.events": "off"}))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "Verdict" in report(run, f"{folder}/run.html", budget=0).read_text(encoding="utf-8")
    True
    """
    listed = sources if isinstance(sources, Sequence) and not isinstance(sources, str | bytes) else [sources]
    opened = [open_results(source) for source in listed]
    path = check_page_path(out, force, [source for one in opened for source in one.sources])
    runs = [results for results in opened if isinstance(results, Run)]
    given = scenario if isinstance(scenario, list) else [scenario] * len(runs)
    if len(given) != len(runs):
        raise InputError(f"scenario: got {len(given)} for {len(runs)} runs. Give one for each, or None.")
    runs = list(map(with_own_code, runs, given))
    usual = BUDGET if all(len(run.summary.agents) <= MOST_AGENTS for run in runs) else 0
    budget = as_number(usual if budget is None else budget, "budget", least=0, finite=False)
    if len(opened) == 1 and isinstance(opened[0], Sweep):
        title, sections = f"Sweep: {opened[0].summary.name}", sweep_sections(opened[0])
    elif not runs or len(runs) < len(opened):
        raise InputError("A report covers one sweep, or one or more runs. Give a sweep alone.")
    elif len(runs) == 1:
        title, sections = f"Run: {runs[0].summary.name}", run_sections(runs[0], budget, goal, metric)
    else:
        title, sections = f"{len(runs)} runs side by side", comparison_sections(runs, budget, goal, metric)
    write_page(path, title, sections)
    return path
