"""Scores that overflow while the decisions stay in bounds. A study counts such a run as diverged."""

from collections.abc import Mapping
from typing import Any

from swaynet.primitives.errors import first_few

_KEY = "overflowed"


def note_overflows(summary: dict[str, Any], names: list[str]) -> None:
    """Names what overflowed at a run's end in its summary, whose JSON has only null for the numbers."""
    if summary["status"] != "diverged" and names:
        summary[_KEY] = [*summary.get(_KEY, ()), *names]
        summary["warnings"].append(
            f"{first_few(names)} overflowed at the end, so a study counts this run as diverged."
        )


def status_in_a_study(summary: Mapping[str, Any]) -> str:
    return "diverged" if summary.get(_KEY) else summary["status"]
