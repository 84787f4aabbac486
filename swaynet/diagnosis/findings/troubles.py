"""The findings that rest on a cause: a rerun without it did better."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from swaynet.diagnosis import remedies
from swaynet.diagnosis.evidence import Evidence
from swaynet.diagnosis.experiments.causes import CLOSE, SLOWER, Cause
from swaynet.diagnosis.findings import facts
from swaynet.diagnosis.findings.finding import Finding, capitalised, ending, share
from swaynet.diagnosis.findings.kinds import OPENINGS, kind_of, needs_denied
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number
from swaynet.scenarios.impairments import Impairment


class Troubles:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._causes = evidence, evidence.inquiry.causes

    def findings(self) -> list[Finding]:
        """One for each kind of trouble. The weightiest cause of a kind leads."""
        kinds = [kind_of(self._evidence, cause) for cause in self._causes]
        found: list[Finding] = []
        for kind in dict.fromkeys(kinds):
            lead, *others = (cause for cause, its in zip(self._causes, kinds, strict=True) if its == kind)
            said = {line for earlier in found for line in earlier.lines}
            lines = [*self._details(kind, lead), *(self._aside(cause) for cause in others)]
            headline = f"{OPENINGS[kind]} {_label(lead)}: {self._cost(lead)}."
            finding = Finding(kind, headline, [line for line in lines if line not in said])
            if lead.slowdown >= SLOWER or not is_mended(self._evidence, found):
                search = self._search(kind, lead)
                if not any(search.remedy == earlier.remedy for earlier in found if earlier.remedy):
                    finding = finding.with_remedy(self._evidence, search)
            found.append(finding)
        return found

    def involved(self, suspect: Impairment) -> list[str]:
        """The agents that it names, or else those whose say stands out."""
        agents, found = suspect.agents, self._evidence.forecast[0]
        if not len(agents) and found is not None:
            agents = facts.unequal_agents(np.array(found.say))
        return [self._evidence.names[agent] for agent in agents]

    def _cost(self, cause: Cause) -> str:
        evidence, before, after = self._evidence, cause.before, cause.after
        absent = cause.suspects[0].absence if len(cause.suspects) == 1 else "without them"
        if not cause.harms and before.status != "stalled":
            cost = (
                f"a step takes {number(before.step_time, 3)}, against {number(after.step_time, 3)} {absent}"
            )
        elif before.status == after.status and evidence.inquiry.distance(before) < 10:
            near = share(evidence.inquiry.distance(after))
            cost = f"the agents {ending(evidence, before)}, against {near} {absent}"
        else:
            cost = f"the agents {ending(evidence, before)}; {absent} they {ending(evidence, after)}"
        gone = first_few((one.key for one in cause.given), 3)
        return f"with {gone} out of the way, {cost}" if gone else cost

    def _aside(self, cause: Cause) -> str:
        return f"{capitalised(_label(cause))} plays a part too: {self._cost(cause)}."

    def _details(self, kind: str, cause: Cause) -> Iterator[str]:
        evidence, found = self._evidence, self._evidence.forecast[0]
        if len(cause.suspects) > 1:
            yield "They act together: taking away just one of them does not help."
        if cause.harms and SLOWER <= cause.slowdown < np.inf:
            yield f"It also makes a step take {number(cause.slowdown, 3)} times as long."
        if kind == "stalled":
            summary = evidence.summary
            yield f"At time {number(summary.time)} nothing more could happen: {summary['ended_because']}."
        yield from facts.about_suspects(evidence, cause.suspects)
        if evidence.agents_wait and kind in ("timeouts", "straggler", "slowed", "congested"):
            yield from facts.about_waiting(
                evidence, cause.suspects[0].agents if kind == "straggler" else None
            )
        if kind == "tiny-weight":
            yield from facts.about_weight(evidence)
        if cause.harms:
            yield from facts.about_needs(evidence, needs_denied(evidence, cause))
        states = {"held": facts.about_held, "cut": facts.about_parts, "crashed": facts.about_crashed}
        if kind in states:
            yield from states[kind](evidence)
        if (
            found
            and kind in ("biased", "unstable-by-network", "congested")
            and cause.harms
            and not cause.given
        ):
            yield from facts.about_say(evidence, np.array(found.say))
        if kind == "unstable-by-network":
            if found and found.effective_sensitivity >= 1 and "mean" in evidence.run.agents.columns:
                yield (
                    f"The average sensitivity is {number(evidence.gains.mean(), 3)}, but weighted by say "
                    f"it is {number(found.effective_sensitivity, 3)}, and stability needs it below 1."
                )
        elif cause.harms and not cause.given and kind != "stalled":
            yield from facts.about_heading(evidence)
        elif not cause.harms and not any(other.harms for other in self._causes):
            yield f"It costs time alone: the agents {ending(evidence, cause.before)}."

    def _search(self, kind: str, cause: Cause) -> remedies.Search:
        """Settings come first. Doing away with the fault itself is a last resort."""
        evidence = self._evidence
        if not cause.harms and kind != "stalled":
            candidates = chain(remedies.against_queues(evidence), remedies.against_waiting(evidence))
            return remedies.best_remedy(evidence, candidates, for_time=True)
        if kind == "recovering":
            return remedies.best_remedy(evidence, remedies.longer_runs(evidence), enough=CLOSE, spare=True)
        found = evidence.forecast[0]
        # No step size helps where the say is to blame.
        may_be_the_step = kind == "unstable-by-network" and not (found and found.effective_sensitivity >= 1)
        settings = [
            *(remedies.smaller_start(evidence, factor) for factor in (4, 16, 64) if may_be_the_step),
            *(remedies.against_waiting(evidence) if cause.slowdown >= SLOWER else []),
            *remedies.against_queues(evidence),
            *remedies.against_bias(evidence),
            *remedies.against_waiting(evidence),
            *remedies.other_rules(evidence),
        ]
        search = remedies.best_remedy(
            evidence, [] if kind in ("stalled", "cut") else settings, enough=CLOSE / 4
        )
        if search.outcome is not None and evidence.inquiry.distance(search.outcome) <= CLOSE:
            return search
        ended = remedies.ended_faults(evidence)
        last_resorts = [ended, ended and ended | remedies.even_say(evidence)]
        longer = [remedies.longer_run(evidence, 4)] if kind == "set-back" else []
        candidates = (
            chain(last_resorts, settings)
            if kind in ("stalled", "cut")
            else chain(settings, last_resorts, longer)
        )
        return remedies.best_remedy(evidence, candidates, enough=CLOSE / 4)


def is_mended(evidence: Evidence, findings: list[Finding]) -> bool:
    """Whether one of their remedies brings the agents close."""
    return any(one.tried and one.tried.error <= (CLOSE * evidence.scale) ** 2 for one in findings)


def _label(cause: Cause) -> str:
    suspects = cause.suspects
    if len(suspects) <= 3:
        return " together with ".join(suspect.label for suspect in suspects)
    return f"{len(suspects):,} settings together ({first_few((suspect.key for suspect in suspects), 3)})"
