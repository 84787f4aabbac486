"""What an underlay's cables do to messages. The underlay itself is built with the graph."""

from typing import Any

from swaynet.network.pipes import UNLIMITED, PipeKind
from swaynet.scenarios.impairments import Change, Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys.base import NetworkKey
from swaynet.scenarios.schema.network import NetworkSection
from swaynet.scenarios.schema.validation import as_data


class _CableKey(NetworkKey):
    """Its value is the whole underlay, since each listed cable may have the key too."""

    def value_in(self, section: NetworkSection) -> Any:
        return section.underlay

    def is_set(self, value: Any) -> bool:
        owners = (value, *getattr(value, "cables", ()))
        return any(getattr(owner, self.name.removeprefix("underlay."), None) for owner in owners)


class CableBandwidthKey(_CableKey):
    name, noun = "underlay.bandwidth", "cables' bandwidth"
    traits, pipes = Trait.LIMITS_CAPACITY, (PipeKind.CABLE,)

    def can_act(self, model: Model) -> bool:
        return bool((model.network.rates_of(PipeKind.CABLE) < UNLIMITED).any())

    def removal(self, value: Any) -> Change:
        unlimited = [cable.model_copy(update={"bandwidth": None}) for cable in getattr(value, "cables", ())]
        return super().removal(value) | ({"network.underlay.cables": as_data(unlimited)} if unlimited else {})


class CableDelayKey(_CableKey):
    name, noun = "underlay.delay", "cables' delay"
    traits = Trait.DELAYS_MESSAGES

    def is_set(self, value: Any) -> bool:
        return super().is_set(value) and value.delay_scale != 0

    def can_act(self, model: Model) -> bool:
        underlay = model.network.underlay
        return underlay is not None and bool((underlay.delays.codes != 1).any())

    def removal(self, value: Any) -> Change:
        return {"network.underlay.delay_scale": 0}  # which keeps the routes
