"""The findings that rest on a cause: a rerun without it did better."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from swaynet.analysis.agents import Waits
from swaynet.analysis.evidence import Evidence
from swaynet.analysis.experiments import remedies
from swaynet.analysis.experiments.causes import CLOSE, SLOWER, Cause
from swaynet.analysis.experiments.suspects import Change, Suspect
from swaynet.analysis.findings import facts
from swaynet.analysis.findings.finding import Finding, capitalised, ending, share
from swaynet.analysis.findings.scope import unmet_needs
from swaynet.analysis.forecast import forecast
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import number
from swaynet.scenarios.building.model import build

BROKEN_RULES = ("tracking-broken", "rule-broken")
_OPENINGS = {
    "stalled": "Stalled by",
    "tracking-broken": "Tracking is broken by",
    "rule-broken": "The rule is broken by",
    "unstable-by-network": "Made unstable by",
    "timeouts": "Timing out because of",
    "straggler": "Held up by",
    "slowed": "Slowed by",
    "recovering": "Still recovering from",
    "held": "Held to an old value by",
    "cut": "Cut in parts by",
    "crashed": "Moved by",
    "biased": "Biased by",
    "set-back": "Set back by",
}


class Troubles:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._causes = evidence, evidence.inquiry.causes

    def findings(self) -> list[Finding]:
        """One for each kind of trouble. The weightiest cause of a kind leads."""
        kinds = [self._kind(cause) for cause in self._causes]
        found: list[Finding] = []
        for kind in dict.fromkeys(kinds):
            lead, *others = (cause for cause, its in zip(self._causes, kinds, strict=True) if its == kind)
            lines = [*self._details(kind, lead), *(self._aside(cause) for cause in others)]
            finding = Finding(kind, f"{_OPENINGS[kind]} {_label(lead)}: {self._cost(lead)}.", lines)
            search = remedies.best_remedy(
                self._evidence,
                self._candidates(kind, lead),
                enough=CLOSE if kind == "recovering" else CLOSE / 4,
                for_time=not lead.harms and kind != "stalled",
            )
            if search.remedy and any(search.remedy == earlier.remedy for earlier in found):
                found.append(finding)
            else:
                found.append(finding.with_remedy(self._evidence, search))
        return found

    def involved(self, suspect: Suspect) -> list[str]:
        """The agents that it names, or else those that it gives more say."""
        agents, found = suspect.agents, self._evidence.forecast[0]
        if not len(agents) and found is not None:
            agents = facts.loud_agents(np.array(found.say))
        return [self._evidence.names[agent] for agent in agents]

    @cached_property
    def _waits(self) -> Waits:
        return Waits.of(self._evidence.run)

    def _kind(self, cause: Cause) -> str:
        evidence, suspects = self._evidence, cause.suspects
        found = evidence.forecast[0]
        faults = [suspect.fault["kind"] for suspect in suspects if suspect.fault]
        timeouts = [one for one in self._causes if any(key.key == "agents.timeout" for key in one.suspects)]
        if cause.before.status == "stalled":
            return "stalled"
        if not cause.harms or (cause.slowdown >= SLOWER and not self._moves_the_limit(cause) and not faults):
            if not evidence.waits:
                return "slowed"
            if "slow" in faults or any(suspect.key == "agents.compute_time" for suspect in suspects):
                return "straggler"
            return "timeouts" if timeouts or self._waits.timeouts else "slowed"
        if unmet_needs(evidence):
            return (
                "tracking-broken"
                if evidence.run.scenario.get("agents.algorithm") == "tracking"
                else "rule-broken"
            )
        if (
            all(facts.is_over(evidence, suspect) for suspect in suspects)
            and cause.before.status != "diverged"
        ):
            return "recovering"
        if any(one.harms for one in timeouts) and not faults and not self._moves_the_limit(cause):
            return "timeouts"
        if cause.before.status == "diverged" or (found and found.stable is False and not cause.given):
            return "unstable-by-network"
        if any(self._silences(suspect) for suspect in suspects):
            if len(evidence.held_arcs):
                return "held"
            if len(evidence.live_parts) > 1:
                return "cut"
        if "crash" in faults and evidence.crashed.any():
            return "crashed"
        return "biased" if self._moves_the_limit(cause) else "set-back"

    def _silences(self, suspect: Suspect) -> bool:
        """Whether it acts where nothing gets through at the end."""
        evidence = self._evidence
        if suspect.fault is not None:
            return not facts.is_over(evidence, suspect) and suspect.fault["kind"] in (
                "cut",
                "partition",
                "crash",
            )
        if suspect.arcs is None:
            return len(self._causes) == 1
        return bool(evidence.silent_arcs[suspect.arcs].all())

    def _moves_the_limit(self, cause: Cause) -> bool:
        evidence = self._evidence
        limit, stable = evidence.predicted_point, evidence.stable_point
        least = max(CLOSE / 2, min(evidence.inquiry.distance(cause.before) / 4, CLOSE))
        if limit is None or stable is None or evidence.distance(limit, stable) <= least:
            return bool(evidence.forecast[0]) and limit is None
        if sum(other.harms for other in self._causes) == 1:
            return True
        scenario = evidence.reruns.scenario.set(cause.change)
        found = forecast(scenario, build(scenario), to_the_end=False)[0]
        return found is None or found.limit is None or evidence.distance(limit, found.limit) > least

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
        if evidence.waits and kind in ("timeouts", "straggler", "slowed"):
            yield from facts.about_waiting(evidence, self._waits)
        if kind in BROKEN_RULES:
            yield from unmet_needs(evidence)
        states = {"held": facts.about_held, "cut": facts.about_parts, "crashed": facts.about_crashed}
        if kind in states:
            yield from states[kind](evidence)
        if found and kind in ("biased", "unstable-by-network") and not cause.given:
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

    def _candidates(self, kind: str, cause: Cause) -> Iterator[Change]:
        evidence = self._evidence
        if not cause.harms and kind != "stalled":
            return remedies.against_waiting(evidence)
        if kind == "recovering":
            return remedies.longer_runs(evidence)
        ended = [remedies.ended_faults(evidence)]
        return chain(
            ended if kind in ("stalled", "cut", "crashed") else [],
            remedies.against_waiting(evidence) if cause.slowdown >= SLOWER else [],
            remedies.against_bias(evidence),
            ended,
            [ended[0] | remedies.even_say(evidence)] if ended[0] else [],
            [remedies.smaller_start(evidence, factor) for factor in (4, 16) if kind == "unstable-by-network"],
            [remedies.longer_run(evidence, 4)] if kind == "set-back" else [],
        )


def _label(cause: Cause) -> str:
    suspects = cause.suspects
    if len(suspects) <= 3:
        return " together with ".join(suspect.label for suspect in suspects)
    return f"{len(suspects):,} settings together ({first_few((suspect.key for suspect in suspects), 3)})"
