"""The keys of [network] that impair it. Each says what it does to the network, and describes itself."""

from functools import reduce
from operator import or_

from swaynet.network.graph import Graph
from swaynet.network.pipes import PipeKind
from swaynet.scenarios.faults.base import directions
from swaynet.scenarios.impairments import Impairment, Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.network_keys.base import NetworkKey
from swaynet.scenarios.network_keys.cables import CableBandwidthKey, CableDelayKey
from swaynet.scenarios.network_keys.capacity import (
    BandwidthKey,
    DownlinkKey,
    MaxWaitKey,
    ModelSizeKey,
    RetriesKey,
    UplinkKey,
)
from swaynet.scenarios.network_keys.links import DelayKey, DropoutKey, JitterKey, LossKey
from swaynet.scenarios.network_keys.structure import DirectedKey, ScheduleKey, WeightsKey
from swaynet.scenarios.schema.network import LinkOverride

NETWORK_KEYS: tuple[NetworkKey, ...] = (
    *(LossKey(), DelayKey(), DropoutKey(), JitterKey()),
    *(BandwidthKey(), UplinkKey(), DownlinkKey(), CableBandwidthKey(), CableDelayKey()),
    *(ModelSizeKey(), MaxWaitKey(), RetriesKey()),
    *(ScheduleKey(), DirectedKey(), WeightsKey()),
)


def keys_that(traits: Trait, model: Model, likely: bool = False) -> list[str]:
    """Returns the labels of the keys with any of these `traits` that can act here, or are `likely` to."""
    return [
        key.label or key.name
        for key in NETWORK_KEYS
        if key.traits & traits and (key.is_likely_to_act(model) if likely else key.can_act(model))
    ]


def message_droppers(model: Model, likely: bool = False) -> list[str]:
    """Returns the labels of all that can drop a message: keys, and then faults."""
    keys = keys_that(Trait.DROPS_MESSAGES, model, likely)
    return [*keys, "faults"] if model.faults_that(Trait.DROPS_MESSAGES) else keys


def keys_of(link: LinkOverride) -> list[NetworkKey]:
    """Returns the keys that a row of `links` sets."""
    return [key for key in NETWORK_KEYS if getattr(link, key.name, None) is not None]


def describe_link(link: LinkOverride, graph: Graph, key: str) -> Impairment:
    words, agents, arcs, _ = directions(graph, link.sender, link.receiver, key)
    given = keys_of(link)
    traits = reduce(or_, (one.traits for one in given))
    noun = " and ".join(one.noun for one in given)
    ends = [
        (graph.names[graph.sender[arc]], graph.names[graph.receiver[arc]])
        for arc in (() if arcs is None else arcs)
    ]
    pipes = tuple(PipeKind.LINK.named(*pair) for pair in ends) if link.bandwidth else ()
    title, ways = f"the {noun} {words}", tuple(map("→".join, ends))
    return Impairment(key, title, {key: None}, traits, agents, arcs, pipes=pipes, noun=noun, ways=ways)
