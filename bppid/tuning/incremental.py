"""Fixed gains that suit the textbook's incremental law.

That law has no filter and no setpoint weight, and its derivative kicks at a setpoint step. Gains
from a rule or from `optimal` can make it chatter or diverge, so they are tuned again for it.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
import scipy

from bppid.gains import Tuning
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import expected_episodes
from bppid.tuning.frequency import Loops
from bppid.tuning.mean_cost import MeanCost
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.trials import worst_ms

_BATCHES = 2
_MS_PENALTY = 20.0  # in log cost, for each unit by which 1 / Ms falls short


def as_tuning(gains: np.ndarray, dt: float) -> Tuning:
    """Return the continuous form of the per-sample gains Kp, Ki dt and Kd / dt."""
    kp, ki, kd = gains.tolist()
    return Tuning(kp, ki / dt, kd * dt, b=1.0, tf=0.0)


@lru_cache(maxsize=8)
def starting_gains(brief: Brief, pi: bool, late: bool) -> np.ndarray:
    """Return the per-sample gains of least cost. A `late` law acts on the last sample's error."""
    best = optimal_pid(brief, pi, None)
    (kp, ki, kd, *_), ms_limit, phase = best.tuning, best.ms_limit, best.phase
    plant, dt, span = brief.plant, brief.dt, float(np.ptp(brief.setpoints))
    if late:
        brief = replace(brief, plant=plant.replace(delay=plant.delay + dt))
    cost = MeanCost(brief, phase, expected_episodes(brief, phase, _BATCHES))
    loops = Loops(brief.plant, brief.points, dt)
    optimum = np.array([kp, ki * dt, kd / dt])
    room = min(np.ptp(plant.u_limits) / 2, (plant.rate_limit or math.inf) * dt)

    def objective(logs: np.ndarray) -> float:
        gains = optimum * np.exp(logs)
        tuning = as_tuning(gains, dt)
        shortfall = 1 / ms_limit - 1 / worst_ms(loops, tuning)
        # An episode's two setpoint steps, a third of the span each, kick u out and back.
        kicks = 4 * abs(gains[2]) * span / 3
        # What a limit cuts off a kick is taken back all the same, and the integral must make it up.
        lost = max(0.0, (abs(gains[0]) + abs(gains[2])) * span / 2 - room)
        extra = brief.effort_weight * kicks + 2 * lost * dt / abs(gains[1])
        return math.log(cost(tuning) + extra) + _MS_PENALTY * max(0.0, shortfall)

    trials = [np.array([-by, -1.5 * by, -by - less]) for by in (0, 0.5, 1, 2) for less in (0, 1, 4)]
    start = min(trials, key=objective)
    options = {"initial_simplex": start - 0.5 * np.eye(4, 3), "xatol": 0.05, "fatol": 0.005}
    found = scipy.optimize.minimize(objective, start, method="Nelder-Mead", options=options)
    return optimum * np.exp(found.x)
