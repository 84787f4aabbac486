"""`crash` stops agents. Under `churn` each crashes and recovers by itself, in exponential spells."""

from typing import Any, Literal

from swaynet.network.dropout import Spells
from swaynet.scenarios.faults.base import AgentFault, Setting
from swaynet.scenarios.schema.validation import Timespan
from swaynet.scenarios.schema.values import AgentRefs


class Crash(AgentFault):
    title = "crash of {}"

    kind: Literal["crash"]
    agents: AgentRefs

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CRASH: True}


class Churn(AgentFault):
    title = "churn of {}"
    durations = ("mean_up", "mean_down")

    kind: Literal["churn"]
    mean_up: Timespan
    mean_down: Timespan

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CHURN: Spells(self.mean_up, self.mean_down)}
