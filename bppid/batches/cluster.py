"""Running blocks on a Dask cluster."""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from bppid import progress
from bppid.batches.blocks import Block, Done
from bppid.batches.pools import Pool, release
from bppid.batches.worker import run_block
from bppid.errors import InputError

_CONNECTING_SECONDS = 10


class Cluster(Pool):
    """The workers of a Dask scheduler, which may come and go. Dask reruns a lost block."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                'A cluster needs Dask.\nInstall it with: pip install "dask[distributed]"'
            ) from None
        self._own, self.lost = ExitStack(), (KilledWorker,)
        if isinstance(scheduler, str) and scheduler.strip():
            scheduler = self._connected(Client, scheduler)
        if not isinstance(scheduler, Client):
            raise InputError(
                f"scheduler is {scheduler!r}.\nGive an address, like tcp://HOST:8786, or a Client."
            )
        self._client, self._threads, self._counted_at = scheduler, 0, -1.0
        self._executor = scheduler.get_executor(pure=False)

    def _connected(self, client_class: Any, address: str) -> Any:
        try:
            client = client_class(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{address}: no Dask scheduler answers there ({error}).\n"
                "Start one with `dask scheduler`, and give the address that it prints."
            ) from None
        return self._own.enter_context(client)

    @property
    def workers(self) -> int:  # type: ignore[override]
        if time.monotonic() > self._counted_at + 0.5:
            with self._explained():
                self._threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        if not self._threads:
            progress.report("Waiting for a worker to join the scheduler")
        return self._threads

    def submit(self, block: Block) -> Future[Done]:
        # As one opaque argument: Dask would search a tuple for tasks of its own.
        with self._explained():
            return self._executor.submit(partial(_run_in_step, release(), block))

    def result(self, future: Future[Done]) -> Done:
        with self._explained():
            return future.result()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, (InputError, *self.lost)):
                raise
            raise InputError(
                f"The cluster failed ({type(error).__name__}: {error}).\nCheck that the scheduler "
                "is running, and that each machine has bppid and whatever the plant imports. "
                "The same command then carries on."
            ) from error

    def close(self, finished: bool) -> None:
        with self._own, suppress(Exception):
            self._executor.shutdown(wait=False)


def _run_in_step(expected: str, block: Block) -> Done:
    if release() != expected:
        raise InputError(
            f"A worker has bppid {release()}, and this is {expected}.\nInstall the same on all."
        )
    return run_block(block)
