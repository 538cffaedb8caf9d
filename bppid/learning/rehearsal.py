"""Online learning: between samples, backpropagate imagined episodes through the twin.

It is pretraining continued, with the twin's belief in the model's place. Half the episodes
still range over other plants, so that what was learned about them is not lost. Updates come
quickly when there is something new to learn, and then less often and more gently.
"""

import numpy as np

from bppid.learning.blueprint import Belief, Blueprint, Parameters
from bppid.learning.curriculum import Lessons, draw_lessons
from bppid.learning.trainer import Trainer
from bppid.tuning.episodes import steady_starts

_DRAWN_AT_ONCE = 8
# Urgency is 1 for an untrained network. It sets the learning rate, and the updates per phase.
_AFTER_A_CHANGE, _AFTER_PRETRAINING, _LEAST_URGENCY = 0.1, 0.03, 0.005
_MOST_UPDATES_PER_PHASE = 12
_FADE, _WARM_UP = 0.99, 10


class Rehearsal:
    """Updates the parameters in place, on a schedule that is counted in samples."""

    def __init__(
        self, blueprint: Blueprint, parameters: np.ndarray, rate: float, pretrained: bool
    ) -> None:
        self.trainer, self._starts = Trainer(blueprint, parameters), steady_starts(blueprint.brief)
        self._rates = np.full_like(parameters, rate)
        held = Parameters.of(self._rates)
        held.b[:] = held.log_tf[:] = 0.0  # so that the law's only varying terms are the gains
        self.count, self.urgency = 0, _AFTER_PRETRAINING if pretrained else 1.0
        self.due = self._interval() / 4
        self._drawn_for: tuple[Belief, int] | None = None
        self._lessons: Lessons

    def notice_change(self, now: int) -> None:
        self.urgency = max(self.urgency, _AFTER_A_CHANGE)
        self.due = min(self.due, now + self._interval())

    def rehearse(self, now: int, belief: Belief) -> None:
        """Make one update. It depends on the parameters, the belief and the count alone."""
        trainer, (draw, batch) = self.trainer, divmod(self.count, _DRAWN_AT_ONCE)
        if self._drawn_for != (belief, draw):
            random = np.random.default_rng([trainer.blueprint.brief.seed, 4, draw])
            self._lessons = draw_lessons(
                trainer.blueprint, self._starts, belief, _DRAWN_AT_ONCE, random
            )
            self._drawn_for = belief, draw
        trainer.at_rest.believe(belief)
        self.count += 1
        warmth = min(1, self.count / _WARM_UP)
        trainer.learn(self._lessons, batch, self._rates * (self.urgency * warmth))
        self.due = now + self._interval()
        fade = _FADE if self.urgency > _AFTER_A_CHANGE else _FADE**10
        self.urgency = max(self.urgency * fade, _LEAST_URGENCY)

    def _interval(self) -> float:
        return self.trainer.blueprint.phase / (_MOST_UPDATES_PER_PHASE * self.urgency)
