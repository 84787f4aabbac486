"""The base class of update rules."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TypeVar

from numpy.typing import ArrayLike

from swaynet.agents.parameters import Parametrised
from swaynet.agents.rules.layout import VECTOR, Layout
from swaynet.agents.rules.needs import Need
from swaynet.agents.rules.views import Agent, Inbox, Outbox
from swaynet.agents.user_code import ask, overrides
from swaynet.network.description import BITS_PER_NUMBER
from swaynet.primitives.jit import short_route, takes_short_route
from swaynet.primitives.limits import LARGE_VECTOR
from swaynet.primitives.structs import Floats
from swaynet.primitives.user_compiler.objects import names_in_methods

NO_FIELDS = Layout(message={})
Method = TypeVar("Method")
AIMS = ("stable", "optimum", "nash")


def broadcast(send: Method) -> Method:
    """Marks a rule's `send` that fills in every message alike, so that a large one is stored only once.

    Its outbox may then show just the first message, which stands for them all.

    >>> import swaynet as sw
    >>> class Halved(sw.Rule):
    ...     layout = sw.Layout()
    ...     @sw.broadcast
    ...     def send(self, agent, outbox):
    ...         for message in outbox:
    ...             message.payload = agent.theta / 2
    """
    vars(send)["is_broadcast"] = True
    return send


@short_route
class Rule(Parametrised):
    """What an agent sends, and how it updates its decision.

    Subclass it with an `update`, and give an instance as `agents.algorithm`. Its constructor's arguments, and
    any other public number or text, are scenario keys. One instance serves all agents.

    With a `layout` it is compiled, and keeps what changes in the layout's fields. Beside those, `agent` has
    `index`, `theta`, `version`, `time`, `senders`, `receivers` and `rng`, and the methods `gradient_at`,
    `loss_at`, `direction_of` and `deploy`. `inbox` has `pull()` and `pull_at(k)`, and its messages have
    `sender`, `version`, `weight`, `is_new` (false if reused) and `link`, which is what the agent keeps for
    that sender. Each of `senders` and `receivers` has its `index`, and a sender its `weight` in the base
    graph. `rng` is a NumPy generator that depends only on the seed, the agent and the step.

    Without one it runs as Python, on either engine, and only `start`, `payload` and `update` are called.
    `agent` then has `index`, `theta`, `version`, and the dicts `state` and `neighbour_state[j]` for any
    objects. `inbox` is a list of messages with `sender`, `version`, `weight` and `payload`.

    >>> import swaynet as sw
    >>> class Plain(sw.Rule):
    ...     layout = sw.Layout()
    ...     def update(self, agent, inbox, gradient, step_size):
    ...         return agent.theta + inbox.pull() - step_size * gradient
    >>> scenario = sw.load("ring").set({"steps": 10, "agents.algorithm": Plain()})
    >>> sw.run(scenario, engine="compiled").summary.updates
    250
    """

    layout: Layout | None = None
    """The numbers that it keeps and sends, by which it can be compiled."""
    compiled: bool = True
    """False runs a rule that has a layout as Python, where breakpoints and every library work."""
    send_every: int = 1
    """Only versions that are multiples of this are sent and waited for. 0 sends nothing."""
    deploy_every: int = 1
    """Populations see only versions that are multiples of this."""
    sees_shift: bool = True
    """Whether training samples are shifted. Scores always are."""
    uses_gradient: bool = True
    """False spares the gradient at θ, and `update` is given zeros."""
    sends_decision: bool | None = None
    """Whether a message's `payload` is the decision, which a lie replaces. By default any vector is."""
    seeks: str = "stable"
    """The point by which its runs are judged: "stable", "optimum" or "nash"."""
    needs: Sequence[Need] = ()
    """A scenario that lacks one of these runs with a warning."""
    requires: Sequence[Need] = ()
    """A scenario that lacks one of these is refused."""
    catches_up: bool = False
    """Whether a later message makes up for those that were missed, so that unequal links do not bias it."""
    derives_theta: bool = False
    """Whether θ follows from other numbers that it keeps, so that nobody else may set it."""
    forget_after: float | None = None
    """For a rule that needs `SHORT_SILENCES`: how long a silence it takes for a neighbour that is gone."""
    caveat: str | None = None
    """What `check` and `explain` should tell of a rule that does not seek the stable point."""

    def start(self, agent: Agent) -> None:
        """Sets up `agent`, once and before all else."""

    def payload(self, agent: Agent, neighbour: int) -> ArrayLike:
        """Returns what `agent` sends to `neighbour`: by default θ.

        It is called for lost messages too.
        """
        return agent.theta

    def update(self, agent: Agent, inbox: Inbox, gradient: Floats, step_size: float) -> ArrayLike:
        """Returns the next decision of `agent`, from its `inbox`, its `gradient` and its `step_size`.

        With an optimizer, `gradient` is its direction.
        """
        raise NotImplementedError("a rule needs update(self, agent, inbox, gradient, step_size)")

    # The rest is called only for a rule with a layout.

    def send(self, agent: Agent, outbox: Outbox) -> None:
        """Fills in each message of `outbox`, which has one for each receiver of `agent` in this slot.

        It takes the place of `payload`. Beside the layout's fields, which start at 0, a message has its
        `receiver`, its `link`, `bits` to assign, and `withhold()`.
        """
        for message in outbox:
            message.payload = self.payload(agent, message.receiver)

    def usual_bits(self, dimension: int, precision: int = BITS_PER_NUMBER) -> int:
        """Returns the size of a message whose `bits` are not assigned, for a decision of this `dimension`.

        By default each number has `precision` bits. Your own may leave that argument out.
        """
        return precision * layout_of(self).numbers("message", dimension)

    def report(self, agents: SimpleNamespace) -> Mapping[str, float]:
        """Returns numbers by name for the metrics, the summary and sweeps. It is never compiled.

        Each field of `agents`, and their `index`, has a row for each judged agent that is running. A name
        that swaynet uses itself, such as `gap` or `risk`, is refused.
        """
        return {}


