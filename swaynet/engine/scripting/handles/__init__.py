"""What a script can read and change in a simulation. An integer is an agent's index, a string its name."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from swaynet.engine.control.revisions import apply_revision
from swaynet.engine.control.script import PlannedChange
from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.agents import AgentControls
from swaynet.engine.scripting.handles.base import CHANGES, change
from swaynet.engine.scripting.handles.network import NetworkControls
from swaynet.engine.scripting.handles.population import PopulationControls
from swaynet.primitives.errors import InputError
from swaynet.records.changes import Change
from swaynet.scenarios.live_changes import revise
from swaynet.scenarios.scenario import Scenario


class Controls:
    """Makes a run's changes: those of a script, and those that an earlier run recorded."""

    def __init__(self, session: Session, scenario: Scenario) -> None:
        self._session, self._world = session, session.world
        self._scenario = scenario.carrying(session.model.files)
        self.network, self.agents = NetworkControls(session), AgentControls(session)
        self.population = PopulationControls(session)

    @change("set")
    def set(self, changes: Mapping[str, Any]) -> None:
        revision = revise(self._scenario, changes, self._world.now)
        apply_revision(self._session, revision)
        self._scenario = revision.scenario
        self._session.log.add(self._world.now, "set", details=revision.changes)
        self._session.note_change("set", [revision.changes])

    @change("stop")
    def stop(self, reason: str) -> None:
        self._session.log.add(self._world.now, "stop", details={"because": reason})
        self._session.note_change("stop", [reason])
        self._session.stop(reason)

    def plan(self, changes: Sequence[Change]) -> None:
        """Has a session that has not begun make these changes, each at its moment."""
        self._session.script.planned.extend(
            PlannedChange(change, partial(self._by_name(change.call), *change.arguments))
            for change in changes
        )

    def _by_name(self, call: str) -> Callable[..., None]:
        if call not in CHANGES:
            raise InputError(f"changes.parquet: this swaynet knows no change {call!r}. Upgrade swaynet.")
        return operator.attrgetter(call)(self)
