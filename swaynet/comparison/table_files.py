"""A sweep's table as CSV, Markdown or LaTeX. Whatever a user named stays text in each."""

import itertools
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from swaynet.comparison.latex import GroupedTable, latex_table
from swaynet.comparison.ranking import Rank
from swaynet.comparison.selection import Keys, Selection, Where, cell_ranks, select
from swaynet.comparison.statistics import cell_means
from swaynet.comparison.sweep_names import ShortNames, metric_name
from swaynet.comparison.sweep_tables import cost_notes, missing_values, shown_metrics, with_intervals_as_text
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import cell_label, counted, on_one_line
from swaynet.records.export import csv_text
from swaynet.records.overwriting import MADE_BY, prepare_file
from swaynet.records.paths import write_atomically
from swaynet.records.sweep import ARM, FAILED, SweepLike
from swaynet.tables.goals import Objective


def save_table(
    sweep: SweepLike,
    out: str | os.PathLike[str],
    metrics: Sequence[str] | None = None,
    *,
    where: Where = None,
    best_over: Keys = None,
    force: bool = False,
) -> Path:
    """Writes the cells' means and intervals into a file, and returns its path.

    Args:
        sweep: a sweep, its folder, or a part of it from `select`.
        out: a name that ends in .csv (every digit, and the ends of each interval), .md or .tex.
        metrics: the columns. By default those that the command prints, and in CSV all.
        where, best_over: as for `select`.
        force: replace a file that is not an earlier table.

    >>> import tempfile, swaynet as sw
    >>> study = sw.sweep(sw.load("ring").set({"steps": 10}), {"network.loss": [0, 1]}, seeds=2, workers=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_table(study, f"{folder}/dropped.md", ["dropped"]).read_text("utf-8").splitlines()[:4]
    ['| loss | dropped |', '|:--|--:|', '| 0 | 0 ± 0 |', '| 1 | 550 ± 0 |']
    """
    chosen = select(sweep, where, best_over)
    path = check_table_path(out, force, chosen.sources)
    write_atomically(path, _WRITERS[path.suffix.casefold()][0](chosen, metrics).encode())
    return path


def check_table_path(out: str | os.PathLike[str], force: bool, sources: Sequence[str] = ()) -> Path:
    path = as_path(out, "out")
    if path.suffix.casefold() not in _WRITERS:
        raise InputError(
            f"The format of the table {path.name!r} is not known. End the name in .csv, .md or .tex."
        )
    prepare_file(path, _WRITERS[path.suffix.casefold()][1], force, sources)
    return path


def _csv(chosen: Selection, metrics: Sequence[str] | None) -> str:
    table = cell_means(chosen, metrics)
    return csv_text(table.rename(lambda name: re.sub(r"^(?=[=+\-@\t\r])", "'", name)), header=True)


