"""Online learning: between samples, backpropagate imagined episodes through the twin.

It is pretraining continued, with the twin's belief in the model's place. Half the episodes
still range over other plants, so that what was learned about them is not lost.
"""

import numpy as np
from knobs import knob

from bppid.learning.blueprint import Belief, Blueprint, Parameters
from bppid.learning.curriculum import Lessons, draw_lessons
from bppid.learning.trainer import Trainer
from bppid.tuning.episodes import steady_starts

_DRAWN_AT_ONCE = 16


class Rehearsal:
    """Updates the parameters in place. The nth update depends only on them, n and the belief."""

    def __init__(
        self, blueprint: Blueprint, parameters: np.ndarray, first_rate: float, last_rate: float
    ) -> None:
        self.trainer, self._starts = Trainer(blueprint, parameters), steady_starts(blueprint.brief)
        self._first_rate, self._last_rate = first_rate, last_rate
        self._learned = np.ones_like(parameters)
        held = Parameters.of(self._learned)
        held.b[:] = held.log_tf[:] = 0.0  # so that the law's only varying terms are the gains
        self._drawn_for: tuple[Belief, int] | None = None
        self._lessons: Lessons
        self.count = 0

    def rehearse(self, belief: Belief) -> None:
        blueprint, (draw, batch) = self.trainer.blueprint, divmod(self.count, _DRAWN_AT_ONCE)
        if self._drawn_for != (belief, draw):
            if self._drawn_for is None or self._drawn_for[0] != belief:
                self.trainer.at_rest.believe(belief)
            random = np.random.default_rng([blueprint.brief.seed, 4, draw])
            self._lessons = draw_lessons(blueprint, self._starts, belief, _DRAWN_AT_ONCE, random)
            self._drawn_for = belief, draw
        self.count += 1
        rate = self._last_rate + self._first_rate / (1 + (self.count / knob("halflife", 60)) ** 2)
        self.trainer.learn(self._lessons, batch, rate * min(1, self.count / 5) * self._learned)
