"""The textbook's RBF-identifier PID, as a baseline."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from bppid.kernel.rbf import CENTRE, INPUTS, WEIGHT, WIDTH, RbfPid
from bppid.kernel.state import Zeros
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant
from bppid.kinds.incremental import LEEWAY, incremental_law
from bppid.kinds.learner import Learner
from bppid.schema import Amount
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import usual_spans
from bppid.tuning.incremental import as_tuning, starting_gains
from bppid.tuning.settings import PiOnly, Units

# From Liu Jinkun's Advanced PID Control and MATLAB Simulation.
_BOOK_GAINS, _BOOK_UNITS = (0.03, 0.01, 0.03), 6
_BOOK_WEIGHT, _BOOK_WIDTH, _BOOK_CENTRE = 10.0, 40.0, 30.0
_SECOND_MOMENTUM = 0.2  # as a share of the first


class Rbf(Kind):
    """Gains that descend along the slope dy/du of a Gaussian network's model of the plant.

    That slope looks one sample ahead, so it means little where there is dead time. Outside the
    book's example, signals are scaled and each gain stays near its start.
    """

    kind: Literal["rbf"] = "rbf"
    pi: PiOnly = False
    learning_rate: Amount = Field(0.2, ge=0, description="The size of each gain update.")
    identifier_rate: Amount = Field(0.25, ge=0, description="The size of each update of the model.")
    momentum: float = Field(
        0.05, ge=0, lt=0.8, description="The share of the model's last update added to the next."
    )
    hidden: Units = Field(_BOOK_UNITS, description="The number of Gaussian units.")
    textbook: bool = Field(
        False, description="Use raw signals, and the book's starting network and gains."
    )

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        start = np.zeros((self.hidden, CENTRE + INPUTS))
        if self.textbook:
            used = np.array([1.0, 1.0, not self.pi])
            gains, sensitivity = used * _BOOK_GAINS, used
            least, most = np.zeros(3), np.full(3, math.inf)
            y_middle, y_scale, u_scale = 0.0, 1.0, 1.0
            start[:, WEIGHT], start[:, WIDTH] = _BOOK_WEIGHT, _BOOK_WIDTH
            start[:, CENTRE:] = _BOOK_CENTRE
        else:
            gains = starting_gains(brief, self.pi, late=True)
            least, most = np.sort([gains / LEEWAY, gains * LEEWAY], axis=0)
            y_middle, y_scale = float(np.mean(brief.setpoints)), usual_spans(brief).setpoint
            u_scale, sensitivity = y_scale / brief.working_gain, (gains / y_scale) ** 2
            random = np.random.default_rng(brief.seed)
            start[:, WIDTH], start[:, CENTRE:] = 1.0, random.uniform(-1, 1, (self.hidden, INPUTS))
        state = RbfPid(
            width,
            law=incremental_law(brief, gains, width),
            rates=Zeros(len(gains)),
            least=least,
            most=most,
            parameters=Zeros(*start.shape),
            z=Zeros(INPUTS),
            h=Zeros(self.hidden),
            distances=Zeros(self.hidden),
            # Every unit adds to the step that the prediction takes, which must not overshoot.
            identifier_rate=self.identifier_rate * min(1, _BOOK_UNITS / self.hidden),
            momentum=self.momentum,
            second_momentum=_SECOND_MOMENTUM * self.momentum,
            y_middle=y_middle,
            y_scale=y_scale,
            u_scale=u_scale,
        )
        state.rates[:] = self.learning_rate * sensitivity[:, None]
        values = state.parameters[:, :, 0]
        values[:] = start[..., None]
        state.z[1:] = (brief.plant.y0 - y_middle) / y_scale
        return Learner(state, [as_tuning(gains, brief.dt)], weights=values)
