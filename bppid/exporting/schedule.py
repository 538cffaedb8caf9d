"""The network's gains at rest, as a table that a PLC's own PID block can follow."""

import numpy as np
import pandas as pd

from bppid.learning.controller import Controller

_ROWS = 11


def gain_schedule(controller: Controller) -> pd.DataFrame:
    """Return the gains across the setpoints, both parallel and as Kp (1 + 1 / (Ti s) + Td s)."""
    setpoints = np.unique(np.linspace(*controller.blueprint.brief.setpoints, _ROWS))
    table = pd.DataFrame([controller.tuning(setpoint) for setpoint in setpoints])
    table.insert(0, "setpoint", setpoints)
    standard = pd.DataFrame({"ti": table.kp / table.ki, "td": table.kd / table.kp})
    return table.join(standard.where(np.isfinite(standard) & (table[["kp"]].to_numpy() != 0)))
