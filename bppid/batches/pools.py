"""The places where blocks run: this process, others on this machine, or a Dask cluster."""

import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from bppid import progress
from bppid.batches.blocks import Block, Done
from bppid.batches.worker import run_block
from bppid.errors import InputError

QUEUE = 2  # blocks for each worker, so that it never waits for the next
_MOST_WITH_THIS_PROCESS = 4  # with more workers, handing out blocks is work enough for this one
_LONG_ENOUGH = 1.0  # seconds of work; starting a process takes about as long
_IDLE_SECONDS = 60  # after which a process ends, if no other batch has come
_CONNECTING_SECONDS = 10


class Pool:
    """Workers of one kind. `room` is how many blocks they should hold, and may change."""

    room = 1
    lost: tuple[type[Exception], ...] = ()  # what a block raises if its worker died

    def submit(self, block: Block) -> Future[Done]:
        raise NotImplementedError

    def close(self, finished: bool) -> None:
        """Stop, abandoning any blocks under way."""


class ThisProcess(Pool):
    """A thread, which starts at once and leaves the caller free to hand out blocks."""

    def __init__(self) -> None:
        self._stopping, self._watcher = threading.Event(), progress.watcher()

    def submit(self, block: Block) -> Future[Done]:
        return _thread().submit(self._run, block)

    def _run(self, block: Block) -> Done:
        with progress.watched_by(self._watch):
            return run_block(block)

    def _watch(self, task: str, fraction: float | None) -> None:
        if self._stopping.is_set():
            raise KeyboardInterrupt
        if self._watcher and task.startswith("Compiling"):
            self._watcher(task, fraction)

    def close(self, finished: bool) -> None:
        self._stopping.set()


@cache
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "bppid batch")


class Processes(Pool):
    """Other processes, which stay for the next batch. They take no block until one has started."""

    def __init__(self, count: int) -> None:
        from loky import BrokenProcessPool

        self._count, self.lost = count, (BrokenProcessPool,)
        self._executor = self._working()
        self._started = self._executor.submit(_leave_ctrl_c)

    def _working(self) -> Any:
        from loky import get_reusable_executor

        return get_reusable_executor(self._count, timeout=_IDLE_SECONDS, initializer=_leave_ctrl_c)

    @property
    def room(self) -> int:  # type: ignore[override]
        return QUEUE * self._count if self._started.done() else 0

    def submit(self, block: Block) -> Future[Done]:
        self._executor = self._working()  # which replaces them all if one has died
        return self._executor.submit(run_block, block)

    def close(self, finished: bool) -> None:
        if not (finished and self._started.done()):
            self._executor.shutdown(kill_workers=True)


def _leave_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@cache
def _version() -> str:
    return version("bppid")


def local_pools(workers: int | None, seconds: float) -> list[Pool]:
    """Return this many workers, or one for each core, for about this much work."""
    if workers == 1 or seconds < _LONG_ENOUGH:
        return [ThisProcess()]
    from loky import cpu_count

    workers = min(workers or cpu_count(), 1 + int(seconds / _LONG_ENOUGH * QUEUE))
    if workers > _MOST_WITH_THIS_PROCESS:
        return [Processes(workers)]
    return [ThisProcess(), Processes(workers - 1)] if workers > 1 else [ThisProcess()]


class Cluster(Pool):
    """The workers of a Dask scheduler, which may come and go. Dask reruns a lost block."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                'A cluster needs Dask.\nInstall it with: pip install "bppid[cluster]"'
            ) from None
        self._own, self.lost = ExitStack(), (KilledWorker,)
        if isinstance(scheduler, str) and scheduler.strip():
            scheduler = self._connected(Client, scheduler)
        if not isinstance(scheduler, Client):
            raise InputError(
                f"scheduler is {scheduler!r}.\nGive an address, like tcp://HOST:8786, or a Client."
            )
        self._client, self._threads, self._counted_at = scheduler, 0, -1.0
        self._executor, self._version = scheduler.get_executor(pure=False), _version()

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
    def room(self) -> int:  # type: ignore[override]
        if time.monotonic() > self._counted_at + 0.5:
            if self._client.status != "running":
                raise InputError(
                    "The Dask scheduler has gone.\nStart it again, and repeat the command."
                )
            self._threads, self._counted_at = (
                sum(self._client.nthreads().values()),
                time.monotonic(),
            )
        if not self._threads:
            progress.report("Waiting for a worker to join the scheduler")
        return QUEUE * self._threads

    def submit(self, block: Block) -> Future[Done]:
        # As one opaque argument: Dask would search a tuple for tasks of its own.
        return self._executor.submit(partial(_run_in_step, self._version, block))

    def close(self, finished: bool) -> None:
        with self._own, suppress(Exception):
            self._executor.shutdown(wait=False)


def _run_in_step(expected: str, block: Block) -> Done:
    if _version() != expected:
        raise InputError(
            f"A worker has bppid {_version()}, and this is {expected}.\nInstall the same on all."
        )
    return run_block(block)
