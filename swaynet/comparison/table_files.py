"""A sweep's table as CSV, Markdown or LaTeX. Whatever a user named stays text in each."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from swaynet.comparison.selection import RULE_KEY, Keys, Selection, Where, select
from swaynet.comparison.statistics import cell_means
from swaynet.comparison.sweep_names import key_names, metric_name, shorten_keys, value_names
from swaynet.comparison.sweep_tables import as_text, cost_notes, missing_values, shown_metrics
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import cell_label, counted
from swaynet.records.export import csv_text
from swaynet.records.overwriting import prepare_file
from swaynet.records.paths import write_atomically
from swaynet.records.sweep import FAILED, SweepLike
from swaynet.tables.goals import MET, Objective

_MARK = "Made by swaynet"
_ROWS_ON_A_PAGE = 42
_NUMBER = re.compile(r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?)(?:e\+?(-?)0*(\d+))?(?<!,)(?![\w.])")
_IN_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {letter: f"{{{letter}}}" for letter in "[]*-`'"}  # which would join what stands before them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", '"': r"\texttt{\char34}", "±": r"$\pm$", "…": r"\dots{}", "–": "--"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "†": r"$^\dagger$"}
)


@dataclass
class _Printed:
    """Rows come in groups that differ only in their last key. `bold` holds (row, column)."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    first_metric: int
    group_starts: set[int]
    bold: set[tuple[int, int]]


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
    path, chosen = check_table_path(out, force), select(sweep, where, best_over)
    write_atomically(path, _WRITERS[path.suffix.casefold()][0](chosen, metrics).encode())
    return path


def check_table_path(out: str | os.PathLike[str], force: bool) -> Path:
    path = as_path(out, "--out")
    if path.suffix.casefold() not in _WRITERS:
        raise InputError(
            f"The format of the table {path.name!r} is not known. End the name in .csv, .md or .tex."
        )
    prepare_file(path, _WRITERS[path.suffix.casefold()][1], force)
    return path


def _csv(chosen: Selection, metrics: Sequence[str] | None) -> str:
    table = cell_means(chosen, metrics)
    return csv_text(table.rename(lambda name: re.sub(r"^(?=[=+\-@\t\r])", "'", name)), header=True)


def _markdown(chosen: Selection, metrics: Sequence[str] | None) -> str:
    def text(words: str) -> str:
        return re.sub(r"[\\`*_<>|&~$]|\](?=[(\[:])", r"\\\g<0>", _on_one_line(words))

    table = _printed(chosen, metrics)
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
        [header, f"|{'|'.join(sides)}|", *body, "", text(table.caption), "", f"<!-- {_MARK} -->", ""]
    )


def _latex(chosen: Selection, metrics: Sequence[str] | None) -> str:
    table = _printed(chosen, metrics)
    lines, metric_columns = [], range(table.first_metric, len(table.header))
    for row, cells in enumerate(table.rows):
        opens_group = row in table.group_starts
        texts = [_latex_text(cell) for cell in cells[: table.labels]]
        texts += [_latex_numbers(cell) for cell in cells[table.labels : table.first_metric]]
        texts += [_latex_mean(cells[column], (row, column) in table.bold) for column in metric_columns]
        if table.group_starts and not opens_group:
            texts[: table.labels - 1] = [""] * (table.labels - 1)
        lines += [r"\midrule"] * (opens_group and row > 0) + [" & ".join(texts) + r" \\"]
    sides = "l" * table.labels + "r" * (table.first_metric - table.labels) + "r@{~}l" * len(metric_columns)
    names = [_latex_text(name) for name in table.header]
    names[table.first_metric :] = [
        rf"\multicolumn{{2}}{{c}}{{{name}}}" for name in names[table.first_metric :]
    ]
    caption = rf"\caption{{{_latex_text(table.caption.replace('>=', ' ≥ ').replace('<=', ' ≤ '))}}}"
    head = [r"\toprule", " & ".join(names) + r" \\", r"\midrule"]
    if len(table.rows) > _ROWS_ON_A_PAGE:
        needs, opening = (
            "needs the package longtable, and ",
            [rf"\begin{{longtable}}{{{sides}}}", caption + r" \\"],
        )
        head, closing = [*head, r"\endfirsthead", *head, r"\endhead"], [r"\end{longtable}"]
    else:
        needs, opening = (
            "",
            [r"\begin{table}", r"\centering\small", caption, r"\medskip", rf"\begin{{tabular}}{{{sides}}}"],
        )
        closing = [r"\end{tabular}", r"\end{table}"]
    rules = "".join(rf"\providecommand{{\{name}rule}}{{\hline}}" for name in ("top", "mid", "bottom"))
    remark = f"% {_MARK}. It {needs}looks best with the package booktabs."
    return "\n".join([remark, "{" + rules, *opening, *head, *lines, r"\bottomrule", *closing, "}", ""])


