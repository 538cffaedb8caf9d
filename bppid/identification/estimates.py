"""What a fit says of the plant: its parameters, their errors, its operating point and noise."""

import math
from typing import NamedTuple

import numpy as np

from bppid.identification.fit import Fit


class Estimate(NamedTuple):
    """A parameter and its standard error."""

    value: float
    error: float


class Score(NamedTuple):
    """How well a model follows a log. `explained` is its share of the output's variance."""

    rmse: float
    explained: float
    rows: int

    @classmethod
    def of(cls, fit: Fit) -> "Score":
        """Return the score of a fit."""
        y = fit.data.y
        return cls(
            math.sqrt(fit.squares / len(y)), float(1 - fit.squares / len(y) / y.var()), len(y)
        )


def parameters(fit: Fit) -> dict[str, Estimate]:
    """Return the gain, those of time_constant, damping and zero that apply, and the delay."""
    covariance, first = fit.covariance(), len(fit.theta)
    values = np.r_[fit.theta, fit.weights]
    unit = np.eye(len(values))
    gain = values[first]
    found = {"gain": (gain, unit[first])}
    for index, name in enumerate(("time_constant", "damping")[: fit.model.lags], start=1):
        found[name] = values[index], unit[index]
    if fit.model.zero:
        zero = values[first + 1] / gain
        found["zero"] = zero, (unit[first + 1] - zero * unit[first]) / gain
    found["delay"] = values[0], unit[0]
    errors = {
        name: math.sqrt(abs(slope @ covariance @ slope)) for name, (_, slope) in found.items()
    }
    if lag_is_unseen(fit):
        # The misfit is flat while both change within a row, and steep beyond: no slope shows that.
        errors |= {name: min(errors[name], fit.data.dt) for name in ("time_constant", "delay")}
    return {name: Estimate(float(value), errors[name]) for name, (value, _) in found.items()}


def numerator(fit: Fit) -> np.ndarray:
    """Return K, and K Tz if there is a zero."""
    return fit.weights[: 1 + fit.model.zero]


def steady_point(fit: Fit) -> tuple[float, float]:
    """Return an input, from that before the log, and an output at which the plant would rest."""
    gain, count = fit.weights[0], len(numerator(fit))
    level, *others = fit.weights[count:]
    step = others[0] if fit.start.stepped else 0.0
    if not fit.model.integrates:
        return (0.0, level + step) if fit.start.moving else (-step / gain, level)
    drift = others[count * fit.start.stepped] if fit.start.moving else 0.0
    return -(step + drift) / gain, fit.data.y[0] - fit.residual[0]


def noise(fit: Fit) -> float:
    """Return the sensor's standard deviation, from the residual's change between rows.

    Slow misfit adds little to those changes, and the few large ones are clipped.
    """
    changes = np.diff(fit.residual)
    limit = 4 * np.sqrt(np.mean(changes**2))
    return float(np.sqrt(np.mean(np.clip(changes, -limit, limit) ** 2) / 2))


def response_time(fit: Fit) -> float:
    """Return the dead time plus the lags: about how long the plant takes to answer."""
    if fit.model.lags < 2:
        return float(fit.delay + fit.shape.sum())
    lag, damping = fit.shape
    return float(fit.delay + lag * max(2 * damping, 1))


def lag_is_unseen(fit: Fit) -> bool:
    """Return whether the model has a lag that is over within a row."""
    return bool(fit.model.lags) and response_time(fit) - fit.delay < fit.data.dt / 2
