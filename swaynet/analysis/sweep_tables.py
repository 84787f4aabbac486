"""A sweep's outcome in words and in tables of text, for the terminal and the report alike."""

from typing import Any

import polars as pl

from swaynet.analysis.comparison import RULE_KEY, cell_means, paired_differences
from swaynet.primitives.wording import cell_label, counted, number
from swaynet.records.sweep import FAILED, Sweep


def sweep_verdict(sweep: Sweep) -> list[str]:
    results, cells = sweep.results, cell_means(sweep)
    statuses = ", ".join(
        f"{count:,} {status}" for status, count in results["status"].value_counts(sort=True).rows()
    )
    lines = [f"{counted(len(results), 'run')} in {counted(len(cells), 'cell')}: {statuses or 'none done'}."]
    if sweep.summary["status"] != "finished":
        lines.append("The sweep is incomplete. The same command does the runs that are missing.")
    judged = cells.drop_nulls("gap").sort("gap")
    if len(judged) > 1:
        least, most = (judged.row(index, named=True) for index in (0, -1))
        lines.append(
            f"The mean gap goes from {number(least['gap'], 3)} at {_cell(sweep, least)} "
            f"to {number(most['gap'], 3)} at {_cell(sweep, most)}."
        )
    failed, warned = results.filter(status=FAILED), results.drop_nulls("warnings")
    for rows, what, column in ((failed, "failed", "error"), (warned, "gave a warning", "warnings")):
        if len(rows):
            first = rows.row(0, named=True)
            lines.append(
                f"{counted(len(rows), 'run')} {what}. The first, at {_cell(sweep, first, 'seed')}: "
                f"{first[column]}"
            )
    return lines


def sweep_tables(sweep: Sweep) -> list[tuple[str, pl.DataFrame]]:
    """Captions, and tables with each mean and its interval in one cell."""
    cells = cell_means(sweep)
    idle = [name for name in ("stalled", FAILED) if not cells[name].sum()]
    target = sweep.summary.get("target_gap")
    to_target = f" Time to gap is for a gap of {target:g}, among the runs that reached it." if target else ""
    caption = f"Means over seeds ± the 95% interval, without diverged runs.{to_target}"
    tables = [(caption, _as_text(cells.drop(idle)))]
    if RULE_KEY in sweep.keys and sweep.results[RULE_KEY].n_unique() > 1:
        paired = paired_differences(sweep)
        if len(paired):
            caption = f"Differences from {paired['baseline'][0]}, paired by seed, ± the 95% interval."
            tables.append((caption, _as_text(paired.drop("baseline"))))
    return tables


def _cell(sweep: Sweep, row: dict[str, Any], *others: str) -> str:
    return ", ".join(f"{key} = {cell_label(row[key])}" for key in (*sweep.keys, *others))


def _as_text(table: pl.DataFrame) -> pl.DataFrame:
    for name in [name for name in table.columns if f"{name}_high" in table.columns]:
        texts = [
            cell_label(mean) if high is None else f"{number(mean, 3)} ± {number(high - mean, 2)}"
            for mean, high in table.select(name, f"{name}_high").rows()
        ]
        table = table.with_columns(pl.Series(name, texts, pl.String)).drop(f"{name}_low", f"{name}_high")
    return table
