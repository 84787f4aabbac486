"""Scores that overflow while the decisions stay in bounds. A study counts such a run as diverged."""

from collections.abc import Mapping
from typing import Any

from swaynet.primitives.errors import first_few

_KEY = "overflowed"


def note_overflows(summary: dict[str, Any], names: list[str]) -> None:
    """Names what overflowed at a run's end in its summary, whose JSON has only null for the numbers."""
    if summary["status"] != "diverged" and names:
        summary[_KEY] = [*_named_in(summary), *names]
        summary["warnings"].append(
            f"{first_few(names)} overflowed at the end, so a study counts this run as diverged."
        )


def status_in_a_study(summary: Mapping[str, Any]) -> str:
    return "diverged" if _named_in(summary) else summary["status"]


def _named_in(summary: Mapping[str, Any]) -> list[str]:
    return names if isinstance(names := summary.get(_KEY), list) else []  # a user's score may have the name
