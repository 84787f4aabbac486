"""Making many runs: in this process, on this machine's cores, or on a Dask cluster."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType

from swaynet.evaluation.batches import Backlog, Done, Task, Work, attempt_batch, attempt_in_worker
from swaynet.evaluation.cluster import Cluster, on_cluster
from swaynet.evaluation.runner import Runner
from swaynet.evaluation.trials import Failure, Output, Trial
from swaynet.primitives.arguments import as_count
from swaynet.primitives.code_digest import read_code
from swaynet.primitives.errors import InputError
from swaynet.primitives.users_lines import in_words
from swaynet.scenarios.impairments import Change

Keep = Callable[[Trial, Output | Failure], None]
_SECONDS_TO_NOTICE = 0.1  # Ctrl-C
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


@dataclass
class Workers:
    """`count` processes (default: one a core) but never over `most`, or a `cluster` in their place."""

    count: int | None = None
    cluster: Cluster = None
    most: int = sys.maxsize

    def __post_init__(self) -> None:
        if self.count is not None:
            self.count = as_count(self.count, "workers")
        if self.count is not None and self.cluster is not None:
            raise InputError("`workers`: a cluster has its own workers. Give `workers` or `cluster`.")

    def make(self, runner: Runner, trials: Sequence[Trial], keep: Keep) -> None:
        """Has the runner make the trials, and gives each one's output or failure to `keep` as it ends."""
        if not trials:
            return
        # Changes may hold the user's code, so they travel with the work, once for all seeds.
        changes = {id(trial.changes): trial.changes for trial in trials}
        tasks = [(id(trial.changes), trial._replace(changes={})) for trial in trials]
        code = runner.baseline.users_code(changes.values())
        has_all_cores = self.count is None and self.cluster is None and min(len(tasks), self.most) == 1
        runner = replace(
            runner, threads=None if has_all_cores else 1, keeps_models=len(changes) < len(tasks) and not code
        )
        with contextlib.closing(self._done(functools.partial(_make, runner, changes), tasks, code)) as done:
            for (key, trial), outcome in done:
                keep(trial._replace(changes=changes[key]), outcome)

    def _done(self, work: Work, tasks: list[Task], users_code: list[object]) -> Generator[Done, None, None]:
        import loky

        count = min(self.count or loky.cpu_count(), len(tasks), self.most)
        if count == 1 and self.cluster is None:
            backlog = Backlog(tasks)
            while backlog:
                batch = backlog.take(1)
                yield from backlog.ended(batch, attempt_batch(work, batch))
            return
        modules = read_code(list(users_code)).modules
        payload = _packed(work, modules, users_code)
        if self.cluster is not None:
            yield from on_cluster(self.cluster, payload, Backlog(tasks))
        else:
            yield from _on_processes(count, payload, Backlog(tasks), _edits(modules))


def _make(runner: Runner, changes: dict[int, Change], task: Task) -> Output:
    key, trial = task
    return runner.prepare(trial._replace(changes=changes[key])).make()


def _packed(work: Work, modules: set[ModuleType], users_code: Sequence[object]) -> bytes:
    """Packs the work with users' modules as they are now: a worker may lack them, or hold others."""
    homes = {getattr(item, "__module__", None) for item in users_code}
    try:
        with contextlib.suppress(TypeError, pickle.PicklingError):  # a helper module may hold anything
            return _by_value(work, modules)
        return _by_value(work, {module for module in modules if module.__name__ in homes})
    except (TypeError, RuntimeError, pickle.PickleError) as error:  # PyTorch raises the second
        raise InputError(
            f"Your setup, rule or population cannot be sent to a worker ({in_words(error)}). "
            "Create such objects inside the function, or use workers=1."
        ) from None


def _by_value(work: Work, modules: set[ModuleType]) -> bytes:
    import cloudpickle

    known = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as registered:
        for module in modules:
            if module.__name__ not in known:
                with contextlib.suppress(ValueError):  # it was never imported, so it goes by value anyway
                    cloudpickle.register_pickle_by_value(module)
                    registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(work)


_imported_as: dict[str, int] = {}
_generation = 0


def _edits(modules: set[ModuleType]) -> int:
    """Returns a count that rises when a module is edited which the waiting processes may have imported."""
    global _generation
    for file in filter(os.path.isfile, (str(getattr(module, "__file__", "")) for module in modules)):
        changed_at = Path(file).stat().st_mtime_ns
        _generation += _imported_as.get(file, changed_at) != changed_at
        _imported_as[file] = changed_at
    return _generation


@functools.cache
def _parent_pipe(parent: int) -> tuple[Connection, Connection]:
    """Returns a pipe that nobody writes to. It closes however this process ends, on every system."""
    return multiprocessing.Pipe(duplex=False)


def _serve(parent_pipe: Connection, generation: int) -> None:
    """Starts a worker: it leaves Ctrl-C to its parent, and ends when the parent does."""

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            parent_pipe.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C back, which could leave one of the pool's locks taken, so that it never shuts down."""
    if threading.current_thread() is not threading.main_thread() or not signal.getsignal(signal.SIGINT):
        yield
        return
    caught = []
    usual = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if caught:
            signal.raise_signal(signal.SIGINT)


def _on_processes(count: int, payload: bytes, backlog: Backlog, generation: int) -> Iterator[Done]:
    import loky

    # Processes are kept for the next sweep, unless these arguments differ.
    start = functools.partial(
        loky.get_reusable_executor,
        count,
        timeout=20,
        env=_ONE_THREAD,
        initializer=_serve,
        initargs=(_parent_pipe(os.getpid())[0], generation),
    )
    running: dict[Future[list[Output | Failure]], list[Task]] = {}
    with tempfile.TemporaryDirectory(prefix="swaynet-") as folder:
        source = Path(folder, "work")
        source.write_bytes(payload)
        try:
            while backlog or running:
                if not running:
                    # A process that dies breaks all that is under way, so the suspects go one at a time.
                    pool, alone = start(), backlog.has_suspects
                while (
                    backlog and len(running) < (1 if alone else 2 * count) and alone == backlog.has_suspects
                ):
                    batch = backlog.take(2 * count)
                    try:
                        with _uninterrupted():
                            running[pool.submit(attempt_in_worker, source, batch)] = batch
                    except BrokenExecutor:  # the tasks under way report it below
                        backlog.suspect(batch)
                        break
                with _uninterrupted():
                    done = wait(running, _SECONDS_TO_NOTICE, FIRST_COMPLETED).done
                for future in done:
                    batch = running.pop(future)
                    if isinstance(future.exception(), BrokenExecutor):
                        yield from backlog.died(batch, alone)
                    else:
                        yield from backlog.ended(batch, future.result())
        finally:
            if running:
                pool.shutdown(kill_workers=True)
