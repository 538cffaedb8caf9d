"""The places where blocks run: this process, and others on this machine."""

import sys
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from multiprocessing import current_process
from typing import Any

from bppid import progress
from bppid.batches import child, forking
from bppid.batches.blocks import Block, Done
from bppid.batches.worker import run_block

_MOST_WITH_THIS_PROCESS = 4  # with more workers, handing out blocks is work enough for this one
_FORKING_TIME, _SPAWNING_TIME = 0.1, 1.0  # the least work, in seconds, that is worth each
_IDLE_SECONDS = 60  # after which a spawned process ends, if no other batch has come


class Pool:
    """Workers of one kind. `workers` is how many can take blocks, and may change."""

    workers = 1
    lost: tuple[type[Exception], ...] = ()  # what a block raises if its worker died

    def submit(self, block: Block) -> Future[Done]:
        raise NotImplementedError

    def result(self, future: Future[Done]) -> Done:
        return future.result()

    def close(self, finished: bool) -> None:
        """Stop, abandoning any blocks under way."""


class ThisProcess(Pool):
    """A thread, which leaves the caller free to hand out blocks.

    It first imports these modules, so that other workers are busy while it does.
    """

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self._stopping, self._watcher = threading.Event(), progress.watcher()
        self._thread = ThreadPoolExecutor(1, "bppid batch")
        missing = [name for name in modules if name not in sys.modules]
        self._imports = [self._thread.submit(import_module, name) for name in missing]

    @property
    def workers(self) -> int:  # type: ignore[override]
        return all(each.done() for each in self._imports)

    def submit(self, block: Block) -> Future[Done]:
        return self._thread.submit(self._run, block)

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
        self._thread.shutdown(wait=finished, cancel_futures=True)


class Spawned(Pool):
    """New processes, which stay for the next batch. They take no block until one has started."""

    lost = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self._count = count
        self._executor = self._working()
        self._started = self._executor.submit(release)  # which imports the kernel there

    def _working(self) -> Any:
        from loky import get_reusable_executor

        return get_reusable_executor(
            self._count, timeout=_IDLE_SECONDS, initializer=child.follow_parent
        )

    @property
    def workers(self) -> int:  # type: ignore[override]
        return self._count * self._started.done()

    def submit(self, block: Block) -> Future[Done]:
        self._executor = self._working()  # which replaces them all if one has died
        return self._executor.submit(run_block, block)

    def close(self, finished: bool) -> None:
        if not (finished and self._started.done()):
            self._executor.shutdown(kill_workers=True)


class Forked(Pool):
    """Copies of this process, which have its imports and compiled code, and end with the batch."""

    lost = (BrokenExecutor,)

    def __init__(self, count: int) -> None:
        self.workers, self._executor = count, forking.executor(count)
        self._replacements: Spawned | None = None

    def submit(self, block: Block) -> Future[Done]:
        try:
            return self._executor.submit(run_block, block)
        except BrokenExecutor:  # With blocks under way here, it is too late to fork again.
            self._replacements = self._replacements or Spawned(self.workers)
            return self._replacements.submit(block)

    def close(self, finished: bool) -> None:
        self._executor.shutdown(kill_workers=not finished)
        if self._replacements:
            self._replacements.close(finished)


@cache
def release() -> str:
    return version("bppid")


def local_pools(
    workers: int | None, seconds: float, traced: bool, modules: Sequence[str]
) -> list[Pool]:
    """Return this many workers, or one for each core, for about this much work.

    `traced` says that it runs none of the user's code. `modules` are needed once it is done.
    """
    forks = traced and forking.is_safe()
    others, least = (Forked, _FORKING_TIME) if forks else (Spawned, _SPAWNING_TIME)
    if workers == 1 or seconds < least or current_process().daemon:  # which may have no children
        return [ThisProcess()]
    from loky import cpu_count

    workers = min(workers or cpu_count(), 1 + int(2 * seconds / least))
    with suppress(OSError, NotImplementedError):  # The system allows no more processes.
        if workers > _MOST_WITH_THIS_PROCESS:
            return [others(workers)]
        if workers > 1:
            helpers = others(workers - 1)  # before the thread, which a fork must not find at work
            return [ThisProcess(modules if forks else ()), helpers]
    return [ThisProcess()]
