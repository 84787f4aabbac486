"""A sweep's outcome in words and in tables of text, for the terminal, the report and a notebook alike."""

from collections.abc import Sequence

import polars as pl

from swaynet.comparison.ranking import Rank, soonest
from swaynet.comparison.selection import Selection, cell_ranks, select
from swaynet.comparison.statistics import SURVIVORS, cell_means, paired_differences
from swaynet.metrics import METRICS
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import cell_label, counted, number
from swaynet.records.answers import TextTable
from swaynet.records.sweep import FAILED, Sweep
from swaynet.tables.goals import MET, UNMET, spell_goals

_HEADLINE = [name for name, metric in METRICS.items() if metric.headline]
_MOST_CELLS_SHOWN = 200
_TO_GOAL = ("time_to_goal", "steps_to_goal", "bits_to_goal")


def shown_metrics(chosen: Selection, metrics: Sequence[str] | None = None) -> list[str]:
    """Returns the metrics that are asked for, or else the few that say most."""
    asked = [objective.metric for objective in chosen.objectives(metrics)]
    if metrics:
        return asked
    # A number that only one rule reports would leave most of a column empty.
    own = [name for name in chosen.summary.own_metrics if _is_in_most_runs(chosen, name)]
    usual = [goal.metric for goal in chosen.goals] or (
        [chosen.usual_objective().metric] if chosen.tuned else []
    )
    beyond = {"optimum": ["risk", "optimum_gap"], "nash": ["nash_gap"]}.get(chosen.aim.key, [])
    unsought = () if "stable" in (chosen.summary.seeks or ["stable"]) else ("gap",)
    score = chosen.usual_objective().metric
    if score.endswith(("accuracy", "loss")) and not chosen.results["gap"].count():
        unsought = ("gap",)
        beyond += [] if "train_accuracy" in chosen.metric_names else ["test_loss", "worst_loss", "train_loss"]
    headline = [name for name in (*beyond, *_HEADLINE) if name not in unsought]
    names = [
        *(asked or [*(usual or headline), *own]),
        MET,
        *([UNMET] if chosen.summary.get("during") else _TO_GOAL),
    ]
    return [name for name in dict.fromkeys(names) if name in chosen.metric_names]


def sweep_verdict(sweep: Sweep) -> list[str]:
    chosen, results = select(sweep), sweep.results
    lines = [_tally(results, sweep.keys, "run")]
    if sweep.summary.tuning and not isinstance(sweep, Selection):
        lines.append(_tally(sweep.tuning, sweep.keys, "tuning run"))
        results = pl.concat([results, sweep.tuning])
    if sweep.summary["status"] != "finished":
        lines.append("The sweep is incomplete. The same command does the runs that are missing.")
    if missing := sweep.summary.missing:
        lines.append(
            f"Missing: {counted(missing, 'run')} of earlier commands. Each does its own if it is repeated."
        )
    objective = chosen.usual_objective()
    means, ranks = cell_means(chosen, [objective.metric]), cell_ranks(chosen, objective)
    lines += _best_and_worst(chosen, objective.metric, means, ranks) + _diverged_cells(chosen, means, ranks)
    lines += [*_goal_lines(chosen), *chosen.remarks, *sweep.summary.notes]
    lines += [
        *missing_values(chosen, shown_metrics(chosen)),
        *(f"Warning: {text}" for text in chosen.warnings),
    ]
    failed, warned = results.filter(status=FAILED), results.drop_nulls("warnings")
    for rows, what, column in ((failed, "failed", "failure"), (warned, "gave a warning", "warnings")):
        if len(rows):
            first = rows.row(0, named=True)
            lines.append(
                f"{counted(len(rows), 'run')} {what}. The first, at "
                f"{chosen.name_cell(first, *chosen.tuned, 'seed')}: {first[column]}"
            )
    return lines


def missing_values(chosen: Selection, metrics: Sequence[str]) -> list[str]:
    """Runs that a mean leaves out although they ended well, as where no stable point exists."""
    ended = chosen.results.filter(~pl.col("status").is_in(["diverged", FAILED]))
    missing = {name: ended[name].null_count() for name in metrics if not name.endswith("_to_goal")}
    return [
        f"{counted(count, 'run')} of {len(ended):,} had no value of {name}, and that column leaves them out."
        for name, count in missing.items()
        if count and name != MET
    ]


def sweep_tables(sweep: Sweep) -> list[TextTable]:
    """Returns tables with each mean and its interval in one cell."""
    chosen = select(sweep)
    names = shown_metrics(chosen)
    tables = [_means(chosen, names, [])]
    if chosen.rival and chosen.results[chosen.rival].n_unique() > 1:
        paired = paired_differences(chosen, metrics=[name for name in names if name != MET])
        if len(paired):
            caption = f"Differences from {paired['baseline'][0]}, paired by seed, ± the 95% interval."
            differences = with_intervals_as_text(paired).drop("baseline", "diverged")
            tables.append(TextTable.of(caption, differences, _MOST_CELLS_SHOWN))
    if len(chosen.tuning) and chosen.tuned:
        trials = select(chosen.whole, best_over="none")
        trials.results = chosen.tuning
        deciding = [
            trials.usual_objective().metric,
            *([MET, soonest(trials.results)] if trials.goals else []),
        ]
        tables.append(_means(trials, deciding, trials.remarks))
    return tables


def _means(chosen: Selection, names: list[str], remarks: list[str]) -> TextTable:
    cells = cell_means(chosen, names)
    idle = [name for name in ("stalled", FAILED, "at_edge") if name in cells and not cells[name].sum()]
    caption = " ".join([*remarks, "Means over seeds ± the 95% interval.", *cost_notes(chosen, names)])
    return TextTable.of(caption, with_intervals_as_text(cells.drop(idle)), _MOST_CELLS_SHOWN)