def _markdown(chosen: Selection, metrics: Sequence[str] | None) -> str:
    def text(words: str) -> str:
        return re.sub(r"[\\`*_<>|&~$]|\](?=[(\[:])", r"\\\g<0>", on_one_line(words))

    table = _text_table(chosen, metrics)
    sides = [":--"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    rows = [
        [
            f"**{text(cell)}**" if (row, column) in table.bold else text(cell)
            for column, cell in enumerate(cells)
        ]
        for row, cells in enumerate(table.rows)
    ]
    header, *body = (f"| {' | '.join(cells)} |" for cells in (map(text, table.header), *rows))
    return "\n".join(
        [header, f"|{'|'.join(sides)}|", *body, "", text(table.caption), "", f"<!-- {MADE_BY} -->", ""]
    )


def _latex(chosen: Selection, metrics: Sequence[str] | None) -> str:
    return latex_table(_text_table(chosen, metrics))


def _text_table(chosen: Selection, metrics: Sequence[str] | None) -> GroupedTable:
    """Returns the table as text, with the arms or rules together under each condition."""
    names, short = shown_metrics(chosen, metrics), ShortNames(chosen)
    cells = cell_means(chosen, names).with_row_index("cell")
    keys = [key for key in chosen.keys if cells[key].n_unique() > 1] or chosen.keys
    own = [key for key in chosen.arm_keys if cells[key].count()]
    keys = sorted((key for key in keys if key not in own), key=lambda key: key == chosen.rival)
    groups = (cells.partition_by(keys[:-1]) if len(keys) > 1 else []) or [cells]
    cells, starts = pl.concat(groups), [0, *itertools.accumulate(map(len, groups[:-1]))]
    counts = ["runs"] if cells["runs"].n_unique() > 1 else []
    counts += [name for name in ("diverged", "stalled", FAILED) if cells[name].sum()]
    columns = [*keys, *own, *chosen.tuned, *counts, *names]
    texts = with_intervals_as_text(cells).with_columns(
        pl.Series(key, list(map(short.values[key].get, cells[key])), pl.String)
        for key in keys + own + chosen.tuned
    )
    edges = [chosen.at_edge.get(tuple(cell[key] for key in chosen.keys), ()) for cell in cells.to_dicts()]
    for key in chosen.tuned:
        is_marked = pl.Series([key in edge for edge in edges], dtype=pl.Boolean)
        texts = texts.with_columns(pl.when(is_marked).then(pl.col(key) + "†").otherwise(key).alias(key))
    judged = [one for one in (*chosen.objectives(metrics), chosen.usual_objective()) if one.metric in names]
    objective = judged[0] if judged and chosen.rival in keys else None
    ranks = cell_ranks(chosen, objective) if objective else []
    bold = {
        (start + row, columns.index(objective.metric))
        for start, group in zip(starts, groups, strict=True)
        if objective
        for row in _best_rows([ranks[cell] for cell in group["cell"]])
    }
    return GroupedTable(
        short.shorten(_caption(chosen, cells, keys + own, names, objective)),
        [short.keys.get(name) or metric_name(name) for name in columns],
        [[str(cell) for cell in row] for row in texts.select(columns).rows()],
        len(keys),
        len(columns) - len(names),
        set(starts) if len(keys) > 1 else set(),
        bold,
    )


def _caption(
    chosen: Selection, cells: pl.DataFrame, keys: list[str], names: list[str], objective: Objective | None
) -> str:
    seeds = counted(cells["runs"][0], "seed") if cells["runs"].n_unique() == 1 else "seeds"
    diverged = bool(cells["diverged"].sum())
    fixed = [key for key in chosen.keys if key not in keys and len(chosen.all_values(key).drop_nulls()) == 1]
    sentences = [f"{chosen.summary['name']}: means over {seeds}, with 95% intervals."]
    if diverged:
        sentences.append("A cell in which runs diverged gives their count, and the mean of the others.")
    if objective:
        lacking = any(rank.without_value > rank.diverged for rank in cell_ranks(chosen, objective))
        terms = ["never diverged"] * diverged + ["gave a value most often"] * lacking
        among = (
            f" among the {'arms' if chosen.rival == ARM else 'rules'} that {' and '.join(terms)}"
            if terms
            else ""
        )
        sentences.append(f"Bold is {objective}{among}.")
    sentences += [f"{key} = {cell_label(cells[key][0])}." for key in fixed if cells[key].count()]
    if any(cells[key].has_nulls() for key in keys + chosen.tuned):
        sentences.append("A – stands for a key that the arm does not vary.")
    if chosen.summary["status"] != "finished":
        sentences.append("The sweep is incomplete.")
    sentences += [
        *cost_notes(chosen, names),
        *chosen.remarks,
        *chosen.summary.notes,
        *missing_values(chosen, names),
        *chosen.warnings,
    ]
    if chosen.at_edge:
        sentences.append("A † marks them.")
    return " ".join(sentences)


def _best_rows(ranks: list[Rank]) -> list[int]:
    best = min(ranks, default=None)
    return [
        row for row, rank in enumerate(ranks) if rank == best and not rank.diverged and rank.mean < math.inf
    ]


# Each with the words by which an earlier table is told from a file of the user's.
_WRITERS: dict[str, tuple[Callable[[Selection, Sequence[str] | None], str], str]] = {
    ".csv": (_csv, "runs,diverged,stalled,failed,"),
    ".md": (_markdown, MADE_BY),
    ".tex": (_latex, MADE_BY),
}
