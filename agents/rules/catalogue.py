"""The built-in rules by name."""

from swaynet.agents.rules.base import Rule
from swaynet.agents.rules.choco import Choco
from swaynet.agents.rules.diffusion import Diffusion
from swaynet.agents.rules.dsgd_gd import DsgdGd
from swaynet.agents.rules.dsgd_variants import Blind, Isolated, Lazy, LocalSteps
from swaynet.agents.rules.extra import Extra
from swaynet.agents.rules.gossip import Gossip
from swaynet.agents.rules.probing import Probing
from swaynet.agents.rules.push_sum import PushSum
from swaynet.agents.rules.robust_tracking import RobustTracking
from swaynet.agents.rules.tracking import Tracking

RULES: dict[str, type[Rule]] = {
    "dsgd-gd": DsgdGd,
    "lazy": Lazy,
    "local-steps": LocalSteps,
    "tracking": Tracking,
    "isolated": Isolated,
    "blind": Blind,
    "robust-tracking": RobustTracking,
    "push-sum": PushSum,
    "extra": Extra,
    "gossip": Gossip,
    "choco": Choco,
    "diffusion": Diffusion,
    "probing": Probing,
}


def is_dsgd_gd(rule: Rule) -> bool:
    """Tells whether the rule behaves as the paper's does, as `every = 1` does."""
    return isinstance(rule, DsgdGd) and rule.send_every == rule.deploy_every == 1 and rule.sees_shift
