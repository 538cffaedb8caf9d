"""The best fixed PID: Kp, Ki, Kd, b and the filter of least cost on the model, within an Ms limit.

Random tunings across the plant's frequency range find the stable region. The best few are then
polished by SLSQP, with the cost's exact gradient from backpropagation.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bppid import progress
from bppid.errors import InputError
from bppid.gains import Tuning
from bppid.kernel.lanes import WIDE
from bppid.kernel.network import Activation, Layers
from bppid.kernel.neural import NeuralPid
from bppid.kernel.pid import Gains
from bppid.kernel.state import Zeros
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import PHASES, Stage, expected_plan, packed, steady_starts
from bppid.tuning.frequency import Loops

USUAL_MS, MS_ALLOWANCE = 2.0, 1.2
SHORTEST_PHASE, LONGEST_PHASE = 150, 9600  # samples between events in an episode
MOST_B = 2.0
_SAMPLES_PER_COST = 8 * PHASES * SHORTEST_PHASE
_TRIALS, _SCREENED, _POLISHED = 800, 120, 4
_STRIDE = 2.0  # the furthest that one SLSQP run may move a parameter's logarithm


class Optimum(NamedTuple):
    """The best fixed PID, the Ms limit it keeps to, and the samples it needs to settle."""

    tuning: Tuning
    ms_limit: float
    phase: int


@lru_cache(maxsize=8)
def optimal_pid(brief: Brief, pi: bool = False, ms_limit: float | None = None) -> Optimum:
    """Return the fixed PID, or PI, of least mean cost on the episodes that the brief expects.

    Without `ms_limit`, Ms is held to 2, or to 1.2 times the least attainable if that is more.
    """
    progress.report("Optimising the fixed PID")
    loops = Loops(brief.plant, brief.points, brief.dt)
    trials, ms_limit = _feasible_trials(loops, brief, pi, ms_limit)
    phase = SHORTEST_PHASE
    while phase < min(8 * brief.plant.delay / brief.dt, LONGEST_PHASE):
        phase *= 2
    while True:
        cost = MeanCost(brief, phase)
        best = sorted(trials[:_SCREENED], key=lambda trial: cost(trial, batches=1))[:_POLISHED]
        polished = [_polish(cost, loops, trial, ms_limit, pi) for trial in best]
        tuning = min(polished, key=cost)
        if phase >= LONGEST_PHASE or cost.settles(tuning):
            return Optimum(tuning, ms_limit, phase)
        phase, trials = 2 * phase, [tuning, *trials[: _SCREENED // 2]]


class MeanCost:
    """A fixed PID's mean cost over a set of expected episodes."""

    def __init__(self, brief: Brief, phase: int) -> None:
        starts, random = steady_starts(brief), np.random.default_rng([brief.seed, 1])
        batches = max(2, _SAMPLES_PER_COST // (PHASES * phase))
        self._episodes = packed(expected_plan(brief, starts, phase, batches, random), brief, starts)
        self._stage = Stage(brief, phase, brief.plant.delay / brief.dt)
        self._law = NeuralPid(
            WIDE,
            actuator=actuator(brief.plant, brief.dt, WIDE),
            layers=Layers.sized(WIDE, [0, 3], Activation.TANH),
            least=np.full(3, -math.inf),
            most=np.full(3, math.inf),
            gains=Zeros(self._stage.samples),
        )

    def __call__(self, tuning: Tuning, batches: int | None = None) -> float:
        self._law.base = tuning
        count = batches or len(self._episodes)
        costs = [self._stage.play(self._law, self._episodes, batch) for batch in range(count)]
        return float(self._capped(np.array(costs))[0].mean())

    def with_gradient(self, tuning: Tuning) -> tuple[float, Gains]:
        """Return the cost, and its derivatives by b and by the logarithms of the other four."""
        self._law.base = tuning
        costs, gradients = [], []
        for batch in range(len(self._episodes)):
            costs.append(self._stage.play(self._law, self._episodes, batch))
            self._stage.backpropagate(self._law)
            gradients.append(self._law.d_base.copy())
        capped, sound = self._capped(np.concatenate(costs))
        by_episode = np.where(sound, np.nan_to_num(np.hstack(gradients)), 0.0)
        gradient = Gains(*by_episode.mean(axis=1))
        return float(capped.mean()), gradient._replace(tf=gradient.tf * tuning.tf)

    @staticmethod
    def _capped(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cap the cost of episodes that blew up, so that one that no PID holds cannot rule."""
        costs = np.where(costs < 1e100, costs, 1e100)
        cap = 100 * np.quantile(costs, 0.75, method="lower")
        return np.minimum(costs, cap), costs < min(cap, 1e100)

    def settles(self, tuning: Tuning) -> bool:
        """Whether the output has all but stopped moving in the last quarter of each phase."""
        self(tuning, batches=1)
        errors = self._stage.episode.errors.reshape(PHASES, 8, -1, WIDE)
        with np.errstate(all="ignore"):
            late = np.abs(errors[:, -1].mean(axis=1) - errors[:, -2].mean(axis=1))
            share = late / np.abs(errors).max(axis=(1, 2))
            weight = np.abs(errors).mean(axis=(1, 2))
        return bool(np.nansum(share * weight) <= 0.03 * np.nansum(weight))


def _feasible_trials(
    loops: Loops, brief: Brief, pi: bool, ms_limit: float | None
) -> tuple[list[Tuning], float]:
    """Return tunings within the Ms limit, the most vigorous first, and the limit."""
    random = np.random.default_rng(0)
    for count in (_TRIALS, 30 * _TRIALS):
        trials = _random_tunings(loops, brief, pi, count, random)
        kp, ki, kd, _, tf = trials.T[..., None]
        ms = loops.ms(kp, ki, kd, tf).max(axis=1)
        if np.isfinite(ms).sum() >= _POLISHED:
            break
    if not np.isfinite(ms).any():
        raise InputError(
            f"No fixed {'PI' if pi else 'PID'} was found that keeps this plant stable at "
            f"dt = {brief.dt:g} over setpoints {brief.setpoints[0]:g} to {brief.setpoints[1]:g}.\n"
            "Shorten dt, or narrow the setpoints to a range where the gain keeps its sign."
        )
    if ms.min() > (ms_limit or USUAL_MS) / MS_ALLOWANCE:
        calmest = [_least_ms(loops, Tuning(*trials[i])) for i in np.argsort(ms)[:_POLISHED]]
        trials = np.vstack([trials, calmest])
        ms = np.append(ms, [_worst_ms(loops, tuning) for tuning in calmest])
    ms_limit = ms_limit or max(USUAL_MS, MS_ALLOWANCE * float(ms.min()))
    if ms.min() > ms_limit:
        raise InputError(
            f"ms_limit is {ms_limit:g}, but the least Ms found for this plant is {ms.min():.3g}.\n"
            "Raise the limit, or leave it out."
        )
    feasible = trials[ms <= ms_limit]
    return sorted((Tuning(*row) for row in feasible.tolist()), key=lambda t: -abs(t.ki)), ms_limit


def _random_tunings(
    loops: Loops, brief: Brief, pi: bool, count: int, random: np.random.Generator
) -> np.ndarray:
    """Return rows of Tuning, each giving a loop gain near 1 at some frequency."""

    def between(low: float, high: float) -> np.ndarray:
        return np.exp(random.uniform(math.log(low), math.log(high), count))

    top = 1.5 / (1 + brief.plant.delay / brief.dt)
    omega = top * between(0.03, 1) * np.where(random.random(count) < 0.5, 1, between(1e-3, 1))
    sizes = np.abs(loops.response).max(axis=0)
    kp = between(0.05, 3) / np.interp(omega, loops.omega, sizes)
    kp *= np.where(random.random(count) < 0.7, 1, -1) * math.copysign(1, brief.step_gain)
    time = brief.dt / omega
    td = time * between(0.05, 2)
    tf = td * between(0.03, 0.5)
    scale = 0.0 if pi else 1.0
    ki, b = kp / (time * between(0.3, 30)), np.full(count, 0.7)
    return np.column_stack([kp, ki, scale * kp * td, b, scale * tf])


def _worst_ms(loops: Loops, tuning: Tuning) -> float:
    return float(loops.ms(tuning.kp, tuning.ki, tuning.kd, tuning.tf).max())


def _moved(tuning: Tuning, move: np.ndarray) -> Tuning:
    """Return the tuning with `move` added to b, and to the logarithms of the other four."""
    return Tuning(*(tuning * np.exp(move)).tolist())._replace(b=tuning.b + float(move[3]))


def _least_ms(loops: Loops, tuning: Tuning) -> Tuning:
    found = minimize(
        lambda move: -1 / _worst_ms(loops, _moved(tuning, move)),
        np.zeros(5),
        method="Nelder-Mead",
        bounds=[(-6, 6)] * 5,
        options={"initial_simplex": 0.3 * np.eye(6, 5), "xatol": 1e-2, "fatol": 1e-5},
    )
    return _moved(tuning, found.x)._replace(b=tuning.b)


def _polish(cost: MeanCost, loops: Loops, tuning: Tuning, ms_limit: float, pi: bool) -> Tuning:
    """Return the local optimum near a feasible tuning. Every step that is kept is feasible."""
    best, least = tuning, cost(tuning)

    def objective(move: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best, least
        trial = _moved(tuning, move)
        value, gradient = cost.with_gradient(trial)
        if value < least and _worst_ms(loops, trial) <= ms_limit:
            best, least = trial, value
        return math.log(value / unit), np.clip(np.array(gradient) / value, -1e3, 1e3)

    def margin(move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kp, ki, kd, _, tf = _moved(tuning, move)
        ms, gradient = loops.ms_gradient(kp, ki, kd, tf)
        return 1 / ms - 1.0002 / ms_limit, -np.insert(gradient, 3, 0.0, axis=0).T / ms[:, None] ** 2

    stride = _STRIDE
    for _ in range(6):
        tuning, unit = best, least
        bounds = [(-stride, stride)] * 5
        bounds[3] = (-tuning.b, MOST_B - tuning.b)
        minimize(
            objective,
            np.zeros(5),
            jac=True,
            method="SLSQP",
            bounds=bounds,
            constraints={
                "type": "ineq",
                "fun": lambda m: margin(m)[0],
                "jac": lambda m: margin(m)[1],
            },
            options={"ftol": 1e-5, "maxiter": 30},
        )
        if least > 0.999 * unit:
            if stride < _STRIDE:
                break
            stride /= 5
    return best
