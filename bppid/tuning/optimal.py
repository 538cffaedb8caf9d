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
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import (
    PHASES,
    expected_episodes,
)
from bppid.tuning.frequency import Loops
from bppid.tuning.mean_cost import MeanCost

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
def optimal_pid(brief: Brief, pi: bool, ms_limit: float | None) -> Optimum:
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
        batches = max(2, _SAMPLES_PER_COST // (PHASES * phase))
        cost = MeanCost(brief, phase, expected_episodes(brief, phase, batches))
        tuning = best_near(trials[:_SCREENED], cost, loops, ms_limit)
        if phase >= LONGEST_PHASE or cost.settles(tuning):
            return Optimum(tuning, ms_limit, phase)
        phase, trials = 2 * phase, [tuning, *trials[: _SCREENED // 2]]


def best_near(trials: list[Tuning], cost: MeanCost, loops: Loops, ms_limit: float) -> Tuning:
    """Return the best of the local optima near the most promising of these feasible tunings."""
    best = sorted(trials, key=lambda trial: cost(trial, batches=1))[:_POLISHED]
    return min((_polish(cost, loops, trial, ms_limit) for trial in best), key=cost)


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


def _polish(cost: MeanCost, loops: Loops, tuning: Tuning, ms_limit: float) -> Tuning:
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
