"""One step of learning: backpropagate a batch of episodes, keep Ms in bounds, and update."""


import numpy as np
from knobs import knob

from bppid.gains import Tuning
from bppid.kernel.episode import Rest, settle, settle_adjoint
from bppid.kernel.lanes import WIDE
from bppid.kernel.network import BLOCK
from bppid.kernel.pid import Gains
from bppid.learning.blueprint import Belief, Blueprint, Parameters, gradients
from bppid.learning.curriculum import Lessons
from bppid.tuning.episodes import Stage
from bppid.tuning.frequency import Loops
from bppid.tuning.optimal import MOST_B

_OUTLIER = knob(
    "outlier", 3.0
)  # an episode's gradient is cut to this many times the batch's median


class Adam:
    """Kingma and Ba's optimiser: steps along the gradient's mean, over its root mean square."""

    MEAN_DECAY, SQUARE_DECAY = knob("b1", 0.9), knob("b2", 0.99)

    def __init__(self, size: int) -> None:
        self.steps, self.mean, self.square = 0, np.zeros(size), np.zeros(size)

    def direction(self, gradient: np.ndarray) -> np.ndarray:
        self.steps += 1
        self.mean += (1 - self.MEAN_DECAY) * (gradient - self.mean)
        self.square += (1 - self.SQUARE_DECAY) * (gradient * gradient - self.square)
        spread = np.sqrt(self.square / (1 - self.SQUARE_DECAY**self.steps))
        return self.mean / (1 - self.MEAN_DECAY**self.steps) / (spread + 1e-6)


class AtRest:
    """The gains that a network gives at rest, at each operating point, and their Ms."""

    def __init__(self, blueprint: Blueprint, parameters: np.ndarray) -> None:
        self._blueprint, self._parameters = blueprint, parameters
        self._law = blueprint.law(parameters, WIDE, BLOCK)
        self._points = points = blueprint.brief.points
        self._lanes = np.arange(len(points)) % WIDE
        levels = np.resize([(point.y, point.u) for point in points], (WIDE, 2))
        self._rest = Rest(WIDE, y=levels[:, 0], u=levels[:, 1])
        self.believe(blueprint.model)

    def believe(self, belief: Belief) -> None:
        brief, model_delay = self._blueprint.brief, self._blueprint.model.delay
        plant = (
            brief.plant
            if belief.delay == model_delay
            else brief.plant.replace(delay=belief.delay * brief.dt)
        )
        self._belief = belief
        self.loops = Loops(plant, self._points, brief.dt, belief.gain, belief.speed)

    def gains(self) -> Gains:
        self._blueprint.adopt(self._law, self._parameters, self._belief)
        settle(self._rest, self._law)
        return Gains(*self._law.gains[0][:, self._lanes])

    def tunings(self) -> list[Tuning]:
        return [Tuning(*row) for row in np.transpose(self.gains()).tolist()]

    def ms(self) -> float:
        kp, ki, kd, _, tf = self.gains()
        return float(self.loops.ms(kp, ki, kd, tf).max())

    def penalty_gradient(self) -> np.ndarray | float:
        """Return the gradient of a penalty that starts a little below the Ms limit."""
        kp, ki, kd, _, tf = self.gains()
        ms, by_logs = self.loops.ms_gradient(kp, ki, kd, tf)
        limit = self._blueprint.ms_limit
        excess = np.log(ms / (limit - knob("msgap", 0.1) * (limit - 1)))
        if excess.max() <= 0:
            return 0.0
        d_logs = np.zeros((4, WIDE))
        np.add.at(
            d_logs.T, self._lanes, (by_logs / ms * np.clip(knob("mspen", 5.0) * excess, 0, 1)).T
        )
        law, gains = self._law, Gains(*self._law.gains[0])
        law.d_weights = law.d_base = law.layers.deltas = 0.0
        d_kp, d_ki, d_kd, d_tf = (
            np.divide(d_log, value, out=np.zeros(WIDE), where=value != 0)
            for d_log, value in zip(d_logs, (gains.kp, gains.ki, gains.kd, gains.tf), strict=True)
        )
        self._rest.d_gains = Gains(d_kp, d_ki, d_kd, 0.0, 0.0)
        settle_adjoint(self._rest, law)
        Gains(*law.d_base).tf[:] = d_tf
        return gradients(law).sum(axis=1)


class Trainer:
    """Updates a vector of parameters in place, to lower the mean logarithm of episodes' costs."""

    def __init__(self, blueprint: Blueprint, parameters: np.ndarray) -> None:
        self.blueprint, self.parameters = blueprint, parameters
        self.stage = Stage(blueprint.brief, blueprint.phase, blueprint.longest_delay)
        self.law = blueprint.law(parameters, WIDE, self.stage.samples)
        self.at_rest = AtRest(blueprint, parameters)
        self.adam = Adam(len(parameters))

    def costs(self, lessons: Lessons, batch: int) -> np.ndarray:
        self.blueprint.adopt(self.law, self.parameters, Belief(*lessons.beliefs[batch]))
        return self.stage.play(self.law, lessons.episodes, batch)

    def learn(self, lessons: Lessons, batch: int, rate: float | np.ndarray) -> None:
        """Take one Adam step on a batch. `rate` may differ by parameter."""
        costs = self.costs(lessons, batch)
        self.stage.backpropagate(self.law)
        with np.errstate(all="ignore"):
            by_episode = gradients(self.law)
            sizes = np.sqrt(np.einsum("pl,pl->l", by_episode, by_episode)) / costs
            sound = np.isfinite(sizes) & (sizes > 0)
            if not sound.any():
                return
            if not sound.all():
                by_episode, sizes, costs = by_episode[:, sound], sizes[sound], costs[sound]
            cut = np.minimum(1, _OUTLIER * np.sort(sizes)[len(sizes) // 2] / sizes)
        gradient = by_episode @ (cut / costs / WIDE) + self.at_rest.penalty_gradient()
        self.parameters -= rate * self.adam.direction(gradient)
        b = Parameters.of(self.parameters).b
        b[0] = min(max(b[0], 0.0), MOST_B)
