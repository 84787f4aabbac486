"""What a key of [network] says of itself."""

from typing import Any, ClassVar

from swaynet.network.description import Network
from swaynet.network.graph import Graph
from swaynet.primitives.structs import Floats
from swaynet.scenarios.impairments import Change, Impairment, Trait
from swaynet.scenarios.model import Model
from swaynet.scenarios.schema.files import FileSection
from swaynet.scenarios.schema.network import NetworkSection


class NetworkKey:
    """The key `name` of [network], and of its rows of `links` where they have it."""

    name: ClassVar[str]
    noun: ClassVar[str]  # as in "the delay on the way to agent 3"
    label: ClassVar[str | None] = None  # in a list of causes, in place of its name
    traits: ClassVar[Trait] = Trait.NONE
    is_secondary: ClassVar[bool] = False  # it does harm only together with another impairment
    is_setting: ClassVar[bool] = False  # it is the user's to choose
    breaks_lock_step: ClassVar[str | None] = None  # why the paper's recursion then does not hold
    idle_without: ClassVar[str | None] = None  # what it needs in order to act
    pipes: ClassVar[tuple[str, ...]] = ()  # the kind whose rate it is

    def value_in(self, section: NetworkSection) -> Any:
        return getattr(section, self.name)

    def is_set(self, value: Any) -> bool:
        """Tells whether the scenario's value differs from that of a perfect network."""
        return bool(value)

    def apply(self, network: Network, arcs: Any, value: Any) -> None:
        """Writes the value into the network, for these arcs. A measured one comes as an array."""

    def can_act(self, model: Model) -> bool:
        """Tells whether it has any effect in this model."""
        return self.is_set(model.filled_in["network"].get(self.name))

    def is_likely_to_act(self, model: Model) -> bool:
        """Tells whether a run of this length will probably meet that effect."""
        return self.can_act(model)

    def removal(self, value: Any) -> Change:
        """Returns the change that makes it harmless."""
        return {f"network.{self.name}": None}

    def slowness(self, links: Any) -> Floats | None:
        """Returns how slow it makes each row of a run's table of `links`, if it can differ by link."""
        return None

    def describe(self, section: NetworkSection, graph: Graph) -> Impairment | None:
        value = self.value_in(section)
        if not self.is_set(value):
            return None
        key, title = f"network.{self.name}", f"the {self.noun}"
        return Impairment(
            key,
            title,
            self.removal(value),
            self.traits,
            is_secondary=self.is_secondary,
            is_setting=self.is_setting,
            pipes=self.pipes,
        )


def is_from_file(value: Any) -> bool:
    """Tells whether a file gives it. Such a key is never left out, as the file may name the agents."""
    return isinstance(value, FileSection)
