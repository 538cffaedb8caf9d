"""What a person waits for. Each command is a new process."""

import os
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from speed_rows import measure
from speed_rows.measure import Figure, Finished, python

_TRAIN = """
import time, bppid, control
plant = bppid.Plant(control.tf([2], [5, 1]), delay=1.0, u_limits=(-5, 5))
start = time.{clock}()
bppid.train(plant)
print(time.{clock}() - start)
"""


def _line(work: str, seconds: float, megabytes: float, most: float) -> Figure:
    return Figure(work, f"{seconds:.2f} s, {megabytes:.0f} MB", f"{most:g} s", seconds <= most)


def _run_oven(**settings) -> Finished:
    with TemporaryDirectory() as out:
        return python("-m", "bppid", "run", "oven", "--out", out, **settings)


def keyboard() -> Iterator[Figure]:
    """Each is the quickest of a few, so that none includes compiling."""
    yield _line("`bppid --help`", *min(python("-m", "bppid", "--help") for _ in range(5))[:2], 0.3)
    yield _line("`bppid run oven`", *min(_run_oven() for _ in range(2))[:2], 10)
    trained = python("-c", _TRAIN.format(clock=measure.clock.__name__))
    yield _line("Default training", float(trained.output.split()[-1]), trained.megabytes, 5)


def first_run() -> Iterator[Figure]:
    with TemporaryDirectory() as empty:
        done = _run_oven(env=os.environ | {"NUMBA_CACHE_DIR": empty})
    figure = _line("`bppid run oven`, with nothing compiled", done.seconds, done.megabytes, 45)
    yield figure._replace(met=figure.met and "Compiling" in done.output)
