"""The episodes that the network learns from: far more varied than those it is told to expect.

A network trained only on the expected episodes learns to exploit them, and fails when the
noise, the steps or the plant differ a little.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bppid.kernel.episode import Course
from bppid.kernel.lanes import WIDE
from bppid.learning.blueprint import Belief, Blueprint
from bppid.model.dynamics import Linear
from bppid.tuning.brief import Brief, factors_of
from bppid.tuning.episodes import Episodes, Starts, expected_plan, packed, usual_spans

GAIN_CHANGE, PACE_CHANGE = 3.0, 1.5  # the changes trained for: factors either way
# The share of episodes that are varied, that are on a changed plant, and in which the gain is at
# first far from the belief. The last teach the network to calm a loop that has begun to swing.
VARIED, CHANGED, STALE = 0.55, 0.5, 0.25
_SURGING, _SURGE = 0.18, 6.0  # the varied episodes with a surge of load, and its size in ranges
_DOUBT = Belief(gain=1.45, speed=1.15, delay=1.25)  # how wrong a belief may be
_STRICTNESS = 30.0  # the weight on overshoot past a limit, beside that on any other error


class Lessons(NamedTuple):
    """Batches of episodes, and what the controller believes of the plant in each."""

    episodes: Episodes
    beliefs: np.ndarray  # batch, member of Belief, lane


class _Dice:
    """Draws of one number for each episode."""

    def __init__(self, random: np.random.Generator, batches: int) -> None:
        self._random, self._shape = random, (batches, WIDE)

    def between(self, low: float, high: float) -> np.ndarray:
        return self._random.uniform(low, high, self._shape)

    def chance(self, probability: float) -> np.ndarray:
        return self.between(0, 1) < probability

    def factor(self, most: float) -> np.ndarray:
        """Return a log-uniform factor between 1 / most and most."""
        return most ** self.between(-1, 1)


def draw_lessons(
    blueprint: Blueprint, starts: Starts, home: Belief, batches: int, random: np.random.Generator
) -> Lessons:
    """Return episodes on the plant as it is believed to be, `home`, and on changed plants."""
    brief, dice = blueprint.brief, _Dice(random, batches)
    plan = expected_plan(brief, starts, blueprint.phase, batches, random)
    varied = dice.chance(VARIED)
    belief, truth = _plants(blueprint, home, varied, dice)

    spans, way = usual_spans(brief), math.copysign(1, blueprint.start.ki or blueprint.start.kp)
    setpoint = _varied_course(plan.setpoint, spans.setpoint, varied, blueprint, dice)
    load = _varied_course(plan.load, way * spans.load, varied, blueprint, dice)
    surging = varied & dice.chance(_SURGING * _survives_any_load(brief))
    load = _with_surges(load, way * spans.load, surging, blueprint.phase, dice)
    if not isinstance(brief.plant.dynamics, Linear):
        setpoint = _kept_in_range(setpoint, blueprint, spans.setpoint)
    disturbed = varied & dice.chance(0.15)
    disturbance = plan.disturbance._replace(
        first_at=blueprint.phase * dice.between(0, 3).round(1),
        first_size=disturbed * spans.setpoint * dice.factor(3) * dice.between(-0.3, 0.3),
    )
    noise = np.where(
        varied,
        max(brief.noise, 3e-4 * spans.setpoint) * dice.factor(3.5),
        brief.noise,
    )
    spiked = varied & dice.chance(0.1)
    wandering = varied & dice.chance(0.1)
    first_move = 0 if np.ptp(brief.setpoints) else blueprint.phase
    setting = plan.setting._replace(
        **truth._asdict(),
        early_gain=truth.gain * dice.factor(2.0) * 2.1,
        early_until=dice.chance(STALE) * (first_move + blueprint.horizon * dice.between(2, 6)),
        noise=noise,
        strictness=_STRICTNESS * ~varied,
        spike=spiked * spans.setpoint * dice.factor(3) * dice.between(-1.2, 1.2),
        wander=wandering * way * spans.load * dice.factor(3) * 0.5 / math.sqrt(blueprint.phase),
    )
    plan = plan._replace(setting=setting, setpoint=setpoint, load=load, disturbance=disturbance)
    return Lessons(packed(plan, brief, starts), np.stack(belief, axis=1))


@lru_cache(maxsize=8)
def _survives_any_load(brief: Brief) -> bool:
    model = brief.plant.dynamics
    return isinstance(model, Linear) and not factors_of(model, brief.plant, brief.dt).lasting.size


def _plants(
    blueprint: Blueprint, home: Belief, varied: np.ndarray, dice: _Dice
) -> tuple[Belief, Belief]:
    """Return what is believed of each episode's plant, and what is true."""
    continuous = not blueprint.brief.plant.discrete
    changed = dice.chance(CHANGED)
    belief = Belief(
        np.where(changed, dice.factor(1.1 * GAIN_CHANGE), home.gain),
        np.where(changed, dice.factor(1.05 * PACE_CHANGE) ** continuous, home.speed),
        np.where(changed, dice.factor(1.05 * PACE_CHANGE) * blueprint.model.delay, home.delay),
    )
    # A lag that the model lacks looks like extra delay, even where the model has none.
    lag = blueprint.lag * continuous
    belief = belief._replace(
        delay=belief.delay + changed * dice.chance(0.2) * dice.between(0, 0.5) * lag
    )
    doubt = np.where(varied, dice.between(0, 1) ** 0.5, 0.2 * changed)
    delay = belief.delay * dice.factor(_DOUBT.delay) ** doubt
    delay += doubt * lag * dice.between(-0.1, 0.2)
    truth = Belief(
        belief.gain * dice.factor(_DOUBT.gain) ** doubt,
        belief.speed * dice.factor(_DOUBT.speed) ** (doubt * continuous),
        np.clip(delay if continuous else delay.round(), 0, blueprint.longest_delay),
    )
    return belief, truth


