"""The fixed PIDs that know more than `optimal` does: hedged, and the oracle."""

import numpy as np
from scipy.stats import qmc

from bppid.benchmark.protocol import Change
from bppid.gains import Tuning
from bppid.kernel.lanes import WIDE
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import expected_plan, packed, steady_starts
from bppid.tuning.frequency import Loops
from bppid.tuning.mean_cost import MeanCost
from bppid.tuning.optimal import Optimum, Search
from bppid.tuning.trials import feasible_trials

_HEDGED_BATCHES, _ORACLE_BATCHES, _ORACLE_TRIALS = 32, 8, 30


def changed_cost(brief: Brief, phase: int, change: Change, batches: int) -> MeanCost:
    """Return the cost of the brief's episodes with this change, which may differ by episode."""
    starts, random = steady_starts(brief), np.random.default_rng([brief.seed, 1])
    plan = expected_plan(brief, starts, phase, batches, random)
    setting = plan.setting._replace(
        gain=change.gain, speed=change.speed, delay=change.delay * plan.setting.delay
    )
    return MeanCost(brief, phase, packed(plan._replace(setting=setting), brief, starts))


def hedged_search(brief: Brief, optimum: Optimum) -> Search:
    """Return the search for least mean cost over the range of changes, with Ms on the model."""
    shares = qmc.Sobol(3, rng=0).random(_HEDGED_BATCHES * WIDE).T.reshape(3, -1, WIDE)
    cost = changed_cost(brief, optimum.phase, Change.at(brief, 2 * shares - 1), _HEDGED_BATCHES)
    return Search(cost, Loops(brief.plant, brief.points, brief.dt), optimum.ms_limit)


def hedged_pid(brief: Brief, optimum: Optimum) -> Tuning:
    search, (kp, ki, kd, b, tf) = hedged_search(brief, optimum), optimum.tuning
    trials = [Tuning(kp / by, ki / by / k, kd / by, b, tf) for by in (1, 2, 3, 4) for k in (1, 2)]
    return search.best_near([min(trials, key=search.score)])


def oracle_search(brief: Brief, phase: int, change: Change) -> tuple[Search, list[Tuning]]:
    """Return the search for the changed plant's own optimum, and tunings to start it from."""
    loops = Loops(brief.plant, brief.points, brief.dt, *change)
    trials, ms_limit = feasible_trials(loops, brief, pi=False, ms_limit=None)
    return Search(changed_cost(brief, phase, change, _ORACLE_BATCHES), loops, ms_limit), trials


def oracle_pid(brief: Brief, optimum: Optimum, change: Change) -> Tuning:
    search, trials = oracle_search(brief, optimum.phase, change)
    kp, ki, kd, b, tf = optimum.tuning
    scaled = [Tuning(kp / by, ki / by, kd / by, b, tf) for by in change.gain * np.array([1, 1.5])]
    starts = filter(search.allows, [*scaled, *trials[:_ORACLE_TRIALS]])
    return search.best_near([min(starts, key=lambda start: search.cost(start, batches=2))])
