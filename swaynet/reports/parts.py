"""What the kinds of report share."""

import contextlib
from collections.abc import Iterator

from swaynet.diagnosis.answer import CANNOT_TELL, Explanation
from swaynet.plots.saving import Plot, render
from swaynet.primitives.errors import InputError
from swaynet.records.answers import Picture
from swaynet.records.run import Run
from swaynet.records.sweep import Sweep
from swaynet.records.verdict import verdict
from swaynet.reports.page import Callout, PageSection

_LONGEST_LISTING = 20_000


def answer_callout(explained: Explanation, prefix: str = "") -> Callout:
    """Returns what `explain` prints, in a box whose colour tells the verdict."""
    verdict, *rest = explained.blocks()
    tone = "good" if explained.healthy else "plain" if explained.verdict.startswith(CANNOT_TELL) else "bad"
    return Callout([f"{prefix}{verdict}", *rest], tone)


def picture_of(plot: Plot, results: object, caption: str, **options: object) -> Iterator[Picture]:
    """Yields the plot, unless it does not apply to these results."""
    with contextlib.suppress(InputError):
        png, own_caption = render(plot, results, "png", **options)
        yield Picture(png, f"{caption} {own_caption}".strip())


def measured_callout(run: Run, prefix: str = "") -> Callout:
    first, *rest = verdict(run.summary)
    return Callout(
        [
            f"{prefix}{first}",
            *rest,
            "To learn why it ended so, `swaynet explain` it with a scenario for its twin.",
        ],
        "plain",
    )


def scenario_section(results: Run | Sweep) -> PageSection:
    text = results.scenario.to_toml()
    cut = "\n… The rest is in the folder's scenario.toml." if len(text) > _LONGEST_LISTING else ""
    made = ", ".join(f"{name} {version}" for name, version in results.summary.versions.items())
    return PageSection(
        "Scenario", lines=[f"Made with {made}."], listing=text[:_LONGEST_LISTING] + cut, is_folded=True
    )
