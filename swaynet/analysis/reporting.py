"""Reports: one page for a run, for several runs side by side, or for a sweep."""

import os
from pathlib import Path
from typing import Any

from swaynet.analysis.page import check_page_path, write_page
from swaynet.analysis.reports.one_run import run_sections
from swaynet.analysis.reports.side_by_side import comparison_sections
from swaynet.analysis.reports.sweep import sweep_sections
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run
from swaynet.records.sweep import Sweep, open_results


def report(sources: Any, out: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Writes one HTML file that needs no network, for a run, a list of runs, or a sweep."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    opened, path = [open_results(source) for source in listed], check_page_path(out, force)
    runs = [results for results in opened if isinstance(results, Run)]
    if len(opened) == 1 and isinstance(opened[0], Sweep):
        write_page(path, f"Sweep: {opened[0].summary['name']}", sweep_sections(opened[0]))
    elif not runs or len(runs) < len(opened):
        raise InputError("A report covers one sweep, or one or more runs. Give a sweep alone.")
    elif len(runs) == 1:
        write_page(path, f"Run: {runs[0].summary['name']}", run_sections(runs[0]))
    else:
        write_page(path, f"{len(runs)} runs side by side", comparison_sections(runs))
    return path
