"""Running a scenario."""

from collections.abc import Sequence

from swaynet.engine.scheduler import choose_engine
from swaynet.engine.session import Folder, Progress, Session, store_at
from swaynet.records.log import Processor
from swaynet.records.run import Run
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import ScenarioLike, load


def run(
    scenario: ScenarioLike,
    out: Folder | None = None,
    *,
    engine: str = "simpy",
    force: bool = False,
    processors: Sequence[Processor] = (),
    progress: Progress | None = None,
) -> Run:
    """Runs a scenario, and stores it in the folder `out` or else in memory.

    `engine` is "simpy" or "compiled", with the same results. `processors` are structlog processors that
    see every event. `progress` is called now and then with the share that is done.

    >>> run(load("ring").set({"steps": 100})).summary.updates
    2500
    """
    model = build(load(scenario))
    engine = choose_engine(engine, model, scripted=False)
    session = Session(model, engine, store_at(out, force), processors=processors, progress=progress)
    session.advance()
    return session.finish()
