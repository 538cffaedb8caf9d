"""Keeping the linear algebra libraries to one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  Its library must be loaded before it can be found.
from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """Run a block or a function without BLAS threads.

    Our matrices are small. On a busy machine, waiting for those threads makes one `expm` take
    3 ms, not 20 us; and their number could change the order of a sum, and so its last bits.
    """
    with _libraries().limit(limits=1, user_api="blas"):
        yield


_libraries = cache(ThreadpoolController)
