"""Fits a scenario's keys to what was observed, simulates them, and sets the two side by side."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from swaynet.evaluation.evaluator import Evaluator
from swaynet.fitting import estimates, twins
from swaynet.fitting.observations import (
    Direction,
    Observations,
    observed_in_deployment,
    observed_in_run,
    observed_in_table,
)
from swaynet.fitting.outages import outage_in_words, take_outages
from swaynet.network.graph import natural_key
from swaynet.primitives.arguments import as_path
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import ONE_TICK
from swaynet.primitives.wording import counted, number, rounded
from swaynet.records.answers import Answer, Block, Caution, TextTable
from swaynet.records.run import Run, RunLike
from swaynet.scenarios.files.accounting import spelled
from swaynet.scenarios.files.long_logs import in_pieces
from swaynet.scenarios.files.measurements import Measurements, read_measurements
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load
from swaynet.scenarios.schema.files import MeasurementsFile
from swaynet.scenarios.schema.validation import validated
from swaynet.tables.reading import logged_run

_FEW_MESSAGES, _FEW_OUTAGES = 100, 10
_SIMULATED_MESSAGES, _SIMULATED_OUTAGES = 200_000, 400
_MOST_ROWS_SHOWN = 40
_COMPARISON: dict[str, Any] = {
    "of": pl.String,
    "name": pl.String,
    "figure": pl.String,
    "measured": float,
    "simulated": float,
}
_NOUNS = {"churn": "agent", "trace": "trace"}
_COMPUTING = "agents.compute_time"


class FittedNetwork(Answer, dict[str, Any]):
    """What `fit` found, as changes for `Scenario.set`.

    Attributes:
        comparison: a row for each `figure` of each direction or agent, as `measured` and as `simulated`.
        twin, likeness: with a `scenario`, that one with these changes and the real run's length; and a row
            for each `figure`: the `real` one, the `twin`'s mean, `lowest` and `highest`, and whether it
            `differs`.
        notes: how the file was read.
        warnings: where the fit is rough, or the log may mislead.
    """

    comparison: pl.DataFrame
    twin: Scenario | None = None
    likeness: pl.DataFrame | None = None
    notes: list[str]
    warnings: list[str]

    def to_toml(self) -> str:
        """Returns the same as lines of a scenario file."""
        single = [
            f"{key.partition('.')[2]} = {spelled(self[key])}"
            for key in ("network.topology", "network.directed", "network.model_size")
            if key in self
        ]
        tables = [["[network]", *single]] if single else []
        if times := self.get(_COMPUTING):
            tables.append([f"[{_COMPUTING}]", f"default = {spelled(times['default'])}"])
            tables.append(
                [
                    f"[{_COMPUTING}.agents]",
                    *(f"{spelled(name)} = {spelled(law)}" for name, law in times["agents"].items()),
                ]
            )
        for key in ("network.links", "faults"):
            tables += [
                [f"[[{key}]]", *(f"{name} = {spelled(value)}" for name, value in row.items())]
                for row in self.get(key, ())
            ]
        return "\n\n".join(map("\n".join, tables))

    def blocks(self) -> Iterator[Block]:
        yield from () if self.likeness is None else twins.likeness(self.likeness)
        kinds = Counter(_NOUNS.get(fault["kind"], "outage") for fault in self.get("faults", ()))
        sizes = {
            "direction": len(self.get("network.links", ())),
            "compute time": len(self.get(_COMPUTING, {}).get("agents", ())),
            **kinds,
        }
        *most, last = (counted(count, noun) for noun, count in sizes.items() if count)
        yield f"Fitted {', '.join(most)} and {last}." if most else f"Fitted {last}."
        yield from map(outage_in_words, (fault for fault in self.get("faults", ()) if "at" in fault))
        if self.likeness is not None:
            caption = f"The real run, and the twin over {twins.SEEDS} seeds."
            yield TextTable.of(caption, self.likeness.drop("differs"))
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


def fit(file: RunLike, *, scenario: ScenarioLike | None = None, **keys: Any) -> FittedNetwork:
    """Fits a network to a `file` of measurements, and returns the changes that put it into a scenario.

    Messages give the graph, each direction's delay and loss, and outages as faults. An imported log also
    gives compute times and bandwidth. A table of outages gives each agent's churn. The fit is then simulated,
    and set beside the measurements.

    Args:
        file: a table with a row for each message (sender, receiver, sent, received) or for each outage
            (agent, from, until); the output of ping or of iperf3 --json; or a run with its log.
        scenario: for an imported log, the learning, the mode and the timeout. With the changes it is the
            run's twin, which is run and set beside it.
        keys: those that may stand beside any file in a scenario, such as `separator` or `columns`.

    >>> import swaynet as sw
    >>> done = sw.run(sw.load("ring").set({"agents.count": 2, "steps": 200, "network.delay": 0.25}))
    >>> fit(done)["network.links"][0]
    {'sender': '0', 'receiver': '1', 'delay': 0.25, 'loss': 0.0}
    """
    is_run = isinstance(file, Run) or as_path(file, "file").is_dir()
    if not isinstance(file, Run) and _needs_importing(as_path(file, "file")):
        raise InputError(f"fit: {file} is no run and no text. Give what `swaynet import` makes of it.")
    run = logged_run(file, "fit") if is_run else None
    given = None if scenario is None else load(scenario)
    if given and not (run and run.is_measured):
        raise InputError(
            "`scenario`: only an imported log gets a twin. Give the folder from `swaynet import`."
        )
    if run is None:
        section = validated(MeasurementsFile, {"file": str(as_path(file, "file")), **keys})
        pieces = in_pieces(section, "fit", read_measurements.__wrapped__)
        if (first := next(pieces)).chosen["format"] == "iperf3":
            return _trace(first)
        seen = observed_in_table(itertools.chain([first], pieces))
    elif run.is_measured:
        seen = observed_in_deployment(run, nobody_waits=bool(given and not given.settings.agents.waits))
    elif run.logs_waits:
        seen = observed_in_run(run)
    else:
        raise InputError("fit: a log of format 1 has no times in queues. Run its scenario.toml again.")
    seen.directions = list(_with_one_clock(seen))
    outages = take_outages(seen) if seen.activity else []
    found = FittedNetwork(_links(seen) | _churn(seen) | _compute_times(seen, outages))
    found |= {"faults": outages} if outages else {}
    if not found:
        raise InputError("fit: there is no message, and no agent was both up and down. Give a longer log.")
    if run and run.is_measured and "network.topology" in found:  # an agent may have no link
        found["network.topology"] = {"nodes": run.summary.agents, **found["network.topology"]}
    again = Observations(_simulated_links(found), *_simulated_churn(found))
    simulated = {row[:3]: row[3] for row in _figures(again)}
    rows = [(*row, simulated.get(row[:3])) for row in _figures(seen)]
    found.comparison = pl.DataFrame(rows, _COMPARISON, orient="row")
    if run and run.summary.has_server:  # whose edges come with its protocol
        found.pop("network.topology", None)
        found.pop("network.directed", None)
    found.notes, found.warnings = seen.notes, seen.warnings
    if run and given:
        found.twin = twins.twin_of(given, found, run, found.notes)
        found.likeness = twins.side_by_side(run, found.twin)
    return found


def _needs_importing(path: Path) -> bool:
    is_results = any((path / name).exists() for name in ("summary.json", "sweep.json"))
    return not is_results if path.is_dir() else path.suffix == ".parquet"


def _trace(table: Measurements) -> FittedNetwork:
    """Measured rates need no fit, since a scenario can replay them."""
    found = FittedNetwork(faults=[{"kind": "trace", "file": str(Path(table.file.path).absolute())}])
    low, middle, high = (
        number(rate / 1e6, 3) for rate in np.quantile(table.numbers["bandwidth"], [0, 0.5, 1])
    )
    found.comparison, found.warnings = pl.DataFrame(schema=_COMPARISON), list(table.warnings)
    found.notes = [
        *table.notes,
        f"Over {counted(len(table.lines), 'interval')} the median bandwidth is {middle} Mbit/s (least {low}, "
        f"most {high}). Every link follows it, unless you add a sender and a receiver.",
    ]
    return found


def _compute_times(seen: Observations, outages: list[dict[str, Any]]) -> dict[str, Any]:
    """An update that took as long as a crash has had that crash in it, which the log did not tell."""
    laws = {}
    for name, times in seen.compute_times.items():
        crashes = [
            one["until"] - one["at"] for one in outages if one.get("agents") == [name] and "until" in one
        ]
        kept = times[(times < min(crashes, default=np.inf)) | (times < 2 * np.median(times))]
        laws[name] = estimates.delay_of(kept.clip(ONE_TICK))
    usual = laws and rounded(
        float(np.median(np.concatenate([*seen.compute_times.values()]).clip(ONE_TICK))), 6
    )
    return {_COMPUTING: {"default": usual, "agents": laws}} if laws else {}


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
    for place, one in enumerate(seen.directions):
        if rate := estimates.bandwidth_of(one):
            one = seen.directions[place] = one._replace(delays=(one.delays - one.bits / rate).clip(0))
        delay = {"delay": estimates.delay_of(one.delays)} if len(one.delays) else {}
        rows.append(
            {
                "sender": one.sender,
                "receiver": one.receiver,
                **delay,
                "loss": estimates.loss_of(one.lost) if len(one.lost) else 0.0,
            }
            | ({"bandwidth": rate} if rate else {})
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
    found = {"network.topology": {"edges": edges}, "network.directed": bool(one_way), "network.links": rows}
    if any("bandwidth" in row for row in rows):
        seen.notes.append("The delays leave out the time in transfer. Every message gets the mean size.")
        return found | {
            "network.model_size": round(np.nanmean(np.concatenate([one.bits for one in seen.directions])))
        }
    return found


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
    changes = {key: value for key, value in found.items() if key.startswith("network.")}
    return _simulated(changes | {"steps": steps, "agents.compute_time": longest}).directions


def _simulated_churn(found: FittedNetwork) -> tuple[dict[str, Any], tuple[float, float]]:
    """Simulates some hundred outages of each agent."""
    if not (faults := [fault for fault in found.get("faults", ()) if fault["kind"] == "churn"]):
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
        figures |= {
            "loss": float(one.lost.mean()) if len(one.lost) else None,
            "mean burst": one.lost.sum() / bursts if bursts else None,
        }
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
