"""The twin: the plant's gain, speed and delay, as estimated from u and y alone.

The difficulty is telling a load from a change of plant. The twin keeps its belief for as long
as load steps explain what it failed to predict. When they do not, it searches for a rival plant,
and adopts one only if it leaves several times less unexplained.
"""

import math

import numpy as np
from knobs import knob
from scipy.linalg import solve_discrete_are

from bppid.kernel.lanes import WIDE
from bppid.kernel.live import LivePid
from bppid.kernel.observer import (
    EXTRA_STATES,
    QUANTILE_IN_DEVIATIONS,
    Candidate,
    Observer,
    Verdict,
    follow,
    judge,
)
from bppid.kernel.state import Zeros
from bppid.learning.blueprint import Belief, Blueprint
from bppid.model.steady import OperatingPoint, start_point
from bppid.tuning.assembly import MODEL_TOP_SPEED, model_process, ring_length
from bppid.tuning.episodes import usual_spans
from bppid.tuning.sampling import sample

BINS, LEAD_IN = knob("bins", 64), knob("lead", 24)
MOST_GAIN_CHANGE = 10.0
_MOVES = np.random.default_rng(0).normal(size=(64, 3, WIDE))


def _stride(blueprint: Blueprint) -> int:
    return max(1, round(blueprint.horizon / knob("perbin", 8)))


def log_length(blueprint: Blueprint) -> int:
    """Return how many samples of u and y the twin needs."""
    return ring_length((BINS + LEAD_IN + 8) * _stride(blueprint) + blueprint.longest_delay)


class Twin:
    """Watches a live controller's log. Call `review` every `interval` samples."""

    def __init__(self, blueprint: Blueprint, live: LivePid) -> None:
        brief, stride, length = blueprint.brief, _stride(blueprint), len(live.inputs)
        self.blueprint, self.belief = blueprint, blueprint.model
        self.interval = max(2, round(blueprint.horizon / knob("reviews", 3)))
        self._span = (BINS + LEAD_IN) * stride
        self._points = points = [p for p in brief.points if p.t == brief.points[-1].t]
        plant, spans = (
            model_process(brief.plant, brief.points, brief.dt, WIDE, length),
            usual_spans(brief),
        )
        levels = np.array([point.y for point in points])
        least_noise = max(
            0.3 * brief.noise, 3e-4 * min(spans.setpoint, spans.load * abs(brief.working_gain))
        )
        self.observer = Observer(
            WIDE,
            plant=plant,
            inputs=live.inputs,
            outputs=live.outputs,
            levels=(levels[1:] + levels[:-1]) / 2,
            corrections=[_kalman_gain(blueprint, point) for point in points],
            track=Zeros(length, len(plant.x) + EXTRA_STATES),
            followed=-self._span,
            spread=QUANTILE_IN_DEVIATIONS * max(brief.noise, least_noise),
            least_spread=QUANTILE_IN_DEVIATIONS * least_noise,
            lead_in=LEAD_IN * stride,
            stride=stride,
            probe=math.copysign(0.05 * spans.load, blueprint.start.ki),
            load_steps=knob("atoms", 2),
            innovations=Zeros(self._span),
            signature=Zeros(ring_length(2 * self._span)),
            bins=Zeros(BINS),
        )
        self._follow, self._judge = follow.bound_to(self.observer), judge.bound_to(self.observer)
        self._lag = blueprint.horizon - blueprint.model.delay
        top_speed = 1.0 if brief.plant.discrete else MODEL_TOP_SPEED
        self._lowest = self._place(
            Belief(1 / MOST_GAIN_CHANGE, 1 / top_speed, blueprint.model.delay / 2.25)
        )
        self._highest = self._place(Belief(MOST_GAIN_CHANGE, top_speed, blueprint.longest_delay))
        self._rival = self._here = self._home = self._place(self.belief)
        self._alert_until = self._blind_until = self.generations = 0
        self._dismissed = 0.0
        self._restart(start_point(brief.plant))
        self._try(np.tile(self._here, WIDE))
        self._follow(-self._span, 0)

    def review(self, now: int) -> bool:
        """Catch up with the log, and return whether the belief has changed."""
        observer = self.observer
        first = int(observer.followed)
        energy = self._follow(first, now)
        variance = (float(observer.spread) / QUANTILE_IN_DEVIATIONS) ** 2
        if not energy < 1e30 * variance:
            self._recover(now)
        elif energy > knob("alert", 4.0) * variance:
            self._alert_until = now + self._span // 2
        if now >= self._alert_until or now < self._blind_until:
            self._rival, self._dismissed = self._here, 0.0
            return False
        return self._search(now, variance * int(observer.stride))

    def _search(self, now: int, variance: float) -> bool:
        gain, excess = self._generation(variance, 1.0)
        if excess < 1.0:
            return False
        if excess > 1.3 * self._dismissed:
            for radius in (1.0, 0.5, 0.5):
                gain, _ = self._generation(variance, radius)
        self._dismissed = max(0.97 * self._dismissed, excess)
        if gain < 0.7 * knob("evidence", 1.2):
            return False
        for radius in (0.5, 0.3, 0.2, 0.15, 0.1, 0.05):
            gain, _ = self._generation(variance, radius)
        if gain < knob("evidence", 1.2):
            return False
        self._here, self._dismissed = self._rival, 0.0
        self.belief = Belief(*(float(value[0]) for value in self._belief_at(self._here)))
        self._try(np.tile(self._here, WIDE))
        self._follow(now - self._span, now)
        return True

    def _generation(self, variance: float, radius: float) -> tuple[float, float]:
        """Try rivals around the best so far. Return its evidence, and the belief's own misfit."""
        self.generations += 1
        places = self._rival + radius * _RADII * _MOVES[self.generations % len(_MOVES)]
        places[0, ::2] -= places[1, ::2] - self._rival[1]  # half keep gain x speed as it is
        places[:, :1], places[:, 1:2], places[:, 2:3] = self._here, self._rival, self._home
        places = np.minimum(np.maximum(places, self._lowest), self._highest)
        verdict = self._try(places)

        noise = min(knob("floor", 0.8) * BINS * variance, 0.9 * np.fmin.reduce(verdict.misfit))
        slack = knob("slack", 12) * variance + knob("share", 0.002) * verdict.innovation[0]
        with np.errstate(all="ignore"):
            score = np.log(verdict.misfit - noise + slack)
            excess = math.exp(score[0]) / slack - 1
            score += knob("weak", 0.5) * np.log(
                np.maximum(verdict.signature[0] / verdict.signature, 1)
            )
        score += knob("stay", 0.3) * (_WEIGHTS @ (places - self._here) ** 2)
        score[score != score] = math.inf
        best = score.argmin()
        self._rival = places[:, best : best + 1]
        return float(score[0] - score[best]), excess

    def _try(self, places: np.ndarray) -> Verdict:
        self.observer.candidate = Candidate(*self._belief_at(places))
        self._judge()
        return Verdict(*self.observer.verdict)

    def _place(self, belief: Belief) -> np.ndarray:
        """Return a belief as a column of logarithms, in which the search moves."""
        return np.log([[belief.gain], [belief.speed], [self._lag + belief.delay]])

    def _belief_at(self, places: np.ndarray) -> Belief:
        gain, speed, total = np.exp(places)
        delay = np.maximum(total - self._lag, 0)
        return Belief(gain, speed, delay.round() if self.blueprint.brief.plant.discrete else delay)

    def _restart(self, point: OperatingPoint) -> None:
        self.observer.track = np.append(point.x, [0.0, 0.0, self.belief.gain])

    def _recover(self, now: int) -> None:
        """Start again from the nearest steady state, after the observer has run away."""
        y = self.observer.outputs[(now - 1) % len(self.observer.outputs)]
        self._restart(min(self._points, key=lambda point: abs(point.y - y)))
        self._blind_until = now + 2 * self._span


