"""The twin: the plant's gain, speed and delay, as estimated from u and y alone.

The kernel's lookout follows the belief, and calls when it stops fitting. A rival that explains
the recent past better then takes its place. The start of a smooth load can pass for a slower
plant, so a new belief is on trial: if the disturbance goes on, and the belief does not keep its
margin, the earlier one comes back.
"""

from dataclasses import replace

import numpy as np

from bppid.kernel.lookout import Call, Lookout, retrace
from bppid.learning.blueprint import Belief, Blueprint
from bppid.learning.estimator import belief_at, latest_points
from bppid.learning.hearing import Hearing
from bppid.model.steady import OperatingPoint, start_point

_TRIALS, _TRIAL_WINDOWS = 3, 1.3
_SUDDEN = 3.0  # a misfit this many times the background, which rises slowly, is new
_RESTLESS = 1.5  # a background this many times its usual level means a new, lasting disturbance
_NOISY = 3.0  # the usual level is taken to be at least so many times the noise's


class Twin:
    """Answers a lookout's calls, a lane at a time.

    Attributes
    ----------
    here, rival, fallback : ndarray
        Each lane's places in the search: the belief, the last challenger, and the last belief
        not on trial.
    """

    def __init__(self, blueprint: Blueprint, lookout: Lookout) -> None:
        self._blueprint, self.lookout, self.observer = blueprint, lookout, lookout.observer
        self.hearing = Hearing(blueprint, lookout)
        self._short_hearing = Hearing(replace(blueprint, stretch=blueprint.stretch / 2), lookout)
        self.interval, self._span = round(blueprint.stretch / 2), len(self.observer.innovations)
        self.forget()
        self.resume()
        self._restart(slice(None), start_point(blueprint.brief.plant))
        self._retrace(slice(None))

    def by_lane(self) -> Belief:
        """Return the beliefs as one, with an array for each member."""
        plant = self.observer.plant
        return Belief(plant.gain, plant.speed, plant.delay)

    def forget(self) -> None:
        """Go back to the model. The lookout is left as it is."""
        lanes = len(self.lookout.call)
        self.here, self.rival, self.fallback = np.tile(self.hearing.home, (3, lanes, 1))
        self.beliefs = [self._blueprint.model] * lanes

    def resume(self) -> None:
        """Make the beliefs and the kernel agree with `here`."""
        for lane in range(len(self.here)):
            self._believe(lane)
        retrace(self.lookout, 0)

    def start_afresh(self, lane: int, now: int) -> None:
        """Start again from the nearest steady state, after a pause or if the observer ran away."""
        y = self.observer.outputs[(now - 1) % len(self.observer.outputs), lane]
        self._restart(lane, min(latest_points(self._blueprint), key=lambda point: abs(point.y - y)))
        self.observer.followed, self.lookout.blind_until[lane] = now, now + 2 * self._span

    def answer(self, now: int) -> list[int]:
        """Answer every call, and return the lanes whose beliefs have changed."""
        changed = []
        for lane in np.flatnonzero(self.lookout.call).tolist():
            if self.lookout.call[lane] == Call.RESTART:
                self.start_afresh(lane, now)
                continue
            hear = self._try_belief if self.lookout.call[lane] == Call.TRIAL else self._challenge
            if (place := hear(lane, now)) is not None:
                self.here[lane], self.lookout.dismissed[lane] = place, 0.0
                self._believe(lane)
                changed.append(lane)
        self._retrace(changed)
        return changed

    def _challenge(self, lane: int, now: int) -> np.ndarray | None:
        here, last, lookout = self.here[lane], self.rival[lane], self.lookout
        rival, wins = self.hearing.best_rival(lane, here, last)
        unexplained = lookout.window.misfits[1, lane] / len(lookout.window.residual)
        if not wins and unexplained > _SUDDEN * lookout.background[lane]:
            # No one plant may fit a window that starts before the change.
            rival, wins = self._short_hearing.best_rival(lane, here, rival)
        self.rival[lane], away = rival, self.hearing.away
        if not wins:
            return None
        if not lookout.trials_left[lane] and away(rival) > away(here):
            self.fallback[lane], lookout.trials_left[lane] = here, _TRIALS
            lookout.next_trial[lane] = now + round(_TRIAL_WINDOWS * self._span)
        return rival

    def _try_belief(self, lane: int, now: int) -> np.ndarray | None:
        usual = max(self.lookout.calm[lane], _NOISY * self.lookout.variance[lane])
        if self.lookout.background[lane] < _RESTLESS * usual:
            return None
        if self.hearing.keeps_its_margin(lane, self.here[lane], self.fallback[lane]):
            return None
        self.lookout.trials_left[lane] = 0
        return self.fallback[lane]

    def _believe(self, lane: int) -> None:
        blueprint, place, plant = self._blueprint, self.here[lane], self.observer.plant
        at_home = (place == self.hearing.home).all()
        self.beliefs[lane] = blueprint.model if at_home else belief_at(place, blueprint)
        plant.gain[lane], plant.speed[lane], plant.delay[lane] = self.beliefs[lane]

    def _retrace(self, lanes: list[int] | slice) -> None:
        """Remake the recent track in these lanes, and clear all calls."""
        self.lookout.call = Call.NONE
        if lanes:
            self.lookout.call[lanes] = Call.RESTART
            retrace(self.lookout, self._span)
            self.lookout.call = Call.NONE

    def _restart(self, lanes: int | slice, point: OperatingPoint) -> None:
        """Put the track at this steady state, with no load or drift."""
        track, n = self.observer.track, len(point.x)
        track.transpose(2, 0, 1)[lanes] = np.append(point.x, np.zeros(track.shape[1] - n))
        track[:, -1, lanes] = self.observer.plant.gain[lanes]
