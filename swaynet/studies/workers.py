"""Doing many tasks: in this process, on this machine's cores, or on a Dask cluster."""

import functools
import itertools
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from swaynet.primitives.errors import InputError

Work = Callable[[Any], Any]
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)


@dataclass(frozen=True)
class Failure:
    message: str
    details: str = ""


@dataclass(frozen=True)
class Workers:
    """`count` processes (default: one a core), or a `cluster`: a Dask scheduler's address or a client."""

    count: int | None = None
    cluster: Any = None

    def __post_init__(self) -> None:
        if self.count is not None and not (isinstance(self.count, int) and self.count >= 1):
            raise InputError(f"--workers: got {self.count!r}. Give 1 or more.")
        if self.count is not None and self.cluster is not None:
            raise InputError("--workers: a cluster has its own workers. Give --workers or --cluster.")

    def perform(
        self, work: Work, tasks: Sequence[Any], users_code: Sequence[object] = ()
    ) -> Iterator[tuple[Any, Any]]:
        """Each task with its result or a `Failure`, as they end. `work` reaches each worker once."""
        import loky

        if self.cluster is not None:
            return _on_cluster(self.cluster, _packed(work, users_code), tasks)
        count = min(self.count or loky.cpu_count(), len(tasks))
        if count <= 1:
            return ((task, _attempt(work, task)) for task in tasks)
        return _on_processes(count, _packed(work, users_code), tasks)


def _attempt(work: Work, task: Any) -> Any:
    try:
        return work(task)
    except Exception as error:
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Failure(message, traceback.format_exc())


def _packed(work: Work, users_code: Sequence[object]) -> bytes:
    """Users' own modules travel as code, since a worker may not be able to import them."""
    import cloudpickle

    homes = {sys.modules.get(getattr(item, "__module__", "")) for item in users_code} - {None}
    known = cloudpickle.list_registry_pickle_by_value()
    own = [
        module
        for module in homes
        if module is not None
        and module.__name__.split(".")[0] not in {"swaynet", *sys.stdlib_module_names, *known}
        and "site-packages" not in str(getattr(module, "__file__", ""))
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(work)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Your setup, rule or population cannot be sent to a worker ({error}). "
            "Create such objects inside the function, or use workers=1."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


@functools.lru_cache(maxsize=1)
def _unpacked(source: bytes | Path) -> Work:
    return pickle.loads(source if isinstance(source, bytes) else source.read_bytes())


def _attempt_in_worker(source: bytes | Path, task: Any) -> Any:
    try:
        return _attempt(lambda task: _unpacked(source)(task), task)
    except KeyboardInterrupt:
        return Failure("it was interrupted")


def _serve(parent: int) -> None:
    """Ctrl-C is for the parent to answer, and a worker must not outlive a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _on_processes(count: int, payload: bytes, tasks: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    import loky

    waiting: deque[Any] = deque(tasks)
    # A process that dies breaks all that is under way. Those tasks go again one by one, to find the cause.
    suspects: deque[Any] = deque()
    running: dict[Any, Any] = {}
    with tempfile.TemporaryDirectory(prefix="swaynet-") as folder:
        source = Path(folder, "work")
        source.write_bytes(payload)
        try:
            while waiting or suspects or running:
                if not running:
                    pool = loky.get_reusable_executor(
                        count, timeout=20, env=_ONE_THREAD, initializer=_serve, initargs=(os.getpid(),)
                    )
                    queue, window = (suspects, 1) if suspects else (waiting, 3 * count)
                try:
                    while queue and len(running) < window and (queue is suspects or not suspects):
                        running[pool.submit(_attempt_in_worker, source, queue[0])] = queue[0]
                        queue.popleft()
                except BrokenExecutor:
                    pass  # the tasks under way report it below
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    task = running.pop(future)
                    if not isinstance(future.exception(), BrokenExecutor):
                        yield task, future.result()
                    elif queue is suspects:
                        yield task, Failure("its worker process died, perhaps for lack of memory")
                    else:
                        suspects.append(task)
        finally:
            if running:
                pool.shutdown(kill_workers=True)


def _on_cluster(cluster: Any, payload: bytes, tasks: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    from swaynet.studies.cluster import connected

    with connected(cluster) as client:
        from distributed import as_completed

        # As a task's result, the payload comes back by itself if the workers that hold it die.
        source = client.submit(bytes, payload, pure=False)
        waiting, ended = iter(tasks), as_completed(loop=client.loop)
        running: dict[Any, Any] = {}

        def submit(count: int) -> None:
            for task in itertools.islice(waiting, count):
                future = client.submit(_attempt_in_worker, source, task, pure=False)
                running[future] = task
                ended.add(future)

        submit(max(4 * sum(client.nthreads().values()), 256))
        for future in ended:
            if future.status == "cancelled":
                raise ConnectionError("the cluster went away. Run the same command again to go on")
            error = future.exception()
            yield running.pop(future), future.result() if error is None else Failure(str(error))
            submit(1)
