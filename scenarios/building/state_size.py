"""Refuses a run whose decisions, messages and agents' further state would take too much memory."""

from swaynet.agents.optimizers.base import Optimizer
from swaynet.agents.protocols.base import NoRule
from swaynet.agents.rules.base import Rule, has_layout, layout_of, sends_alike, shares_contents
from swaynet.primitives.limits import MAX_STATE, MAX_STATE_BYTES, refuse_above
from swaynet.scenarios.populations.base import Plan


def refuse_too_much_state(
    plan: Plan, rule: Rule, optimizer: Optimizer | None, count: int, arcs: float
) -> None:
    """Counts each decision with its deployed copy, and a message in use beside one under way."""
    key, dimension, precision = plan.size_key, plan.dimension, plan.precision
    refuse_above(MAX_STATE, dimension, key, "numbers in a decision", "Use a smaller model.")
    layout = layout_of(rule)
    held = {
        holder: layout.numbers(holder, dimension) for holder in ("agent", "sender", "receiver", "message")
    }
    held["agent"] += len(optimizer.keeps) * dimension if optimizer else 0
    is_shared = shares_contents(rule, dimension) or (sends_alike(rule) and not has_layout(rule))
    messages = 2 * (count if is_shared else arcs) * max(held["message"], dimension)
    messages *= not isinstance(rule, NoRule)  # a protocol's are counted as it sends them
    numbers = count * (2 * dimension + held["agent"]) + arcs * (held["sender"] + held["receiver"]) + messages
    remedy = f"Use fewer agents or edges, or a smaller {key}: a decision has {dimension:,} numbers."
    refuse_above(MAX_STATE_BYTES, numbers * precision / 8, "agents.count", "bytes of state", remedy)
