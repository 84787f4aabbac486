"""The event log as JSON lines, CSV or a trace, streamed a part at a time."""

from collections.abc import Iterator, Sequence

import polars as pl

from swaynet.primitives.arguments import as_choice
from swaynet.primitives.errors import InputError, suggest
from swaynet.records.buffer import event_kinds
from swaynet.records.run import Run
from swaynet.records.trace import name_of, trace_events
from swaynet.scenarios.lookup import find_agent

_ROLES = ("agent", "sender", "receiver")
_PEERS = ("used_peers", "missing_peers")


def export_events(
    run: Run,
    form: str,
    events: Sequence[str],
    agents: Sequence[int | str],
    between: tuple[float, float] | None,
    **picked: int | str | None,
) -> Iterator[str]:
    """Yields the chosen events as text. An agent is an index or a name, and `between` has both ends.

    `picked` may have a `sender`, a `receiver` and a `version`.
    """
    form = as_choice(form, "form", ("jsonl", "csv", "trace"))
    (wanted, indices), names = event_filter(run, events, agents, between), run.summary.agents
    given = {column: value for column, value in picked.items() if value is not None}
    for column, value in given.items():
        wanted &= pl.col(column) == (value if column == "version" else agent_index(run, value, column))
    if form == "trace":
        for column in given:
            raise InputError(f"`{column}`: a trace is made of whole agents. Leave it out, or use `agents`.")
        if events:
            raise InputError("`event`: a trace is made of all kinds of event. Leave it out.")
        if run.summary.events != "all":
            raise InputError('`form`: a trace needs the full log. Run it again with `record.events="all"`.')
        yield from trace_events(run, indices, between)
        return
    name_columns = []
    if names != [str(agent) for agent in range(len(names))]:
        name_columns += [name_of(run, pl.col(role)).alias(f"{role}_name") for role in (*_ROLES, "waited_for")]
        name_columns += [
            pl.col(peers).list.eval(name_of(run, pl.element())).alias(f"{peers}_names") for peers in _PEERS
        ]
    if form == "csv":
        yield csv_text(pl.DataFrame(schema=run.event_schema).with_columns(name_columns), header=True)
    for part in run.event_parts():
        frame = part.filter(wanted).with_columns(name_columns)
        yield csv_text(frame, header=False) if form == "csv" else frame.write_ndjson()


def event_filter(
    run: Run, events: Sequence[str], agents: Sequence[int | str], between: tuple[float, float] | None
) -> tuple[pl.Expr, list[int]]:
    """Returns the condition on the log's rows, and the agents' indices."""
    condition, indices = pl.lit(True), []
    if events:
        known = set(event_kinds(run.has_protocol))
        if not known >= set(events):
            known |= {name for part in run.event_parts(["event"]) for name in part["event"].unique()}
        chosen = [event if event in known else event.casefold() for event in events]
        for event in set(chosen) - known:
            raise InputError(f"`event`: the log has no {event!r} events. {suggest(event, sorted(known))}")
        condition &= pl.col("event").is_in(chosen)
    if agents:
        indices = [agent_index(run, agent, "agents") for agent in agents]
        condition &= pl.any_horizontal(pl.col(role).is_in(indices) for role in _ROLES)
    if between is not None:
        if not between[0] <= between[1]:
            raise InputError("`between`: give two times, the earlier one first.")
        condition &= pl.col("time").is_between(*between)
    return condition, list(dict.fromkeys(indices))


def agent_index(run: Run, agent: int | str, argument: str) -> int:
    """Returns the index of an agent that `argument` gives by its index or, as a string, by its name."""
    names = run.summary.agents
    indices = {name: index for index, name in enumerate(names) if name == agent}
    return find_agent(names, indices, agent, f"`{argument}`")


def csv_text(frame: pl.DataFrame, header: bool) -> str:
    # A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
    texts = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    lists = [
        pl.format("[{}]", pl.col(name).cast(pl.List(pl.String)).list.join(", ")).alias(name)
        for name, dtype in frame.schema.items()
        if dtype == pl.List
    ]
    return frame.with_columns(texts, *lists).write_csv(include_header=header)
