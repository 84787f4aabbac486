"""What the kinds of report share."""

import contextlib
from collections.abc import Iterator
from typing import Any

from swaynet.diagnosis.answer import CANNOT_TELL, Explanation
from swaynet.plots.saving import Plot, drawn
from swaynet.primitives.errors import InputError
from swaynet.records.run import Run
from swaynet.records.sweep import Sweep
from swaynet.reports.page import Callout, Picture, Section, Table

_LONGEST_LISTING = 20_000


def answer_callout(explained: Explanation, prefix: str = "") -> Callout:
    """What `explain` prints: the verdict and the causes, the table of reruns, and what to do."""
    verdict, *causes = explained.opening()
    tone = "good" if explained.healthy else "plain" if verdict.startswith(CANNOT_TELL) else "bad"
    table = explained.frame()
    return Callout(
        prefix + verdict, tone, causes, Table("", table.columns, table.rows()), explained.closing()
    )


def picture_of(plot: Plot, results: Any, caption: str, **options: Any) -> Iterator[Picture]:
    with contextlib.suppress(InputError):  # the plot does not apply to these results
        png, own_caption = drawn(plot, results, **options)
        yield Picture(png, f"{caption} {own_caption}".strip())


def scenario_section(results: Run | Sweep) -> Section:
    text = results.scenario.to_toml()
    cut = "\n… The rest is in the folder's scenario.toml." if len(text) > _LONGEST_LISTING else ""
    made = ", ".join(f"{name} {version}" for name, version in results.summary.get("versions", {}).items())
    return Section(
        "Scenario", lines=[f"Made with {made}."], listing=text[:_LONGEST_LISTING] + cut, is_folded=True
    )
