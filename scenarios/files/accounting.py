"""The rule that every reader keeps: nothing in a file is dropped or overruled without a word.

- Every line is used, or counted under a reason. A reader that loses one is refused.
- The counts that a file declares are compared with what was read.
- Names are matched by name, and by position only where they have nothing to do with each other.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swaynet.primitives.errors import InputError, first_few
from swaynet.primitives.structs import Ints
from swaynet.primitives.wording import counted

USED, BLANK, COMMENT, TITLE, HEADER, SKIPPED = "used", "blank", "comment", "title", "header", "skipped"
_UNCLAIMED = 255
_BARE_COUNTS = re.compile(r"(?!1\b)[1-9]\d*([\s,;|]+[1-9]\d*){0,2}")
_NAMED_COUNT = re.compile(r"(?i)\b(nodes|edges|rows)\s*[:=]\s*(\d+)\b(?![.,]\d)")


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How a file was read. What each reader returns is one of these."""

    chosen: dict[str, Any] = field(default_factory=dict)  # by the keys that would overrule the choices
    line_counts: dict[str, int] = field(default_factory=dict)  # by reason
    first_lines: dict[str, int] = field(default_factory=dict)  # likewise
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    read_differently: tuple[str, ...] = ()  # see `Model`

    def sizes(self) -> dict[str, int]:
        """Returns the counts that the file may have declared, such as its rows and nodes."""
        raise NotImplementedError

    def lines_after(self, merged: Mapping[str, int]) -> dict[str, int]:
        """Returns the counts of lines, once some used ones are merged or dropped for these reasons."""
        counts = Counter(self.line_counts)
        counts.update({**merged, USED: -sum(merged.values())})
        return dict(+counts)

    def describe_lines(self, merged: Mapping[str, int]) -> str:
        """Returns a text such as '5 lines: 3 used, 1 title (line 1), 1 header'."""
        parts = []
        for reason, count in self.lines_after(merged).items():
            if reason in self.first_lines and reason not in (USED, BLANK, HEADER):
                reason += f" ({'line' if count == 1 else 'from line'} {self.first_lines[reason]})"
            parts.append(f"{count:,} {reason}")
        return f"{counted(sum(self.line_counts.values()), 'line')}: {', '.join(parts)}"

    def describe(self, merged: Mapping[str, int] | None = None) -> str:
        """Returns the sentences that end a run's note on the file."""
        choices = f"Read with {', '.join(as_keys(self.chosen))}." if self.chosen else ""
        return f"{self.describe_lines(merged or {})}. {choices}" if self.line_counts else choices


def as_keys(keys: Mapping[str, object]) -> list[str]:
    """Returns each key with its value, as a scenario file would spell them."""
    return [f"{key} = {spelled(value)}" for key, value in keys.items()]


def spelled(value: object) -> str:
    """Returns a value as a scenario file would spell it."""
    if isinstance(value, dict):
        quoted = {key if key.isidentifier() else spelled(key): item for key, item in value.items()}
        return "{ " + ", ".join(as_keys(quoted)) + " }"
    return json.dumps(value, ensure_ascii=False)


def sort_lines(name: str, lines: list[str], claimed: Mapping[str, Ints], separator: str) -> dict[str, Ints]:
    """Returns the lines' numbers by reason. One that no reader `claimed` must be blank or a comment."""
    reasons = [*claimed, COMMENT, BLANK]
    codes = np.full(len(lines), _UNCLAIMED, np.uint8)
    for reason, numbers in claimed.items():
        codes[numbers - 1] = reasons.index(reason)
    filler = re.compile(rf'[\s,;"{re.escape(separator)}]')
    for index in np.flatnonzero(codes == _UNCLAIMED):
        text = filler.sub("", lines[index])
        if text and not text.startswith(("#", "%", "//")):
            problem = "this line is no part of the data. Remove it, or make it a comment."
            raise InputError(f"{name}, line {index + 1}: {problem}")
        codes[index] = reasons.index(COMMENT if text else BLANK)
    return {reasons[code]: np.flatnonzero(codes == code) + 1 for code in np.flatnonzero(np.bincount(codes))}


def check_counts(name: str, left_out: Mapping[int, str], reading: Reading) -> list[str]:
    """Warns of counts, declared in lines that were left out, that differ from what was read.

    A line of bare numbers above a graph gives its edges. If it does not, the rows are not all edges,
    or some are missing, so the file is refused.
    """
    warnings = []
    for line, text in left_out.items():
        bare = _BARE_COUNTS.fullmatch(text.strip(" \t,;|"))
        named = [(noun.casefold(), int(count)) for noun, count in _NAMED_COUNT.findall(text)]
        if not (bare or named):
            continue
        sizes, declared = reading.sizes(), [int(count) for count in re.findall(r"\d+", text)]
        found = ", ".join(f"{noun} {count:,}" for noun, count in sizes.items())
        problem = (
            f"{name}, line {line}: it says {' and '.join(map(str, declared))}, but the file has {found}."
        )
        if (
            bare
            and len(declared) > 1
            and "edges" in sizes
            and not {sizes["edges"], sizes["rows"]} & {*declared}
        ):
            raise InputError(f"{problem} Keep only the edges, one on each line, and correct or remove this.")
        if bare:
            agrees = {*declared} <= {*sizes.values()}
        else:
            agrees = all(count in (sizes.get(noun, count), sizes["rows"]) for noun, count in named)
        if not agrees:
            warnings.append(f"{problem} See whether a part of it is missing.")
    return warnings


def match_names(labels: Sequence[str], agents: Sequence[str], what: str) -> list[int] | None:
    """Returns each agent's label's index, or None where position must decide. Refuses a partial match."""
    position = {label.casefold(): index for index, label in enumerate(labels)}
    unmatched = [name for name in agents if name.casefold() not in position]
    if not unmatched:
        return [position[name.casefold()] for name in agents]
    if len(unmatched) == len(agents) or (counts_up(labels) and counts_up(agents)):
        return None
    known = {name.casefold() for name in agents}
    spare = first_few(label for label in labels if label.casefold() not in known)
    raise InputError(
        f"{what} has nothing for the agents {first_few(unmatched)}"
        + (f", and no agent is named {spare}. Spell the names alike." if spare else ". Add them.")
    )


def counts_up(labels: Sequence[str]) -> bool:
    """Tells whether the labels only number their rows, from 0 or from 1."""
    return any(list(labels) == [str(start + k) for k in range(len(labels))] for start in (0, 1))
