"""A controller whose weights learn inside the kernel."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bppid.kinds.entrant import Entrant, relative_move


@dataclass
class Learner(Entrant):
    """A controller that reports how far its weights, a view of its state, have moved."""

    weights: np.ndarray = field(kw_only=True)

    def __post_init__(self) -> None:
        self._first_weights = self.weights.copy()

    def findings(self, samples: int) -> dict[str, Any]:
        return {"weights_moved": relative_move(self._first_weights, self.weights)}
