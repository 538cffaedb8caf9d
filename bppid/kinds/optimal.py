"""The best fixed PID for the model."""

from typing import Literal

import numpy as np

from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.tuning.brief import Brief
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.settings import MsLimit, OvershootLimit, PiOnly


class Optimal(Kind):
    """Fixed gains, setpoint weight and filter that minimise the cost on the model."""

    kind: Literal["optimal"] = "optimal"
    pi: PiOnly = False
    ms_limit: MsLimit = None
    overshoot_limit: OvershootLimit = None

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        optimum = optimal_pid(brief, self.pi, self.ms_limit, self.overshoot_limit)
        return fixed_pid(brief, optimum.tuning, width)
