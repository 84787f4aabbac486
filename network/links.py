"""The links of a run: to whom a sending goes, the fate of each message, and when it arrives."""

from typing import Annotated, Self, TypeAlias

import numpy as np

from swaynet.network import traces
from swaynet.network.description import Network
from swaynet.network.dropout import Outages, is_down
from swaynet.network.lines import Lines
from swaynet.network.messages import NONE, Messages, envelope, release
from swaynet.network.schedules import UNSCHEDULED
from swaynet.network.transfers import empty_line, enter_line, leave_line, recall_passage, share_pipes
from swaynet.network.transmission import (
    CRASHED,
    CUT,
    EDGE_DOWN,
    IN_LINE,
    LOST,
    NO_LINE,
    TRAVELS,
    Transmitter,
    is_lost,
    is_plain,
    traced,
    transmit,
)
from swaynet.primitives.draws import DELAY, JITTER, pair
from swaynet.primitives.durations import Durations, DurationTable, draw_duration, draw_time
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    FloatHook,
    Floats,
    Hook,
    InPython,
    IntHook,
    Ints,
    Pack,
    Struct,
)
from swaynet.primitives.ticks import NEVER, after, rounded_ticks

_LEAST_AT_ONCE = 32  # messages that can leave their lines in one step
_PerArc: TypeAlias = Annotated[Ints, Pack("arc")]


