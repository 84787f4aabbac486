"""All the state of a run, in one struct that both engines hand to the model's kernels."""

from typing import Self

import numpy as np

from swaynet.agents.batch_sampler import BatchSampler
from swaynet.agents.buffer_mixing import BufferMixing, enclose, mix
from swaynet.agents.forging import Lies
from swaynet.agents.guarding import DefenceState
from swaynet.agents.influence import Deployment
from swaynet.agents.mailboxes import Mailboxes
from swaynet.agents.optimizing import OptimizerState
from swaynet.agents.oracle import Oracle
from swaynet.agents.population_state import PopulationState
from swaynet.agents.rule_state import RuleState
from swaynet.agents.rules.base import deploys_each_theta, shares_contents, usual_bits
from swaynet.agents.sampler import Sampler
from swaynet.agents.state import Agents, has_finished
from swaynet.agents.user_code import UserCode
from swaynet.agents.workspace import ATTACK, DEFENCE, NOBODY, OPTIMIZER, POPULATION, UPDATING_RULE, Workspace
from swaynet.network.description import Network
from swaynet.network.links import Links
from swaynet.network.messages import BYTES_PER_ENVELOPE, Messages, lacks_contents
from swaynet.primitives.draws import seed_key
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import LARGE_VECTOR, MAX_BYTES_UNDER_WAY
from swaynet.primitives.structs import BoundKernel, Counter, Hook, InPython, Ints, Struct, grown
from swaynet.primitives.ticks import LAST_TICK, NEVER
from swaynet.records.buffer import EventBuffer
from swaynet.scenarios.faults import Setting
from swaynet.scenarios.model import Model

# Why a scheduler hands control back.
IDLE, MILESTONE, PAUSED = range(3)


