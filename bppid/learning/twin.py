"""The twin: the plant's gain, speed and delay, as estimated from u and y alone.

The difficulty is telling a load from a change of plant. Every explanation of the recent past is
scored by what it leaves unexplained, with a charge for each load step that it needs::

    score = log(1 + (misfit - noise) / slack) + 0.6 steps

A rival plant replaces the belief if it scores better by a margin. The start of a smooth load can
pass for a slower plant, so a new belief is on trial. If the disturbance then goes on, and the
belief does not keep its margin, the earlier one comes back.
"""

import math

import numpy as np

from bppid.kernel.lanes import WIDE
from bppid.kernel.live import LivePid
from bppid.kernel.observer import QUANTILE_IN_DEVIATIONS, follow
from bppid.kernel.search import DELAY, Fit, judge, seek
from bppid.learning.blueprint import Blueprint
from bppid.learning.estimator import (
    DEVIATIONS,
    MOST_STEPS,
    belief_at,
    latest_points,
    place_of,
    search_on,
)
from bppid.model.steady import OperatingPoint, start_point

_STEP_CHARGE, _MARGIN = 0.6, 1.6
_MOVE_CHARGE = 0.1  # for each squared deviation that a rival lies from the belief
_AWAY_CHARGE = 0.5  # for lying a deviation or more from the model
_SLACK, _SLACK_SHARE = 10, 2e-4  # in backgrounds, and of the innovations' energy
_ALERT = 4.0  # innovations of this many noise variances are worth explaining
_TRIALS, _TRIAL_WINDOWS = 3, 1.3
_BACKGROUND_RISE = 6.0  # the most that its logarithm rises in a window
_RESTLESS = 1.5  # a background this many times its usual level means a new, lasting disturbance
_CALM_WINDOWS = 8
_CAUTION, _HIGHER = 7.0, 0.3  # see _challenge
_GAUSS_NEWTON_STEPS = 4

# Where each lane starts, in deviations from the belief, and the load steps that it may use.
# Lanes 4, 5 and 6 start from the last rival and from the model instead.
_STARTS = np.transpose(
    [
        *[(0, 0, 0, steps) for steps in (0, 0, 1, 2, 1, 1, 0)],
        *[(1.3, 0, 0, 0), (-1.3, 0, 0, 0), (1.3, 0, 1, 1), (1.3, 0, -1, 1), (-1.3, 0, 0, 1)],
        *[(0, -1, 1, 1), (1, 1, 0, 2), (-1.3, 0, 1, 2), (0, 1, -1, 2)],
    ]
)
_OFFSETS, _STEPS = _STARTS[:3] * DEVIATIONS[:, None], _STARTS[3]
_LANES = np.arange(WIDE)


def _score(misfits: list[float], noise: float, slack: float) -> float:
    """Return the best score over the number of load steps."""
    return min(
        math.log1p(max(misfit - noise, 0.0) / slack) + _STEP_CHARGE * steps
        for steps, misfit in enumerate(misfits)
    )


