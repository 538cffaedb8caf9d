"""A controller that is ready to run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bppid.gains import Tuning
from bppid.kernel.fixed import FixedPid, OpenLoop
from bppid.kernel.pid import Pid
from bppid.kernel.state import State
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief

Advance = Callable[[int, int], bool]


@dataclass
class Entrant:
    """The kernel's state for one controller, with what results should say about it.

    Attributes
    ----------
    tunings : list of Tuning
        The PID at rest: one for all operating points, or one for each. Empty for an open loop.
    """

    state: State
    tunings: list[Tuning]
    notes: tuple[str, ...] = ()

    @property
    def closed(self) -> bool:
        """Whether the controller uses feedback."""
        return not isinstance(self.state, OpenLoop)

    def run(self, advance: Advance, start: int, stop: int) -> bool:
        """Take the loop through these samples. Return False if it has diverged."""
        return advance(start, stop)

    def findings(self, samples: int) -> dict[str, Any]:
        """Return, after a run, the fields of its Outcome that only some kinds have."""
        return {}


def fixed_pid(brief: Brief, tuning: Tuning, width: int) -> Entrant:
    limits = actuator(brief.plant, brief.dt, width)
    pid = Pid(r=0.0, y=0.0, slope=0.0, u=brief.plant.u0, pending=0.0)
    return Entrant(FixedPid(width, actuator=limits, gains=tuning, pid=pid), [tuning])


def relative_move(before: Any, after: Any) -> float:
    """Return how far weights have moved, as a share of their size."""
    return float(np.linalg.norm(after - before) / np.linalg.norm(before))
