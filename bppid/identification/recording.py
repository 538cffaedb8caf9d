"""A log of a test, checked and made ready to fit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bppid.errors import InputError
from bppid.identification.experiment import Experiment, Held
from bppid.logs.layout import Heading
from bppid.logs.options import Reading
from bppid.logs.series import converted, held, read_series
from bppid.logs.sources import is_path
from bppid.schema import located

LEAST_ROWS = 10


@dataclass(frozen=True)
class Recording:
    """An experiment, with the input `u_before` it that its `u` is measured from."""

    data: Experiment
    u_before: float
    path: Path | None
    headings: dict[str, Heading]
    time_unit: str
    notes: list[str]

    @property
    def u_range(self) -> tuple[float, float]:
        """The lowest and highest input."""
        levels = self.u_before + np.r_[0, self.data.u.levels]
        return float(levels.min()), float(levels.max())


def read_recording(
    source: Any,
    columns: tuple[Any, Any, Any],
    reading: Reading,
    u0: float | None = None,
    time_unit: str = "",
) -> Recording:
    """Return a log's time, input and output, with time in `time_unit` where both are known."""
    time, u_column, y_column = columns
    series = read_series(source, time, {"input": u_column, "output": y_column}, reading)
    path = Path(source) if is_path(source) else None
    t, u, y = series.time, held(series.signals["input"]), series.signals["output"]
    t = converted(t, series.time_unit, time_unit)
    good = np.flatnonzero(~np.isnan(y))
    spikes = _spikes(y[good])
    if len(spikes):
        series.notes.append(
            f"The output has {len(spikes)} lone spike{'s' * (len(spikes) > 1)}, left out of the "
            f"fit, such as {y[good[spikes[0]]]:g} at time {t[good[spikes[0]]]:g}."
        )
    good = np.delete(good, spikes)
    u_before = float(u[0] if u0 is None else u0)
    data = Experiment(Held.of(t, u - u_before), t[good], y[good])
    with located(path):
        _check(data, u_before, series.headings)
    return Recording(
        data, u_before, path, series.headings, time_unit or series.time_unit, series.notes
    )


def _spikes(y: np.ndarray) -> np.ndarray:
    """Return the few single samples that leap further than the whole range of the others."""
    if len(y) < LEAST_ROWS:
        return np.empty(0, int)
    around = np.pad(y, 1, mode="reflect")
    smooth = np.median([around[:-2], y, around[2:]], axis=0)[1:-1]
    reach = np.ptp(smooth)
    outside = np.flatnonzero((y > smooth.max() + reach) | (y < smooth.min() - reach))
    return outside if reach and len(outside) <= max(1, len(y) / 20) else outside[:0]


def _check(data: Experiment, u_before: float, headings: dict[str, Heading]) -> None:
    if (count := len(np.unique(data.t))) < LEAST_ROWS:
        raise InputError(
            f"has an output at only {count} times, and a fit needs {LEAST_ROWS}.\n"
            "Log for longer, or more often."
        )
    if not data.u.levels[data.u.times < data.t[-2]].any():
        raise InputError(
            f"The input never moves: {headings['input']} stays at {u_before:g}, so the log says "
            "nothing of the plant.\nCheck that it is the right column. If the step was made just "
            "before the first row, give the input's earlier value as --u0."
        )
    if not np.ptp(data.y):
        raise InputError(
            f"The output never moves: {headings['output']} stays at {data.y[0]:g}.\n"
            "Check that it is the right column and that the sensor works, or make a larger step."
        )
    if min(data.span, np.ptp(data.y), np.abs(data.u.levels).max()) < 1e-30:
        raise InputError("Its values change by less than 1e-30.\nLog them in smaller units.")
