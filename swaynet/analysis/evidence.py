"""The facts about a run from which findings are drawn. Each is worked out when first asked for."""

import math
from functools import cached_property

import numpy as np

from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.analysis.credit import Credit, trace_credit
from swaynet.analysis.reading import graph_of, has_full_log, model_of
from swaynet.network.graph import parts
from swaynet.primitives.structs import Floats, Ints
from swaynet.primitives.ticks import ONE_TICK
from swaynet.records.run import Run
from swaynet.scenarios.building.agents import build_rule, build_step_size
from swaynet.scenarios.model import Model
from swaynet.scenarios.schema.agents import CustomRule
from swaynet.scenarios.schema.population import GaussianSection
from swaynet.theory.stable_point import repels, stable_point

CLOSE = 0.02  # of the stable point's size
_ENOUGH_MESSAGES = 20


class Evidence:
    def __init__(self, run: Run) -> None:
        self.run, self.summary, self.settings = run, run.summary, run.scenario.settings
        self.graph, self.names = graph_of(run), run.summary.agents
        self.gains: Floats = run.agents["gain"].to_numpy()
        self.crashed = run.agents["crashed"].to_numpy()
        self.step_size = build_step_size(self.settings.agents)
        self.reuse = self.settings.agents.on_missing == "reuse"
        self.rule = (
            None
            if isinstance(self.settings.agents.algorithm, CustomRule)
            else build_rule(self.settings.agents)
        )
        self.is_dsgd_gd = self.rule is not None and is_dsgd_gd(self.rule)
        self.mean = np.array(self.summary.theta_mean, float)
        self.stable_point = None if self.summary.stable_point is None else np.array(self.summary.stable_point)

    @cached_property
    def model(self) -> Model | None:
        return model_of(self.run)

    @cached_property
    def gaussian(self) -> Gaussian | None:
        """As it was at the end, since a script may have changed it."""
        section = self.settings.population
        if not isinstance(section, GaussianSection):
            return None
        return Gaussian(self.run.agents["mean"].list.to_array(len(self.mean)).to_numpy(), section.variance)

    @cached_property
    def credit(self) -> Credit | None:
        """The method follows DSGD-GD's update, and needs every update in the log."""
        if not (self.is_dsgd_gd and has_full_log(self.run)):
            return None
        credit = trace_credit(self.run, self.graph)
        if self.summary.get("processed") and credit is not None:
            logged = sum(int((part["event"] == "update").sum()) for part in self.run.event_parts(["event"]))
            return credit if logged >= self.summary.updates else None
        return credit

    @cached_property
    def effective_sensitivity(self) -> float | None:
        return None if self.credit is None else float(self.credit.say @ self.gains)

    @cached_property
    def predicted_point(self) -> Floats | None:
        """None also where no one point is in question: the agents are apart, or a stuck value holds them."""
        if self.credit is None or len(self.live_parts) > 1 or len(self.held_arcs):
            return None
        population = self.gaussian or (None if self.model is None else self.model.population)
        return None if population is None else stable_point(population, self.gains, self.credit.say).theta

    @property
    def is_unstable_in_itself(self) -> bool:
        return self.gaussian is not None and repels(float(self.gains.mean()))

    @cached_property
    def silent_arcs(self) -> np.ndarray:
        """Whether each direction has stopped bringing anything new."""
        links, graph = self.run.links, self.graph
        sent, dropped, used = (links[name].to_numpy() for name in ("sent", "dropped", "used"))
        blocked = (
            links["cut"].to_numpy() | (links["loss"].to_numpy() == 1) | (links["weight"].to_numpy() == 0)
        )
        silent = blocked | self.crashed[graph.sender] | self.crashed[graph.receiver]
        # An arc that was merely unlucky in a short run is not silent.
        silent |= (used == 0) & (
            np.maximum(sent, self.summary.updates // graph.count * (sent == 0)) >= _ENOUGH_MESSAGES
        )
        if self.credit is not None and self.settings.network.schedule is None:
            busy = self.credit.updates[graph.receiver] >= _ENOUGH_MESSAGES
            silent |= busy & (self.credit.news <= self.reuse) & (sent - dropped >= 8 * _ENOUGH_MESSAGES)
        return silent

    @cached_property
    def held_arcs(self) -> Ints:
        """Directions whose receiver still mixes with a value that is never refreshed."""
        if not self.reuse:
            return np.zeros(0, np.int64)
        links = self.run.links
        held = self.silent_arcs & (links["used"] > 0).to_numpy() & (links["weight"] > 0).to_numpy()
        held &= ~self.crashed[self.graph.receiver]
        if self.credit is None:
            held &= self.settings.agents.reuse_for is None
        else:
            held &= self.credit.uses >= self.credit.updates[self.graph.receiver]
        return np.flatnonzero(held)

    @cached_property
    def live_parts(self) -> list[Ints]:
        """The groups of running agents between which nothing passes in either direction."""
        graph = self.graph
        open_arcs = ~(self.silent_arcs & self.silent_arcs[graph.reverse])
        groups = parts(graph.count, graph.sender[open_arcs], graph.receiver[open_arcs])
        return [group for group in groups if not self.crashed[group[0]]]

    @cached_property
    def live_mean(self) -> Floats:
        if self.summary.theta is None or self.crashed.all() or not self.crashed.any():
            return self.mean
        return np.array(self.summary.theta, float)[~self.crashed].mean(axis=0)

    @cached_property
    def scale(self) -> float:
        """The size against which distances are judged. The stable point's alone would not do near 0."""
        sizes = [math.hypot(*(self.mean if self.stable_point is None else self.stable_point))]
        if self.gaussian is not None:
            sizes.append(np.sqrt(self.gaussian.means.var(axis=0).sum()))
        first = self.run.metrics.row(0, named=True)
        return float(max(sizes)) or float(np.sqrt((first["gap"] or 0) + first["consensus_error"])) or 1.0

    @cached_property
    def clock(self) -> float:
        """The step size's clock at the end, kept above 0."""
        return max(self.summary.time if self.step_size.by_time else self.summary["steps"], ONE_TICK)

    @cached_property
    def last_step_size(self) -> float:
        return float(self.step_size.at(self.clock))

    @cached_property
    def noise(self) -> float:
        """About how far sampling noise alone leaves the mean decision from where it is heading."""
        if self.gaussian is None or self.is_unstable_in_itself:
            return 0.0
        variance = self.gaussian.variance * len(self.mean) / (self.settings.agents.batch * self.graph.count)
        settled = self.last_step_size / (2 * (1 - self.gains.mean()))
        return float(np.sqrt(variance * max(settled, self.graph.count / max(self.summary.updates, 1))))

    def distance(self, one: Floats, other: Floats) -> float:
        """As a share of `scale`."""
        return math.dist(one, other) / self.scale
