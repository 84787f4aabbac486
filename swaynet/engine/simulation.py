"""A simulation to which a script adds SimPy processes of its own."""

from collections.abc import Sequence
from typing import Any

from swaynet.engine.controls import AgentControls, AgentRef, NetworkControls, PopulationControls
from swaynet.engine.session import Progress, Session
from swaynet.engine.simpy_scheduler import SimpyScheduler
from swaynet.primitives.arguments import Folder, as_function
from swaynet.primitives.errors import InputError
from swaynet.primitives.limits import MAX_TIME
from swaynet.primitives.ticks import NEVER, to_ticks
from swaynet.records.buffer import ABSENT, MODEL_EVENTS
from swaynet.records.processors import Processor, Processors
from swaynet.records.run import Run
from swaynet.records.store import Writer
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.lookup import find_agents
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import ScenarioLike, load

_EVENTS_PER_CALL = 20


class Simulation:
    """`env` is a SimPy environment in scenario time. `network`, `agents` and `population` are the controls.

    >>> sim = Simulation(load("ring").set({"steps": 20}))
    >>> def outage():
    ...     yield sim.env.timeout(5.0)
    ...     sim.network.cut(0, 1)
    >>> _ = sim.env.process(outage())
    >>> sim.run().summary.messages.dropped
    32
    """

    def __init__(
        self,
        scenario: ScenarioLike,
        out: Folder | None = None,
        *,
        force: bool = False,
        processors: Sequence[Processor] = (),
        logger: Any = None,
        progress: Progress | None = None,
        store: Writer | None = None,
    ) -> None:
        self.scenario = load(scenario)
        model = build(self.scenario)
        chain, progress = Processors(processors, logger), as_function(progress, "progress")
        store = store or writer_at(out, force)
        self._session = Session(model, "simpy", store, scripted=True, processors=chain, progress=progress)
        scheduler = self._session.scheduler
        assert isinstance(scheduler, SimpyScheduler)
        scheduler.events_per_call = 1 if chain else min(scheduler.events_per_call, _EVENTS_PER_CALL)
        self.env = scheduler.env
        self.env.advance = self.advance
        self.network = NetworkControls(self._session)
        self.agents = AgentControls(self._session)
        self.population = PopulationControls(self._session)

    @property
    def status(self) -> str | None:
        """None until the run has ended."""
        return self._session.status

    def measure(self) -> dict[str, Any]:
        """A row of the metrics, as they are now."""
        row = self._session.measures.measure()
        return row | {"theta_mean": row["theta_mean"].tolist()}

    def log(self, event: str, /, agent: AgentRef | None = None, **details: Any) -> None:
        """Adds an event of the script's own. `details` are stored as JSON."""
        if event in MODEL_EVENTS:
            raise InputError(f"log: {event!r} is one of the model's own events. Choose another name.")
        who = ABSENT if agent is None else find_agents(self._session.model.network.graph, agent, "log")[0]
        self._session.log.add(self._session.world.now, str(event), who, details=details)

    def stop(self, reason: str = "the script stopped it") -> None:
        """Ends the run now, with the status "interrupted"."""
        if self.status is None:
            self.log("stop", because=reason)
            self._session.stop(reason)

    def advance(self, until: float | None = None, *, updates: int | None = None) -> None:
        """Runs through the time `until`, that instant included, or until all agents have made `updates`."""
        if self.env.active_process is not None:
            raise InputError(
                "advance: a process cannot advance the run that it is in. Yield env.timeout(…) there."
            )
        if until is not None and not (isinstance(until, int | float) and self.env.now <= until):
            raise InputError(f"advance: got {until!r}. Give a time from now ({self.env.now:g}) on.")
        tick = NEVER if until is None or until > MAX_TIME else max(to_ticks(until), self._session.world.now)
        self._session.advance(tick, NEVER if updates is None else updates)

    def run(self) -> Run:
        """Runs to the end, and returns the results."""
        self.advance()
        return self._session.finish()
