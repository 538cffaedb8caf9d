"""The overshoot that a limit applies to: the worst over noise-free setpoint steps on the model."""

from dataclasses import replace
from typing import Any

import numpy as np

from bppid.gains import Tuning
from bppid.kernel.lanes import WIDE
from bppid.kernel.neural import NeuralPid
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import Stage, expected_plan, packed, steady_starts, usual_spans
from bppid.tuning.mean_cost import fixed_law

_BLOWN_UP = 1e6  # the overshoot of a loop that has none, in %


class StepTest:
    """Steps up from the lowest setpoint and down from the highest, by 20% to 100% of the range."""

    def __init__(self, brief: Brief, phase: int) -> None:
        quiet = replace(brief, noise=0.0, loads=(0.0, 0.0))
        starts, up = steady_starts(brief), np.arange(WIDE) % 2 == 0
        plan = expected_plan(quiet, starts, phase, 1, np.random.default_rng(0))
        start = np.where(up, starts.y.argmin(), starts.y.argmax())[None]
        reach = np.ptp(starts.y) or usual_spans(brief).setpoint / 2
        self._sizes = np.where(up, reach, -reach) * np.repeat(np.linspace(0.2, 1, WIDE // 2), 2)
        still = plan.disturbance
        step = still._replace(initial=starts.y[start], first_size=self._sizes)
        plan = plan._replace(start=start, setpoint=step, load=still)
        self._episodes = packed(plan, brief, starts)
        self._stage = Stage(brief, phase, brief.plant.delay / brief.dt)
        self._fixed: Any = fixed_law(brief, self._stage.samples)

    def of(self, law: NeuralPid) -> float:
        """Return the worst overshoot, in %."""
        self._stage.play(law, self._episodes, 0)
        overshoot = -100 * (self._stage.episode.errors / self._sizes).min()
        return float(overshoot) if overshoot < _BLOWN_UP else _BLOWN_UP

    def of_pid(self, tuning: Tuning) -> float:
        self._fixed.base = tuning
        return self.of(self._fixed)
