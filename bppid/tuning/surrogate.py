"""Surrogate tuning of a fixed PID, in the ten steps of the course notes.

    1       Test gains over the setpoints and loads that are expected, for their cost and Ms.
    2 to 7  Fit a network from gains to those figures.
    8       Minimise its prediction over its inputs, near the best gains so far.
    9, 10   Test the answer, add it to the samples, and go round again.

Unlike `optimal`, it takes no gradient of the simulation.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bppid import progress
from bppid.gains import Tuning
from bppid.tuning.brief import Brief
from bppid.tuning.frequency import Loops
from bppid.tuning.mean_cost import MeanCost
from bppid.tuning.optimal import LONGEST_PHASE, MOST_B, expected_cost, first_phase
from bppid.tuning.surrogate_model import Surrogate, Trials
from bppid.tuning.trials import feasible_trials, worst_ms

USUAL_TESTS = 120
_FIRST_SHARE = 0.15  # of the tests, spent on step 1
_WIDEST, _NARROWEST = 0.7, 0.04  # how far from the best a proposal may be
_MARGIN = 0.05
_B_UNIT, _TF_UNIT = 0.6, 2.0  # the changes of b and of log(tf) that count as 1
_KP, _KI, _KD, _B, _TF = range(5)


class Found(NamedTuple):
    """The best tuning tested, and how many were."""

    tuning: Tuning
    tests: int


@lru_cache(maxsize=8)
def surrogate_pid(brief: Brief, pi: bool, ms_limit: float | None, tests: int) -> Found:
    """Return the best PID found in this many tests, or in more if the phases prove too short."""
    loops, random = Loops(brief.plant, brief.points, brief.dt), np.random.default_rng(brief.seed)
    feasible, ms_limit = feasible_trials(loops, brief, pi, ms_limit)
    starts, phase, spent = feasible[: round(_FIRST_SHARE * tests)], first_phase(brief), 0
    while True:
        cost = expected_cost(brief, phase)
        tuning = _Bench(cost, loops, ms_limit, starts).refined(tests, random)
        spent += tests
        if phase >= LONGEST_PHASE or cost.settles(tuning):
            return Found(tuning, spent)
        phase, starts = 2 * phase, [tuning, *starts[:-1]]


class _Bench:
    """Tests tunings on the model, and keeps the results as points and figures."""

    def __init__(self, cost: MeanCost, loops: Loops, ms_limit: float, starts: list[Tuning]) -> None:
        self._cost, self._loops, self._ms_limit = cost, loops, ms_limit
        figures = [self._test(tuning) for tuning in starts]
        self._base, self._done = starts[int(np.argmin(figures, axis=0)[0])], len(starts)
        self._free = [_KP, _KI, _KD, _B, _TF] if self._base.kd else [_KP, _KI, _B]
        alike = [i for i, tuning in enumerate(starts) if tuning.kp * self._base.kp > 0]
        self._points = [self._point(starts[i]) for i in alike]
        self._figures = [figures[i] for i in alike]

    def refined(self, tests: int, random: np.random.Generator) -> Tuning:
        """Return the best tuning after this many tests in all."""
        reach, is_b = _WIDEST / 2, np.equal(self._free, _B)
        least, most = np.where(is_b, 0.0, -math.inf), np.where(is_b, MOST_B / _B_UNIT, math.inf)
        while self._done < tests:
            progress.report("Tuning by surrogate", self._done / tests)
            with progress.watched_by(_unwatched):
                model = Surrogate(self._trials(), seed=int(random.integers(2**31)))
            low, high = np.clip([model.centre - reach, model.centre + reach], least, most)
            improved = self._try(model.minimum(low, high, random, _MARGIN))
            reach = float(np.clip(reach * (1.5 if improved else 0.8), _NARROWEST, _WIDEST))
            if not improved and self._done < tests:  # The network is wrong here: show it more.
                self._try(random.uniform(low, high))
        return self._tuning(self._points[self._trials().best()])

    def _trials(self) -> Trials:
        return Trials(np.array(self._points), np.array(self._figures))

    def _try(self, point: np.ndarray) -> bool:
        """Test a point, and return whether it is the best yet."""
        self._points.append(point)
        self._figures.append(self._test(self._tuning(point)))
        self._done += 1
        return self._trials().best() == len(self._points) - 1

    def _test(self, tuning: Tuning) -> tuple[float, float]:
        shortfall = 1 / self._ms_limit - 1 / worst_ms(self._loops, tuning)
        return math.log(max(self._cost(tuning), 1e-300)), shortfall

    def _point(self, tuning: Tuning) -> np.ndarray:
        point = np.log(
            [a / b if b else 1.0 for a, b in zip(tuning, self._base, strict=True)] + np.eye(5)[_B]
        )
        point[_B], point[_TF] = tuning.b / _B_UNIT, point[_TF] / _TF_UNIT
        return point[self._free]

    def _tuning(self, point: np.ndarray) -> Tuning:
        full = np.zeros(5)
        full[self._free] = point
        full[_TF] *= _TF_UNIT
        return Tuning(*(self._base * np.exp(full)).tolist())._replace(b=float(full[_B] * _B_UNIT))


def _unwatched(task: str, fraction: float | None) -> None:
    pass
