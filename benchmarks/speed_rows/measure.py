"""Timing, and the form of a row's answer."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

clock = time.perf_counter


class Figure(NamedTuple):
    """One line of the table. `met` is None where there is no target."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def side_by_side(*works: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Return the least time of each, taking them in turn after one call to compile."""
    times = np.empty((rounds + 1, len(works)))
    for row in times:
        for column, work in enumerate(works):
            start = clock()
            work()
            row[column] = clock() - start
    return times[1:].min(axis=0).tolist()


def against(work: str, ours: float, peer: str, theirs: float, target: float | None) -> Figure:
    """Return the line that compares two rates, in steps a second."""
    ratio = ours / theirs
    measured = f"{ratio:,.{int(ratio < 100)}f} x {peer} ({rate(ours)} against {rate(theirs)})"
    return Figure(work, measured, *((f"{target:,} x", ratio >= target) if target else ()))


def rate(steps: float) -> str:
    return f"{steps / 1e6:.3g} M steps/s" if steps >= 1e6 else f"{steps / 1e3:.3g} k steps/s"


def check_agreement(peer: str, theirs: Any, ours: Any, tolerance: float) -> None:
    """Stop unless a peer's numbers are ours, to this share of their size."""
    gap = np.abs(np.asarray(theirs) - ours).max() / np.abs(ours).max()
    if not gap <= tolerance:
        sys.exit(f"{peer} differs from bppid by {gap:.1e}, so their times cannot be compared.")


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    output: str


# A child's peak memory starts at its parent's, so a small process does the measuring.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / 1e6 * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak)
"""


def python(*arguments: Any, **settings: Any) -> Finished:
    """Run Python in a new process, and return its time, its peak memory and what it printed."""
    command = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **settings
    )
    if done.returncode:
        sys.exit(done.stdout)
    *output, last = done.stdout.splitlines()
    wall, cpu, megabytes = map(float, last.split())
    return Finished(cpu if clock is time.process_time else wall, megabytes, "\n".join(output))
