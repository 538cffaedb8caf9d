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
from bppid.kernel.misfit import TAILS, Window
from bppid.kernel.observer import EXTRA_STATES, QUANTILE_IN_DEVIATIONS, Observer, follow
from bppid.kernel.search import Fit, Search, judge, seek
from bppid.kernel.state import Zeros
from bppid.learning.blueprint import Belief, Blueprint
from bppid.model.steady import OperatingPoint, start_point
from bppid.tuning.assembly import MODEL_TOP_SPEED, model_process, ring_length
from bppid.tuning.episodes import usual_spans
from bppid.tuning.sampling import sample

MOST_GAIN_CHANGE = knob("mostgain", 6.0)
_DEVIATIONS = np.array(knob("dev", [0.6, 0.25, 0.25]))
_SPREAD = np.transpose([(1.3, 0, 0), (-1.3, 0, 0), (1.3, 0, 1), (1.3, 0, -1), (-1.3, 0, 0), (0, -1, 1), (1, 1, 0), (-1.3, 0, 1), (0, 1, -1)]) * _DEVIATIONS[:, None]
_STEPS = np.array([0, 0, 1, 2, 1, 1, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2])
_STEP_COST = knob("stepcost", 0.6)


def _score(misfits: list[float], noise: float, slack: float) -> float:
    return min(
        math.log1p(max(misfit - noise, 0.0) / slack) + _STEP_COST * steps
        for steps, misfit in enumerate(misfits)
    )


def _layout(blueprint: Blueprint) -> tuple[int, int, int]:
    """Return the samples before the window, the samples in each of its bins, and the bins."""
    horizon = max(blueprint.horizon, 4.0)
    stride = math.ceil(horizon / knob("perbin", 6))
    return round(knob("lead", 2) * horizon), stride, round(knob("window", 10) * horizon / stride)


def log_length(blueprint: Blueprint) -> int:
    """Return how many samples of u and y the twin needs."""
    lead_in, stride, bins = _layout(blueprint)
    return ring_length(2 * lead_in + bins * stride + blueprint.longest_delay)


