"""PID whose gains come from a network trained by backpropagation through the plant."""

from typing import Any, Literal

import numpy as np

from bppid.kinds.base import Kind
from bppid.kinds.entrant import Advance, Entrant, relative_move
from bppid.learning.blueprint import Belief
from bppid.learning.controller import Controller
from bppid.learning.crew import Crew
from bppid.learning.options import Options
from bppid.learning.training import trained_controller
from bppid.tuning.brief import Brief


class Bp(Kind, Options):
    """A network that scales the best fixed PID's gains at every sample, and goes on learning."""

    kind: Literal["bp"] = "bp"

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        return BpEntrant(trained_controller(brief, self))


class CrewEntrant(Entrant):
    """Runs controllers from their trained state, pausing the loops for each review."""

    def __init__(self, crew: Crew) -> None:
        crew.reset()
        super().__init__(crew.state, [])
        self._crew = crew

    def run(self, advance: Advance, start: int, stop: int) -> bool:
        crew = self._crew
        while start < stop:
            if not crew.samples_until_review and crew.review():
                self._learned(start)
            samples = min(stop - start, crew.samples_until_review)
            if not advance(start, start + samples):
                return False
            start += samples
            crew.samples_until_review -= samples
        return True

    def _learned(self, sample: int) -> None:
        pass


class BpEntrant(CrewEntrant):
    """Runs one controller, and keeps a record of its beliefs."""

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller)
        self.controller, self.tunings = controller, controller.gains_at_rest()
        self._first_weights, self._beliefs = controller.weights, {0: controller.belief}

    def _learned(self, sample: int) -> None:
        if self.controller.belief != next(reversed(self._beliefs.values())):
            self._beliefs[sample] = self.controller.belief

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
