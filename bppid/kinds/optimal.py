"""The best fixed PID for the model."""

from typing import Literal

from bppid.kinds.base import Kind, MsLimit, PiOnly


class Optimal(Kind):
    """Fixed gains, setpoint weight and filter that minimise the cost on the model."""

    kind: Literal["optimal"] = "optimal"
    pi: PiOnly = False
    ms_limit: MsLimit = None
