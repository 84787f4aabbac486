"""The facts about a run from which findings are drawn. Each is worked out when first asked for."""

import math
from functools import cached_property

import numpy as np

from swaynet.agents.influence import Influence
from swaynet.agents.populations.gaussian import Gaussian
from swaynet.agents.rules.catalogue import is_dsgd_gd
from swaynet.diagnosis.experiments.causes import CauseSearch
from swaynet.diagnosis.experiments.criterion import Criterion
from swaynet.diagnosis.experiments.reruns import Reruns
from swaynet.diagnosis.experiments.suspects import find_suspects
from swaynet.diagnosis.forecast import forecast, limiting_step_sizes
from swaynet.diagnosis.rehearsal import MOST_AGENTS
from swaynet.engine.recording.lies import OFTEN_STARVED
from swaynet.evaluation.time_budget import TimeBudget
from swaynet.evaluation.trials import SCRIPT
from swaynet.primitives.structs import Floats, Ints
from swaynet.records.run import Run
from swaynet.records.summary import Record
from swaynet.scenarios.building.agents import build_rule, build_step_size
from swaynet.scenarios.building.model import build
from swaynet.scenarios.checks.needs import Unmet, unmet_needs
from swaynet.scenarios.checks.traits import rule_name
from swaynet.scenarios.impairments import Change
from swaynet.scenarios.plain import storable
from swaynet.scenarios.schema.rules import CustomRule
from swaynet.tables.agents import Waits
from swaynet.tables.credit import Credit, credit_of
from swaynet.tables.goals import GoalsLike, parse_goals
from swaynet.tables.links import ENOUGH_MESSAGES, live_parts, silent_arcs
from swaynet.tables.reading import agents_wait, changed_by_script, graph_of, judged_in, means_of, model_of
from swaynet.tables.timeline import last_change
from swaynet.theory.drift import drift_of
from swaynet.theory.stable_point import repels


class Evidence:
    """A run, what it is judged by, its suspects and its reruns."""

    def __init__(self, run: Run, budget: TimeBudget, goal: GoalsLike, metric: str | None) -> None:
        self.run, self.summary, self.settings = run, run.summary, run.scenario.settings
        self.graph, self.names = graph_of(run), run.summary.agents
        self.gains: Floats = run.agents["gain"].to_numpy()
        self.judged = judged_in(run)
        self.crashed = run.agents["crashed"].to_numpy() & self.judged
        self.step_size = build_step_size(self.settings.agents)
        self.reuse = self.settings.agents.on_missing == "reuse" and not run.has_protocol
        self.rule_name = rule_name(storable(run.scenario.to_dict()))
        is_unknown = run.lacks_code and isinstance(self.settings.agents.algorithm, CustomRule)
        self.rule = None if is_unknown else build_rule(self.settings.agents)
        self.is_dsgd_gd = self.rule is not None and is_dsgd_gd(self.rule)
        self.agents_wait = agents_wait(run)
        self.model, self.is_changed_by_script = model_of(run), changed_by_script(run)
        self.curvature = getattr(self.settings.population, "ridge", 1.0)  # of a linear model
        self.reruns = Reruns(run, self.model, budget, parse_goals(goal), [] if metric is None else [metric])
        self.outcome = self.reruns.stored
        self.criterion = Criterion(run, self.outcome, goal, metric)
        self.scale = self.criterion.scale
        self.other_aim = self.rule.caveat if self.rule and self.criterion.by_distance else None
        self.suspects = find_suspects(run, self.graph, self.reruns.accepts)
        self.unmet_needs = [] if self.model is None else unmet_needs(self.model)

    def needs_unmet_with(self, change: Change) -> list[Unmet]:
        """Returns the needs that stay unmet after a change that takes suspects away."""
        keys = {key: value for key, value in change.items() if key != SCRIPT}
        return unmet_needs(build(self.reruns.scenario.set(keys))) if self.unmet_needs else []

    @cached_property
    def waits(self) -> Waits:
        return Waits.of(self.run)

    @cached_property
    def search(self) -> CauseSearch:
        """The search for causes. A run that meets its goal has nothing to explain."""
        return CauseSearch(
            self.reruns, [] if self.criterion.is_met(self.outcome) else self.suspects, self.criterion
        )

    @cached_property
    def forecast(self) -> tuple[Record | None, str | None]:
        """The forecast of the limit, or else the reason why there is none."""
        if self.model is None or self.is_changed_by_script:
            return None, "a script made changes" if self.model else self.reruns.obstacle
        return forecast(self.run.scenario, self.model, to_the_end=False)

    @cached_property
    def credit(self) -> Credit | None:
        return credit_of(self.run, self.graph)

    @cached_property
    def predicted_point(self) -> Floats | None:
        found = self.forecast[0]
        if found is None:
            return self._point_by_the_log()
        return None if found.limit is None else np.array(found.limit)

    def _point_by_the_log(self) -> Floats | None:
        """Predicts from a log in whose second half nothing changed, where no rehearsal can be made."""
        can_rehearse = not self.is_changed_by_script and self.graph.count <= MOST_AGENTS
        if not self.judged.all():
            return None
        if self.model is None or can_rehearse or self.credit is None or not self.step_size.is_the_papers:
            return None
        if len(self.live_parts) > 1 or len(self.held_arcs) or last_change(self.run) > self.summary.time / 2:
            return None
        step, population = self.step_size, self.model.population
        say = np.multiply(self.credit.say, limiting_step_sizes(step, self.credit.updates))
        if step.a1 is not None and not step.by_time:
            say = say / step.at(np.maximum(self.run.agents["updates"].to_numpy(), 1))
        if "mean" in self.run.agents.columns:  # as it was at the end, since a script may have changed it
            population = Gaussian(means_of(self.run), 0.0, self.curvature)
        drift = drift_of(population, Influence("local", self.gains))
        return None if isinstance(drift, str) else drift.limit(say / say.sum())[0]

    @cached_property
    def starved_share(self) -> float:
        """Of the judged agents' updates, if the defence was often starved, and else 0."""
        updates = int(self.run.agents["updates"].to_numpy()[self.judged].sum())
        share = (self.summary.get("starved") or 0) / max(updates, 1)
        return share if share > OFTEN_STARVED else 0.0

    @property
    def is_unstable_in_itself(self) -> bool:
        """Whether the average gain repels. That decides only for a linear model and its stable point."""
        is_linear = "mean" in self.run.agents.columns and self.criterion.aim.key == "stable_point"
        return is_linear and repels(float(self.gains[self.judged].mean()), self.curvature)

    @cached_property
    def silent_arcs(self) -> np.ndarray:
        """Whether each direction has stopped bringing anything new."""
        silent, graph = silent_arcs(self.run), self.graph
        arrived = (self.run.links["sent"] - self.run.links["dropped"]).to_numpy()
        if self.credit is not None and self.settings.network.schedule is None:
            busy = self.credit.updates[graph.receiver] >= ENOUGH_MESSAGES
            silent |= busy & (self.credit.news <= self.reuse) & (arrived >= 8 * ENOUGH_MESSAGES)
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
        return live_parts(self.run, self.silent_arcs)

    def distance(self, one: Floats, other: Floats) -> float:
        """Returns the distance between two points, as a share of `scale`."""
        return math.dist(one, other) / self.scale