def has_layout(rule: Rule) -> bool:
    return rule.layout is not None


def layout_of(rule: Rule) -> Layout:
    return rule.layout or NO_FIELDS


def sends_alike(rule: Rule) -> bool:
    """Tells whether all the messages of one sending are the same."""
    if overrides(rule, Rule.send):
        return hasattr(rule.send, "is_broadcast")
    return not overrides(rule, Rule.payload)


def sends_decision(rule: Rule) -> bool:
    """Tells whether it can be attacked. The `payload()` of a rule without a layout may return anything."""
    if not has_layout(rule):
        return not overrides(rule, Rule.payload) if rule.sends_decision is None else rule.sends_decision
    return layout_of(rule).message.get("payload") is VECTOR and rule.sends_decision is not False


def never_calls(rule: Rule, *methods: str) -> bool:
    """Tells whether it is a built-in rule that calls none of these. A user's rule may call anything."""
    return takes_short_route(rule) and names_in_methods(rule).isdisjoint(methods)


def deploys_each_theta(rule: Rule) -> bool:
    """Tells whether populations surely see each version's θ, and nothing else."""
    return rule.deploy_every == 1 and never_calls(rule, "deploy")


def shares_contents(rule: Rule, dimension: int) -> bool:
    """Tells whether a sending's messages are stored as one. Small ones are not worth it."""
    return layout_of(rule).numbers("message", dimension) > LARGE_VECTOR and sends_alike(rule)


def usual_bits(rule: Rule, dimension: int, precision: int) -> int:
    """Returns a message's usual size. A rule without a layout is taken to send a decision."""
    if not has_layout(rule):
        return precision * dimension
    if not overrides(rule, Rule.usual_bits):
        return rule.usual_bits(dimension, precision)
    return int(ask(rule, "usual_bits", dimension, precision))
