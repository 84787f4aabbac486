"""`why`: what an agent was waiting for at some time, and what had begun that."""

from collections.abc import Callable, Iterator

import polars as pl

from swaynet.primitives.arguments import as_time
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import to_ticks, to_time
from swaynet.primitives.wording import moment, number
from swaynet.records.answers import Answer, Block
from swaynet.records.export import agent_index
from swaynet.records.run import Run, RunLike
from swaynet.records.summary import CUT_SHORT, Record
from swaynet.tables.reading import agents_wait, logged_run, require_column
from swaynet.tables.waits.longest import tracer_of
from swaynet.tables.waits.tracer import Turn, WaitTracer

_MOST_STEPS_TOLD = 8
_ROLES = ("agent", "waited_for", "sender", "receiver")
_DROPPED = {
    "loss": "was lost",
    "cut": "met a cut",
    "edge_down": "met an edge that was down",
    "congestion": "was dropped from a full queue",
    "replaced": "was replaced by a newer one",
}
_DOING = {
    "computing": "computing",
    "down": "down or absent",
    "silent": "down or very slow (its log does not tell which)",
    "asleep": "asleep",
    "blocked": "held by another of its processes",
    "done": "done with its process",
}
_ENDED = {"message": "", "timeout": ", and gave up", "never": ", and made no update after that"}


class WaitChain(Answer, Record):
    """What `why` found. Agents are given by their names.

    Attributes:
        verdict, lines: the first line of the answer, and all of them.
        chain: each step's `agent`, `waited_for`, `version` (of a protocol, `tag`), `since` and `until`, and
            whether it `ended` by the "message", a "timeout" or "never".
        root: its `kind`, its `time`, and its `agent`, or its `sender` and `receiver`. The kind is "drop",
            "delay", "queue", "computing", "down", "none" if the agent was not waiting, or "unknown". Under a
            protocol a process may also be "asleep", "blocked" by another, or "done". In an imported log, an
            agent that takes over five times its mean for an update is "silent". The root names
            the `pipe` that held a message back, or the `cable` that cut its way, where one did. `judged`
            is the span for which that pipe was the main bottleneck, if that is far longer than the wait.
        agent, at: what was asked.
    """

    def blocks(self) -> Iterator[Block]:
        yield from self.lines


def why(run: RunLike, agent: int | str, at: float | str) -> WaitChain:
    """Follows an agent's wait back through the log, to what began it.

    Args:
        run: a run or its folder, with the full log.
        agent: an index or a name.
        at: a time at which it was waiting.

    >>> import swaynet as sw
    >>> slow = {"agents.mode": "sync", "agents.compute_time.agents.3": 9.0, "steps": 5}
    >>> found = why(sw.run(sw.load("ring").set(slow)), agent=5, at=5)
    >>> [step.waited_for for step in found.chain], found.root.kind
    (['4', '3'], 'computing')
    """
    opened = logged_run(run, "Following a wait")
    require_column(opened, "waited", "Following a wait")
    if not opened.logs_waits:
        raise InputError(
            "A log of format 1 does not say for whom an agent waited. Run its scenario.toml again."
        )
    index, tracer = agent_index(opened, agent, "agent"), tracer_of(opened)
    time = as_time(at, "at", least=0, most=9e9)
    if to_ticks(time) > tracer.last_tick:
        what = f"run is {opened.summary.status}, and its log" if opened.summary.status in CUT_SHORT else "run"
        end = moment(to_time(tracer.last_tick), opened.settings.time_unit, 6)
        raise InputError(f"`at`: the {what} ends at {end}. Give a time up to that.")
    return wait_chain(opened, tracer, index, to_ticks(time))


def wait_chain(run: Run, tracer: WaitTracer, agent: int, tick: int) -> WaitChain:
    turn, names = tracer.turn(agent, tick), run.summary.agents
    chain, root = list[Record](), Record(kind="none", time=to_time(tick), agent=agent)
    if turn.computed <= tick and not turn.is_down:
        chain, root = tracer.chain(turn)
    for entry in (*chain, root):
        entry.update({role: names[entry[role]] for role in _ROLES if role in entry})
    lines = list(_lines(run, turn, to_time(tick), chain, root))
    return WaitChain(
        agent=names[agent], at=to_time(tick), chain=chain, root=root, verdict=lines[0], lines=lines
    )


