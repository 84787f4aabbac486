"""What a script can read and change in a simulation. An integer is an agent's index, a string its name."""

import operator
from collections.abc import Callable

from swaynet.engine.control.session import Session
from swaynet.engine.scripting.handles.agents import AgentControls
from swaynet.engine.scripting.handles.base import CHANGES, Handle, change
from swaynet.engine.scripting.handles.network import NetworkControls
from swaynet.engine.scripting.handles.population import PopulationControls
from swaynet.primitives.errors import InputError


class Controls(Handle):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.network = NetworkControls(session)
        self.agents = AgentControls(session)
        self.population = PopulationControls(session)

    @change("stop")
    def stop(self, reason: str) -> None:
        self._session.log.add(self._world.now, "stop", details={"because": reason})
        self._changed("stop", reason)
        self._session.stop(reason)

    def by_name(self, call: str) -> Callable[..., None]:
        if call not in CHANGES:
            raise InputError(f"changes.parquet: this swaynet knows no change {call!r}. Upgrade swaynet.")
        return operator.attrgetter(call)(self)
