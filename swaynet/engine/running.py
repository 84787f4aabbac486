"""Running a scenario."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from swaynet.engine.checkpoints.saving import keep_checkpoints
from swaynet.engine.control.session import Progress, Session
from swaynet.engine.recording.points import MetricRow
from swaynet.engine.schedulers.choice import choose_engine
from swaynet.primitives.arguments import Folder, as_function
from swaynet.records.processors import Processor, Processors
from swaynet.records.run import Run
from swaynet.records.writing import writer_at
from swaynet.scenarios.building.model import build
from swaynet.scenarios.scenario import ScenarioLike, load


def run(
    scenario: ScenarioLike,
    out: Folder | None = None,
    *,
    engine: str = "simpy",
    force: bool = False,
    processors: Sequence[Processor] = (),
    logger: Any = None,
    progress: Progress | None = None,
    on_metrics: Callable[[MetricRow], object] | None = None,
    on_warning: Callable[[str], object] | None = None,
    threads: int | None = None,
) -> Run:
    """Runs a scenario, and stores it in the folder `out` or else in memory.

    Args:
        scenario: a scenario, a TOML file, a preset's name or a dict.
        out: a folder that is new or empty.
        engine: "simpy" or "compiled". Both run every scenario, with the same results.
        force: replaces the results that are in `out`.
        processors: structlog processors, which see every event.
        logger: gets what the last processor renders.
        progress: is called now and then with the share that is done.
        on_metrics: is called with rows of the metrics as the run goes on, each as a dict.
        on_warning: is called with each warning that is known before the run. The summary has them all.
        threads: how many work out the gradients of a classifier or a thread-safe `batch_gradient`. That
            changes no result. By default there is one for each core, if a gradient is costly.

    Raises:
        InputError: for bad input, before anything is written.
        UserCodeError: if your own code cannot be compiled, or fails.
        Interrupted: after Ctrl-C or SIGTERM, once the run so far is stored.

    >>> run(load("ring").set({"steps": 100})).summary.updates
    2500
    """
    model = build(given := load(scenario))
    engine = choose_engine(engine)
    chain, progress = Processors(processors, logger), as_function(progress, "progress")
    warn, listener = as_function(on_warning, "on_warning"), as_function(on_metrics, "on_metrics")
    with closing(writer_at(out, [*given.sources, *model.files], force)) as store:
        if warn is not None:
            for warning in model.remarks.warnings:
                warn(warning)
        session = Session(
            model, engine, store, processors=chain, progress=progress, threads=threads, given=given
        )
        session.metrics.listener = listener
        keep_checkpoints(session)
        session.advance()
        return session.finish()