class Links(Struct):
    """The network as kernels read it, and what has become of each arc's messages."""

    seed: int
    horizon: int  # a message that would arrive later is counted, and not kept
    uses_slots: bool
    period: int
    slot: Counter  # the last answer, which spares most agents of an instant a division
    slot_asked_at: Counter
    first: Ints
    sender: Ints
    receiver: Ints
    first_inbox: Ints
    arc_of_inbox: Ints
    weights: Floats
    delays: DurationTable
    jitter: DurationTable
    transmitter: Transmitter
    messages: Messages
    cuts: _PerArc  # how many faults hold the arc
    is_open: Ints  # whether the arc is scheduled and has not dropped out, in its sender's slot
    is_expected: Ints  # the same for an inbox, in its receiver's slot
    # The present graph, as rules see it: each agent's arcs in, and out. The last two are empty if all are.
    first_in: Ints
    arcs_in: Ints
    first_out: Ints
    arcs_out: Ints
    is_absent: Ints

    schedule: FloatHook
    dropout: IntHook
    dropout_kernel: InPython[BoundKernel | None]
    look_at_inboxes: Hook
    transmit: IntHook
    jittered_delay: IntHook
    # These are None until a pipe has a rate, and the last until one is shared.
    lines: InPython[Lines | None]
    enter_line: IntHook
    leave_line: IntHook
    empty_line: Hook
    recall_passage: IntHook
    share_pipes: Hook

    # A parcel is a chain of messages that set off together and arrive at one tick. It costs one event.
    parcel_count: Counter
    parcels: Ints
    arrivals: Ints
    last_packed: Counter

    sent: _PerArc
    dropped: _PerArc
    bits: Annotated[Floats, Pack("arc")]  # floats, since large models overflow an integer
    delivered_count: Counter
    dropped_count: Counter
    past_horizon: Counter
    never_arriving: Counter  # of those

    @classmethod
    def of(cls, network: Network, seed: int, horizon: int, in_rounds: bool, shares: bool) -> Self:
        graph, max_degree = network.graph, int(network.graph.degree.max())
        is_open = np.ones(graph.arc_count, np.int64)
        links = cls(
            seed=seed,
            horizon=horizon,
            uses_slots=network.uses_slots,
            period=network.period,
            weights=network.weights,
            delays=DurationTable.of(network.delays),
            jitter=DurationTable.of(Durations(0)),
            transmitter=Transmitter.of(network, seed),
            messages=Messages.empty(max_degree, shares),
            is_open=is_open,
            # Both arcs of an edge come and go together, so there an agent's own sending tells it.
            is_expected=is_open.copy() if graph.directed else is_open,
            bits=np.zeros(graph.arc_count),
            first_in=graph.first_inbox,
            arcs_in=graph.arc_of_inbox,
            first_out=graph.first,
            arcs_out=[],
            is_absent=[],
            dropout_kernel=None,
            lines=None,
            **{
                name: getattr(graph, name)
                for name in ("first", "sender", "receiver", "first_inbox", "arc_of_inbox")
            },
            **{name: np.zeros(max(max_degree, _LEAST_AT_ONCE)) for name in ("parcels", "arrivals")},
        )
        if network.schedule is not None:
            links.schedule = network.schedule.part(graph, network.weights, network.reweight, seed)
        if network.dropout.after_up.any():
            links.let_edges_drop_out(BoundKernel(is_down, Outages.of(network.dropout, graph, seed)), False)
        if graph.directed and in_rounds and network.uses_slots:
            links.look_at_inboxes = BoundKernel(_look_at_inboxes, links)
        if network.jitter is not None or network.underlay:
            links.add_jitter(network.jitter or Durations(0))
        if not is_plain(network):
            links.leave_plain_path()
        return links

    def add_jitter(self, jitter: Durations) -> None:
        self.jitter, self.jittered_delay = DurationTable.of(jitter), BoundKernel(_jittered_delay, self)

    def let_edges_drop_out(self, is_down: BoundKernel, looks_at_inboxes: bool) -> None:
        """Sets the kernel that tells whether an edge is down."""
        self.uses_slots, self.dropout, self.dropout_kernel = True, is_down, is_down
        if looks_at_inboxes:
            self.look_at_inboxes = BoundKernel(_look_at_inboxes, self)

    def mark_absent(self, is_absent: np.ndarray, looks_at_inboxes: bool) -> None:
        """Takes these arcs out of the present graph. They are then as if they were in no slot."""
        self.uses_slots, self.is_absent, self.arcs_out = True, is_absent, np.flatnonzero(~is_absent)
        self.first_out = np.searchsorted(self.arcs_out, self.first)
        inboxes = np.flatnonzero(~is_absent[self.arc_of_inbox])
        self.first_in, self.arcs_in = np.searchsorted(inboxes, self.first_inbox), self.arc_of_inbox[inboxes]
        if looks_at_inboxes and not self.look_at_inboxes:
            self.look_at_inboxes = BoundKernel(_look_at_inboxes, self)

    def leave_plain_path(self) -> None:
        """Switches to the slower way of sending, which allows for sizes, retries and bursts."""
        if not self.transmit:
            self.transmit = BoundKernel(transmit, self.transmitter)

    def follow_rates(self, network: Network, pipes: Ints, now: int) -> None:
        """Takes note that the network has new rates for these pipes."""
        if self.lines is None:
            self.leave_plain_path()
            self.lines = Lines(network, self.transmitter, self.messages)
            for hook in (enter_line, leave_line, empty_line, recall_passage):
                setattr(self, hook.__name__, BoundKernel(hook, self.lines.transfers))
        self.lines.follow_rates(pipes, now)
        if self.lines.transfers.shares and not self.share_pipes:
            self.share_pipes = BoundKernel(share_pipes, self.lines.transfers)

    @property
    def sent_count(self) -> int:
        return int(np.add.reduce(self.sent))

    @property
    def all_bits(self) -> Floats:
        """For each arc, the bits of all tries that have begun."""
        return self.bits + self.lines.transfers.begun if self.lines else self.bits

    @property
    def bits_count(self) -> float:
        return float(np.add.reduce(self.all_bits))

    @property
    def in_flight(self) -> int:
        return self.sent_count - self.delivered_count - self.dropped_count


@kernel
def slot_of(links: Links, sync: bool, version: int, now: int) -> int:
    if sync or not links.uses_slots:
        return version
    if now != links.slot_asked_at:
        links.slot_asked_at, links.slot = now, now // links.period
    return links.slot


@kernel
def weight_in_slot(links: Links, arc: int, slot: int) -> float:
    if len(links.is_absent) and links.is_absent[arc]:
        return UNSCHEDULED
    return links.schedule(arc, slot) if links.schedule else links.weights[arc]


@kernel
def address(links: Links, sender: int, version: int, slot: int, bits: int, now: int) -> None:
    """Fills the outbox with an empty message for each arc that is scheduled in the slot."""
    messages, count = links.messages, 0
    for arc in range(links.first[sender], links.first[sender + 1]):
        weight = links.weights[arc]
        if links.uses_slots:
            weight = look_at_arc(links, arc, slot)
            if weight == UNSCHEDULED:
                continue
        messages.outbox[count] = envelope(messages, arc, version, weight, bits, now)
        count += 1
    messages.outbox_count = count
    if links.look_at_inboxes:
        links.look_at_inboxes(sender, slot)


