"""The last resort: if the loop keeps oscillating, set the network aside for safe gains."""

import numpy as np

from bppid.kernel.neural import NeuralPid
from bppid.kernel.pid import Gains
from bppid.kernel.watch import Watch
from bppid.learning.blueprint import USUAL_POWERS, Blueprint, changes
from bppid.tuning.brief import factors_of
from bppid.tuning.episodes import usual_spans

MOST_SWINGS, CALM_SWINGS = 8, 2  # in a row: for a step of the retreat, and that count as calm
RELAPSE, MOST_PATIENCE = 4, 256  # a step back that fails multiplies the wait, up to this factor
_CALM_PHASES = 3  # without oscillation, before each step back
_MOST_STEPS = 5


class Supervisor:
    """The first step of a retreat is the starting PID, and each further one halves its gains.

    A plant that needs feedback to be stable gets the first step only. A step back is on trial
    until the next is due. While learning is paused, reviews come every `interval` samples.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        brief, self._blueprint = blueprint.brief, blueprint
        self.watch = Watch(
            1,
            threshold=max(8 * brief.noise, 0.03 * usual_spans(brief).setpoint),
            shortest=0.5 * blueprint.horizon,
            longest=6 * blueprint.horizon + 2,
        )
        factors = [factors_of(point.linear, brief.plant, brief.dt) for point in brief.points]
        may_halve = all(each.integrators < 2 and not each.lasting.size for each in factors)
        self.most = _MOST_STEPS if may_halve else 1
        self.interval, self.calm_samples = blueprint.phase // 2, _CALM_PHASES * blueprint.phase
        self.retreat, self.calm_at, self.patience, self.on_trial = 0, 0, 1, False

    def review(self, now: int) -> bool:
        """Return whether the retreat has gone a step further, or a step back."""
        before, swings = self.retreat, int(self.watch.swings)
        if swings >= MOST_SWINGS:
            if self.on_trial:
                self.patience, self.on_trial = min(RELAPSE * self.patience, MOST_PATIENCE), False
            self.retreat, self.watch.swings = min(self.retreat + 1, self.most), 0
        elif now >= self.calm_at:
            if self.on_trial:
                self.patience = 1
            self.retreat, self.on_trial = max(self.retreat - 1, 0), self.retreat > 0
        if self.retreat != before or (self.retreat and swings > CALM_SWINGS):
            self.calm_at = now + self.patience * self.calm_samples
        return self.retreat != before

    def impose(self, law: NeuralPid) -> None:
        """Pin the law's gains at the safe ones during a retreat, and free them otherwise."""
        law.least, law.most = least, most = np.transpose(self._blueprint.bounds)
        if self.retreat:
            start = self._blueprint.start
            # Of the twin's belief, only what would lower the gains is trusted.
            factors = np.exp(USUAL_POWERS @ changes(law)[:, 0]).clip(max=1) / 2 ** (
                self.retreat - 1
            )
            law.least = law.most = np.clip(np.abs(start[:3]) * factors, least, most)
            law.base = Gains(*start)