class Twin:
    """Watches a live controller's log. Call `review` every `interval` samples.

    Attributes
    ----------
    here, rival, fallback : ndarray
        Places in the search: the belief, the last challenger, and the last belief not on trial.
    background, calm : float
        What one load step usually leaves unexplained, per bin: now, and over a long time.
    dismissed : float
        A score for which a search has lately been made in vain.
    """

    def __init__(self, blueprint: Blueprint, live: LivePid) -> None:
        self._blueprint, self.search = blueprint, search_on(blueprint, live)
        self.observer, self._window = self.search.observer, self.search.window
        self.interval = max(2, round(blueprint.horizon / 2))
        self._span, self._bins = len(self.observer.innovations), len(self._window.residual)
        self._per_spread = math.sqrt(self._window.stride) / QUANTILE_IN_DEVIATIONS
        self._rise = math.exp(_BACKGROUND_RISE * self.interval / self._span)
        self._follow, self._judge = follow.bound_to(self.observer), judge.bound_to(self.search)
        self._home = place_of(blueprint.model, blueprint)
        self.here, self.rival, self.fallback = np.tile(self._home, (3, 1))
        self.alert_until = self.blind_until = self.next_trial = self.trials_left = 0
        self.background = self.calm = (float(self.observer.spread) * self._per_spread) ** 2
        self.dismissed, self._forgetting = 0.0, self.interval / self._span / _CALM_WINDOWS
        self.resume()
        self._restart(start_point(blueprint.brief.plant))
        self._follow(-self._span, 0)

    def resume(self) -> None:
        """Make the belief and the kernel agree with `here` and the log."""
        at_home = (self.here == self._home).all()
        self.belief = self._blueprint.model if at_home else belief_at(self.here, self._blueprint)
        log, commands = self.observer.inputs, self.observer.plant.commands
        commands[:] = np.resize(log, len(commands))[:, None]
        self._visit(self.here[:, None], steps=0)

    def start_afresh(self, now: int) -> None:
        """Start again from the nearest steady state, after a pause or if the observer ran away."""
        y = self.observer.outputs[(now - 1) % len(self.observer.outputs)]
        self._restart(min(latest_points(self._blueprint), key=lambda point: abs(point.y - y)))
        self.observer.followed, self.blind_until = now, now + 2 * self._span
        self.resume()

    def review(self, now: int) -> bool:
        """Catch up with the log, and return whether the belief has changed."""
        energy = self._follow(int(self.observer.followed), now) * int(self._window.stride)
        variance = (float(self.observer.spread) * self._per_spread) ** 2
        if not energy < 1e30 * variance:
            self.start_afresh(now)
        elif energy > _ALERT * variance:
            self.alert_until = now + self._span // 2
        on_trial = self.trials_left > 0 and now >= self.next_trial
        if on_trial:
            self.trials_left, self.next_trial = self.trials_left - 1, now + self._span // 2
        if now >= self.alert_until or now < self.blind_until:
            self.background, self.dismissed = variance, 0.0
            self.calm += self._forgetting * (variance - self.calm)
            return False

        noise = self._bins * variance
        self._judge(noise + _SLACK * variance)
        misfits = self._window.misfits[:, 0].tolist()
        self.background = max(variance, min(misfits[1] / self._bins, self.background * self._rise))
        rounding = _SLACK_SHARE * self._window.energy.item(0)
        self.calm += self._forgetting * (min(self.background, 3 * self.calm) - self.calm)
        if on_trial:
            return self._try_belief(now, _SLACK * self.background + rounding)
        score = _score(misfits, noise, _SLACK * variance + rounding)
        self.dismissed -= 0.1
        if not score > max(_MARGIN, self.dismissed):
            return False
        self.dismissed = score + 0.3
        return self._challenge(now, misfits, variance, rounding)

    def _challenge(self, now: int, misfits: list[float], variance: float, rounding: float) -> bool:
        starts = self.here[:, None] + _OFFSETS
        # A delay that acts in whole samples has no slope to follow, so its starts vary.
        starts[DELAY] += DEVIATIONS[DELAY] * np.sin(now * _LANES) * (_LANES > 6)
        starts[:, 4:7] = np.transpose([self.rival, self._home, self._home])
        self.search.variance = variance
        self._visit(starts, _STEPS, _GAUSS_NEWTON_STEPS)
        fit, places = Fit(*self.search.best), np.array(self.search.best[:3])
        # An oscillating loop raises the background itself. So against a rival of higher gain,
        # which would calm it, the background is only what that rival too leaves unexplained.
        left = np.clip(_CAUTION * fit.misfit / self._bins, variance, self.background)
        background = np.where(fit.gain > fit.gain[0] + _HIGHER, left, self.background)
        noise = min(1.3 * self._bins * self.background, np.fmin.reduce(fit.misfit), misfits[-1])
        slacks = _SLACK * background + rounding
        moved, away = (DEVIATIONS**-2 @ (places.T - at).T ** 2 for at in (self.here, self._home))
        margins = np.array([_score(misfits, noise, slack) for slack in slacks.tolist()])
        margins -= np.log1p((fit.misfit - noise) / slacks) + _STEP_CHARGE * _STEPS
        margins -= _MOVE_CHARGE * moved + _AWAY_CHARGE * (away.clip(max=1) - min(away[0], 1))
        margins[margins != margins] = margins[0] = -math.inf
        self.rival = places[:, margins.argmax()].copy()
        slack = slacks[margins.argmax()]
        doubt = _score(misfits, noise, slack) - _score(self._misfits_of_ramps(), noise, slack)
        if not margins.max() - max(doubt, 0.0) > _MARGIN:
            return False
        if not self.trials_left and away[margins.argmax()] > away[0]:
            self.fallback, self.trials_left = self.here, _TRIALS
            self.next_trial = now + round(_TRIAL_WINDOWS * self._span)
        return self._adopt(self.rival, now)

    def _misfits_of_ramps(self) -> list[float]:
        """Return the belief's misfits if loads ramp. A ramp can pass for a plant of low gain."""
        self._window.ramps = True
        self._judge(0.0)
        self._window.ramps = False
        return self._window.misfits[:, 0].tolist()

    def _try_belief(self, now: int, slack: float) -> bool:
        if self.background < _RESTLESS * self.calm:
            return False
        self._visit(np.where(_LANES == 1, self.fallback[:, None], self.here[:, None]), MOST_STEPS)
        believed, earlier = self._window.misfits[:, :2].T.tolist()
        noise = min(believed[-1], earlier[-1], self._bins * self.background)
        if _score(believed, noise, slack) + _MARGIN < _score(earlier, noise, slack):
            return False
        self.trials_left = 0
        return self._adopt(self.fallback, now)

    def _adopt(self, place: np.ndarray, now: int) -> bool:
        self.here, self.dismissed = place.copy(), 0.0
        self.resume()
        self._follow(now - self._span, now)
        return True

    def _visit(self, places: np.ndarray, steps: int | np.ndarray, moves: int = 0) -> None:
        """Put the lanes at these places, and let them fit the window with so many load steps."""
        search = self.search
        search.place = np.clip(places, search.lowest[:, None], search.highest[:, None])
        self._window.steps_allowed = steps
        seek(search, moves)
        self._window.steps_allowed = MOST_STEPS * (_LANES == 0)

    def _restart(self, point: OperatingPoint) -> None:
        self.observer.track[:] = np.append(point.x, [0.0, 0.0, self.belief.gain])