@kernel
def look_at_arc(links: Links, arc: int, slot: int) -> float:
    """Notes whether an arc is open in a slot. Returns its weight there, or UNSCHEDULED."""
    weight = weight_in_slot(links, arc, slot)
    if weight == UNSCHEDULED:
        links.is_open[arc] = 0
    else:
        links.is_open[arc] = 1 - links.dropout(arc, slot) if links.dropout else 1
    return weight


def _look_at_inboxes(links: Links, agent: int, slot: int) -> None:
    for inbox in range(links.first_inbox[agent], links.first_inbox[agent + 1]):
        arc = links.arc_of_inbox[inbox]
        has_dropped_out = links.dropout(len(links.sender) + arc, slot) if links.dropout else 0
        links.is_expected[inbox] = weight_in_slot(links, arc, slot) != UNSCHEDULED and not has_dropped_out


@kernel
def carry(links: Links, message: int, attempt: int, is_receiver_down: bool, now: int) -> int:
    """Sends a message. Returns TRAVELS, having put it into a parcel, IN_LINE, or why it is dropped."""
    messages, transmitter = links.messages, links.transmitter
    arc, bits = messages.arc[message], messages.bits[message]
    links.sent[arc] += 1
    fate = (
        CUT if links.cuts[arc] > 0 else EDGE_DOWN if links.uses_slots and not links.is_open[arc] else TRAVELS
    )
    if links.enter_line:
        in_line = CRASHED if fate == TRAVELS and is_receiver_down else fate
        in_line = links.enter_line(message, in_line, attempt, _delay(links, arc, attempt, now), now)
        if in_line != NO_LINE:
            return in_line
    if fate != TRAVELS:
        return fate
    if links.transmit:
        fate, leaves_at = links.transmit(arc, bits, attempt, now), transmitter.leaves_at
        spent = float(transmitter.size) * transmitter.tries
    else:
        fate, leaves_at, spent = LOST if is_lost(transmitter, arc, attempt) else TRAVELS, now, float(bits)
    links.bits[arc] += spent
    if fate == TRAVELS:
        pack(links, message, after(leaves_at, _delay(links, arc, attempt, now)))
    return fate


@kernel
def last_transmission(links: Links, message: int, fate: int) -> tuple[int, int]:
    """Returns the tries and size of the message just carried: both 0 if it never got onto its link.

    In a line its tries are NONE, since they are not known yet.
    """
    if links.recall_passage and links.recall_passage(message):
        return NONE, links.transmitter.size if fate == IN_LINE else 0
    if (fate != TRAVELS) & (fate != LOST):
        return 0, 0
    if links.transmit:
        return links.transmitter.tries, links.transmitter.size
    return 1, links.messages.bits[message]


@kernel
def _delay(links: Links, arc: int, attempt: int, now: int) -> int:
    if links.jittered_delay:
        return links.jittered_delay(arc, attempt, now)
    return draw_duration(
        links.delays, arc, links.seed, DELAY, pair(links.sender[arc], links.receiver[arc]), attempt
    )


def _jittered_delay(links: Links, arc: int, attempt: int, now: int) -> int:
    owner = pair(links.sender[arc], links.receiver[arc])
    delay = traced(links.transmitter, traces.DELAY, arc, now)
    if delay == traces.UNTRACED:
        delay = draw_time(links.delays, arc, links.seed, DELAY, owner, attempt)
    if len(links.jitter.codes):
        delay += draw_time(links.jitter, arc, links.seed, JITTER, owner, attempt)
    if links.transmitter.route_delay:
        delay += links.transmitter.route_delay(arc, links.seed, owner, attempt)
    return rounded_ticks(delay)


@kernel
def pack(links: Links, message: int, arrival: int) -> None:
    messages, count = links.messages, links.parcel_count
    if arrival > links.horizon:
        links.past_horizon += 1
        links.never_arriving += arrival == NEVER
        release(messages, message)
        return
    messages.following[message] = NONE
    if count and links.arrivals[count - 1] == arrival:
        messages.following[links.last_packed] = message
    else:
        links.parcels[count], links.arrivals[count] = message, arrival
        links.parcel_count = count + 1
    links.last_packed = message


@kernel
def drop(links: Links, message: int) -> None:
    links.dropped_count += 1
    links.dropped[links.messages.arc[message]] += 1
    release(links.messages, message)
