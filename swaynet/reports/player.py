"""`player`: one or two runs on their graphs over time, on one clock."""

import html
from collections.abc import Mapping, Sequence

from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import to_time
from swaynet.records.run import Run, RunLike, open_run
from swaynet.reports.page import PageSection, page_text
from swaynet.reports.playing.clock import clock_text, frame_ticks
from swaynet.reports.playing.played_run import PlayedRun
from swaynet.tables.log_pass import Tally

MOST_RUNS = 2
_MOST_NUMBERS = 400_000  # in the frames at round times, and as many in those of faults and waits
_LEAST_FRAMES, _MOST_FRAMES, _MOST_MARKS = 20, 200, 400


class Player(str):
    """A page with the player alone, as HTML. A notebook shows it."""

    def _repr_html_(self) -> str:
        style = "width:100%;height:860px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self)}"></iframe>'


def player(runs: RunLike | Sequence[RunLike]) -> Player:
    """Returns a page that plays a run on its graph, as HTML that a notebook shows. A report has it too.

    It shows up to 200 agents and 1,200 directions, the worst first. Waits and messages need the full log.

    Args:
        runs: a run or its folder, or a list of two to play side by side.

    >>> import swaynet as sw
    >>> player(sw.run(sw.load("ring").set({"steps": 4}))).startswith("<!doctype html>")
    True
    """
    listed = runs if isinstance(runs, Sequence) and not isinstance(runs, str | bytes) else [runs]
    opened = [open_run(run) for run in listed]
    if not 1 <= len(opened) <= MOST_RUNS:
        raise InputError(f"runs: got {len(opened)}. Give one run, or a list of two.")
    return Player(page_text("", [player_section(dict(zip(labels_of(opened), opened, strict=True)), "")]))


def labels_of(runs: Sequence[Run]) -> list[str]:
    labels = [run.path.absolute().name if run.path else run.summary["name"] for run in runs]
    return [
        label if labels.count(label) == 1 else f"{label} ({place + 1})" for place, label in enumerate(labels)
    ]


def player_section(
    runs: Mapping[str, Run], title: str = "Player", others: Sequence[Tally] = ()
) -> PageSection:
    """Returns the player. The tallies `others` of a single run share a pass over its log."""
    shown = [PlayedRun(label, run, others) for label, run in list(runs.items())[:MOST_RUNS]]
    room = max(_MOST_NUMBERS // sum(one.numbers_in_a_frame for one in shown), _LEAST_FRAMES)
    marks = [one.marks(min(room, _MOST_MARKS)) for one in shown]
    in_seconds, ends = all(one.run.settings.time_unit for one in shown), [one.end for one in shown]
    ticks = frame_ticks(
        ends, min(room, _MOST_FRAMES), in_seconds, (mark.tick for own in marks for mark in own)
    )
    data = {
        "times": list(map(to_time, ticks.tolist())),
        "clock": [clock_text(tick, in_seconds, tick in ends) for tick in ticks.tolist()],
        "inSeconds": in_seconds,
        "runs": [one.data(ticks, own) for one, own in zip(shown, marks, strict=True)],
    }
    lines = [f"It shows the first {MOST_RUNS} runs."] * (len(runs) > MOST_RUNS)
    return PageSection(title, lines=lines, player=data)
