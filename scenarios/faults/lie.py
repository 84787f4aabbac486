"""`lie`: what these agents send to honest ones meanwhile carries a decision that an attack makes up."""

from typing import Any, Literal

from swaynet.agents.lies.attacks import ATTACKS, Attack
from swaynet.agents.populations.base import Population
from swaynet.scenarios.faults.base import AgentFault, Setting
from swaynet.scenarios.schema.rules import CustomRule, one_of, users_instance
from swaynet.scenarios.schema.values import AgentRefs

_AnAttack: Any = one_of(ATTACKS, '{kind = "scale", factor = 10}', Attack)


class LieFault(AgentFault):
    title = "lying of {}"

    kind: Literal["lie"]
    """What agents send to honest ones meanwhile carries a decision that an attack makes up."""
    agents: AgentRefs
    """The agent or agents that lie."""
    attack: _AnAttack
    """The attack: a name, a table with its `kind` and parameters, or an instance of your own."""

    def effects(self) -> dict[Setting, Any]:
        return {
            Setting.LIE: self.attack.model if isinstance(self.attack, CustomRule) else self.attack.build()
        }

    def check(self, population: Population, key: str) -> None:
        users_instance(self.effects()[Setting.LIE], Attack, f"{key}.attack", "forge")
