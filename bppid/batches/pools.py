"""The places where blocks run: this process, and others on this machine."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from typing import Any

from bppid import progress
from bppid.batches.blocks import Block, Done
from bppid.batches.child import follow_parent
from bppid.batches.worker import run_block

QUEUE = 2  # blocks for each worker, so that it never waits for the next
_MOST_WITH_THIS_PROCESS = 4  # with more workers, handing out blocks is work enough for this one
_LONG_ENOUGH = 1.0  # seconds of work; starting a process takes about as long
_IDLE_SECONDS = 60  # after which a process ends, if no other batch has come


class Pool:
    """Workers of one kind. `room` is how many blocks they should hold, and may change."""

    room = 1
    lost: tuple[type[Exception], ...] = ()  # what a block raises if its worker died

    def submit(self, block: Block) -> Future[Done]:
        raise NotImplementedError

    def result(self, future: Future[Done]) -> Done:
        return future.result()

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
        self._started = self._executor.submit(release)  # which loads the kernel there

    def _working(self) -> Any:
        from loky import get_reusable_executor

        return get_reusable_executor(self._count, timeout=_IDLE_SECONDS, initializer=follow_parent)

    @property
    def room(self) -> int:  # type: ignore[override]
        return QUEUE * self._count if self._started.done() else 0

    def submit(self, block: Block) -> Future[Done]:
        self._executor = self._working()  # which replaces them all if one has died
        return self._executor.submit(run_block, block)

    def close(self, finished: bool) -> None:
        if not (finished and self._started.done()):
            self._executor.shutdown(kill_workers=True)


@cache
def release() -> str:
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
