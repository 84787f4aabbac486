"""A module's buffers, such as batch statistics, as they travel with messages and are mixed at updates.

With b as the update began and b' after its batch:  b ← b' + Σ_j w_ij (x_j − b), as DSGD-GD mixes decisions.
"""

from typing import Self

import numpy as np

from swaynet.agents.populations.batches import Buffers
from swaynet.agents.workspace import Workspace
from swaynet.network.messages import WITHHELD, Messages
from swaynet.primitives.jit import kernel
from swaynet.primitives.structs import FloatRows, Ints, Struct, grown


class BufferMixing(Struct):
    workspace: Workspace
    places: Ints  # of the numbers that travel, in an agent's buffers
    bits: int  # that they add to a message
    buffers: FloatRows
    began_with: FloatRows  # the numbers that travel, for each agent
    enclosed: FloatRows  # and for each content of a message

    @classmethod
    def of(cls, workspace: Workspace, described: Buffers, buffers: FloatRows, precision: int) -> Self:
        return cls(
            workspace=workspace,
            places=described.travelling,
            bits=precision * described.size,
            buffers=buffers,
            began_with=np.ascontiguousarray(buffers[:, described.travelling]),
            enclosed=np.zeros((0, len(described.travelling))),
        )

    def make_room(self) -> None:
        """Follows the store of messages, which has grown."""
        if len(self.enclosed) < (count := self.workspace.messages.content_count):
            self.enclosed = grown(self.enclosed, count)

    def take_mean(self, agent: int, of: Ints) -> None:
        self.buffers[agent, self.places] = self.began_with[agent] = self.began_with[of].mean(axis=0)


@kernel
def _content(messages: Messages, message: int) -> int:
    return messages.content[message] if messages.shares else message


def enclose(mixing: BufferMixing, agent: int) -> None:
    """Adds the agent's buffers to the messages that its rule has filled in."""
    messages = mixing.workspace.messages
    for place in range(messages.outbox_count):
        message = messages.outbox[place]
        if messages.bits[message] != WITHHELD:
            messages.bits[message] += mixing.bits
            for k in range(len(mixing.places)):
                mixing.enclosed[_content(messages, message), k] = mixing.began_with[agent, k]


def mix(mixing: BufferMixing, agent: int) -> None:
    """Mixes with each sender's newest message. What is not finite, as in a mask, has no part."""
    workspace, messages = mixing.workspace, mixing.workspace.messages
    for k in range(len(mixing.places)):
        before, after = mixing.began_with[agent, k], mixing.buffers[agent, mixing.places[k]]
        weights, pull, least = 0.0, 0.0, min(before, after)
        for place in range(workspace.count):
            message = workspace.used[place]
            is_newest = (
                place + 1 == workspace.count
                or messages.arc[workspace.used[place + 1]] != messages.arc[message]
            )
            theirs = mixing.enclosed[_content(messages, message), k]
            if is_newest and abs(theirs - before) < np.inf:
                weights += messages.weight[message]
                pull += messages.weight[message] * (theirs - before)
                least = min(least, theirs)
        mixed = after + pull / max(weights, 1.0)
        if mixed < 0 <= least:  # a variance must not turn negative, so it takes the weighted mean
            mixed += min(weights, 1.0) * (before - after)
        mixing.began_with[agent, k] = mixing.buffers[agent, mixing.places[k]] = mixed