class World(Struct):
    """The state of a run."""

    now: Counter
    horizon: int
    last_active: Counter  # `now` also moves for timers that turn out to be void
    updates: Counter
    assignments: Counter  # how often a protocol has set a decision or buffers: with a server, only its own
    next_milestone: int  # the count of updates after whose instant the scheduler returns MILESTONE
    next_churn: Counter
    must_pause: Counter  # set when the next action might not find room for its messages or events

    max_degree: int
    most_at_once: int  # messages that one step packs or delivers
    woken: Ints  # the agents whose wait the last parcel ended
    usual_bits: int

    agents: Agents
    mailboxes: Mailboxes
    deployment: Deployment
    workspace: Workspace
    links: Links
    messages: Messages
    log: EventBuffer

    rule_state: InPython[RuleState]
    population_state: InPython[PopulationState]
    lies: InPython[Lies | None]
    defence: InPython[DefenceState | None]
    buffer_mixing: InPython[BufferMixing | None]
    optimizer: InPython[OptimizerState | None]
    outer: InPython[OptimizerState | None]

    # The rule's and the population's methods.
    compose: Hook
    decide: Hook
    sample: Hook
    # These are None without lies, a defence or an optimizer.
    mark_lies: Hook
    forge_lies: Hook
    alert_defence: Hook
    direct: Hook
    # And these without buffers that travel.
    enclose_buffers: Hook
    mix_buffers: Hook

    @classmethod
    def of(cls, model: Model, threads: int | None = None) -> Self:
        settings, graph, rule = model.agents, model.network.graph, model.agents.rule
        seed = seed_key(model.seed)
        max_degree = int(max(graph.degree.max(), graph.in_degree.max()))
        horizon = LAST_TICK if model.until is None else model.until
        links = Links.of(model.network, seed, horizon, settings.sync, shares_contents(rule, model.dimension))
        if model.faults_on(Setting.LOSS):
            links.leave_plain_path()
        judged = np.append(model.judged, np.arange(model.learners, model.count))
        agents = Agents.of(settings, model.steps, seed, bool(model.faults_on(Setting.SLOWNESS)), judged)
        workspace = Workspace.of(links.messages, max_degree, model.dimension, agents.theta.dtype)
        mailboxes = Mailboxes.of(settings, graph, workspace, links.is_expected, model.network.reweight)
        is_theta = model.dimension > LARGE_VECTOR and deploys_each_theta(rule)
        most_at_once = max(max_degree, len(links.parcels))
        world = cls(
            horizon=horizon,
            next_churn=NEVER,
            max_degree=max_degree,
            most_at_once=most_at_once,
            woken=np.zeros(most_at_once),
            usual_bits=usual_bits(rule, model.dimension, settings.precision),
            agents=agents,
            mailboxes=mailboxes,
            deployment=Deployment.of(
                model.influence, agents.theta, workspace, bool(rule.sees_shift), is_theta
            ),
            workspace=workspace,
            links=links,
            messages=links.messages,
            log=EventBuffer.of(model.recording.events, most_at_once, model.dimension * model.recording.theta),
        )
        world._connect_code(model, threads)
        if links.messages.shares:  # a row takes no memory until it is written to
            links.messages.add_contents(3 * graph.count + 2)
        world._add_messages(2 * graph.arc_count + 2 * max_degree + 16)
        try:
            world.rule_state.start()
        except Exception as error:
            raise world.attributed(error)  # noqa: B904 (it has its cause)
        return world

    def _connect_code(self, model: Model, threads: int | None) -> None:
        """Sets the hooks for the rule, the population, the optimizer, the attacks and the defence."""
        settings, agents, seed, oracle = model.agents, self.agents, model.seed, Oracle.of(self.workspace)
        self.lies = self.defence = self.optimizer = self.buffer_mixing = None
        if settings.optimizer:
            self.optimizer = OptimizerState(settings.optimizer, agents.theta, oracle, seed)
            if settings.rule.uses_gradient and not settings.protocol:
                self.direct = self.optimizer.for_the_batch()
        self.outer = OptimizerState(settings.outer, agents.theta, oracle, seed) if settings.outer else None
        if settings.defence:
            self.defence = DefenceState(settings, agents.theta, self.workspace, seed)
            self.alert_defence = self.defence.begin_update
        if model.attacks:
            self.messages.allow_lies()
        held = agents, self.deployment, self.mailboxes, self.links
        rule = self.rule_state = RuleState(settings.rule, *held, oracle, seed, self.defence, self.optimizer)
        if model.attacks:
            self.lies = Lies(model.attacks, model.liars, rule.table, seed)
            self.mark_lies, self.forge_lies = self.lies.mark, self.lies.forge
        parts = model.population, settings, agents, self.deployment, oracle, seed
        evaluator = model.population.batch_evaluator()
        self.population_state = (
            BatchSampler(*parts, evaluator, model.influence, threads) if evaluator else Sampler(*parts, rule)
        )
        if settings.protocol:  # it calls on the population and the optimizers itself
            return
        self.compose, self.decide, self.sample = rule.compose, rule.decide, self.population_state.sample
        if len((described := model.population.agent_buffers()).travelling):
            buffers = self.population_state.buffers
            mixing = self.buffer_mixing = BufferMixing.of(
                self.workspace, described, buffers, settings.precision
            )
            self.enclose_buffers, self.mix_buffers = BoundKernel(enclose, mixing), BoundKernel(mix, mixing)

    def attributed(self, error: Exception) -> Exception:
        """Returns what to raise for a kernel's error: a `UserCodeError`, if a user's method raised it."""
        caller, agent, self.workspace.caller = self.workspace.caller, self.workspace.agent, NOBODY
        if caller == NOBODY:
            return error
        code: UserCode = self.population_state if caller == POPULATION else self.rule_state
        if caller == ATTACK and self.lies:
            code = self.lies.current_attack
        elif caller == DEFENCE and self.defence:
            code = self.defence
        elif caller == OPTIMIZER and self.optimizer:
            code = self.optimizer
        return code.failure(agent, int(self.agents.version[agent]) + (caller >= UPDATING_RULE), error)

    @property
    def codes(self) -> dict[str, UserCode]:
        """The rule, the population, the optimizer, the attacks and the defence, by name."""
        codes: dict[str, UserCode] = {"rule": self.rule_state, "population": self.population_state}
        codes |= {f"attack {number}": code for number, code in self.lies.attacks.items()} if self.lies else {}
        further = {"defence": self.defence, "optimizer": self.optimizer, "outer": self.outer}
        return codes | {name: code for name, code in further.items() if code}

    @property
    def keeps_only_arrays(self) -> bool:
        """Whether all its state is in arrays. A user's code that runs as Python may keep anything."""
        return all(code.keeps_only_arrays for code in self.codes.values())

    @property
    def calls_python(self) -> bool:
        """Whether its steps call code that is not compiled, and so may take any time."""
        return not (self.keeps_only_arrays and self.population_state.is_compiled)

    @property
    def message_counts(self) -> dict[str, int | float]:
        links = self.links
        return {
            "sent": links.sent_count,
            "delivered": links.delivered_count,
            "dropped": links.dropped_count,
            "in_flight": links.in_flight,
            "late": self.mailboxes.late,
            "resent": links.transmitter.resent,
            "bits": int(links.bits_count) if links.bits_count < 2**63 else links.bits_count,
        }

    @property
    def diverged(self) -> bool:
        return bool(self.agents.diverged)

    @property
    def has_messages_to_come(self) -> bool:
        links = self.links
        in_lines = links.lines.transfers.lined_count if links.lines else 0
        return links.in_flight - in_lines > links.never_arriving or links.transmitter.lines_due_at < NEVER

    @property
    def has_made_all_rounds(self) -> bool:
        return self.mailboxes.sync and has_finished(self.agents)

    @property
    def end_has_shown(self) -> bool:
        """Whether anything would be otherwise by now, if the run had more steps or a later `until`."""
        agents, links = self.agents, self.links
        has_late_timer = ((agents.due > self.horizon) & (agents.due < NEVER)).any()
        has_lost_message = links.past_horizon > links.never_arriving
        return bool(has_late_timer or has_lost_message or agents.version.max() >= agents.last_version)

    def follow_rates(self, network: Network, pipes: Ints) -> None:
        """Takes note that the network has new rates for these pipes."""
        self.log.allow_passages(network.pipe_name)
        self.links.follow_rates(network, pipes, self.now)

    def make_room_for_messages(self) -> None:
        messages = self.messages
        if messages.free_count < self.max_degree:
            self._refuse_too_many_messages()
            self._add_messages(len(messages.arc) // 2 + self.max_degree)
        if lacks_contents(messages):
            self._refuse_too_many_messages()
            messages.add_contents(messages.content_count // 2)
            self._follow_contents()

    def _follow_contents(self) -> None:
        self.rule_state.make_room()
        if self.buffer_mixing:
            self.buffer_mixing.make_room()

    def _refuse_too_many_messages(self) -> None:
        """Counts what the store has beyond three messages for each arc, or three sendings for each agent."""
        messages, theta = self.messages, self.agents.theta
        envelopes = len(messages.arc) - 3 * len(self.links.receiver)
        contents = messages.content_count - 3 * len(theta) if messages.shares else envelopes
        each = theta.itemsize * self.rule_state.layout.numbers("message", theta.shape[1])
        if envelopes * BYTES_PER_ENVELOPE + contents * each > MAX_BYTES_UNDER_WAY:
            key, remedy = "delay", "Use shorter delays"
            if self.links.lines and 2 * self.links.lines.transfers.lined_count > self.links.in_flight:
                key, remedy = "max_wait", "Set it, so that the lines stop growing"
            raise InputError(
                f"network.{key}: the {len(messages.arc) - messages.free_count:,} messages under way "
                f"hold more than the limit of {MAX_BYTES_UNDER_WAY:,} bytes. {remedy}, or set "
                "agents.max_staleness to hold senders back."
            )

    def _add_messages(self, extra: int) -> None:
        self.messages.grow(extra)
        self.follow_messages()

    def follow_messages(self) -> None:
        """Makes room in all that has an entry for each message in the store."""
        size = len(self.messages.arc)
        self._follow_contents()
        if self.links.lines:
            self.links.lines.transfers.make_room()
        if self.mailboxes.take_every_message:  # one update may use them all
            self.workspace.used = grown(self.workspace.used, max(size, len(self.workspace.used)))
            self.log.allow_updates_to_use(size)
            if self.defence:
                self.defence.make_room()
