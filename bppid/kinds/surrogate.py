"""A fixed PID tuned through a network's model of how its gains perform."""

from typing import Literal

from pydantic import Field

from bppid.gains import Tuning
from bppid.kinds.base import FixedKind
from bppid.tuning.brief import Brief
from bppid.tuning.settings import MsLimit, PiOnly
from bppid.tuning.surrogate import USUAL_TESTS, surrogate_pid


class Surrogate(FixedKind):
    """The best of a limited number of tunings, each proposed by a network fitted to the others."""

    kind: Literal["surrogate"] = "surrogate"
    pi: PiOnly = False
    ms_limit: MsLimit = None
    tests: int = Field(
        USUAL_TESTS, ge=20, le=5000, description="The number of tunings to test on the model."
    )

    def tune(self, brief: Brief) -> Tuning:
        return surrogate_pid(brief, self.pi, self.ms_limit, self.tests)
