"""The gains that a network gives at rest, at each operating point, and their Ms."""

from functools import cached_property
from typing import Any

import numpy as np

from bppid.gains import Tuning
from bppid.kernel.episode import Rest, settle, settle_adjoint
from bppid.kernel.lanes import WIDE
from bppid.kernel.network import BLOCK
from bppid.kernel.pid import Gains
from bppid.learning.blueprint import USUAL_POWERS, Belief, Blueprint, allowances, gradients
from bppid.tuning.frequency import Loops

_MARGIN = 0.1  # the penalty starts this share of (limit - 1) below the limit
_STIFFNESS = 5.0


class AtRest:
    """Follows a vector of parameters as it is updated."""

    def __init__(self, blueprint: Blueprint, parameters: np.ndarray) -> None:
        self._blueprint, self._parameters, self._belief = blueprint, parameters, blueprint.model
        self._law: Any = blueprint.law(parameters, WIDE, BLOCK)
        points = blueprint.brief.points
        levels, u = [point.y for point in points], [point.u for point in points]
        distinct, self._lanes = np.unique(levels, return_inverse=True)
        y = np.resize(distinct[:WIDE], WIDE)
        self._lanes = self._lanes.clip(max=WIDE - 1)
        self._rest = Rest(WIDE, y=y, u=np.interp(y, levels, u))

    def believe(self, belief: Belief) -> None:
        if belief != self._belief:
            self._belief = belief
            vars(self).pop("loops", None)

    @cached_property
    def loops(self) -> Loops:
        brief, (gain, speed, delay) = self._blueprint.brief, self._belief
        plant = brief.plant.replace(delay=delay * brief.dt)
        return Loops(plant, brief.points, brief.dt, gain, speed)

    def _settled(self, rest: Rest) -> np.ndarray:
        self._blueprint.adopt(self._law, self._parameters, self._belief)
        settle(rest, self._law)
        return self._law.gains[0]

    def gains(self) -> Gains:
        return Gains(*self._settled(self._rest)[:, self._lanes])

    def tunings(self) -> list[Tuning]:
        return [Tuning(*row) for row in np.transpose(self.gains()).tolist()]

    def tuning_at(self, y: float, u: float) -> Tuning:
        return Tuning(*self._settled(Rest(WIDE, y=y, u=u))[:, 0].tolist())

    def ms(self) -> float:
        kp, ki, kd, _, tf = self.gains()
        return float(self.loops.ms(kp, ki, kd, tf).max())

    def penalty_gradient(self) -> np.ndarray | float:
        """Return the gradient of a penalty that starts a little below the Ms limit.

        Ms has no slope that leads back from instability, so there it pulls to the starting PID.
        """
        kp, ki, kd, _, tf = self.gains()
        ms, by_logs = self.loops.ms_gradient(kp, ki, kd, tf)
        limit = self._blueprint.ms_limit
        excess = np.log(ms / (limit - _MARGIN * (limit - 1)))
        unstable = np.isinf(self.loops.ms(kp, ki, kd, tf))
        if excess.max() <= 0 and not unstable.any():
            return 0.0
        pulls = by_logs / ms * np.clip(_STIFFNESS * excess, 0, 1)
        if unstable.any():
            start = np.array(self._blueprint.start[:3])[:, None]
            safe = start * allowances(USUAL_POWERS, self._law)[:, :1]
            ratios = np.divide([kp, ki, kd], safe, out=np.ones((3, len(kp))), where=safe != 0)
            pulls[:3, unstable], pulls[3, unstable] = np.log(ratios).clip(-1, 1)[:, unstable], 0.0
        d_logs = np.zeros((4, WIDE))
        np.add.at(d_logs.T, self._lanes, pulls.T)
        law, gains = self._law, Gains(*self._law.gains[0])
        law.d_weights = law.d_base = law.layers.deltas = 0.0
        d_kp, d_ki, d_kd, d_tf = (
            np.divide(d_log, value, out=np.zeros(WIDE), where=value != 0)
            for d_log, value in zip(d_logs, (gains.kp, gains.ki, gains.kd, gains.tf), strict=True)
        )
        self._rest.d_gains = Gains(d_kp, d_ki, d_kd, 0.0, 0.0)
        settle_adjoint(self._rest, law)
        Gains(*law.d_base).tf[:] = d_tf
        return gradients(law).sum(axis=1)
