"""The built-in protocols by name."""

from swaynet.agents.protocols.ad_psgd import AdPsgd
from swaynet.agents.protocols.all_reduce import AllReduce
from swaynet.agents.protocols.base import Protocol
from swaynet.agents.protocols.fedavg import FedAvg
from swaynet.agents.protocols.fedbuff import FedBuff

PROTOCOLS: dict[str, type[Protocol]] = {
    "fedavg": FedAvg,
    "fedbuff": FedBuff,
    "all-reduce": AllReduce,
    "ad-psgd": AdPsgd,
}
