"""Starting workers by fork, in milliseconds, where a new Python would need seconds to import."""

import gc
import multiprocessing
import sys
import threading
import warnings
from contextvars import Context
from typing import Any

from bppid.batches.child import follow_parent


def is_safe() -> bool:
    """Whether a copy of this process can run bppid's own code.

    A copy has only the calling thread, so it would wait for ever on a lock that another held.
    Daemon threads, such as a progress bar's or a notebook's, hold none that a block needs.
    """
    others = set(threading.enumerate()) - {threading.current_thread()}
    return sys.platform == "linux" and all(thread.daemon for thread in others)


def executor(count: int) -> Any:
    """Return an executor whose processes have all been forked."""
    from loky import ProcessPoolExecutor

    forks = ProcessPoolExecutor(
        count, context=multiprocessing.get_context("fork"), initializer=_settle
    )
    with warnings.catch_warnings():
        # Python and JAX warn of native threads, which belong to libraries that no block calls.
        warnings.filterwarnings("ignore", r".*fork\(\)")
        Context().run(forks.submit, int)  # An empty context has nobody watching its progress.
    return forks


def _settle() -> None:
    """Leave the parent's objects and streams alone."""
    gc.freeze()
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    follow_parent()
