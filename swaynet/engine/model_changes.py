"""The changes of the model since each stored format, and which runs they touch.

A run that one touches still opens with its own numbers, but cannot be made again, or be mixed with new runs.
"""

from collections.abc import Callable
from typing import NamedTuple

from swaynet.engine.reruns import remade, why_not_repeatable
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run
from swaynet.scenarios.building.model import build


class ModelChange(NamedTuple):
    """`text` says what holds from the format `since` on. `touches` is asked only about older runs."""

    since: int
    text: str
    touches: Callable[[Run], bool]


def _has_ties(run: Run) -> bool:
    """Both models take the same course up to the first tie, so a new run shows whether there is one."""
    agents = run.scenario.settings.agents
    sets_timeout = run.changes is not None and run.changes["arguments"].str.contains("timeout").any()
    if not (agents.waits and (agents.timeout is not None or sets_timeout)):
        return False
    try:
        return bool(why_not_repeatable(run) or remade(run).world.mailboxes.ties)
    except InputError:  # without its code or its files, a tie cannot be ruled out
        return True


def _reads_files_otherwise(run: Run) -> bool:
    try:
        return bool(run.scenario.settings.inputs and build(run.scenario).read_differently)
    except InputError:  # whatever would make it again then says why it cannot
        return False


MODEL_CHANGES = (
    ModelChange(4, "a message that arrives exactly at a timeout is too late", _has_ties),
    ModelChange(4, "its input files are read to other values", _reads_files_otherwise),
)


def changes_since(run: Run) -> list[ModelChange]:
    """Returns the changes of the model under which a stored run would come out otherwise."""
    version = run.summary["format_version"]
    return [change for change in MODEL_CHANGES if version < change.since and change.touches(run)]


def why_outdated(run: Run) -> str | None:
    """Names the changes that touch a run, if any do."""
    changes = [change.text for change in changes_since(run)]
    return f"the model has changed since the run was made: {'; '.join(changes)}" if changes else None
