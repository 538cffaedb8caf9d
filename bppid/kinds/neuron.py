"""The textbook's single-neuron PID, as a baseline."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from bppid.kernel.incremental import TERMS
from bppid.kernel.neuron import NeuronPid
from bppid.kernel.state import Zeros
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant
from bppid.kinds.incremental import LEEWAY, incremental_law
from bppid.kinds.learner import Learner
from bppid.schema import Amount
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import usual_spans
from bppid.tuning.incremental import as_tuning, starting_gains
from bppid.tuning.settings import PiOnly

# From Liu Jinkun's Advanced PID Control and MATLAB Simulation.
_START, _BOOK_GAIN = 0.1, 0.12
_RATE_SHARES = (1.0, 0.35 / 0.4, 1.0)  # of learning_rate, for the P, I and D weights


class Neuron(Kind):
    """One neuron whose three weights share out the gains, and learn by the supervised Hebb rule.

    The rule is not a gradient, and left alone it drives a gain through zero. So, outside the
    book's example, signals are scaled and each weight stays near its start.
    """

    kind: Literal["neuron"] = "neuron"
    pi: PiOnly = False
    learning_rate: Amount = Field(0.4, ge=0, description="The size of each weight update.")
    textbook: bool = Field(
        False, description="Use raw signals, free weights, and the book's total gain of 0.12."
    )

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        used = np.array([1.0, 1.0, not self.pi])
        rates = self.learning_rate * used * _RATE_SHARES
        if self.textbook:
            gains = _BOOK_GAIN * used / used.sum()
            least, most, u_origin = -math.inf, math.inf, 0.0
        else:
            gains = starting_gains(brief, self.pi, late=False)
            used = np.sign(abs(gains))
            y_scale = usual_spans(brief).setpoint
            rates *= _START * used * brief.working_gain / y_scale**3
            # A gain is one weight over their sum, so each weight has half the leeway.
            least, most = _START / math.sqrt(LEEWAY), _START * math.sqrt(LEEWAY)
            u_origin = brief.plant.u0
        state = NeuronPid(
            width,
            law=incremental_law(brief, gains, width),
            weights=Zeros(TERMS),
            rates=Zeros(TERMS),
            least=np.where(used, least, 0.0),
            most=np.where(used, most, 0.0),
            top=gains * used.sum(),
            u_origin=u_origin,
        )
        state.rates[:] = rates[:, None]
        state.weights[:] = _START * used[:, None]
        return Learner(state, [as_tuning(gains, brief.dt)], weights=state.weights)
