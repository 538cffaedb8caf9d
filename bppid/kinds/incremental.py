"""What `neuron` and `rbf` share: the textbook's incremental law, with gains that learn."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bppid.kernel.incremental import TERMS, Incremental
from bppid.kernel.state import Zeros
from bppid.kinds.entrant import Entrant, relative_move
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief

LEEWAY = 1.5  # the factor by which learning may move a gain from its start


@dataclass
class Learner(Entrant):
    """A controller that reports how far its weights, a view of its state, have moved."""

    weights: np.ndarray = field(kw_only=True)

    def __post_init__(self) -> None:
        self._first_weights = self.weights.copy()

    def findings(self, samples: int) -> dict[str, Any]:
        return {"weights_moved": relative_move(self._first_weights, self.weights)}


def incremental_law(brief: Brief, gains: np.ndarray, width: int) -> Incremental:
    """Return the law at rest, with these per-sample gains."""
    limits = actuator(brief.plant, brief.dt, width)
    law = Incremental(width, actuator=limits, gains=Zeros(TERMS), x=Zeros(TERMS), u=brief.plant.u0)
    law.gains[:] = gains[:, None]
    return law
