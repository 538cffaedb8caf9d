"""Progress of long work, shown by whoever is watching and silent otherwise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float | None], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def report(task: str, fraction: float | None = None) -> None:
    """Say what is being done, and how much of it is finished where that is known."""
    if watching := watcher():
        watching(task, fraction)


def watcher() -> Watcher | None:
    """Return whoever is watching, for another thread to report to."""
    return _watcher.get()


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Send every report made inside the block to `watcher`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
