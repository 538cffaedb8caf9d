"""A fixed PID tuned through a network's model of how its gains perform."""

from typing import Literal

import numpy as np
from pydantic import Field

from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.tuning.brief import Brief
from bppid.tuning.settings import MsLimit, PiOnly
from bppid.tuning.surrogate import USUAL_TESTS, surrogate_pid


class Surrogate(Kind):
    """The best of a limited number of tunings, each proposed by a network fitted to the others."""

    kind: Literal["surrogate"] = "surrogate"
    pi: PiOnly = False
    ms_limit: MsLimit = None
    tests: int = Field(
        USUAL_TESTS, ge=20, le=5000, description="The number of tunings to test on the model."
    )

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        found = surrogate_pid(brief, self.pi, self.ms_limit, self.tests)
        return fixed_pid(brief, found.tuning, width)
