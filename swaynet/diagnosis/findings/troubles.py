"""Findings, and those among them that rest on a cause: a rerun without it did better."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from swaynet.diagnosis import remedies
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import SLOWER, Cause, Suspects
from swaynet.diagnosis.experiments.suspects import MOST_NAMED, as_named, without
from swaynet.diagnosis.findings import facts
from swaynet.primitives.errors import first_few
from swaynet.scenarios.impairments import Change, Trait

# For each kind, the facts that tell how the cause acts, and the words for when none of them is known.
_TOLD: dict[str, tuple[list[Callable[[Evidence, Cause], str]], str]] = {
    "stalled": ([facts.stop], ""),
    "lied-to": ([facts.lies, facts.starvation], ""),
    "starved": ([facts.starvation], ""),
    "tiny-weight": ([facts.weight], ""),
    "unstable-by-network": ([lambda *_: "It makes the agents run away.", facts.parts, facts.influence], ""),
    "congested": ([facts.queues], ""),
    "left-out": ([facts.left_out], ""),
    "timeouts": ([facts.waiting], ""),
    "straggler": ([facts.waiting], ""),
    "slowed": ([facts.waiting], "It makes each step take longer."),
    "recovering": ([facts.timing], ""),
    "outage": ([facts.timing], ""),
    "held": ([facts.held], ""),
    "cut": ([facts.parts], ""),
    "crashed": ([facts.crashed], ""),
    "biased": (
        [facts.influence, facts.heading, facts.needs],
        "It moves the point on which the agents agree.",
    ),
    "set-back": ([lambda _, cause: cause.suspects[0].effect], ""),
}


@dataclass(frozen=True)
class Finding:
    """`settings` is the search for a remedy among the settings. `repair` is a cause that could go instead.

    Where that `must_be_repaired`, the settings are at best a partial remedy.
    A note is on what was not measured, and does not make the run unhealthy.
    """

    kind: str
    headline: str
    lines: list[str] = field(default_factory=list)
    settings: remedies.RemedySearch = field(default_factory=remedies.RemedySearch)
    repair: Cause | None = None
    must_be_repaired: bool = False
    is_note: bool = False

    @property
    def search(self) -> remedies.RemedySearch:
        """The remedy that is offered, with its outcome."""
        if self.repair and self.must_be_repaired:
            return remedies.RemedySearch(self.repair.change, self.repair.after)
        return self.settings


def troubles(evidence: Evidence) -> list[Finding]:
    """Returns one finding for each kind of trouble. The weightiest cause of a kind leads."""
    causes = evidence.search.causes
    kinds, found = [facts.kind_of(evidence, cause) for cause in causes], list[Finding]()
    for kind in dict.fromkeys(kinds):
        lead, *others = (cause for cause, its in zip(causes, kinds, strict=True) if its == kind)
        told, usual = _TOLD.get(kind, ([facts.needs], ""))
        said = [text for tell in told if (text := tell(evidence, lead))] or [usual]
        if (line := facts.broken_off(evidence, lead)) and all(line not in one.lines for one in found):
            said.append(line)
        headline = f"Cause: {label(lead)}. {said[0]}".strip()
        finding = Finding(kind, headline, [*said[1:], *(f"Cause: {label(other)}." for other in others)])
        if lead.slowdown >= SLOWER or not any(
            remedies.is_good(evidence, one.search.outcome) for one in found
        ):
            mended = _with_remedy(evidence, finding, lead)
            is_repeated = any(mended.search.remedy == one.search.remedy for one in found if one.search.remedy)
            finding = finding if is_repeated else mended
        found.append(finding)
    return found


def label(cause: Cause) -> str:
    own = listed(cause.suspects, " together with ")
    return (
        f"{own}, in combination with {first_few(one.key for one in cause.partners)}"
        if cause.partners
        else own
    )


def listed(suspects: Suspects, joint: str) -> str:
    if len(named := as_named(suspects)) <= MOST_NAMED:
        return joint.join(suspect.label for suspect in named)
    return f"{len(suspects):,} settings ({first_few((suspect.key for suspect in suspects), 8)})"


def _with_remedy(evidence: Evidence, finding: Finding, cause: Cause) -> Finding:
    """Tries settings first. A repair is needed where none is good, and it does clearly better."""
    criterion = evidence.criterion
    if not cause.harms and finding.kind != "stalled":
        candidates = chain(remedies.against_queues(evidence), remedies.against_waiting(evidence))
        candidates = chain(remedies.for_a_protocol(evidence)) if evidence.run.has_protocol else candidates
        search = remedies.best_remedy(evidence, candidates, for_time=True)
        needs_repair = search.outcome is None and criterion.distance(cause.after) <= criterion.distance(
            cause.before
        )
    else:
        search = remedies.best_remedy(evidence, _settings(evidence, finding.kind, cause))
        nearest = criterion.distance(search.outcome or evidence.outcome)
        rejoins = (search.outcome or evidence.outcome).is_cut > cause.after.is_cut and not criterion.goals
        is_better = criterion.is_clearly_better(criterion.distance(cause.after), nearest)
        is_better &= criterion.readings(cause.after)[0] <= criterion.readings(evidence.outcome)[0]
        needs_repair = (is_better or rejoins) and not remedies.is_good(evidence, search.outcome)
    can_be_repaired = evidence.reruns.shortened == 1 and all(
        one.family != one.key and Trait.MOVES_TARGET not in one.traits
        for one in (*cause.given, *cause.suspects)
    )
    only_outlasts = search.remedy in remedies.longer_runs(evidence)  # which leaves the trouble as it is
    helps = criterion.is_clearly_better(criterion.distance(cause.after), criterion.distance(evidence.outcome))
    if can_be_repaired and (needs_repair or (only_outlasts and helps)):
        finding = replace(finding, repair=cause, must_be_repaired=needs_repair)
    return replace(finding, settings=search)


def _settings(evidence: Evidence, kind: str, cause: Cause) -> Iterator[Change]:
    yield from (without([one]) for one in cause.involved if one.is_setting)
    if kind in ("lied-to", "starved"):
        yield from remedies.against_lies(evidence)
    if kind == "unstable-by-network":
        yield from remedies.best_step_size(evidence)
    if evidence.run.has_protocol:
        yield from remedies.for_a_protocol(evidence) if kind != "recovering" else ()
    elif kind not in ("recovering", "cut", "lied-to"):
        yield from remedies.against_waiting(evidence) if cause.slowdown >= SLOWER else ()
        yield from remedies.against_queues(evidence)
        yield from remedies.against_bias(evidence)
        yield from remedies.against_waiting(evidence)
        yield from remedies.other_rules(evidence)
    yield from remedies.best_step_size(evidence)
    if kind in ("recovering", "set-back"):
        yield from remedies.longer_runs(evidence)
