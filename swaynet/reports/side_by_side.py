"""The report of several runs, with the settings that differ."""

from collections.abc import Sequence

from swaynet import plots
from swaynet.diagnosis.answer import Explanation
from swaynet.diagnosis.explanation import explain
from swaynet.engine.model_changes import changes_since
from swaynet.metrics import METRICS
from swaynet.plots.metrics import plot_side_by_side
from swaynet.primitives.errors import InputError
from swaynet.primitives.wording import cell_label, point
from swaynet.records.answers import TextTable
from swaynet.records.run import Run
from swaynet.reports.differences import differences
from swaynet.reports.page import PageSection
from swaynet.reports.parts import answer_callout, measured_callout, picture_of
from swaynet.reports.player import labels_of, player_section
from swaynet.tables.goals import GoalsLike

_SHOWN = [metric for metric in METRICS.values() if metric.legend]


def comparison_sections(
    runs: Sequence[Run], budget: float, goal: GoalsLike, metric: str | None
) -> list[PageSection]:
    labels = labels_of(runs)
    newest, since = max(run.summary["format_version"] for run in runs), list(map(changes_since, runs))
    for label, changes in zip(labels, since, strict=True):
        for change in (change for change in changes if change.since <= newest):
            raise InputError(
                f"{label} cannot stand beside newer runs, because the model has changed since it was made: "
                f"{change.text}. Run its scenario.toml anew."
            )
    # Reruns would bring numbers of today's model into the table of runs that a change touches.
    explained = [
        None
        if run.is_measured
        else explain(run, budget=0 if any(since) else budget / len(runs), goal=goal, metric=metric)
        for run in runs
    ]
    results = [_results(run, explanation) for run, explanation in zip(runs, explained, strict=True)]
    rows = [
        [name, *(one.get(name, "–") for one in results)]
        for name in dict.fromkeys(name for one in results for name in one)
        if any(one.get(name, "–") != "–" for one in results)
    ]
    by_label = dict(zip(labels, runs, strict=True))
    pictures = [
        picture
        for shown in _SHOWN
        for picture in picture_of(
            plot_side_by_side, by_label, f"The {shown.words} of each run.", metric=shown.name
        )
    ]
    for label, run in by_label.items():
        pictures += picture_of(plots.plot_decisions, run, f"The decisions in {label}.")
    differing = differences(by_label)
    return [
        PageSection("What differs", lines=[differing]),
        PageSection(
            "Verdicts",
            [
                answer_callout(one, f"{label}: ") if one else measured_callout(by_label[label], f"{label}: ")
                for label, one in zip(labels, explained, strict=True)
            ],
        ),
        player_section(by_label),
        PageSection("Results", tables=[TextTable("", ["", *labels], rows)]),
        PageSection("Plots", pictures=pictures, is_folded=True),
    ]


def _results(run: Run, explained: Explanation | None) -> dict[str, str]:
    summary = run.summary
    values = {
        "status": summary.status,
        "mean decision": point(summary.theta_mean) if summary.theta_mean else None,
        "stable point": summary.stable_point and point(summary.stable_point),
        **{metric.words: summary.get(metric.name) for metric in _SHOWN},
        "time": summary.time,
        "updates": summary.updates,
        **{f"messages {name}": summary.messages[name] for name in ("sent", "dropped")},
        **{name: summary.get(name) for name in summary.own_metrics},
        "first cause": explained.causes[0].key if explained and explained.causes else None,
        "pace": explained and explained.pace,
        "effective sensitivity": explained and explained.effective_sensitivity,
    }
    return {name: cell_label(value) for name, value in values.items()}
