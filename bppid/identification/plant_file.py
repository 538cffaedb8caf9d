"""The keys of the plant file that a fit leads to."""

import math
from typing import Any

import numpy as np

from bppid.identification.estimates import noise, numerator, response_time, steady_point
from bppid.identification.fit import Fit
from bppid.identification.recording import Recording
from bppid.text import one_line

SAMPLES_PER_RESPONSE = 40
SAMPLES_PER_INTEGRATOR_LAG = 5


def plant_keys(
    fit: Fit, recording: Recording, u_limits: tuple[float, float] | None
) -> dict[str, Any]:
    """Return the plant's equations, operating point, working range, noise and labels."""
    gain, (u0, y0) = fit.weights[0], steady_point(fit)
    u0 += recording.u_before
    allowed = float(np.clip(u0, *u_limits)) if u_limits else u0
    fitted = fit.data.y - fit.residual
    setpoints = np.array([fitted.min(), fitted.max()])
    if not fit.model.integrates:
        # An overshoot, or a start away from rest, is no level that the logged inputs can hold.
        steady = y0 + gain * (np.array(recording.u_range) - u0)
        setpoints = np.clip(setpoints, steady.min(), steady.max())
        y0 += gain * (allowed - u0)
    u, y = recording.headings["input"], recording.headings["output"]
    origin = recording.path.name if recording.path else "recorded data"
    keys = {
        "description": f"{fit.model.title.capitalize()}.",
        "source": f"Fitted to {origin} by bppid identify.",
        "num": [rounded(weight) for weight in numerator(fit)[::-1]],
        "den": [rounded(each) for each in fit.model.denominator(fit.shape)],
        "delay": rounded(fit.delay),
        "u0": allowed if u_limits and allowed in u_limits else rounded(allowed, 12),
        "y0": _level(y0, np.ptp(fitted)),
        "u_limits": u_limits and list(u_limits),
        "setpoints": [_level(end, np.ptp(fitted)) for end in setpoints],
        "noise": rounded(noise(fit), 3),
        "dt": _control_dt(fit),
        "time_unit": recording.time_unit,
        "u_name": u.name,
        "u_unit": u.unit,
        "y_name": y.name,
        "y_unit": y.unit,
    }
    return {
        key: one_line(value, 200) if isinstance(value, str) else value
        for key, value in keys.items()
        if value not in (None, "")
    }


def rounded(value: float, digits: int = 6) -> float:
    """Return a value to this many significant figures."""
    return float(f"{value:.{digits}g}")


def _level(value: float, span: float) -> float:
    return round(float(value), 5 - math.floor(math.log10(span or 1))) + 0.0


def _control_dt(fit: Fit) -> float:
    """Return the log's own dt, unless that is far finer than a controller needs."""
    samples = SAMPLES_PER_INTEGRATOR_LAG if fit.model.integrates else SAMPLES_PER_RESPONSE
    enough = min(response_time(fit) / samples, fit.data.span / 100)
    return rounded(enough, 1) if enough > 2 * fit.data.dt else rounded(fit.data.dt, 3)
