"""Which column of a deployment's log is which: by its heading, or by the key `columns`."""

import re
from collections.abc import Sequence

from swaynet.primitives.errors import InputError, suggest
from swaynet.scenarios.files.measured_columns import MOMENTS, NAMES, Column, Columns, word_of
from swaynet.scenarios.files.quantities import split_heading, unit_in
from swaynet.scenarios.files.sheet import Sheet

ROLES = ("agent", "sender", "receiver", "waited_for")
PEERS = ("used_peers", "missing_peers")
DURATIONS = ("waited", "queued", "transfer")
# Only swaynet's own export has `tick`, and only there do these mean what they do in its log.
OF_AN_EXPORT = (
    "tick",
    "process",
    "message",
    "tag",
    "details",
    *(f"{role}_name" for role in ROLES),
    *(f"{peers}_names" for peers in PEERS),
)
_NESTED = 100
_OTHERS = (
    *("waited_for", *PEERS, *DURATIONS, "used_versions", "used_weights", "theta", "step_size"),
    *("reason", "late", "bits", "bytes", "tries", "pipe", *OF_AN_EXPORT),
)
# Each column, and the words that may head it. Where several are there, the first counts.
KNOWN = {
    **NAMES,
    "time": f"{MOMENTS['time']}|ts",
    "sent": MOMENTS["sent"],
    "received": MOMENTS["received"],
    "event": "event",
    "version": "version|round|step|seq",
    **{name: word_of(name) for name in _OTHERS},
}


def heads_a_log(headings: Sequence[str]) -> bool:
    named = {found[0] for heading in headings if (found := _meaning(heading))}
    return len(named) > 1 and not named.isdisjoint(("time", "sent"))


def log_columns(sheet: Sheet) -> Columns:
    """Returns each column's place, and the unit that its heading gives."""
    source, header = sheet.document.source, sheet.header or ()
    given = source.columns or ()
    pairs = (
        given
        if given and isinstance(given[0], tuple)
        else [(name, k) for k, name in enumerate(given) if name]
    )
    columns: Columns = {}
    for heading, column in pairs:
        if (found := _meaning(heading)) is None:
            raise InputError(f"{source.key}.columns: {heading!r} is not known. {suggest(heading, KNOWN)}")
        # Files of several kinds may be given together, so not each has every column.
        if isinstance(column, int) or column.strip().casefold() in map(str.casefold, header):
            place = sheet.find(column, "columns")
            columns[found[0]] = Column(place, found[1] or (unit_in(header[place]) if header else ""))
    taken = {one.place for one in columns.values()}
    meanings = [
        (found, k) for k, heading in enumerate(header) if k not in taken and (found := _meaning(heading))
    ]
    for name in dict.fromkeys(found[0] for found, _ in meanings if found[0] not in columns):
        (_, unit, rank), place = min(
            ((found, k) for found, k in meanings if found[0] == name), key=lambda one: one[0][2]
        )
        for other in (k for found, k in meanings if found[::2] == (name, rank) and k != place):
            raise sheet.document.error(
                f"the columns {sheet.title(place)} and {sheet.title(other)} could both be the {name}. Say "
                f"which is, as with columns = {{ {name} = {place} }}."
            )
        columns[name] = Column(place, unit)
    return {name: one for name, one in columns.items() if "tick" in columns or name not in OF_AN_EXPORT}


def _meaning(heading: str) -> tuple[str, str, int] | None:
    """Returns the column that a heading names, its unit, and the place of its word among that column's."""
    for text, unit in ((heading, ""), split_heading(heading)):
        for name, words in KNOWN.items():
            if re.fullmatch(words, word := word_of(text)) and (not unit or name in (*MOMENTS, *DURATIONS)):
                return name, unit, words.split("|").index(word)
    found = _meaning(heading.partition(".")[2]) if "." in heading else None  # in a nested object
    return found and (*found[:2], found[2] + _NESTED)