def _lines(run: Run, turn: Turn, at: float, chain: list[Record], root: Record) -> Iterator[str]:
    settings, name = run.settings, run.summary.agents[turn.agent]

    def when(time: float) -> str:
        return moment(time, settings.time_unit, 6)

    def lasting(time: float) -> str:
        return moment(time, settings.time_unit) if settings.time_unit else number(time)

    if not chain:
        doing = (
            "down or absent"
            if turn.is_down
            else _DOING[turn.doing]
            if turn.update or run.has_protocol or turn.doing == "silent"
            else "past its last update"
            if turn.ends > to_ticks(run.summary.time)
            else "in a step that made no update"
        )
        since = when(to_time(turn.begins))
        yield f"At {when(at)}, agent {name} was not waiting: it was {doing}, since {since}."
        if not agents_wait(run):
            where = "log" if run.is_measured else "scenario"
            yield f"In this {where} nobody waits. `swaynet explain` tells what the network did to the result."
        return
    cause = _root(root, when(root.time), lasting(root.get("lasted", 0))) + _blame(root, run, when)
    yield f"At {when(at)}, agent {name} was waiting. {cause}"
    half = _MOST_STEPS_TOLD // 2
    for place, step in enumerate(chain):
        if len(chain) <= _MOST_STEPS_TOLD or not half <= place < len(chain) - half:
            ended = ", and none came" if step.ended == "never" and run.has_protocol else _ENDED[step.ended]
            yield (
                f"  Agent {step.agent} waited for {_message(step)} from {step.waited_for}, from "
                f"{when(step.since)} to {when(step.until).removeprefix('time ')}{ended}."
            )
        elif place == half:
            yield f"  … and {len(chain) - 2 * half:,} more such steps."
    if any(step.ended == "never" for step in chain) and not run.has_protocol:
        yield "The log does not say when a wait began that never ended, so the mean compute time stands in."


def _message(about: Record, version: str = "version") -> str:
    if "tag" not in about:
        return f"version {about[version]:,}"
    return "a message" if about.tag is None else f"the message with the tag {about.tag}"


def _root(root: Record, when: str, lasted: str) -> str:
    if "sender" in root:
        message = f"{_message(root)} from {root.sender} to {root.receiver}"
        if root.kind == "drop":
            return f"The root: {message} {_DROPPED[root.reason]} at {when}."
        held = "was in the queue or on the link" if root.kind == "queue" else "was on its way"
        held += f" for {lasted}{', and had not arrived by then' * ('unfinished' in root)}"
        return f"The root: {message}, sent at {when}, {held}."
    if root.kind == "unknown":
        return "The chain is too long to follow, or goes in a circle."
    missed = f", and so missed {_message(root, 'missed')}" if "missed" in root else ""
    missed += (
        f", which broke off {_message(root, 'unsent').replace('version', 'its version', 'tag' not in root)}"
        if "unsent" in root
        else ""
    )
    return f"The root: agent {root.agent} was {_DOING[root.kind]} from {when}, for {lasted}{missed}."


def _blame(root: Record, run: Run, when: Callable[[float], str]) -> str:
    if "cable" in root:
        return f" That began when the cable {root.cable} was cut." if root.cable else " No route was left."
    if "stayed" in root:
        is_paused = len(run.pipes.filter(pl.col("name").eq_missing(root.pipe), rate=0.0))
        behind = f", when the {root.pipe} {'had the rate 0' if is_paused else 'was its bottleneck'}"
        return f" It was still in line at the run's end{behind if root.pipe else ''}."
    if "judged" in root:
        first, last = map(when, root.judged)
        return (
            f" From {first} to {last.removeprefix('time ')} the bottleneck was mostly the {root.pipe}, "
            "and the log does not say which it was just then."
        )
    return f" The bottleneck was the {root.pipe}." if "pipe" in root else ""
