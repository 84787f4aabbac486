"""Outages in a real log: silences that a link's ordinary loss cannot explain."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from swaynet.fitting.observations import Direction, Observations
from swaynet.primitives.errors import first_few
from swaynet.primitives.structs import Ints

_LEAST_LOST, _LEAST_DOINGS = 10, 30
_SURE, _DOUBTFUL = 1e-5, 1e-2  # chances that ordinary loss does it
_LEAST_BURSTS = 8  # a link that has fewer counts as if the rest had been single messages
_LONG_GAP, _AT_THE_EDGES = 5, 3  # times an agent's usual one; messages that a crash may let through


class Silence(NamedTuple):
    """A direction's messages from `first` up to `stop` were all lost."""

    direction: int
    first: int
    stop: int
    begins: float
    ends: float

    def shared(self, other: "Silence", last: float) -> float:
        """Returns the share of their two spans that they have in common."""
        ends = min(self.ends, last), min(other.ends, last)
        return (min(ends) - max(self.begins, other.begins)) / max(
            max(ends) - min(self.begins, other.begins), 1e-12
        )


class _Bursts:
    """A direction's runs of lost messages. The `suspects` are long ones that may be no ordinary loss."""

    def __init__(self, number: int, direction: Direction) -> None:
        times = direction.times
        edges = np.flatnonzero(np.diff(direction.lost, prepend=False, append=False))
        self.times, self._lengths = times, edges[1::2] - edges[::2]
        between = np.r_[0, (times[1:] + times[:-1]) / 2, math.inf]
        self.suspects = [
            Silence(number, first, stop, float(between[first]), float(between[stop]))
            for first, stop in edges.reshape(-1, 2)[self._lengths >= _LEAST_LOST].tolist()
        ]

    def _ordinary(self) -> tuple[int, int]:
        """Returns how often an ordinary loss was followed by another, and how often by none."""
        count = len(self._lengths) - len(self.suspects)
        return int(self._lengths.sum()) - sum(one.stop - one.first for one in self.suspects) - count, count

    def expected(self, silence: Silence) -> float:
        """Returns how many ordinary bursts would be that long, allowing for the doubt about their mean."""
        from scipy.special import betaln

        stayed, ended = self._ordinary()
        shape = stayed + 1, max(ended + 1, _LEAST_BURSTS)
        return (ended + 1) * math.exp(
            betaln(shape[0] + silence.stop - silence.first - 1, shape[1]) - betaln(*shape)
        )

    def chance_to_match(self, own: Silence, other: Silence) -> float:
        """Returns the chance of an ordinary burst that begins and ends as near to the other's as this."""
        first, stop = np.searchsorted(self.times, [other.begins, other.ends])
        stayed, ended = self._ordinary()
        begins = (2 * abs(own.first - first) + 1) / len(self.times)
        ends = (2 * abs(own.stop - stop) + 1) * (ended + 1) / (stayed + ended + 1)
        return self.expected(own) * begins * min(ends, 1)


def take_outages(seen: Observations) -> list[dict[str, Any]]:
    """Returns them as faults, and takes their messages out of the directions, where they are no loss."""
    faults = []
    for name, begins, ends in _crashes(seen):
        faults.append(_timed({"kind": "crash", "agents": [name]}, begins, ends))
        seen.directions = [
            _without(one, _lost_around(one, begins, ends)) if one.receiver == name else one
            for one in seen.directions
        ]
    seen.outages = {}
    directions, last = seen.directions, seen.span[1]
    cuts: list[tuple[Silence, list[list[str]]]] = []
    gone: dict[int, list[slice]] = {}
    sure = _silences(directions, last, _SURE)
    if doubtful := sorted(
        {*_silences(directions, last, _DOUBTFUL)} - {*sure}, key=lambda pair: pair[0].begins
    ):
        spans = (
            f"{('–' if other else '→').join(directions[one.direction][:2])} from time {one.begins:g} to "
            f"{min(one.ends, last):g}"
            for one, other in doubtful
        )
        seen.warnings.append(
            f"The log does not tell whether this is an outage or a long burst: {first_few(spans, 6)}. It is "
            "fitted as loss. If you know better, add a cut."
        )
    for one, other in sorted(sure, key=lambda pair: pair[0].begins):
        edge = list(directions[one.direction][:2])
        for silence in filter(None, (one, other)):
            gone.setdefault(silence.direction, []).append(slice(silence.first, silence.stop))
        if other is None:
            faults.append(
                _timed({"kind": "degrade", "sender": edge[0], "receiver": edge[1], "loss": 1.0}, *one[3:])
            )
            continue
        # Ordinary losses beside it can only make either look longer.
        both = one._replace(begins=max(one.begins, other.begins), ends=min(one.ends, other.ends))
        if cuts and cuts[-1][0].shared(both, last) > 0.9:
            cuts[-1][1].append(edge)
        else:
            cuts.append((both, [edge]))
    seen.directions = [_without(one, *gone.get(number, ())) for number, one in enumerate(directions)]
    faults += [_timed({"kind": "cut", "edges": edges}, *when[3:]) for when, edges in cuts]
    return sorted(faults, key=lambda fault: fault["at"])


