"""The fixed PIDs that know more than `optimal` does: hedged, and the oracle."""

import numpy as np
from scipy.stats import qmc

from bppid.benchmark.protocol import Change
from bppid.gains import Tuning
from bppid.kernel.lanes import WIDE
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import expected_plan, packed, steady_starts
from bppid.tuning.mean_cost import MeanCost
from bppid.tuning.optimal import Optimum, Search

_BATCHES = 32


def hedged_pid(brief: Brief, optimum: Optimum) -> Tuning:
    """Return the PID of least mean cost over the range of changes, with the model's Ms limit."""
    starts, random = steady_starts(brief), np.random.default_rng([brief.seed, 5])
    plan = expected_plan(brief, starts, optimum.phase, _BATCHES, random)
    shares = qmc.Sobol(3, rng=random).random(_BATCHES * WIDE).T.reshape(3, _BATCHES, WIDE)
    gain, speed, delay = Change.at(brief, 2 * shares - 1)
    setting = plan.setting._replace(gain=gain, speed=speed, delay=delay * plan.setting.delay)
    cost = MeanCost(brief, optimum.phase, packed(plan._replace(setting=setting), brief, starts))
    kp, ki, kd, b, tf = optimum.tuning
    search = Search(cost, brief, optimum.ms_limit)
    trials = [
        Tuning(kp / by, ki / by / slower, kd / by, b, tf) for by in (1, 2, 3, 4) for slower in (1, 2)
    ]
    return search.best_near(sorted(filter(search.allows, trials), key=cost)[:1])
