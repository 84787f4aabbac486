"""A defence in a run: the arrays in which it is handed messages, and the count of starved updates."""

import numpy as np

from swaynet.agents.cross_check import Cells
from swaynet.agents.lies.defences import Heard
from swaynet.agents.settings import AgentSettings
from swaynet.agents.user_code import UserCode
from swaynet.agents.workspace import DEFENCE, Workspace
from swaynet.primitives.draws import LIE
from swaynet.primitives.structs import (
    BoundKernel,
    Counter,
    DynamicStruct,
    Floats,
    Hook,
    Ints,
    RealRows,
    Reals,
    Struct,
)


class Guard(Struct):
    workspace: Workspace
    liars: Ints
    differences: RealRows
    weights: Floats
    senders: Ints
    scratch: Floats
    pull: Reals
    is_current: Counter  # whether `pull` is this update's
    was_asked: Counter
    fewest_messages: Ints
    may_be_silent: bool  # whether the rule itself leaves updates without messages
    starved: Ints  # for each agent


class _Trigger(Struct):
    find_pull: Hook


class DefenceState(UserCode):
    """A run's defence. A rule's table takes its `fields`, and `begin_update` comes before each update."""

    def __init__(self, settings: AgentSettings, theta: RealRows, workspace: Workspace, seed: int) -> None:
        defence, liars, zeros = settings.defence, settings.guards_against, np.zeros(len(theta), np.int64)
        assert defence is not None
        self.guard = guard = Guard(
            workspace=workspace,
            liars=zeros if liars is None else liars,
            pull=np.zeros_like(workspace.gradient),
            fewest_messages=settings.fewest_messages,
            may_be_silent=settings.rule.send_every != 1,
            starved=zeros.copy(),
            **_room(workspace),
        )
        fields = {
            "workspace": workspace,
            "guard": guard,
            "agent_theta": theta,
            "heard_pull": guard.pull[None],
        }
        super().__init__(defence, ("pull",), fields, seed, LIE)
        self.fields = {"guard": guard, "defence": _Trigger(find_pull=self.hook("pull", _find_pull, _cells))}
        self.begin_update = BoundKernel(_begin_update, guard)

    def make_room(self) -> None:
        """Follows the workspace, in which an update can now use more messages."""
        for name, array in _room(self.guard.workspace).items():
            setattr(self.guard, name, array)


def _room(workspace: Workspace) -> dict[str, np.ndarray]:
    most, vector = len(workspace.used), workspace.gradient
    return {
        "differences": np.zeros((most, len(vector)), vector.dtype),
        "weights": np.zeros(most),
        "senders": np.zeros(most, np.int64),
        "scratch": np.zeros(2 * most),
    }


def _begin_update(guard: Guard, agent: int) -> None:
    count, guard.is_current = guard.workspace.count, 0
    if count < guard.fewest_messages[agent] and (count > 0 or not guard.may_be_silent):
        guard.starved[agent] += 1


def _find_pull(table: DynamicStruct, agent: int) -> None:
    heard, caller = Heard(table, 0), table.workspace.caller
    heard.pull = 0.0
    if table.workspace.count:
        table.workspace.caller = DEFENCE
        heard.pull = table.owner.pull(heard)
        table.workspace.caller = caller


def _cells(table: DynamicStruct, agent: int) -> Cells:
    used = slice(table.workspace.count)
    given = {f"heard.{name}": (getattr(table.guard, name), used) for name in ("differences", "weights")}
    return {"the pull": (table.heard_pull, ...), **given}