def outage_title(fault: dict[str, Any]) -> str:
    if fault["kind"] == "crash":
        return f"{fault['agents'][0]} was down"
    if fault["kind"] == "cut":
        return f"Nothing passed over {first_few(map('–'.join, fault['edges']))}"
    return f"Nothing passed from {fault['sender']} to {fault['receiver']}"


def outage_in_words(fault: dict[str, Any]) -> str:
    until = f"to {fault['until']:g}" if "until" in fault else "on"
    return f"{outage_title(fault)} from time {fault['at']:g} {until}."


def _silences(
    directions: Sequence[Direction], last: float, chance: float
) -> list[tuple[Silence, Silence | None]]:
    """Returns each with that of the way back, if that fell silent too.

    All long ones are first taken for outages. One that does not stand out then joins the ordinary loss, which
    may explain further ones.
    """
    bursts = [_Bursts(number, one) for number, one in enumerate(directions)]
    places = {one[:2]: number for number, one in enumerate(directions)}
    backs = [bursts[places[one[1::-1]]] if one[1::-1] in places else None for one in directions]

    def verdict(one: Silence) -> tuple[Silence, Silence | None] | None:
        own, back = bursts[one.direction], backs[one.direction]
        for other in back.suspects if back else ():
            if back and one.shared(other, last) > 0.5:
                chances = (
                    own.expected(one) * back.chance_to_match(other, one),
                    back.expected(other) * own.chance_to_match(one, other),
                )
                if min(chances) < chance:
                    return one, other
        return (one, None) if own.expected(one) < chance else None

    while True:
        found = [[verdict(one) for one in own.suspects] for own in bursts]
        if all(map(all, found)):
            return [pair for own in found for pair in own if pair and (pair[1] is None or pair[0] < pair[1])]
        for own, verdicts in zip(bursts, found, strict=True):
            own.suspects = [pair[0] for pair in verdicts if pair]


def _crashes(seen: Observations) -> Iterator[tuple[str, float, float]]:
    """Yields those that are logged, and the long gaps in an agent's doings in which nothing reached it.

    Either messages were lost on their way to it then, or a neighbour that sent it none worked on.
    """
    for name, spells in seen.outages.items():
        yield from (
            (name, begins, math.inf if math.isnan(ends) else ends) for begins, ends in spells.tolist()
        )
    inbound: Mapping[str, list[Direction]] = {name: [] for name in seen.activity}
    for one in seen.directions:
        inbound.get(one.receiver, []).append(one)
    for name, doings in seen.activity.items():
        times = np.r_[seen.span[0], doings]  # it may have begun late
        gaps, logged = np.diff(times, append=seen.span[1]), seen.outages.get(name, np.zeros((0, 2)))
        # Its sendings follow each update closely, so the usual gap is the one in which half of the time lies.
        ordered = np.sort(gaps)[: max(len(gaps) - len(gaps) // 50 - 1, 1)]
        usual = float(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)])
        for place in np.flatnonzero(gaps > _LONG_GAP * usual).tolist():
            begins, ends = (
                float(times[place]),
                float(times[place + 1]) if place + 1 < len(times) else math.inf,
            )
            meanwhile = [
                one.lost[slice(*np.searchsorted(one.times, [begins, ends]))] for one in inbound[name]
            ]
            is_deaf = all((~lost).sum() <= _AT_THE_EDGES for lost in meanwhile)
            is_logged = ((logged[:, 0] >= begins) & (logged[:, 0] <= ends)).any()
            is_missed = sum(lost.sum() for lost in meanwhile) >= _LEAST_LOST or any(
                np.ptp(np.searchsorted(seen.activity[one.sender], [begins, ends])) >= _LEAST_DOINGS
                and gaps[place] > _LEAST_LOST * usual
                for one in inbound[name]
            )
            if is_deaf and is_missed and not is_logged:
                yield name, begins + usual / 2 * bool(place), ends


def _lost_around(direction: Direction, begins: float, ends: float) -> Ints:
    """Returns the lost messages that would have arrived in that span."""
    flight = float(np.median(direction.delays)) if len(direction.delays) else 0.0
    return np.flatnonzero(
        direction.lost & (direction.times >= begins - 2 * flight) & (direction.times < ends)
    )


def _without(direction: Direction, *lost: slice | Ints) -> Direction:
    kept = np.ones(len(direction.lost), bool)
    for part in lost:
        kept[part] = False
    return direction._replace(lost=direction.lost[kept], times=direction.times[kept]) if lost else direction


def _timed(fault: dict[str, Any], begins: float, ends: float) -> dict[str, Any]:
    return (
        fault
        | {"at": round(begins, 6)}
        | ({} if ends == math.inf else {"until": round(max(ends, begins + 1e-6), 6)})
    )