def _tally(runs: pl.DataFrame, keys: list[str], noun: str) -> str:
    statuses = ", ".join(
        f"{count:,} {status}" for status, count in runs["status"].value_counts(sort=True).rows()
    )
    cells = runs.select(pl.col("status").is_null(), *keys).n_unique()
    return f"{counted(len(runs), noun)} in {counted(cells, 'cell')}: {statuses or 'none done'}."


def cost_notes(chosen: Selection, metrics: Sequence[str]) -> list[str]:
    goal = f"The goal is {spell_goals(chosen.goals)}"
    if any(name.endswith("_to_goal") for name in metrics):
        return [f"{goal}, and the costs to it are means over the runs that meet it."]
    return [f"{goal}."] if MET in metrics else []


def with_intervals_as_text(table: pl.DataFrame) -> pl.DataFrame:
    """Joins means and intervals as text. A column with any asymmetric interval shows both ends."""
    for name in [name for name in table.columns if f"{name}_high" in table.columns]:
        rows = table.select(name, f"{name}_low", f"{name}_high").rows()
        symmetric = all(
            high is None or abs(low + high - 2 * mean) <= 1e-9 * (high - low + abs(mean))
            for mean, low, high in rows
        )
        texts = [_interval_text(mean, low, high, symmetric) for mean, low, high in rows]
        if name == MET and "met" in table.columns:
            texts = [f"{met} of {judged}" for met, judged in table.select("met", "judged").rows()]
        elif "diverged" in table.columns:
            others = table.get_column(name + SURVIVORS, default=pl.Series([None] * len(table)))
            texts = list(map(_unless_diverged, texts, table["diverged"], others))
            table = table.drop(name + SURVIVORS, strict=False)
        table = table.with_columns(pl.Series(name, texts, pl.String)).drop(f"{name}_low", f"{name}_high")
    return table.drop("met", "judged", strict=False)


def _unless_diverged(text: str, diverged: int, others: float | None) -> str:
    if not diverged:
        return text
    return f"{diverged:,} diverged" + ("" if others is None else f", others {number(others, 3)}")


def _is_in_most_runs(chosen: Selection, name: str) -> bool:
    return name in chosen.metric_names and 2 * chosen.results[name].count() > len(chosen.results)


def _interval_text(mean: float | None, low: float | None, high: float | None, symmetric: bool) -> str:
    if mean is None or high is None:
        return cell_label(mean)
    if not symmetric and number(low, 3) == number(high, 3):
        return number(mean, 3)
    spread = f"± {number(high - mean, 2)}" if symmetric else f"[{number(low, 3)}, {number(high, 3)}]"
    return f"{number(mean, 3)} {spread}"


def _best_and_worst(chosen: Selection, metric: str, cells: pl.DataFrame, ranks: list[Rank]) -> list[str]:
    """Names them by their means, of the cells in which every run finished with one."""
    ranked = sorted(range(len(ranks)), key=ranks.__getitem__)
    order = [place for place in ranked if not (ranks[place].without_value or ranks[place].stalled)]
    if not order or len(ranks) < 2:
        return []
    whole, low, high = cells[order], pl.col(f"{metric}_low"), pl.col(f"{metric}_high")
    among = f", of the {counted(len(whole), 'cell')} where every run finished with one"
    among, lines = among * (len(order) < len(ranks)), []
    if len(whole) > 1 and ranks[order[0]] == ranks[order[-1]]:
        return [f"The mean {metric} is {number(whole[metric][0], 3)} in each cell{among}."]
    for word, place in (("Best", 0), ("Worst", -1))[: len(whole)]:
        cell = whole.row(place, named=True)
        ends = cell[f"{metric}_low"], cell[f"{metric}_high"]
        alike = 0 if None in ends else len(whole.filter(low <= ends[1], high >= ends[0])) - 1
        doubt = f" Its 95% interval overlaps that of {counted(alike, 'other cell')}." * (alike > 0)
        lines.append(
            f"{word} by the mean {metric}{among}: {chosen.name_cell(cell)}, with "
            f"{number(cell[metric], 3)}.{doubt}"
        )
    return lines


def _diverged_cells(chosen: Selection, cells: pl.DataFrame, ranks: list[Rank]) -> list[str]:
    if not (count := (cells["diverged"] > 0).sum()) or len(cells) < 2:
        return []
    worst = cells.row(ranks.index(max(ranks)), named=True)
    return [
        f"Runs diverged in {count:,} of {len(cells):,} cells, and in none more often than at "
        f"{chosen.name_cell(worst)}: {worst['diverged']:,} of {worst['runs']:,}."
    ]


def _goal_lines(chosen: Selection) -> list[str]:
    if not chosen.goals or chosen.results.is_empty():
        return []
    cells = cell_means(chosen, [MET])
    always, never = (cells["met"] == cells["runs"]).sum(), ((cells["met"] == 0) & (cells["judged"] > 0)).sum()
    lines = [
        f"The goal {spell_goals(chosen.goals)} is met by every seed "
        f"in {always:,} of {counted(len(cells), 'cell')}"
        f"{f', and by no seed in {never:,}' if never else ''}."
    ]
    if unjudged := chosen.results.filter(pl.col("status") != FAILED)[MET].null_count():
        names = first_few(goal.metric for goal in chosen.goals)
        lines.append(f"{counted(unjudged, 'run')} cannot be judged by it, for lack of a value of {names}.")
    return lines