def _varied_course(
    course: Course,
    span: float,
    varied: np.ndarray,
    blueprint: Blueprint,
    dice: _Dice,
) -> Course:
    """Return the course, with other sizes, times and shapes in the varied episodes."""
    phase = blueprint.phase
    size = span * dice.factor(3) * dice.chance(0.85)
    first, second = (size * (dice.between(0, 1) - dice.between(0, 1)) for _ in range(2))
    early = varied * dice.chance(0.3) * dice.between(0, phase).round()
    ramped, swinging = varied & dice.chance(0.12), varied & dice.chance(0.2)
    resonant = dice.factor(2) / (4 * blueprint.horizon)
    return course._replace(
        first_size=np.where(varied, first, course.first_size),
        second_size=np.where(varied, second, course.second_size),
        second_at=course.second_at - 2 * early,
        rate=np.where(ramped, 2 / phase * dice.factor(4), 1.0),
        swing=swinging * size * dice.between(-0.4, 0.4),
        frequency=np.where(dice.chance(0.5), dice.factor(4) / phase, resonant),
    )


def _with_surges(load: Course, span: float, surging: np.ndarray, phase: int, dice: _Dice) -> Course:
    """Put in loads that may hold u at its limit for two phases. Half come with a setpoint step."""
    size = _SURGE * span * dice.factor(2) * np.where(dice.chance(0.5), 1, -1)
    start = phase * dice.chance(0.5)
    surge = Course(load.initial, start, size, start + 2 * phase, -size, 1.0, 0.0, 0.0)
    return Course(*(np.where(surging, *parts) for parts in zip(surge, load, strict=True)))


def _kept_in_range(setpoint: Course, blueprint: Blueprint, span: float) -> Course:
    """Keep a nonlinear plant's setpoints near those at which its model is known to hold."""
    brief = blueprint.brief
    ends = brief.plant.setpoints or (brief.setpoints[0] - span / 4, brief.setpoints[1] + span / 4)
    low, high = min(*ends, *brief.setpoints), max(*ends, *brief.setpoints)
    room = np.minimum(setpoint.initial - low, high - setpoint.initial).clip(0)
    swing = np.clip(setpoint.swing, -room, room)
    low, high = low + np.abs(swing), high - np.abs(swing)
    first = np.clip(setpoint.initial + setpoint.first_size, low, high)
    second = np.clip(first + setpoint.second_size, low, high)
    return setpoint._replace(
        first_size=first - setpoint.initial, second_size=second - first, swing=swing
    )
