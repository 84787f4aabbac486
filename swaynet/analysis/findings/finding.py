"""A finding, and the remedies that several kinds share."""

from dataclasses import dataclass, field
from typing import Any

from swaynet.analysis.evidence import Evidence
from swaynet.primitives.errors import first_few
from swaynet.primitives.wording import rounded
from swaynet.scenarios.assignments import spell

Remedy = dict[str, Any]  # as for `Scenario.set`


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    remedy: Remedy = field(default_factory=dict)

    @property
    def sentence(self) -> str:
        return f"{self.text} Remedy: {set_options(self.remedy)}" if self.remedy else self.text


def set_options(changes: Remedy) -> str:
    return " ".join(f"--set {key}={spell(value)}" for key, value in changes.items())


def agent_names(evidence: Evidence, agents: Any) -> str:
    return f"agent{'s' * (len(agents) != 1)} {first_few(evidence.names[agent] for agent in agents)}"


def smaller_step(evidence: Evidence, factor: float) -> Remedy:
    step = evidence.step_size
    if step.a1 is None:
        return {"agents.step_size": rounded(step.a0 / factor)}
    return {"agents.step_size.a1": round(rounded((step.a1 + 1) * factor))}


def longer_run(evidence: Evidence, factor: float) -> Remedy:
    ends = {"steps": evidence.settings.steps, "until": evidence.settings.until}
    return {key: round(rounded(end * factor)) or 1 for key, end in ends.items() if end}
