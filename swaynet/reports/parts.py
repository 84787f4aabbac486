"""What the kinds of report share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from swaynet.diagnosis.findings.finding import set_options
from swaynet.plots.saving import Plot, drawn
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.records.sweep import Sweep
from swaynet.reports.page import Callout, Picture, Section

_MILD = (
    "slowed",
    "on-its-way",
    "no-log",
    "no-prediction",
    "other-rule",
    "cut-short",
    "shortened",
    "untested",
)
_LONGEST_LISTING = 20_000


def finding_callouts(explained: Record, prefix: str = "") -> list[Callout]:
    tones = {"healthy": "good", **dict.fromkeys(_MILD, "plain")}
    return [
        Callout(prefix + one.headline, tones.get(one.kind, "bad"), set_options(one.remedy), one.lines)
        for one in explained.details
    ]


def picture_of(plot: Plot, results: Any, caption: str, **options: Any) -> Iterator[Picture]:
    with contextlib.suppress(InputError):  # the plot does not apply to these results
        png, own_caption = drawn(plot, results, **options)
        yield Picture(png, f"{caption} {own_caption}".strip())


def scenario_section(results: Run | Sweep) -> Section:
    text = results.scenario.to_toml()
    cut = "\n… The rest is in the folder's scenario.toml." if len(text) > _LONGEST_LISTING else ""
    made = ", ".join(f"{name} {version}" for name, version in results.summary.get("versions", {}).items())
    return Section("Scenario", lines=[f"Made with {made}."], listing=text[:_LONGEST_LISTING] + cut)
