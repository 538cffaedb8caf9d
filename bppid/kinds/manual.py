"""The open loop: u follows the scenario, with no feedback."""

from typing import Literal

import numpy as np
from pydantic import Field

from bppid.kernel.fixed import OpenLoop
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant
from bppid.schema import Amount
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief


class Manual(Kind):
    """No feedback: the input is a constant, or follows the scenario's `u` events from u0."""

    kind: Literal["manual"] = "manual"
    u: Amount | None = Field(None, description="A constant input, in place of the `u` events.")

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        inputs = manual_u if self.u is None else np.array([self.u])
        limits = actuator(brief.plant, brief.dt, width)
        return Entrant(OpenLoop(width, actuator=limits, inputs=inputs, u=brief.plant.u0), [])
