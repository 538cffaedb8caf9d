"""Gains by setpoint, as a table that a PLC's own PID block can follow.

The network's gains at rest would not do for this. It keeps them low, to pass little noise, and
raises them when there is work to do. So each row is the best fixed PID at its operating point.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bppid import progress
from bppid.errors import InputError
from bppid.gains import Tuning
from bppid.learning.blueprint import USUAL_POWERS, Blueprint, allowances
from bppid.learning.controller import Controller
from bppid.learning.estimator import latest_points
from bppid.model.plant import Plant
from bppid.model.steady import OperatingPoint
from bppid.tuning.brief import Brief, make_brief
from bppid.tuning.frequency import Loops
from bppid.tuning.optimal import Search, expected_cost, optimal_pid

_GAINS, _MOST_ROWS = ["kp", "ki", "kd"], 5
_HEADROOMS = (1.002, 1.01)  # on the Ms limit: an unstable plant's two peaks need more than usual


def gain_schedule(controller: Controller) -> pd.DataFrame:
    """Return the gains for the plant as it is believed to be, in parallel and standard form."""
    blueprint, table = controller.blueprint, model_schedule(controller.blueprint).copy()
    sizes = table[_GAINS].abs() * allowances(USUAL_POWERS, controller.state.law)[:, 0]
    table[_GAINS] = np.sign(table[_GAINS]) * np.clip(sizes, *np.transpose(blueprint.bounds))
    kp = table.kp.where(table.kp != 0)
    table["ti"], table["td"] = kp / table.ki.where(table.ki != 0), table.kd / kp
    levels = table.setpoint.clip(*blueprint.brief.setpoints)
    table[[f"{gain}_at_rest" for gain in _GAINS]] = [controller.tuning(y)[:3] for y in levels]
    return table


@lru_cache(maxsize=1)
def model_schedule(blueprint: Blueprint) -> pd.DataFrame:
    """Return rows across the operating points. A linear plant has the same PID at both ends."""
    if len(points := latest_points(blueprint)) > 1:
        progress.report("Tuning the gain schedule")
        chosen = np.unique(np.linspace(0, len(points) - 1, _MOST_ROWS).round().astype(int))
        rows = [(points[i].y, *_local_pid(blueprint, points[i])) for i in chosen]
    else:
        rows = [(y, *blueprint.start) for y in np.unique(blueprint.brief.setpoints)]
    return pd.DataFrame(rows, columns=["setpoint", *Tuning._fields])


def _local_pid(blueprint: Blueprint, point: OperatingPoint) -> Tuning:
    brief, plant = blueprint.brief, blueprint.brief.plant
    period = (plant.period or brief.dt) if plant.discrete else None
    settings: dict[str, Any] = plant.settings | {"y0": point.y, "period": period}
    reach = np.ptp(brief.setpoints) / 4
    try:
        local = make_brief(
            Plant(point.linear, u0=point.u, **settings),
            setpoints=(point.y - reach, point.y + reach),
            **{key: getattr(brief, key) for key in ("dt", "loads", "noise", "effort_weight")},
        )
        return _best_pid(local, blueprint)
    except InputError:  # such as at a point where the plant has no gain
        return blueprint.start


def _best_pid(local: Brief, blueprint: Blueprint) -> Tuning:
    """Return the optimum near the starting PID, or else that of a search from nothing.

    The first is several times quicker, and gives rows that are alike enough to interpolate.
    """
    options, start = blueprint.options, blueprint.start
    if not (options.gains or options.overshoot_limit):
        loops = Loops(local.plant, local.points, local.dt)
        cost = expected_cost(local, blueprint.phase)
        for headroom in _HEADROOMS:
            polished = Search(cost, loops, blueprint.ms_limit, headroom).polished(start)
            if polished != start:
                return polished
    return optimal_pid(local, options.pi, blueprint.ms_limit, options.overshoot_limit).tuning