def _latex_text(text: str) -> str:
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", _on_one_line(text).translate(_IN_LATEX))


def _latex_mean(text: str, bold: bool) -> str:
    """The mean and its interval get a column each, so that the means line up."""
    mean, *interval = map(_latex_numbers, re.split(r" (?=[±\[])", text))
    mean = rf"{{\bfseries\boldmath {mean}}}" if bold else mean
    return mean + " & " + "".join(rf"{{\scriptsize {ends}}}" for ends in interval)


def _latex_numbers(text: str) -> str:
    def typeset(match: re.Match[str]) -> str:
        power = rf"{{\times}}10^{{{match[2]}{match[3]}}}" if match[3] else ""
        return f"${match[1].replace(',', '{,}')}{power}$"

    pieces, done = [], 0
    for match in _NUMBER.finditer(text):
        pieces += [_latex_text(text[done : match.start()]), typeset(match)]
        done = match.end()
    # These cells never start a row, where a bracket would be read as an option.
    return re.sub(r"\{([][])\}", r"\1", "".join([*pieces, _latex_text(text[done:])]))


def _on_one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _printed(chosen: Selection, metrics: Sequence[str] | None) -> _Printed:
    """The rules stand together under each condition. A key with one value goes into the caption."""
    names, short = shown_metrics(chosen, metrics), key_names(chosen.whole.keys)
    cells = cell_means(chosen, names)
    keys = [key for key in chosen.keys if cells[key].n_unique() > 1] or chosen.keys
    keys = sorted(keys, key=lambda key: key == RULE_KEY)
    groups = (cells.partition_by(keys[:-1]) if len(keys) > 1 else []) or [cells]
    cells, starts = pl.concat(groups), [0, *itertools.accumulate(map(len, groups[:-1]))]
    counts = ["runs"] * (cells["runs"].n_unique() > 1)
    counts += [name for name in ("diverged", "stalled", FAILED) if cells[name].sum()]
    columns = [*keys, *chosen.tuned, *counts, *["reached"] * ("time_to_gap" in names), *names]
    texts = as_text(cells).with_columns(
        pl.Series(key, list(map(value_names(cells[key]).get, cells[key])), pl.String)
        for key in keys + chosen.tuned
    )
    for key in chosen.tuned:
        texts = texts.with_columns(pl.when("at_edge").then(pl.col(key) + "†").otherwise(key).alias(key))
    judged = [one for one in (*chosen.objectives(metrics), chosen.usual_objective()) if one.metric in names]
    objective = judged[0] if judged and RULE_KEY in keys else None
    bold = {
        (start + row, columns.index(objective.metric))
        for start, group in zip(starts, groups, strict=True)
        if objective
        for row in _best_rows(group, objective)
    }
    return _Printed(
        shorten_keys(_caption(chosen, cells, keys, names, objective), short),
        [short.get(name) or metric_name(name) for name in columns],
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
    fixed = [key for key in chosen.keys if key not in keys and chosen.whole.results[key].n_unique() == 1]
    sentences = [
        f"{chosen.summary['name']}: means over {seeds}, with 95% intervals.",
        *["Diverged runs are left out of the means."] * diverged,
        *[f"Bold is {objective}{' among the rules that never diverged' * diverged}."] * bool(objective),
        *(f"{key} = {cell_label(cells[key][0])}." for key in fixed),
        *["The sweep is incomplete."] * (chosen.summary["status"] != "finished"),
        *cost_notes(chosen, names),
        *chosen.remarks,
        *missing_values(chosen, names),
        *chosen.warnings,
        *["A † marks them."] * bool(chosen.at_edge),
    ]
    return " ".join(sentences)


def _best_rows(group: pl.DataFrame, objective: Objective) -> list[int]:
    whole = pl.lit(True) if objective.metric == MET else pl.col("diverged") == 0
    signed = group.select(pl.when(whole).then(pl.col(objective.metric) * objective.sign)).to_series()
    return (signed == signed.min()).arg_true().to_list() if signed.count() else []


# Each with the words by which an earlier table is told from a file of the user's.
_WRITERS: dict[str, tuple[Callable[[Selection, Sequence[str] | None], str], str]] = {
    ".csv": (_csv, "runs,diverged,stalled,failed,"),
    ".md": (_markdown, _MARK),
    ".tex": (_latex, _MARK),
}
