"""The changes of the model since each stored format, and which runs they touch.

A run that one touches still opens with its own numbers, but cannot be made again, or be mixed with new runs.
"""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from swaynet.engine.reruns import remade
from swaynet.metrics import overflowed
from swaynet.primitives.divergence import has_run_away
from swaynet.primitives.errors import InputError
from swaynet.records.agreement import have_same_past
from swaynet.records.run import Run
from swaynet.scenarios.building.model import build
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.impairments import Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.plain import is_module


class ModelChange(NamedTuple):
    """`text` says what holds from the format `since` on.

    `touches` is asked only about older runs, and returns None where it cannot tell.
    """

    since: int
    text: str
    touches: Callable[[Run], bool | None]


def _has_ties(run: Run) -> bool | None:
    """Looks for a tie in a new run, since both models take the same course up to the first."""
    agents = run.scenario.settings.agents
    if not (agents.waits and (agents.timeout is not None or _changes_mention(run, "timeout"))):
        return False
    try:
        return bool(remade(run).world.mailboxes.ties)
    except InputError:
        return None


def _has_crashes(run: Run) -> bool:
    summary = run.summary
    kinds = {fault.kind for fault in run.scenario.settings.faults if fault.at <= summary.time}
    if not (kinds & {"crash", "churn", "trace"} or _changes_mention(run, "crash|churn")):
        return False
    if summary.get("events") != "off" and not summary.get("processed"):
        return any((part["event"] == "crash").any() for part in run.event_parts(["event"]))
    model = _model_of(run) if not kinds & {"crash", "churn"} and "trace" in kinds else None
    return model is None or bool(model.faults_on(Setting.CRASH)) or _changes_mention(run, "crash|churn")


def _reports_on_others(run: Run) -> bool:
    """Tells whether a rule's own numbers may have counted agents that are not judged."""
    settings = run.scenario.settings
    has_others = run.summary.get("judged") or any(fault.kind == "absent" for fault in settings.faults)
    may_report = run.summary.get("own_metrics") and settings.agents.algorithm.kind in ("custom", "push-sum")
    return bool(may_report and (has_others or _changes_mention(run, "leave|absent")))


def _was_ended_by_others(run: Run) -> bool:
    if run.summary.status != "diverged" or "judged" not in run.agents.columns or run.decisions is None:
        return False
    return not has_run_away(run.decisions[run.agents["judged"].to_numpy()]).any()


def _has_overflown(run: Run) -> bool:
    if run.summary.status not in ("finished", "stalled"):
        return False
    return bool(overflowed(run.metrics.row(-1, named=True))) or "OverflowError" in str(run.summary.warnings)


def _has_stale_scores(run: Run) -> bool:
    return "worst_accuracy" in run.summary and _changes_mention(run, "set_theta")


def _reads_files_otherwise(run: Run) -> bool:
    """Tells whether its files give other values now. One that is refused has a message of its own."""
    model = _model_of(run) if run.scenario.settings.inputs else None
    return bool(model and model.read_differently)


def _had_its_module_altered(run: Run) -> bool:
    """Tells it if the module is at hand. Without that the run cannot be made again anyway."""
    module = run.scenario.get("population.module")
    return is_module(module) and (
        len({part.training for part in module.modules()}) > 1
        or any(parameter._backward_hooks for parameter in module.parameters())
    )


def _has_other_transfers(run: Run) -> bool | None:
    """A link's own bandwidth gives the same arrivals as ever, but drops and bits may now come later."""
    if not _has_pipes(run):
        return False
    network = run.scenario.settings.network
    changes_rates = any(
        one.traits & (Trait.LIMITS_CAPACITY | Trait.REPLAYS) for one in run.scenario.settings.faults
    )
    if (
        network.uplink is not None
        or changes_rates
        or _changes_mention(run, "bandwidth")
        or run.summary.messages.dropped
    ):
        return True
    try:
        return not have_same_past(run, remade(run).finish())
    except InputError:
        return None


def _has_pipes(run: Run) -> bool:
    """Looks at the links as they ended, and at what may have given one a rate meanwhile."""
    faults = [fault for fault in run.scenario.settings.faults if fault.at <= run.summary.time]
    if run.links["bandwidth"].is_finite().any() or any(Trait.LIMITS_CAPACITY in one.traits for one in faults):
        return True
    if any(fault.kind == "trace" for fault in faults) and (
        (model := _model_of(run)) is None or model.has_pipes
    ):
        return True
    return run.changes is not None and _changes_mention(run, "bandwidth")


def _changes_mention(run: Run, pattern: str) -> bool:
    """Tells whether a script or a branch made a change with these words.

    Format 1 kept none, so it may have.
    """
    if run.changes is None:
        return True
    return run.changes.select(pl.concat_str("call", "arguments").str.contains(pattern).any()).item()


def _model_of(run: Run) -> Model | None:
    try:
        return build(run.scenario)
    except InputError:
        return None


_TRANSFERS = (
    "messages that take time share ports fairly, end at a cut or crash, and count as they are transferred"
)
MODEL_CHANGES = (
    ModelChange(4, "a message that arrives exactly at a timeout is too late", _has_ties),
    ModelChange(4, "the mean and the metrics leave out agents that are down", _has_crashes),
    ModelChange(4, "a rule reports only on the judged agents", _reports_on_others),
    ModelChange(4, "only judged agents make a run diverge", _was_ended_by_others),
    ModelChange(4, "a run whose score overflows counts as diverged", _has_overflown),
    ModelChange(4, "agents are scored anew when a script sets their decisions", _has_stale_scores),
    ModelChange(4, "its input files are read to other values", _reads_files_otherwise),
    ModelChange(4, "a module keeps its hooks, and its parts in evaluation mode", _had_its_module_altered),
    ModelChange(4, _TRANSFERS, _has_other_transfers),
)


def changes_since(run: Run) -> list[ModelChange]:
    """Returns the changes of the model under which a stored run would come out otherwise."""
    older = (change for change in MODEL_CHANGES if run.summary["format_version"] < change.since)
    doubt = " (whether that matters here cannot be told without the run's code, script and files)"
    return [
        change if touches else change._replace(text=change.text + doubt)
        for change in older
        if (touches := change.touches(run)) is not False
    ]


def why_outdated(run: Run) -> str | None:
    """Names the changes that touch a run, if any do."""
    changes = [change.text for change in changes_since(run)]
    return f"the model has changed since the run was made: {'; '.join(changes)}" if changes else None
