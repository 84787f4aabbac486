"""A simulation to which a script adds SimPy processes of its own."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import simpy

from swaynet.engine.control.session import Progress, Session
from swaynet.engine.schedulers.environment import TickEnvironment
from swaynet.engine.schedulers.simpy_scheduler import SimpyScheduler
from swaynet.engine.scripting.filters import wanted_values
from swaynet.engine.scripting.handles import Controls
from swaynet.engine.scripting.handles.agents import AgentControls
from swaynet.engine.scripting.handles.base import AgentRef, one_agent
from swaynet.engine.scripting.handles.network import NetworkControls
from swaynet.engine.scripting.handles.population import PopulationControls
from swaynet.engine.scripting.handles.read_only import ReadOnly
from swaynet.engine.scripting.stepping import Stepping
from swaynet.primitives.arguments import Folder, as_function, refusal
from swaynet.primitives.errors import InputError
from swaynet.primitives.ticks import NEVER
from swaynet.records.buffer import ABSENT
from swaynet.records.changes import Change
from swaynet.records.processors import Processor, Processors
from swaynet.records.run import Run
from swaynet.records.store import Writer
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import Scenario, ScenarioLike, load

Setup = Callable[..., Any]  # a script, as a function of its simulation
_EVENTS_PER_CALL = 20


class Launch(NamedTuple):
    """How a study or `resume` starts a simulation.

    It writes to `store`, makes the changes of `branches` beside the script's, and ends after `updates`.
    """

    store: Writer
    branches: Sequence[Change] = ()
    updates: int = NEVER


class Simulation(ReadOnly):
    """A run of `scenario` that a script can steer, by SimPy processes of its own or between two advances.

    It runs on the SimPy engine, and records each change, so that the run can be replayed without the script.
    `out`, `force`, `processors`, `logger`, `progress` and `threads` are as for `run`. `launch` is for
    swaynet's own use.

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
        threads: int | None = None,
        launch: Launch | None = None,
    ) -> None:
        self._scenario = load(scenario)
        model, steered = build(self.scenario), self.scenario
        if steered.settings.network.spare is not None and model.network.schedule is None:
            steered = steered.carrying(model.files).set({"network.wired": True})
            model = replace(build(steered), remarks=model.remarks)
        chain, progress = Processors(processors, logger), as_function(progress, "progress")
        store, branches, updates = launch or Launch(
            writer_at(out, [*self.scenario.sources, *model.files], force)
        )
        self._session = Session(
            model,
            "simpy",
            store,
            scripted=True,
            planned=branches,
            origin={"branches": branches} if branches else None,
            processors=chain,
            progress=progress,
            threads=threads,
            given=self.scenario,
        )
        scheduler = self._session.scheduler
        assert isinstance(scheduler, SimpyScheduler)
        scheduler.events_per_call = 1 if chain else min(scheduler.events_per_call, _EVENTS_PER_CALL)
        self._env = scheduler.env
        self.env.driver = self._stepping = Stepping(self._session, scheduler)
        self._graph, self._controls = model.network.graph, Controls(self._session, steered)
        self._controls.plan(branches)
        self._session.loop.end_after(updates)
        env, watch = self.env, self._session.watch
        self._session.script.is_waiting = lambda: env.has_sleepers or watch.is_awaited

    @property
    def scenario(self) -> Scenario:
        """The scenario as it was given."""
        return self._scenario

    @property
    def env(self) -> TickEnvironment:
        """The SimPy environment, in the scenario's time. Add processes to it with `env.process`."""
        return self._env

    @property
    def network(self) -> NetworkControls:
        """What reads and changes the links."""
        return self._controls.network

    @property
    def agents(self) -> AgentControls:
        """What reads and changes the agents."""
        return self._controls.agents

    @property
    def population(self) -> PopulationControls:
        """What changes the populations."""
        return self._controls.population

    @property
    def status(self) -> str | None:
        """How the run ended, or None until it has."""
        return self._session.status

    def measure(self) -> dict[str, Any]:
        """Returns the metrics as the summary would have them now. Asking changes no row of the run's."""
        with self._session.measures.aside():
            row = self._session.measures.measure()
        return row | {"theta_mean": row["theta_mean"].tolist()}

    def set(self, changes: Mapping[str, Any]) -> None:
        """Makes `changes` to dotted keys of the scenario, from now on.

        These can change: the network's `delay`, `jitter`, `loss`, `bandwidth`, `uplink`, `downlink`, `links`,
        `dropout` and `max_wait`; the underlay's or a cable's `bandwidth`, and `reroute_after`; the agents'
        `compute_time`, `timeout` and `step_size`; the population's `mean` and `sensitivity`; the `seed`; and
        `faults` that have not begun, but for lies and traces.

        >>> sim = Simulation(load("ring").set({"steps": 20}))
        >>> sim.advance(10)
        >>> sim.set({"network.loss": 1.0})
        >>> sim.run().summary.messages.dropped
        500
        """
        self._controls.set(changes)

    def on(self, event: str, /, **filters: Any) -> simpy.Event:
        """Returns a SimPy event for the run's next `event` whose columns, or details, are as in `filters`.

        A filter is a value, or a list of which any will do. The value of the SimPy event is the record.

        >>> sim = Simulation("ring")
        >>> sim.env.run(until=sim.on("update", agent=3, version=2)).time
        2.0
        """
        with self._session.open_to("on"):
            name, wanted = wanted_values(self._graph, self._session.log.model_events, event, filters)
            return self._session.watch.add(self.env, name, wanted)

    def log(self, event: str, /, agent: AgentRef | None = None, **details: Any) -> None:
        """Adds an `event` of the script's own, about an `agent` or none. `details` are stored as JSON."""
        name = _text(event)
        if name in self._session.log.model_events:
            raise InputError(f"log: {name!r} is one of the model's own events. Choose another name.")
        who = ABSENT if agent is None else one_agent(self._graph, agent, "log")
        with self._session.open_to("log"):
            try:
                self._session.log.add(self._session.world.now, name, who, details=details)
            except (ValueError, RecursionError):
                raise refusal(details, "log", "details that JSON can hold") from None

    def stop(self, reason: str = "the script stopped it") -> None:
        """Ends the run now, with the status "interrupted" and this `reason`."""
        if self.status is None:
            self._controls.stop(_text(reason))

    def advance(self, until: float | None = None, *, updates: int | None = None) -> None:
        """Runs through the time `until`, that instant included, or until all agents have made `updates`."""
        self._stepping.advance(until, updates)

    def run(self) -> Run:
        """Runs to the end, and returns the results."""
        self.advance()
        return self._session.finish()


def run_script(setup: Setup, simulation: Simulation, /, **parameters: Any) -> tuple[Session, Any]:
    """Runs a simulation to its end under `setup`. Returns its session, and what `setup` returned."""
    returned = setup(simulation, **parameters)
    if isinstance(returned, Generator):
        returned = simulation.env.process(returned)
    simulation.run()
    if isinstance(returned, simpy.Process):
        returned = returned.value if returned.triggered else None
    return simulation._session, returned


def _text(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()