class Twin:
    """Watches a live controller's log. Call `review` every `interval` samples."""

    def __init__(self, blueprint: Blueprint, live: LivePid) -> None:
        brief, (lead_in, stride, bins) = blueprint.brief, _layout(blueprint)
        self.blueprint, self.belief = blueprint, blueprint.model
        self.interval = max(2, round(blueprint.horizon / knob("reviews", 2)))
        self._span, self._bins, self._stride = lead_in + bins * stride, bins, stride
        self._points = points = [p for p in brief.points if p.t == brief.points[-1].t]
        plant = model_process(brief.plant, brief.points, brief.dt, WIDE, len(live.inputs))
        spans, levels = usual_spans(brief), np.array([point.y for point in points])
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
            track=Zeros(len(live.inputs), len(plant.x) + EXTRA_STATES),
            followed=-self._span,
            spread=QUANTILE_IN_DEVIATIONS * max(brief.noise, least_noise),
            least_spread=QUANTILE_IN_DEVIATIONS * least_noise,
            innovations=Zeros(self._span),
        )
        steps = TAILS + knob("atoms", 4)
        window = Window(
            WIDE,
            lead_in=lead_in,
            stride=stride,
            probe=math.copysign(0.05 * spans.load, brief.step_gain),
            signature=Zeros(ring_length(2 * self._span)),
            step_times=Zeros(steps),
            shapes=Zeros(steps, bins),
            residual=Zeros(bins),
            novelty=Zeros(self._span),
            misfits=Zeros(steps - TAILS + 1),
        )
        window.step_times[:TAILS] = np.linspace(0, lead_in - 1, TAILS).round()[:, None]
        self._lag = blueprint.horizon - blueprint.model.delay
        top_speed = 1.0 if brief.plant.discrete else MODEL_TOP_SPEED
        self.search = Search(
            WIDE,
            observer=self.observer,
            window=window,
            lag=self._lag,
            lowest=self._place(Belief(1 / MOST_GAIN_CHANGE, 1 / top_speed, self.belief.delay / 2.25)),
            highest=self._place(Belief(MOST_GAIN_CHANGE, top_speed, blueprint.longest_delay)),
            deviations=_DEVIATIONS,
            freedom=knob("freedom", 10),
            place=Zeros(3),
            residual=Zeros(bins),
            slopes=Zeros(3, bins),
            normal=Zeros(3, 4),
        )
        self._follow, self._seek = follow.bound_to(self.observer), seek.bound_to(self.search)
        self._judge = judge.bound_to(self.search)
        self._only_first = (steps - TAILS) * (np.arange(WIDE) == 0)
        self._changed_at = -math.inf
        self._rival = self._here = self._home = self._place(self.belief)
        self._alert_until = self._blind_until = self.searches = self._followed = 0
        self._dismissed = 0.0
        self._restart(start_point(brief.plant))
        self._settle(0)

    def review(self, now: int) -> bool:
        """Catch up with the log, and return whether the belief has changed."""
        energy, self._followed = self._follow(self._followed, now), now
        variance = (self.observer.spread.item() / QUANTILE_IN_DEVIATIONS) ** 2
        if not energy < 1e30 * variance:
            self.start_afresh(now)
        elif energy > knob("alert", 4.0) * variance:
            self._alert_until = now + self._span // 2
        if now >= self._alert_until or now < self._blind_until:
            self._dismissed = 0.0
            return False
        variance *= self._stride
        window, noise = self.search.window, self._bins * variance
        self._judge(noise + knob("slack", 8) * variance)
        slack = knob("slack", 8) * variance + knob("share", 0.0002) * window.energy[0]
        misfits = window.misfits[:, 0].tolist()
        score = _score(misfits, noise, slack)
        self._dismissed -= knob("fade", 0.1)
        recent = now - self._changed_at < knob("recent", 1.0) * self._span
        needed = knob("refine", 1.2) if recent else knob("evidence", 1.2)
        if not score > max(needed, self._dismissed):
            return False
        self._dismissed = score + knob("dismiss", 0.3)
        return self._challenge(now, variance, slack, misfits, needed)

    def _challenge(self, now: int, variance: float, slack: float, misfits, needed) -> bool:
        search = self.search
        self.searches += 1
        here = self._here[:, None]
        starts = np.c_[here, here, here, here, self._rival, self._home, self._home, here + _SPREAD]
        search.place = np.clip(starts, search.lowest[:, None], search.highest[:, None])
        search.variance = variance
        search.window.steps_allowed = _STEPS
        self._seek(knob("gn", 4))
        search.window.steps_allowed = self._only_first
        fit, places = Fit(*search.best), search.best[:3]
        noise = min(knob("floor", 1.3) * self._bins * variance, np.fmin.reduce(fit.misfit), misfits[-1])
        with np.errstate(all="ignore"):
            score = np.log1p((fit.misfit - noise) / slack) + _STEP_COST * _STEPS
            score += knob("weak", 0.0) * np.log(np.maximum(fit.signature_energy[0] / fit.signature_energy, 1))
        moves = places - here
        score += knob("stay", 0.1) * (_DEVIATIONS**-2 @ moves**2)
        away = _DEVIATIONS**-2 @ (places - self._home[:, None]) ** 2
        score += knob("homing", 0.5) * (np.minimum(away, 1) - min(away[0], 1))
        score[score != score] = score[0] = math.inf
        best = score.argmin()
        self._rival = places[:, best].copy()
        bolder = -(moves[0, best] + 0.5 * moves[1, best] + 0.5 * moves[2, best])
        needed += knob("bold", 0.0) * min(max(bolder, 0), 1)
        mine = _score(misfits, noise, slack)
        if knob("log", 0):
            print(now, np.exp(self._rival), _STEPS[best], f"{mine:.2f} {score[best]:.2f}", np.array(misfits) / variance, f"{fit.misfit[best] / variance:.0f} {slack / variance:.0f}")
        if not score[best] + needed < mine:
            return False
        self._changed_at = now
        self._here, self._dismissed = self._rival, 0.0
        gain, speed, total = np.exp(self._here).tolist()
        delay = max(total - self._lag, 0.0)
        self.belief = Belief(gain, speed, round(delay) if self.blueprint.brief.plant.discrete else delay)
        self._settle(now)
        return True

    def _settle(self, now: int) -> None:
        """Put every lane at the belief, and retrace the window with it."""
        self.search.place = self._here[:, None]
        self.search.window.steps_allowed = 0
        self._seek(0)
        self.search.window.steps_allowed = self._only_first
        self._follow(now - self._span, now)

    def _place(self, belief: Belief) -> np.ndarray:
        return np.log([belief.gain, belief.speed, self._lag + belief.delay])

    def _restart(self, point: OperatingPoint) -> None:
        self.observer.track = np.append(point.x, [0.0, 0.0, self.belief.gain])

    def start_afresh(self, now: int) -> None:
        """Start again from the nearest steady state, after a pause or if the observer ran away."""
        y = self.observer.outputs[(now - 1) % len(self.observer.outputs)]
        self._restart(min(self._points, key=lambda point: abs(point.y - y)))
        self.observer.plant.commands = self.observer.inputs[(now - 1) % len(self.observer.inputs)]
        self.observer.followed = self._followed = now
        self._blind_until = now + 2 * self._span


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
    wander = np.diag([*[1e-8 * omega**2] * n, omega**2, (knob("drift", 0.05) * omega**2) ** 2])
    try:
        covariance = solve_discrete_are(a.T, c[:, None], wander, np.eye(1))
    except (np.linalg.LinAlgError, ValueError):  # the load cannot be seen from y at this point
        return np.zeros(n + 2)
    return sizes * (covariance @ c) / (c @ covariance @ c + 1)
