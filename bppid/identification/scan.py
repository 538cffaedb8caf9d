"""First guesses: a grid of shapes, each tried at every dead time at once by FFT."""

from itertools import product

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from bppid.identification.experiment import Experiment
from bppid.identification.models import Model

BINS = 2048
DAMPINGS = (0.08, 0.3, 0.7, 1.5)
ZOOM = 12

# A dead time, then a shape.
Guess = np.ndarray


def guesses(data: Experiment, models: list[Model]) -> dict[Model, list[Guess]]:
    """Return some good starts for each model, whatever the input and the plant's time scale."""
    found: dict[Model, list[Guess]] = {model: [] for model in models}
    grids, length = [_Grid(data)], data.span
    while length > 3 * BINS * data.dt:
        length = max(length / ZOOM, BINS * data.dt)
        grids.append(_Grid(data.busiest(length)))
    for grid, model, moving in product(grids, models, (False, True)):
        trials = [grid.best_delay(model, shape, moving) for shape in grid.shapes(model)]
        trials.sort(key=lambda trial: -trial[0])
        found[model] += [guess for _, guess in trials[:2]]
    return found


class _Grid:
    """The output averaged into even bins. Each bin weighs as much as the rows in it."""

    def __init__(self, data: Experiment) -> None:
        count = min(BINS, max(round(data.span / data.dt), 8))
        self.step, self.span = data.span / count, data.span
        self.t = np.arange(count + 1) * self.step
        self.watched = np.maximum(self.t - (data.t[0] - data.start), 0)
        bins = np.rint((data.t - data.start) / self.step).astype(int)
        self.weights = np.bincount(bins, minlength=count + 1).astype(float)
        self.y = np.bincount(bins, data.y - data.y.mean()) / np.maximum(self.weights, 1)
        self.u = data.averaged(BINS).u.at(data.start + self.t)
        self.size = next_fast_len(2 * len(self.t), real=True)
        self.delays = int(0.75 * len(self.t))

    def shapes(self, model: Model) -> list[np.ndarray]:
        """Return the shapes to try. A resonance is narrow, so it needs close time constants."""
        decades = np.log10(3 * self.span / self.step)

        def lags(per_decade: float) -> np.ndarray:
            return np.geomspace(self.step / 2, 1.5 * self.span, round(per_decade * decades))

        if model.lags < 2:
            return [np.array([lag]) for lag in lags(4)] if model.lags else [np.empty(0)]
        return [np.array([lag, z]) for z in DAMPINGS for lag in lags(2 + 0.6 / z)]

    def best_delay(self, model: Model, shape: np.ndarray, moving: bool) -> tuple[float, Guess]:
        """Return the most of y's sum of squares that this shape explains, and with what delay."""
        root = np.sqrt(self.weights)
        free = [np.ones_like(self.t), *(model.modes(shape, self.watched) if moving else ())]
        basis = np.linalg.qr((np.array(free) * root).T)[0].T
        along = basis @ (root * self.y)
        rest = root * self.y - along @ basis

        # The normal equations for each delay, with the free motions projected out.
        x = np.array(model.responses(shape, self.u))
        products = self._shifted(x[:, None], np.vstack([rest, basis]) * root)
        b, overlap = products[:, 0], products[:, 1:]
        energy = self._shifted(x[:, None] * x, self.weights)
        a = energy - np.einsum("ikn,jkn->ijn", overlap, overlap)
        tiny = 1e-9 * np.einsum("iin->in", energy).max(axis=1) + 1e-300
        first = np.abs(a[0, 0]) + tiny[0]
        explained = b[0] ** 2 / first
        if model.zero:
            ratio = a[0, 1] / first
            explained += (b[1] - ratio * b[0]) ** 2 / (np.abs(a[1, 1] - ratio * a[0, 1]) + tiny[1])
        # A periodic input fits as well a period later, so the shorter delay is favoured.
        delay = np.argmax(explained * np.linspace(1, 0.95, self.delays))
        return along @ along + explained[delay], np.r_[delay * self.step, shape]

    def _shifted(self, x: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        """Return the sum over k of x(k - delay) fixed(k), for each delay."""
        spectrum = rfft(x, self.size).conj() * rfft(fixed, self.size)
        return irfft(spectrum, self.size)[..., : self.delays]
