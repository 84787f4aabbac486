"""Doing tasks on a Dask cluster."""

import functools
import logging
import pickle
import queue
import random
import runpy
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, TypeAlias

from swaynet.evaluation.batches import Backlog, Done, Task, attempt_in_worker
from swaynet.evaluation.trials import Failure, Output
from swaynet.primitives.errors import InputError
from swaynet.primitives.release import VERSION, sources_digest

if TYPE_CHECKING:
    from distributed import Client, Future

Cluster: TypeAlias = "str | Client | None"  # a scheduler's address, or a client
_Reply = list[Output | Failure] | Exception | str  # a text says how the worker's swaynet differs
_SECONDS_FOR_SCHEDULER = 10
_SECONDS_BETWEEN_LOOKS = 2
_LEAST_UNDER_WAY = 64  # an adaptive cluster grows with the work that waits for it
_DRAWING_PACKAGES = ("dask", "distributed", "tornado")
_log = logging.getLogger("swaynet")


def on_cluster(cluster: Cluster, payload: bytes, backlog: Backlog) -> Iterator[Done]:
    with _connected(cluster) as client:
        guarded = _guarded(VERSION, sources_digest())
        for address, other in client.run(guarded, on_error="ignore").items():
            if isinstance(other, str):
                raise _other_release(other, f"the worker at {address}")
        threads = _threads(client, None)
        # As a task's result, the payload comes back by itself if the workers that hold it die.
        source = client.submit(bytes, payload, pure=False)
        running: dict[Future, list[Task]] = {}
        ended: queue.SimpleQueue[tuple[Future, _Reply]] = queue.SimpleQueue()
        try:
            while backlog or running:
                while backlog and len(running) < max(3 * threads, _LEAST_UNDER_WAY):
                    batch = backlog.take(3 * max(threads, 1))
                    future = client.submit(guarded, source, pickle.dumps(batch), pure=False)
                    running[future] = batch
                    # A result is fetched in another thread, since that waits if its worker has just died.
                    future.add_done_callback(lambda done: ended.put((done, _fetched(done))))
                try:
                    future, answer = ended.get(timeout=_SECONDS_BETWEEN_LOOKS)
                except queue.Empty:
                    threads = _threads(client, threads)
                else:
                    yield from _outcomes(answer, running.pop(future), backlog)
        finally:
            with suppress(Exception):  # a client that the caller gave would go on working for nobody
                client.cancel(list(running))


def _fetched(future: "Future") -> _Reply:
    try:
        return future.result()
    except Exception as error:
        return CancelledError() if future.cancelled() or future.client.status != "running" else error


def _outcomes(answer: _Reply, batch: list[Task], backlog: Backlog) -> list[Done]:
    if isinstance(answer, CancelledError):
        raise ConnectionError("the cluster went away. Run the same command again to go on")
    if isinstance(answer, Exception):
        return backlog.died(batch, alone=len(batch) == 1)
    if isinstance(answer, str):
        raise _other_release(answer, "a worker that joined")
    return backlog.ended(batch, answer)


def _threads(client: "Client", before: int | None) -> int:
    threads = sum(client.nthreads().values())
    if not threads and before != 0:
        _log.warning(
            "Waiting for a worker: the cluster has none. Start one with `dask worker %s`, or press Ctrl-C.",
            client.scheduler.address,
        )
    return threads


@functools.cache
def _guarded(version: str, digest: str) -> Callable[..., object]:
    """Returns what workers run. It travels as code, so it can say that their swaynet differs."""

    def perform(source: bytes | None = None, batch: bytes = b"") -> object:
        from importlib import import_module

        try:
            theirs = import_module("swaynet").__version__
        except ImportError:
            return "no swaynet"
        if theirs != version:
            return f"swaynet {theirs}"
        try:
            alike = import_module("swaynet.primitives.release").sources_digest() == digest
        except (ImportError, AttributeError):
            alike = False
        if not alike:
            return f"other code under the same version, {theirs}"
        return source and import_module("swaynet.evaluation.cluster").attempt_on_cluster(source, batch)

    return perform


def attempt_on_cluster(source: bytes, batch: bytes) -> object:
    """Does a batch in a worker. Dask first gets its own copy of `random`, since a run seeds that."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _DRAWING_PACKAGES and vars(module).get("random") is random:
            vars(module)["random"] = SimpleNamespace(**runpy.run_module("random"))
    return attempt_in_worker(source, pickle.loads(batch))


def _other_release(what: str, who: str) -> InputError:
    return InputError(
        f"`cluster`: {who} has {what}, and this is swaynet {VERSION}. "
        "Install the same swaynet on every machine, and restart the workers."
    )


@contextmanager
def _connected(cluster: Cluster) -> Iterator["Client"]:
    """Yields a client of the cluster. One that the caller gave stays open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`cluster`: Dask is missing. Install it with: pip install 'dask[distributed]'"
        ) from None
    if isinstance(cluster, Client):
        yield cluster
        return
    try:
        own = Client(cluster, timeout=_SECONDS_FOR_SCHEDULER, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"`cluster`: no scheduler answers at {cluster}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    try:
        yield own
    finally:
        own.close()
