"""Fits a scenario's keys to what was observed, simulates them, and sets the two side by side."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swaynet.evaluation.evaluator import Evaluator
from swaynet.network.graph import natural_key
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.wording import counted, number
from swaynet.records.answers import Answer, Block, Caution, TextTable
from swaynet.records.run import Run, RunLike
from swaynet.scenarios.files.accounting import spelled
from swaynet.scenarios.files.long_logs import measurements_in_pieces
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.scenario import load
from swaynet.scenarios.schema.files import MeasurementsFile
from swaynet.scenarios.schema.validation import validated
from swaynet.studies.fitting import estimates
from swaynet.studies.fitting.observations import Direction, Observations, observed_in_run, observed_in_table
from swaynet.tables.reading import logged_run

_FEW_MESSAGES, _FEW_OUTAGES = 100, 10
_SIMULATED_MESSAGES, _SIMULATED_OUTAGES = 200_000, 400
_MOST_ROWS_SHOWN = 40


class FittedNetwork(Answer, dict[str, Any]):
    """What `fit` found, as changes for `Scenario.set`.

    Attributes:
        comparison: a row for each `figure` of each direction or agent, as `measured` and as `simulated`.
        notes: how the file was read.
        warnings: where the fit is rough, or the log may mislead.
    """

    comparison: pl.DataFrame
    notes: list[str]
    warnings: list[str]

    def to_toml(self) -> str:
        """Returns the same as lines of a scenario file."""
        single = [
            f"{key.partition('.')[2]} = {spelled(self[key])}"
            for key in ("network.topology", "network.directed")
            if key in self
        ]
        tables = [["[network]", *single]] if single else []
        for key in ("network.links", "faults"):
            tables += [
                [f"[[{key}]]", *(f"{name} = {spelled(value)}" for name, value in row.items())]
                for row in self.get(key, ())
            ]
        return "\n\n".join(map("\n".join, tables))

    def blocks(self) -> Iterator[Block]:
        sizes = {"direction": self.get("network.links"), "agent": self.get("faults")}
        yield f"Fitted {' and '.join(counted(len(rows), noun) for noun, rows in sizes.items() if rows)}."
        yield from self.notes
        cells = [
            f"{number(one, 3)} / {number(other, 3)}"
            for one, other in self.comparison.select("measured", "simulated").rows()
        ]
        for (noun,), rows in self.comparison.with_columns(cell=pl.Series(cells, dtype=pl.String)).group_by(
            "of", maintain_order=True
        ):
            yield TextTable.of(
                f"Each {noun}, as measured / as simulated from the fit.",
                rows.pivot("figure", index="name", values="cell"),
                _MOST_ROWS_SHOWN,
            )
        yield from map(Caution, self.warnings)


def fit(file: RunLike, **keys: Any) -> FittedNetwork:
    """Fits a network to a `file` of measurements, and returns the changes that put it into a scenario.

    Messages give the graph, and each direction's delay and loss. Outages give each agent's churn. The fit is
    then simulated, and set beside the measurements.

    Args:
        file: a table with a row for each message (sender, receiver, sent, received) or for each outage
            (agent, from, until); the output of ping; or a run with its log.
        keys: those that may stand beside any file in a scenario, such as `separator` or `columns`.

    >>> import swaynet as sw
    >>> done = sw.run(sw.load("ring").set({"agents.count": 2, "steps": 200, "network.delay": 0.25}))
    >>> fit(done)["network.links"][0]
    {'sender': '0', 'receiver': '1', 'delay': 0.25, 'loss': 0.0}
    """
    run = None
    if isinstance(file, Run) or Path(as_path(file, "file")).is_dir():
        run = logged_run(file, "fit")
        if not run.logs_waits:
            raise InputError("fit: a log of format 1 has no times in queues. Run its scenario.toml again.")
        seen = observed_in_run(run)
    else:
        section = validated(MeasurementsFile, {"file": str(as_path(file, "file")), **keys})
        seen = observed_in_table(measurements_in_pieces(section, "fit"))
    seen.directions = list(_with_one_clock(seen))
    found = FittedNetwork(_links(seen) | _churn(seen))
    if not found:
        raise InputError("fit: there is no message, and no agent was both up and down. Give a longer log.")
    again = Observations(_simulated_links(found), *_simulated_churn(found))
    simulated = {row[:3]: row[3] for row in _figures(again)}
    rows = [(*row, simulated.get(row[:3])) for row in _figures(seen)]
    schema = {"of": pl.String, "name": pl.String, "figure": pl.String, "measured": float, "simulated": float}
    found.comparison = pl.DataFrame(rows, schema, orient="row")
    if run and run.summary.has_server:  # whose edges come with its protocol
        found.pop("network.topology", None)
        found.pop("network.directed", None)
    found.notes, found.warnings = seen.notes, seen.warnings
    return found


def _name(direction: Direction) -> str:
    return f"{direction.sender}→{direction.receiver}"


def _with_one_clock(seen: Observations) -> Iterator[Direction]:
    delays = {one[:2]: one.delays for one in seen.directions}
    for one in seen.directions:
        if offset := estimates.clock_offset(one.delays, delays.get((one.receiver, one.sender), np.zeros(0))):
            if offset > 0:
                seen.warnings.append(
                    f"A delay is negative, so the clocks of {one.sender} and {one.receiver} differ. The "
                    f"second is taken as {number(offset, 3)} ahead, so that both ways are alike at best."
                )
            one = one._replace(delays=(one.delays - offset).clip(0))
        elif (one.delays < 0).any():
            raise InputError(
                f"fit: a message on {_name(one)} took {one.delays.min():g}, so the clocks differ, and the "
                "log does not tell by how much. Give both times by one clock, or log the way back too."
            )
        if one.delays.max(initial=0) > MAX_TIME / _SIMULATED_MESSAGES * 1000:
            raise InputError(
                f"fit: a message on {_name(one)} took {one.delays.max():g}. "
                "Give both times one clock and one unit."
            )
        yield one


def _links(seen: Observations) -> dict[str, Any]:
    if not seen.directions:
        return {}
    pairs, rows = {one[:2] for one in seen.directions}, []
    for one in seen.directions:
        delay = {"delay": estimates.delay_of(one.delays)} if len(one.delays) else {}
        rows.append(
            {"sender": one.sender, "receiver": one.receiver, **delay, "loss": estimates.loss_of(one.lost)}
        )
    few = (_name(one) for one in seen.directions if len(one.lost) < _FEW_MESSAGES)
    _warn(seen, few, f"With under {_FEW_MESSAGES} messages, the fit of {{}} is rough.")
    changed = (
        f"{_name(one)} ({' and '.join(what)})"
        for one in seen.directions
        if (what := estimates.what_changed(one))
    )
    _warn(
        seen,
        changed,
        "The log's second half differs from its first on {}, and the fit mixes the two. "
        "Fit each part, or replay a trace.",
    )
    one_way = sorted(f"{one}→{other}" for one, other in pairs if (other, one) not in pairs)
    _warn(seen, one_way, "The log has no way back for {}, so the graph is directed.")
    edges = [
        list(pair)
        for pair in sorted(pairs, key=lambda pair: [*map(natural_key, pair)])
        if one_way or pair[0] < pair[1]
    ]
    return {"network.topology": {"edges": edges}, "network.directed": bool(one_way), "network.links": rows}


def _churn(seen: Observations) -> dict[str, Any]:
    means = {name: estimates.churn_of(outages, seen.span) for name, outages in seen.outages.items()}
    _warn(
        seen,
        (name for name in means if not means[name]),
        "There is no whole outage and time up for {}, so they get no churn.",
    )
    few = (name for name, outages in seen.outages.items() if means[name] and len(outages) < _FEW_OUTAGES)
    _warn(seen, few, f"With under {_FEW_OUTAGES} outages, the fit of {{}} is rough.")
    faults = [{"kind": "churn", "agents": [name], **its} for name, its in means.items() if its]
    return {"faults": faults} if faults else {}


def _warn(seen: Observations, names: Iterable[str], sentence: str) -> None:
    if listed := list(names):
        seen.warnings.append(sentence.format(first_few(listed)))


def _simulated(changes: Change) -> Observations:
    """Returns what the log of a run with these changes shows."""
    plain = load({"population": {"mean": 0}, "agents": {"step_size": 0.1}, "record": {"theta": False}})
    evaluator = Evaluator(
        plain.set({"record.events": "all"}), workers=1, observe=lambda run: observed_in_run(run.finished())
    )
    return evaluator.result(changes).observed


def _simulated_links(found: FittedNetwork) -> list[Direction]:
    """Simulates messages so far apart that hardly any is under way at the end."""
    if not (links := found.get("network.links")):
        return []
    delays = (link.get("delay", 0) for link in links)
    longest = max(delay["values"][-1] if isinstance(delay, dict) else delay for delay in delays) or 1.0
    steps = int(np.clip(min(_SIMULATED_MESSAGES // len(links), MAX_TIME / 2 / longest), 100, 20_000))
    changes = {key: value for key, value in found.items() if key != "faults"}
    return _simulated(changes | {"steps": steps, "agents.compute_time": longest}).directions


def _simulated_churn(found: FittedNetwork) -> tuple[dict[str, Any], tuple[float, float]]:
    """Simulates some hundred outages of each agent."""
    if not (faults := found.get("faults")):
        return {}, (0.0, 0.0)
    cycles = [fault["mean_up"] + fault["mean_down"] for fault in faults]
    until = min(
        _SIMULATED_OUTAGES * max(cycles),
        _SIMULATED_MESSAGES / sum(1 / cycle for cycle in cycles),
        MAX_TIME / 2,
    )
    graph = {"nodes": [fault["agents"][0] for fault in faults], "edges": []}
    changes = {"network.topology": graph, "faults": faults, "until": until, "agents.compute_time": until}
    seen = _simulated(changes)
    return seen.outages, seen.span


def _figures(seen: Observations) -> Iterator[tuple[str, str, str, float | None]]:
    for one in seen.directions:
        bursts = int(np.count_nonzero(np.diff(one.lost, prepend=False) & one.lost))
        figures = {
            f"{name} delay": float(np.quantile(one.delays, share)) if len(one.delays) else None
            for name, share in (("median", 0.5), ("90%", 0.9), ("99%", 0.99))
        }
        figures |= {"loss": float(one.lost.mean()), "mean burst": one.lost.sum() / bursts if bursts else None}
        yield from (("direction", _name(one), *figure) for figure in figures.items())
    for name, outages in seen.outages.items():
        if means := estimates.churn_of(outages, seen.span):
            median = float(np.median(estimates.spells_of(outages, seen.span)[0]))
            figures = {
                "mean time up": means["mean_up"],
                "mean outage": means["mean_down"],
                "median outage": median,
            }
            yield from (("agent", name, *figure) for figure in figures.items())
