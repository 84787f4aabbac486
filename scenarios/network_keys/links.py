"""The keys that lose and delay messages: `loss`, `delay`, `dropout` and `jitter`."""

from typing import Any

from swaynet.network.description import Network
from swaynet.primitives.durations import Durations
from swaynet.primitives.structs import Floats
from swaynet.scenarios.estimates.deliveries import loses_messages
from swaynet.scenarios.impairments import Change, Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys.base import NetworkKey, is_from_file
from swaynet.scenarios.schema.network import chance_of
from swaynet.scenarios.schema.values import duration_of


class LossKey(NetworkKey):
    name, noun = "loss", "loss of messages"
    traits = Trait.DROPS_MESSAGES
    breaks_lock_step = "a lost message breaks the symmetry that keeps the agents' mean"

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.set_loss(arcs, chance_of(value))

    def can_act(self, model: Model) -> bool:
        return bool(model.network.loss.any())

    def removal(self, value: Any) -> Change:
        return (
            {"network.loss.scale": 0, "network.loss.fallback": 0}
            if is_from_file(value)
            else super().removal(value)
        )

    def is_likely_to_act(self, model: Model) -> bool:
        return loses_messages(model)


class DelayKey(NetworkKey):
    name = noun = "delay"
    traits = Trait.DELAYS_MESSAGES

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.delays.assign(arcs, duration_of(value))

    def removal(self, value: Any) -> Change:
        gaps = {"network.delay.fallback": 0} if getattr(value, "fallback", None) else {}
        return {"network.delay.scale": 0, **gaps} if is_from_file(value) else super().removal(value)

    def slowness(self, links: Any) -> Floats:
        return links["delay"].to_numpy()


class DropoutKey(NetworkKey):
    name = noun = "dropout"
    traits = Trait.REMOVES_EDGES | Trait.COMES_AND_GOES
    breaks_lock_step = "the mixing matrix is random"

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        both_ways = arcs if isinstance(arcs, slice) else network.graph.whole_edges(arcs)
        network.dropout.assign(both_ways, chance_of(value))

    def can_act(self, model: Model) -> bool:
        return model.network.dropout.share_down > 0


class JitterKey(NetworkKey):
    name = noun = "jitter"
    traits = Trait.DELAYS_MESSAGES

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        if value and network.jitter is None:
            network.jitter = Durations(network.graph.arc_count)
        if network.jitter is not None:
            network.jitter.assign(arcs, duration_of(value))
