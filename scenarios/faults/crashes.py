"""`crash` stops agents. Under `churn` each crashes and recovers by itself, in exponential spells."""

from typing import Any, Literal

from swaynet.network.dropout import Spells
from swaynet.scenarios.faults.base import AgentFault, Setting
from swaynet.scenarios.schema.validation import Timespan
from swaynet.scenarios.schema.values import AgentRefs


class Crash(AgentFault):
    title = "crash of {}"

    kind: Literal["crash"]
    """Agents stop in mid-step, and messages that reach them are dropped."""
    agents: AgentRefs
    """The agent or agents that crash."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CRASH: True}


class Churn(AgentFault):
    title = "churn of {}"
    durations = ("mean_up", "mean_down")

    kind: Literal["churn"]
    """Each agent crashes and recovers by itself, in exponential spells."""
    mean_up: Timespan
    """The mean time for which an agent runs."""
    mean_down: Timespan
    """The mean time for which an agent is down."""

    def effects(self) -> dict[Setting, Any]:
        return {Setting.CHURN: Spells(self.mean_up, self.mean_down)}
