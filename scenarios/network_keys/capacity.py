"""The keys about what can be carried: `bandwidth`, the ports, `model_size`, `max_wait` and `retries`."""

from typing import Any

from swaynet.network.description import Network
from swaynet.network.pipes import UNLIMITED, PipeKind
from swaynet.primitives.structs import Floats
from swaynet.primitives.ticks import to_ticks
from swaynet.scenarios.estimates.deliveries import may_queue
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.impairments import Change, Trait
from swaynet.scenarios.lookup import each_agents_value
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys.base import NetworkKey, is_from_file


class BandwidthKey(NetworkKey):
    name, noun = "bandwidth", "limit on bandwidth"
    traits, pipes = Trait.LIMITS_CAPACITY, (PipeKind.LINK,)

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.rates_of(PipeKind.LINK)[arcs] = value

    def removal(self, value: Any) -> Change:
        if not is_from_file(value):
            return super().removal(value)
        # A scale takes the place of the file's unit, so it must be far above any unit.
        return {"network.bandwidth.scale": 1e15 if value.scale is None else value.scale * 1e9}

    def slowness(self, links: Any) -> Floats:
        return (1 / links["bandwidth"]).to_numpy()


class UplinkKey(NetworkKey):
    name = noun = "uplink"
    traits, pipes = Trait.LIMITS_CAPACITY, (PipeKind.UPLINK,)

    def is_set(self, value: Any) -> bool:
        return value is not None

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        for agents, rate, _ in each_agents_value(value, network.graph, f"network.{self.name}", UNLIMITED):
            network.rates_of(PipeKind(self.name))[agents] = rate

    def slowness(self, links: Any) -> Floats | None:
        return (1 / links["bandwidth"]).to_numpy()


class DownlinkKey(UplinkKey):
    name = noun = "downlink"
    pipes = (PipeKind.DOWNLINK,)

    def slowness(self, links: Any) -> None:
        """Singles out no sender."""


class ModelSizeKey(NetworkKey):
    name, noun = "model_size", "model's size"
    traits, is_secondary = Trait.LIMITS_CAPACITY, True

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.model_size = value


class MaxWaitKey(NetworkKey):
    name, noun = "max_wait", "limit on waiting"
    traits, is_secondary = Trait.LIMITS_CAPACITY | Trait.DROPS_MESSAGES, True
    is_setting = True
    idle_without = "a bandwidth, an uplink or a downlink"

    def is_set(self, value: Any) -> bool:
        return value is not None

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.max_wait = to_ticks(value)

    def can_act(self, model: Model) -> bool:
        return model.network.max_wait is not None and model.has_pipes

    def is_likely_to_act(self, model: Model) -> bool:
        return self.can_act(model) and may_queue(model)


class RetriesKey(NetworkKey):
    name, noun = "retries", "repeating of lost tries"
    traits, is_secondary = Trait.LIMITS_CAPACITY, True
    is_setting = True
    idle_without = "loss"

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        network.retries, network.retry_after = value.count, to_ticks(value.after)

    def can_act(self, model: Model) -> bool:
        """Tells whether there is loss to repeat. A count of 0 is no slip, so it needs none."""
        return bool(
            not model.network.retries
            or model.network.loss.any()
            or model.faults_on(Setting.LOSS, Setting.CABLE_LOSS)
        )
