"""Scenarios, logs and tables of any size, as the files that a user would have."""

from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

FIXED_AND_CLASSIC = ("rule", "classic")
DEFAULTS = ("bp", "optimal", "rule", "classic")
_NUMBERS = count()


def fresh(suffix: str = "") -> Path:
    """Return a name that is not yet taken, in the current folder."""
    return Path(f"file{next(_NUMBERS)}{suffix}")


def _toml(text: str) -> Path:
    path = fresh(".toml")
    path.write_text(text)
    return path


def _lags(order: int, delay: int) -> str:
    """Return the keys of a chain of unlike lags, with this many samples of dead time."""
    lags = np.geomspace(1, 0.3, order)
    den = np.poly(-lags.sum() / (7 * lags))
    return f"num = [1.7]\nden = {(den / den[-1]).tolist()}\ndelay = {0.2 * delay + 0.07}\n"


def plant(order: int = 2, delay: int = 7) -> Path:
    return _toml(f"dt = 0.2\n{_lags(order, delay)}")


def scenario(
    samples: int = 1000,
    order: int = 2,
    delay: int = 7,
    events: int = 4,
    controllers: tuple[str, ...] = FIXED_AND_CLASSIC,
    sweep: str = "",
) -> Path:
    """Return a file in which steps of setpoint and load alternate."""
    duration = 0.2 * (samples - 1)
    steps = ", ".join(
        f"{{ at = {duration * i / events}, {'load' if i % 2 else 'setpoint'} = {np.cos(i):.2f} }}"
        for i in range(events)
    )
    return _toml(
        f"dt = 0.2\nduration = {duration}\nnoise = 0.004\ncontrollers = {list(controllers)}\n"
        f"events = [{steps}]\n[plant]\n{_lags(order, delay)}[sweep]\n{sweep}"
    )


def reactor(samples: int = 1000, sweep: str = "") -> Path:
    """Return a file with a nonlinear plant of two states."""
    wave = 'setpoint = 322, shape = "square", amplitude = 2, period = 15'
    return _toml(
        f'dt = 0.05\nduration = {0.05 * (samples - 1)}\nnoise = 0.02\ncontrollers = ["rule"]\n'
        f'events = [{{ at = 0, {wave} }}]\nplant.use = "cstr"\n[sweep]\n{sweep}'
    )


def drawn(key: str, low: float, high: float, samples: int) -> str:
    """Return the lines of a sweep."""
    return f"samples = {samples}\n{key} = {{ from = {low}, to = {high} }}"


def _csv(**columns: np.ndarray) -> Path:
    path = fresh(".csv")
    pd.DataFrame(columns).round(5).to_csv(path, index=False)
    return path


def log(rows: int) -> Path:
    """Return a test of ten steps on a lag with dead time."""
    random, pole = np.random.default_rng(1), np.exp(-50 / rows)
    u = np.repeat(random.uniform(30, 50, 10), rows // 10)
    y = lfilter([0, 1 - pole], [1, -pole], np.pad(u - u[0], (rows // 100, 0))[:rows])
    return _csv(t=np.arange(rows), u=u, y=20 + 0.8 * y + random.normal(0, 0.1, rows))


def table(rows: int) -> Path:
    a, b, c = np.random.default_rng(2).uniform(-1, 1, (3, rows))
    return _csv(a=a, b=b, c=c, y=np.sin(2 * a) + b * c)


def trials(rows: int) -> Path:
    kp, ki = np.random.default_rng(3).uniform(0.1, 2, (2, rows))
    return _csv(kp=kp, ki=ki, iae=3 + np.log(kp) ** 2 + np.log(2 * ki) ** 2)
