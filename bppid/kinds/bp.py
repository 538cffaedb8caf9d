"""PID whose gains come from a network trained by backpropagation through the plant."""

from typing import Any, Literal

import numpy as np

from bppid.kinds.base import Kind
from bppid.kinds.entrant import Advance, Entrant, relative_move
from bppid.learning.blueprint import Belief
from bppid.learning.controller import Controller
from bppid.learning.options import Options
from bppid.learning.training import trained_controller
from bppid.tuning.brief import Brief


class Bp(Kind, Options):
    """A network that scales the best fixed PID's gains at every sample, and goes on learning."""

    kind: Literal["bp"] = "bp"

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        return BpEntrant(trained_controller(brief, self))


class BpEntrant(Entrant):
    """Runs a controller from its trained state, pausing the loop whenever it is due to learn."""

    def __init__(self, controller: Controller) -> None:
        controller.reset()
        super().__init__(controller.state, controller.gains_at_rest())
        self.controller = controller
        self._first_weights = controller.weights
        self._beliefs = {0: controller.belief}

    def run(self, advance: Advance, start: int, stop: int) -> bool:
        controller, belief = self.controller, self.controller.belief
        while start < stop:
            if not controller.samples_until_review:
                controller.review()
            if controller.belief is not belief:
                belief = self._beliefs[start] = controller.belief
            samples = min(stop - start, controller.samples_until_review)
            if not advance(start, start + samples):
                return False
            start += samples
            controller.samples_until_review -= samples
        return True

    def findings(self, samples: int) -> dict[str, Any]:
        controller = self.controller
        moved = relative_move(self._first_weights, controller.weights)
        lengths = np.diff([*self._beliefs, samples])
        believed = Belief(*np.repeat(list(self._beliefs.values()), lengths, axis=0).T)
        controller.reset()
        model_delay = controller.belief.delay
        delay = believed.delay / model_delay if model_delay else np.ones(samples)
        twin = {"gain": believed.gain, "speed": believed.speed, "delay": delay}
        return {"weights_moved": moved, "twin": twin, "controller": controller}
