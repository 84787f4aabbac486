"""How a file would be read, without a scenario."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from swaynet.network.graph import Graph
from swaynet.primitives.arguments import as_choice
from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.units import quantity_of
from swaynet.primitives.wording import counted, rounded
from swaynet.scenarios.faults.trace import TraceFault
from swaynet.scenarios.files.accounting import Reading, as_keys
from swaynet.scenarios.files.arrays import read_arrays
from swaynet.scenarios.files.document import Document
from swaynet.scenarios.files.edge_lists import has_dictionaries
from swaynet.scenarios.files.formats import PLAIN
from swaynet.scenarios.files.graphs import read_graph
from swaynet.scenarios.files.headers import BEGINS, RECEIVER, SENDER, TIME, named_column
from swaynet.scenarios.files.inputs import InputFile, Inputs, Source
from swaynet.scenarios.files.matrices import read_matrix
from swaynet.scenarios.files.measured_columns import MOMENTS, names_measurements
from swaynet.scenarios.files.measurements import read_measurements
from swaynet.scenarios.files.node_pairs import overlap
from swaynet.scenarios.files.numerals import CLOCK_OR_DATE, numeric_columns
from swaynet.scenarios.files.quantities import Quantities
from swaynet.scenarios.files.sheet import read_sheet
from swaynet.scenarios.files.tables import read_table
from swaynet.scenarios.files.times import origin_of
from swaynet.scenarios.files.traces import read_trace, state_column
from swaynet.scenarios.populations.classifier import ClassifierSection
from swaynet.scenarios.populations.logistic import LogisticSection
from swaynet.scenarios.schema.files import FileKeys, FileSection
from swaynet.scenarios.schema.network import GraphFile, MeasuredMatrix, TraceSchedule
from swaynet.scenarios.schema.validation import validated

_ROWS, _COLUMNS = 5, 8
_BY_FORMAT = {"parquet": "table", "arff": "table", "libsvm": "table", "contacts": "trace", "one": "trace"}
_BY_FORMAT |= dict.fromkeys(("mahimahi", "ping", "iperf3"), "measurements")


@dataclass
class Preview:
    """How a file was read. A scenario needs `keys` in its table `key`, and `chosen` has the guesses."""

    use: str
    key: str
    keys: dict[str, Any]
    chosen: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # how many were used, and left out for each reason
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def take(self, reading: Reading, merged: dict[str, int] | None = None) -> None:
        """Takes over how the file was read."""
        self.chosen, self.lines = reading.chosen, reading.lines_after(merged or {})
        if self.lines:
            self.notes.append(f"{reading.describe_lines(merged or {})}.")

    @property
    def scenario(self) -> list[str]:
        """The lines to put into a scenario."""
        table, _, name = self.key.partition(".")
        pairs = as_keys(self.keys)
        if table == "fit":
            options = [f"--set={pair.replace(' = ', '=', 1)}" for pair in pairs[1:]]
            return [
                f"# the lines that this prints: {shlex.join(['swaynet', 'fit', self.keys['file'], *options])}"
            ]
        if table == "faults":
            return ["[[faults]]", *pairs]
        return [f"[{table}]", *([f"{name} = {{ {', '.join(pairs)} }}"] if name else pairs)]


def preview(path: str, use: str | None, keys: dict[str, Any]) -> Preview:
    """Reads a file for a `use`, or for the likeliest, with the `keys` that would stand beside it."""
    use = None if use is None else as_choice(use, "use", tuple(_USES))
    file = InputFile.read(str(Path(path).expanduser()), "FILE")
    common = {name: value for name, value in keys.items() if name in FileKeys.model_fields}
    document = Document(Source.of(file, "`keys`", validated(FileSection, {"file": path, **common})))
    columns = keys.get("columns")
    names_them = isinstance(columns, list | dict) and names_measurements(list(map(str, columns)))
    found = use or ("measurements" if names_them else _likely_use(document))
    key, kind, defaults, describe = _USES[found]
    shown = Preview(found, key, {**defaults, "file": path, **keys})
    if use is None:
        shown.notes.append(f"{file.name}: its use was guessed. Name another with `use={'|'.join(_USES)}`.")
    try:
        describe(
            shown,
            validated(kind, ({"window": 1} if kind is TraceSchedule else {}) | shown.keys),
            Inputs({path: file}, shown.notes, shown.warnings),
        )
    except InputError as error:
        guessed = "" if use else f" (It was tried `use={found}`.)"
        raise InputError(f"{error}{guessed} Here a key is given as `keys` KEY=VALUE.") from None
    shown.columns, shown.rows = shown.columns[:_COLUMNS], [row[:_COLUMNS] for row in shown.rows]
    return shown


def _likely_use(document: Document) -> str:
    """Guesses what a file is for, where no scenario says."""
    if read_arrays(document.source).named:
        return "arrays"
    if document.format != PLAIN or has_dictionaries(document):
        return _BY_FORMAT.get(document.format, "graph")
    sheet = read_sheet(document)
    width, top, body = sheet.cells.width, sheet.cells[:3].rows(), sheet.cells[min(len(sheet) // 4, 3) :]
    if width == 1 or any(map(names_measurements, sheet.cells[:20].iter_rows())):
        return "measurements"
    if width == 2:
        is_timed = any(named_column(row, TIME) == 0 for row in top)
        has_fractions = body.to_series(1).str.contains(r"^\d+[.,]\d*[1-9]0*$").any()
        is_dated = body.to_series(0).str.contains(CLOCK_OR_DATE).all()
        return "measurements" if is_timed or has_fractions or is_dated else "graph"
    numeric = numeric_columns(body[:200])
    timed = any(named_column(row, word) is not None for row in top for word in (TIME, BEGINS))
    if width > 3 and not timed and -1 <= len(sheet) - width <= 2 and all(numeric[1:]):
        return "graph" if set(body[-1, 1:].row(0)) <= {"0", "1"} else "delays"
    if any(None not in (named_column(row, SENDER), named_column(row, RECEIVER)) for row in top):
        return "trace" if timed else "graph"
    columns = body.get_columns()
    if width <= 6 and state_column(sheet) is not None:
        return "trace"
    if width > 6 or columns[-1].n_unique() == 2 < len(body) / 4:
        return "table"
    if columns[0].str.contains(CLOCK_OR_DATE).all() or overlap(*columns[1:3]) > overlap(*columns[:2]):
        return "trace"
    if overlap(*columns[:2]) < 0.3:
        return "table"
    return "trace" if timed or columns[2].str.contains(r"^1\d{9}$").all() else "graph"


def _graph(shown: Preview, section: GraphFile, inputs: Inputs) -> None:
    records = inputs.load(read_graph, section, shown.key)
    if not records.names:
        raise InputError(f"{Path(section.file).name}: the graph has no nodes. Give it at least one.")
    graph = Graph(len(records.names), records.pairs)
    merged = records.merged(len(graph.edges))
    shown.take(records, merged if records.one_to_a_line else None)
    shown.counts = {"nodes": graph.count, "edges": len(graph.edges), "parts": len(graph.parts())}
    attributes, unreadable = {}, dict(records.unreadable)
    for name, cells in records.edge_attributes.items():
        try:
            attributes[name] = cells.values()
            shown.notes += _unit_notes(repr(name), cells)
        except InputError as error:
            unreadable[name] = str(error)
    shown.columns = ["from", "to", *attributes]
    shown.rows = [
        [*(records.names[end] for end in pair), *(values[row] for values in attributes.values())]
        for row, pair in enumerate(records.pairs[:_ROWS])
    ]
    if any(merged.values()):
        loops, repeats = counted(merged["self-loop"], "self-loop"), counted(merged["repeat"], "edge")
        shown.notes.append(f"Not counted: {loops}, and {repeats} repeated or reversed.")
    for name, values in attributes.items():
        if example := records.disagreement(values, records.directed is not False):
            shown.warnings.append(f"Rows that make one edge differ in {name!r}: {example}.")
            break
    if records.directed:
        shown.notes.append("It is directed. Set network.directed = true, or symmetrize = true beside file.")
    if records.coordinates is not None:
        shown.notes.append(
            f"{counted(np.isfinite(records.coordinates).all(1).sum(), 'node')} with coordinates."
        )
    shown.warnings += [f"The attribute {name!r} cannot be used. {why}" for name, why in unreadable.items()]


def _unit_notes(what: str, cells: Quantities) -> list[str]:
    units = [unit for unit in (*cells.stated, *cells.own) if quantity_of(unit)]
    return [f"{what} is in {first_few(units)}, and is shown in seconds, bits or shares."] if units else []


def _trace(shown: Preview, section: TraceSchedule, inputs: Inputs) -> None:
    trace = inputs.load(read_trace, section, shown.key)
    names, pairs, start = trace.graph.names, trace.graph.pairs, trace.times.min()
    shown.take(trace, trace.graph.merged(None))
    shown.counts = {"contacts": len(pairs), "nodes": len(names), "edges": len(Graph(len(names), pairs).edges)}
    shown.columns = ["node", "node", "begins", "ends"]
    shown.rows = [
        [names[one], names[other], trace.times[row] - start, trace.ends[row] - start]
        for row, (one, other) in enumerate(pairs[:_ROWS])
    ]
    step = np.diff(np.unique([trace.times, trace.ends])).min(initial=trace.duration or 1)
    shown.keys.setdefault("window", max(rounded(step), rounded(trace.duration / 1000, 1)))
    windows = f"{trace.duration / shown.keys['window']:,.0f} windows of {shown.keys['window']:g}"
    shown.notes.append(f"Times count from the first. It lasts {trace.duration:,.10g}, which is {windows}.")


def _delays(shown: Preview, section: MeasuredMatrix, inputs: Inputs) -> None:
    matrix = inputs.load(read_matrix, section, shown.key)
    shown.notes.pop()  # it says what `counts` and `chosen` do
    labels = matrix.labels or matrix.heading or [str(agent) for agent in range(len(matrix.values))]
    empty = np.isnan(matrix.values)
    shown.take(matrix)
    shown.counts = {"agents": len(labels), "empty cells": int(empty.sum() - empty.trace())}
    shown.columns = ["from \\ to", *labels]
    values = matrix.cells[:_ROWS, :_COLUMNS].values(scale=section.scale)
    shown.rows = [[label, *row] for label, row in zip(labels, values, strict=False)]
    shown.notes += _unit_notes("The matrix", matrix.cells) if section.scale is None else []


def _measurements(shown: Preview, section: TraceFault, inputs: Inputs) -> None:
    table = inputs.load(read_measurements, section, shown.key)
    columns: dict[str, Any] = {**table.names, **table.numbers}
    columns = {name: cells[:_ROWS] for name, cells in columns.items()}
    times = [name for name in table.numbers if name in MOMENTS]
    if not times or np.isnan(table.numbers[times[0]]).all():
        raise table.file.error("no row has a time. Give each one.")
    moments = np.concatenate([table.numbers[name] for name in times])
    start = np.nanmin(moments) if section.from_first else origin_of(moments)
    columns |= {name: (table.numbers[name][:_ROWS] - start).round(6 if start else 9) for name in times}
    shown.take(table)
    shown.counts = {"changes" if table.period else "rows": len(table.lines)}
    shown.columns, shown.rows = list(columns), list(map(list, zip(*columns.values(), strict=True)))
    lasts = table.period or np.nanmax(moments) - np.nanmin(moments)
    shown.notes += ["Times count from the first."] if start else []
    shown.notes.append(f"Units are turned into seconds, bits a second and shares. It lasts {lasts:,.8g}.")
    shown.warnings += [table.doubt] if table.doubt and section.time_scale == 1 else []
    if "sent" in table.numbers:
        shown.key = "fit"
        del shown.keys["kind"]


def _table(shown: Preview, section: LogisticSection, inputs: Inputs) -> None:
    table = inputs.load(read_table, section, shown.key)
    titles = [name or str(index) for index, name in enumerate(table.names)]
    shown.take(table)
    shown.counts = {"rows": len(table.columns[0]), "columns": len(titles)}
    visible = [*range(len(titles))[: _COLUMNS - 1], *range(len(titles))[_COLUMNS - 1 :][-1:]]
    shown.columns = [titles[index] for index in visible]
    shown.rows = [
        [table.columns[k][row] for k in visible] for row in range(min(_ROWS, len(table.columns[0])))
    ]
    texts = [
        title for title, one in zip(titles, table.columns, strict=True) if not isinstance(one, np.ndarray)
    ]
    shown.notes.append(f"Columns of text: {first_few(texts, 12) or 'none'}.")
    shown.keys.setdefault("label", table.names[-1] or -1)
    try:
        examples = section.examples(Inputs(inputs.used, [], shown.warnings))
        shown.counts |= {"features": examples.features.shape[1], "in class 1": int(examples.labels.sum())}
    except InputError as error:
        try:
            keys = shown.keys | {"kind": "classifier"}
            examples = validated(ClassifierSection, keys).examples(Inputs(inputs.used, [], []))
            shown.keys = keys
            shown.counts |= {"features": examples.features.shape[1], "classes": len(examples.classes)}
        except InputError:
            shown.warnings.append(f"A run would be refused. {error}")


def _arrays(shown: Preview, section: ClassifierSection, inputs: Inputs) -> None:
    arrays = inputs.load(read_arrays, section, shown.key)
    if not arrays.named:
        raise arrays.file.error("this is no IDX, .npy or .npz file.")
    shown.counts = {"arrays": len(arrays.named)}
    shown.columns = ["array", "shape", "type", "least", "greatest"]
    for name, array in arrays.named.items():
        ends = [array.min().item(), array.max().item()] if array.dtype.kind not in "US" else ["", ""]
        shown.rows.append(
            [name or arrays.file.name, " × ".join(map(str, array.shape)), str(array.dtype), *ends]
        )
    shown.notes += arrays.unreadable.values()
    if len(arrays.named) == 1:
        shown.notes.append("It holds one array. Give features as file, and their labels' file as labels.")


_USES: dict[str, tuple[str, type[FileKeys], dict[str, Any], Callable[[Preview, Any, Inputs], None]]] = {
    "graph": ("network.topology", GraphFile, {}, _graph),
    "trace": ("network.schedule", TraceSchedule, {"kind": "trace"}, _trace),
    "delays": ("network.delay", MeasuredMatrix, {}, _delays),
    "measurements": ("faults", TraceFault, {"kind": "trace"}, _measurements),
    "table": ("population", LogisticSection, {"kind": "logistic"}, _table),
    "arrays": ("population", ClassifierSection, {"kind": "classifier"}, _arrays),
}
