"""One step of learning: backpropagate a batch of episodes, keep Ms in bounds, and update."""


from functools import cached_property

import numpy as np
from knobs import knob

from bppid.gains import Tuning
from bppid.kernel.episode import Rest, settle, settle_adjoint
from bppid.kernel.lanes import WIDE
from bppid.kernel.network import BLOCK
from bppid.kernel.pid import Gains
from bppid.learning.blueprint import USUAL_POWERS, Belief, Blueprint, Parameters, changes, gradients
from bppid.learning.curriculum import Lessons
from bppid.learning.optimiser import Optimiser
from bppid.tuning.episodes import Stage
from bppid.tuning.frequency import Loops
from bppid.tuning.mean_cost import fixed_law
from bppid.tuning.optimal import MOST_B

_MARGIN = 0.6  # the share of the overshoot limit at which a penalty starts
_OUTLIER = knob(
    "outlier", 3.0
)  # an episode's gradient is cut to this many times the batch's median


class AtRest:
    """The gains that a network gives at rest, at each operating point, and their Ms."""

    def __init__(self, blueprint: Blueprint, parameters: np.ndarray) -> None:
        self._blueprint, self._parameters = blueprint, parameters
        self._law = blueprint.law(parameters, WIDE, BLOCK)
        self._points = points = blueprint.brief.points
        self._lanes = np.arange(len(points)) % WIDE
        levels = np.resize([(point.y, point.u) for point in points], (WIDE, 2))
        self._rest = Rest(WIDE, y=levels[:, 0], u=levels[:, 1])
        self._belief = blueprint.model

    def believe(self, belief: Belief) -> None:
        if belief != self._belief:
            self._belief = belief
            vars(self).pop("loops", None)

    @cached_property
    def loops(self) -> Loops:
        belief = self._belief
        brief, model_delay = self._blueprint.brief, self._blueprint.model.delay
        plant = (
            brief.plant
            if belief.delay == model_delay
            else brief.plant.replace(delay=belief.delay * brief.dt)
        )
        return Loops(plant, self._points, brief.dt, belief.gain, belief.speed)

    def gains(self) -> Gains:
        self._blueprint.adopt(self._law, self._parameters, self._belief)
        settle(self._rest, self._law)
        return Gains(*self._law.gains[0][:, self._lanes])

    def tunings(self) -> list[Tuning]:
        return [Tuning(*row) for row in np.transpose(self.gains()).tolist()]

    def tuning_at(self, y: float, u: float) -> Tuning:
        self._blueprint.adopt(self._law, self._parameters, self._belief)
        settle(Rest(WIDE, y=y, u=u), self._law)
        return Tuning(*self._law.gains[0, :, 0].tolist())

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
        self.stage.episode.overshoot = _MARGIN * (blueprint.options.overshoot_limit or 0.0) / 100
        self.law = blueprint.law(parameters, WIDE, self.stage.samples)
        self.at_rest = AtRest(blueprint, parameters)
        self.optimiser = Optimiser(len(parameters), blueprint.sizes)
        self._fixed = fixed_law(blueprint.brief, self.stage.samples)

    def costs(self, lessons: Lessons, batch: int) -> np.ndarray:
        self.blueprint.adopt(self.law, self.parameters, Belief(*lessons.beliefs[batch]))
        return self.stage.play(self.law, lessons.episodes, batch)

    def learn(self, lessons: Lessons, batch: int, rate: float | np.ndarray) -> None:
        """Take one Adam step on a batch. `rate` may differ by parameter."""
        self.blueprint.adopt(self.law, self.parameters, Belief(*lessons.beliefs[batch]))
        start = np.array(self.blueprint.start)[:, None]
        self._fixed.base = start
        self._fixed.base[:3] *= np.exp(USUAL_POWERS @ changes(self.law))
        usual = self.stage.play(self._fixed, lessons.episodes, batch)
        costs = self.stage.play(self.law, lessons.episodes, batch)
        self.stage.backpropagate(self.law)
        with np.errstate(all="ignore"):
            by_episode = gradients(self.law)
            sizes = np.sqrt(np.einsum("pl,pl->l", by_episode, by_episode)) / costs
            sound = np.isfinite(sizes) & (sizes > 0)
            if not sound.any():
                return
            worry = np.clip(np.nan_to_num(costs / usual / 0.8) ** knob('risk', 2.0), knob('wlow', 0.4), 4)[sound]
            if not sound.all():
                by_episode, sizes, costs = by_episode[:, sound], sizes[sound], costs[sound]
            cut = np.minimum(1, _OUTLIER * np.sort(sizes)[len(sizes) // 2] / sizes)
        gradient = by_episode @ (cut * worry / costs / WIDE) + self.at_rest.penalty_gradient()
        self.parameters -= rate * self.optimiser.direction(gradient)
        b = Parameters.of(self.parameters).b
        b[0] = min(max(b[0], 0.0), MOST_B)
