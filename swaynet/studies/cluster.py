"""Reaching a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from swaynet.primitives.errors import InputError

_SECONDS_FOR_SCHEDULER = 10
_SECONDS_FOR_A_WORKER = 60


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A client with at least one worker. A client that the caller gave stays open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster: Dask is missing. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        given = isinstance(cluster, Client)
        client = cluster if given else Client(cluster, timeout=_SECONDS_FOR_SCHEDULER, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"--cluster: no scheduler answers at {cluster}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    try:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(
                f"--cluster: it has no workers. Start some with `dask worker {cluster}`."
            ) from None
        yield client
    finally:
        if not given:
            client.close()
