"""What lies and defences ask of the rule and the graph."""

import numpy as np

from swaynet.agents.rules.base import has_layout, never_calls, sends_decision
from swaynet.network.graph import parts
from swaynet.primitives.errors import InputError
from swaynet.primitives.structs import Ints
from swaynet.scenarios.model import Model


def refuse_unfit_lies(model: Model, rule_name: str) -> None:
    rule = model.agents.rule
    keys = [
        *(f"faults.{number}" for number in model.attacks),
        *["agents.defence"] * bool(model.agents.defence),
    ]
    if model.agents.protocol and keys:
        raise InputError(
            f"{keys[0]}: lies and defences work on rules, and {rule_name} is a protocol. Remove it, or write "
            "it into a protocol of your own."
        )
    for number in model.attacks:
        key = f"faults.{number}"
        if len(model.liars) == model.count:
            raise InputError(f"{key}.agents: every agent lies, so none is left to judge. Leave one honest.")
        if not sends_decision(rule):
            raise InputError(
                f"{key}: the messages of {rule_name} do not carry the decision, so a lie cannot replace it. "
                "Use an agents.algorithm that sends it as `payload`, such as dsgd-gd."
            )
    if not len(model.judged):
        raise InputError("record.judged: it names no honest agent. Name one, or remove the key.")
    if model.agents.defence and (not has_layout(rule) or never_calls(rule, "pull", "pull_at")):
        raise InputError(
            f"agents.defence: {rule_name} does not mix by inbox.pull(), which is what a defence changes. "
            "Use an agents.algorithm that has a layout and does, such as dsgd-gd."
        )


def lying_senders(model: Model) -> Ints:
    """Returns how many liars send to each agent."""
    graph = model.network.graph
    return np.bincount(graph.receiver[np.isin(graph.sender, model.liars)], minlength=model.count)


def lie_warnings(model: Model) -> list[str]:
    graph, agents, warnings = model.network.graph, model.agents, []
    is_honest = ~np.isin(np.arange(model.count), model.liars)
    if agents.guards_against is not None and agents.rule.send_every:
        problems = {
            "More liars send to {} than agents.defence.liars allows for, so lies can get through.": (
                lying_senders(model) > agents.guards_against
            ),
            "Too few agents send to {} for agents.defence.liars, so the defence is starved even if every "
            "message arrives.": graph.in_degree < agents.fewest_messages,
        }
        for text, applies in problems.items():
            if len(found := np.flatnonzero(applies & is_honest)):
                warnings.append(text.format(graph.named(found)))
    if model.attacks:
        kept = is_honest[graph.sender] & is_honest[graph.receiver]
        found_parts = parts(model.count, graph.sender[kept], graph.receiver[kept])
        groups = [part for part in found_parts if is_honest[part[0]]]
        if len(groups) > 1:
            warnings.append(
                f"Without the liars the honest agents fall into {len(groups):,} parts that do not all hear "
                f"each other. The smallest holds {graph.named(groups[-1])}."
            )
    return warnings
