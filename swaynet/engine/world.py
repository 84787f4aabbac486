"""All the state of a run, in one struct that both engines hand to the model's kernels."""

from typing import Self

import numpy as np

from swaynet.agents.inbox import Inboxes
from swaynet.agents.influence import Deployment
from swaynet.agents.populations.gaussian import Gaussian, GaussianSampler
from swaynet.agents.populations.logistic import LogisticSampler
from swaynet.agents.state import Agents
from swaynet.agents.turn import Turn
from swaynet.network.links import Links
from swaynet.primitives.draws import seed_key
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_STATE
from swaynet.primitives.messages import Messages
from swaynet.primitives.structs import Counter, Ints, Struct
from swaynet.primitives.ticks import LAST_TICK
from swaynet.records.buffer import EventBuffer
from swaynet.scenarios.model import Model

# Why a scheduler hands control back.
IDLE, MILESTONE, PAUSED = range(3)


class World(Struct):
    now: Counter
    horizon: int
    last_active: Counter  # `now` also moves for timers that turn out to be void
    updates: Counter
    next_milestone: int  # the count of updates after whose instant the scheduler returns MILESTONE
    diverged: Counter
    must_pause: Counter  # set when the next action might not find room for its messages or events

    sent: Counter
    delivered: Counter
    dropped: Counter
    in_flight: Counter
    travelling: Counter  # those in flight that will arrive at some time

    max_degree: int
    outbox: Ints  # the parcels of the last send, each as its first message, and when they arrive
    arrivals: Ints
    woken: Ints  # the agents whose wait the last parcel ended

    is_gaussian: bool
    sees_shift: bool
    agents: Agents
    inboxes: Inboxes
    deployment: Deployment
    gaussian: GaussianSampler
    logistic: LogisticSampler
    turn: Turn
    links: Links
    messages: Messages
    log: EventBuffer

    @classmethod
    def of(cls, model: Model) -> Self:
        seed, settings, graph = seed_key(model.seed), model.agents, model.network.graph
        max_degree = int(graph.degree.max())
        messages = Messages.empty(model.dimension * settings.rule.vectors_sent)
        messages.grow(2 * graph.arc_count + 2 * max_degree + 16)
        return cls(
            horizon=LAST_TICK if model.until is None else model.until,
            max_degree=max_degree,
            outbox=np.zeros(max_degree),
            arrivals=np.zeros(max_degree),
            woken=np.zeros(max_degree),
            is_gaussian=isinstance(model.population, Gaussian),
            sees_shift=settings.rule.sees_shift,
            agents=Agents.of(settings, model.steps, seed),
            inboxes=Inboxes.of(settings, graph.first, model.network.reweight),
            deployment=Deployment.of(model.influence, settings.initial),
            gaussian=GaussianSampler.of(model.population, settings.batch, seed),
            logistic=LogisticSampler.of(model.population, settings.batch, seed),
            turn=Turn.of(messages, max_degree, model.dimension),
            links=Links.of(model.network, seed),
            messages=messages,
            log=EventBuffer.of(model.recording.events, max_degree, model.dimension * model.recording.theta),
        )

    def make_room_for_messages(self) -> None:
        messages = self.messages
        if messages.free_count >= self.max_degree:
            return
        if (len(messages.arc) - 3 * len(self.links.receiver)) * messages.numbers_per_message > MAX_STATE:
            raise InputError(
                f"network.delay: the {len(messages.arc):,} messages under way hold more than the limit of "
                f"{MAX_STATE:,} numbers. Use shorter delays, or agents.max_staleness to hold senders back."
            )
        messages.grow(len(messages.arc) // 2 + self.max_degree)
