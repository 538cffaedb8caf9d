"""The best fixed PID for the model."""

from typing import Literal

from bppid.gains import Tuning
from bppid.kinds.base import FixedKind
from bppid.tuning.brief import Brief
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.settings import MsLimit, OvershootLimit, PiOnly


class Optimal(FixedKind):
    """Fixed gains, setpoint weight and filter that minimise the cost on the model."""

    kind: Literal["optimal"] = "optimal"
    pi: PiOnly = False
    ms_limit: MsLimit = None
    overshoot_limit: OvershootLimit = None

    def tune(self, brief: Brief) -> Tuning:
        return optimal_pid(brief, self.pi, self.ms_limit, self.overshoot_limit).tuning
