"""The last resort: if the loop keeps oscillating, set the network aside for safe gains.

The first step of a retreat is the starting PID, and each further one halves its gains. A plant
that needs feedback to be stable gets the first step only.
"""

import numpy as np

from bppid.kernel.neural import NeuralPid
from bppid.kernel.pid import Gains
from bppid.kernel.watch import Watch
from bppid.learning.blueprint import USUAL_POWERS, Blueprint, allowances
from bppid.tuning.brief import factors_of
from bppid.tuning.episodes import usual_spans

_CALM_PHASES = 3  # without oscillation, before each step back
_MOST_STEPS = 5
_LONGEST_SWING = 0.8  # in phases
_VIOLENT = 1.5  # in ranges of the load


def watch_for(blueprint: Blueprint, width: int) -> Watch:
    brief = blueprint.brief
    factors = [factors_of(point.linear, brief.plant, brief.dt) for point in brief.points]
    may_halve = all(each.integrators < 2 and not each.lasting.size for each in factors)
    quick = 6 * blueprint.horizon + 2
    return Watch(
        width,
        threshold=max(8 * brief.noise, 0.03 * usual_spans(brief).setpoint),
        shortest=0.5 * blueprint.horizon,
        quick=quick,
        longest=max(quick, _LONGEST_SWING * blueprint.phase),
        violent=min(_VIOLENT * usual_spans(brief).load, np.ptp(brief.plant.u_limits) / 4),
        most_steps=_MOST_STEPS if may_halve else 1,
        calm_samples=_CALM_PHASES * blueprint.phase,
        patience=1,
    )


def paused_interval(blueprint: Blueprint) -> int:
    """Return the samples between reviews of the watch, when there is no twin to review."""
    return blueprint.phase // 2


def impose_retreat(blueprint: Blueprint, retreat: np.ndarray, law: NeuralPid) -> None:
    """Pin the law's gains at the safe ones in the lanes that have retreated, and free the rest."""
    law.least, law.most = least, most = np.transpose(blueprint.bounds)[..., None]
    if retreat.any():
        start = np.array(blueprint.start)[:, None]
        # Of the twin's belief, only what would lower the gains is trusted.
        factors = allowances(USUAL_POWERS, law).clip(max=1) / 2 ** (retreat - 1)
        safe = np.clip(np.abs(start[:3]) * factors, least, most)
        law.least, law.most = np.where(retreat, safe, [least, most])
        law.base = Gains(*np.where(retreat, start, law.base))
