"""One step of learning: backpropagate a batch of episodes, keep Ms in bounds, and update."""

from typing import Any

import numpy as np

from bppid.kernel.lanes import WIDE
from bppid.learning.at_rest import AtRest
from bppid.learning.blueprint import (
    USUAL_POWERS,
    Belief,
    Blueprint,
    Parameters,
    allowances,
    gradients,
)
from bppid.learning.curriculum import Lessons
from bppid.learning.optimiser import Optimiser
from bppid.tuning.episodes import Stage, steady_starts
from bppid.tuning.mean_cost import fixed_law
from bppid.tuning.optimal import MOST_B

_OVERSHOOT_SHARE = 0.6  # of the overshoot limit, at which a penalty starts
_OUTLIER = 3.0  # an episode's gradient is cut to this many times the batch's median
_USUAL_RATIO, _LEAST_WORRY, _MOST_WORRY = 0.8, 0.4, 4.0


class Trainer:
    """Updates a vector of parameters in place, to lower the logarithms of episodes' costs.

    An episode counts for more, the worse the network does there against the fixed PID.
    """

    def __init__(self, blueprint: Blueprint, parameters: np.ndarray) -> None:
        self.blueprint, self.parameters = blueprint, parameters
        self.stage = Stage(blueprint.brief, blueprint.phase, blueprint.longest_delay)
        overshoot_limit = blueprint.options.overshoot_limit or 0.0
        self.stage.episode.overshoot = _OVERSHOOT_SHARE * overshoot_limit / 100
        self.law = blueprint.law(parameters, WIDE, self.stage.samples)
        self.starts = steady_starts(blueprint.brief)
        self.at_rest = AtRest(blueprint, parameters)
        self.optimiser = Optimiser(len(parameters), blueprint.sizes)
        self._fixed: Any = fixed_law(blueprint.brief, self.stage.samples)

    def costs(self, lessons: Lessons, batch: int) -> np.ndarray:
        self.blueprint.adopt(self.law, self.parameters, Belief(*lessons.beliefs[batch]))
        return self.stage.play(self.law, lessons.episodes, batch)

    def learn(self, lessons: Lessons, batch: int, rate: float | np.ndarray) -> None:
        """Take one step on a batch. `rate` may differ by parameter."""
        costs = self.costs(lessons, batch)
        self.stage.backpropagate(self.law)
        with np.errstate(all="ignore"):
            by_episode = gradients(self.law) / costs
            sizes = np.sqrt(np.einsum("pl,pl->l", by_episode, by_episode))
            ratios = np.nan_to_num(costs / self._fixed_costs(lessons, batch) / _USUAL_RATIO)
            worry = np.clip(ratios**2, _LEAST_WORRY, _MOST_WORRY)
        sound = np.isfinite(sizes) & (sizes > 0)
        if not sound.any():
            return
        if not sound.all():
            by_episode, sizes, worry = by_episode[:, sound], sizes[sound], worry[sound]
        cut = np.minimum(1, _OUTLIER * np.sort(sizes)[len(sizes) // 2] / sizes)
        gradient = by_episode @ (cut * worry / WIDE) + self.at_rest.penalty_gradient()
        self.parameters -= rate * self.optimiser.direction(gradient)
        b = Parameters.of(self.parameters).b
        b[0] = min(max(b[0], 0.0), MOST_B)

    def _fixed_costs(self, lessons: Lessons, batch: int) -> np.ndarray:
        """Return the costs under the starting PID, rescaled for the beliefs just adopted."""
        self._fixed.base = self.blueprint.start
        self._fixed.base[:3] *= allowances(USUAL_POWERS, self.law)
        return self.stage.play(self._fixed, lessons.episodes, batch)
