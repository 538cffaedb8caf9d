"""Two workers against one, by the clock, in each way that a batch is started."""

import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import bppid
from speed_rows import measure
from speed_rows.inputs import DEFAULTS, fresh, scenario
from speed_rows.measure import Figure, python

_CALL = "import bppid; bppid.batch({!r}, seeds={}, workers={})"

Timer = Callable[[Path, int, int], float]  # of a file, its seeds and the workers


def again(path: Path, seeds: int, workers: int) -> float:
    start = time.perf_counter()
    bppid.batch(path, seeds, workers=workers)
    return time.perf_counter() - start


def script(path: Path, seeds: int, workers: int) -> float:
    return python("-c", _CALL.format(str(path), seeds, workers)).seconds


def command(path: Path, seeds: int, workers: int) -> float:
    options = "--seeds", seeds, "--workers", workers, "--out", fresh()
    return python("-m", "bppid", "batch", path, *options).seconds


def seeds_a_second(path: Path) -> float:
    """Return one worker's rate, once everything is compiled and trained."""
    again(path, seeds := 16, 1)
    while (seconds := again(path, seeds, 1)) < 0.25:
        seeds *= 2
    return seeds / seconds


def compared(work: str, timer: Timer, path: Path, seeds: int, rounds: int) -> Figure:
    times = [[timer(path, seeds, count) for count in (1, 2)] for _ in range(rounds)]
    one, two = map(min, zip(*times, strict=True))
    measured = f"{one / two:.2f} x ({two:.1f} s against {one:.1f} s)"
    return Figure(f"{work}, {seeds:,} seeds", measured, "1.8 x", one / two >= 1.8)


def workers() -> Iterator[Figure]:
    if measure.clock is time.process_time:
        yield Figure("Two workers", "not measured: it needs idle cores")
        return
    with TemporaryDirectory() as folder, chdir(folder):
        for name, controllers in (("`classic`", ("classic",)), ("The default four", DEFAULTS)):
            path = scenario(3600, controllers=controllers)
            rate = seeds_a_second(path)
            for way, timer, seconds, rounds in (
                ("a later batch in one process", again, 4, 2),
                ("a whole script", script, 6, 1),
                ("`bppid batch`", command, 6, 1),
            ):
                yield compared(f"{name}: {way}", timer, path, round(rate * seconds), rounds)