_RADII = np.array([[0.5], [0.25], [0.2]]) * np.geomspace(0.15, 1.3, WIDE)
_WEIGHTS = np.array([1.0, 4.0, 4.0])


def _kalman_gain(blueprint: Blueprint, point: OperatingPoint) -> np.ndarray:
    """Return corrections to (x, load, drift) that forget a load step in a few horizons."""
    brief = blueprint.brief
    model = sample(point.linear, brief.plant, brief.dt)
    n, gamma = len(model.c), model.gamma_new + model.gamma_old
    omega = knob("band", 0.7) / blueprint.horizon
    response = np.linalg.solve(np.exp(1j * omega) * np.eye(n) - model.phi, gamma)
    # In these units of load, the plant's gain at the observer's bandwidth is 1.
    unit = 1 / (abs(model.c @ response + model.d) or 1.0)
    sizes = np.append(np.abs(response) * unit, [unit, unit])
    sizes[sizes == 0] = 1.0
    a = np.eye(n + 2)
    a[:n, :n], a[:n, n], a[n, n + 1] = model.phi, gamma, 1.0
    a, c = a * sizes / sizes[:, None], np.append(model.c, [model.d, 0.0]) * sizes
    wander = np.diag([*[1e-8 * omega**2] * n, omega**2, (knob("drift", 0.15) * omega**2) ** 2])
    try:
        covariance = solve_discrete_are(a.T, c[:, None], wander, np.eye(1))
    except (np.linalg.LinAlgError, ValueError):  # the load cannot be seen from y at this point
        return np.zeros(n + 2)
    return sizes * (covariance @ c) / (c @ covariance @ c + 1)
