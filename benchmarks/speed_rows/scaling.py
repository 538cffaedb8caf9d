"""How a batch's time and memory grow with its runs and samples."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import bppid
from speed_rows import loops
from speed_rows.measure import Figure, python, side_by_side

SHORT_RUNS = """
dt = 0.1
duration = {duration}
noise = 0.01
controllers = ["optimal", "rule", "classic", "neuron"]
events = [{{ at = 0, setpoint = 1 }}]
plant = {{ num = [2], den = [5, 1], delay = 1 }}
"""


def scaling() -> Iterator[Figure]:
    def batch(samples: int, seeds: int) -> partial:
        return partial(bppid.batch, loops.linear(samples), seeds, workers=1)

    def run(samples: int) -> partial:
        return partial(bppid.run, loops.linear(samples))

    for work, small, large in (
        ("A batch of 10 times the runs", batch(200, 20_000), batch(200, 200_000)),
        ("A batch of 10 times the samples", batch(200_000, 16), batch(2_000_000, 16)),
        ("A run of 10 times the samples", run(500_000), run(5_000_000)),
    ):
        short, long = side_by_side(small, large, rounds=2)
        measured = f"{long / short:.1f} x the time ({long:.2f} s against {short:.3f} s)"
        yield Figure(work, measured, "at most 11 x", long <= 11 * short)


def memory() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:

        def batch(samples: int, seeds: int):
            path = Path(folder, "short.toml")
            path.write_text(SHORT_RUNS.format(duration=(samples - 1) / 10))
            options = "--seeds", seeds, "--workers", 1, "--out", Path(folder, f"{samples}-{seeds}")
            return python("-m", "bppid", "batch", path, *options)

        million, long, short = batch(100, 1_000_000), batch(5_000_000, 16), batch(100_000, 16)
    yield Figure(
        "`bppid batch`: a million runs of 100 samples, four controllers, with files",
        f"{million.megabytes:.0f} MB, in {million.seconds:.0f} s",
        "1 GB",
        million.megabytes <= 1000,
    )
    yield Figure(
        "`bppid batch`: 16 runs of 5 million samples",
        f"{long.megabytes:.0f} MB, against {short.megabytes:.0f} MB for 100,000",
        "no growth",
        long.megabytes <= 1.05 * short.megabytes,
    )
