"""The twin's lookout and search, laid out for the kernel."""

import math

import numpy as np
from scipy.linalg import solve_discrete_are

from bppid.kernel.lanes import WIDE
from bppid.kernel.lookout import QUANTILE_IN_DEVIATIONS, Lookout
from bppid.kernel.misfit import TAILS, Window
from bppid.kernel.observer import EXTRA_STATES, Observer
from bppid.kernel.search import AXES, Search
from bppid.kernel.state import Zeros
from bppid.learning.blueprint import Belief, Blueprint
from bppid.model.steady import OperatingPoint
from bppid.tuning.assembly import model_process, model_top_speed, ring_length
from bppid.tuning.episodes import usual_spans
from bppid.tuning.sampling import sample

MOST_STEPS = 4  # load steps that may explain one window
MOST_GAIN_CHANGE = 10.0
DEVIATIONS = np.array([0.6, 0.25, 0.25])  # of a likely change, along each axis of the search
_LEAD_IN, _WINDOW, _BINS_PER_STRETCH = 2, 12, 6  # the first two in stretches
_BANDWIDTH, _DRIFT = 0.7, 0.05  # the observer's: per horizon, and its drift beside its load


def _layout(blueprint: Blueprint) -> tuple[int, int, int]:
    """Return the samples before the window, the samples in each of its bins, and the bins."""
    stretch = blueprint.stretch
    stride = math.ceil(stretch / _BINS_PER_STRETCH)
    return round(_LEAD_IN * stretch), stride, round(_WINDOW * stretch / stride)


def logged_samples(blueprint: Blueprint) -> float:
    """Return how many samples of u and y the twin needs."""
    lead_in, stride, bins = _layout(blueprint)
    return 2 * lead_in + bins * stride + blueprint.longest_delay


def place_of(belief: Belief, blueprint: Blueprint) -> np.ndarray:
    return np.log([belief.gain, belief.speed, blueprint.lag + belief.delay])


def belief_at(place: np.ndarray, blueprint: Blueprint) -> Belief:
    gain, speed, total = np.exp(place).tolist()
    delay = max(total - blueprint.lag, 0.0)
    return Belief(gain, speed, round(delay) if blueprint.brief.plant.discrete else delay)


def latest_points(blueprint: Blueprint) -> list[OperatingPoint]:
    """Return the operating points; the later ones, if the plant varies with time."""
    points = blueprint.brief.points
    return [point for point in points if point.t == points[-1].t]


def lookout_for(blueprint: Blueprint, width: int) -> Lookout:
    """Return a lookout whose log is that of a loop long at rest."""
    brief, spans = blueprint.brief, usual_spans(blueprint.brief)
    smallest_move = min(spans.setpoint, spans.load * abs(brief.working_gain))
    least_noise = max(0.3 * brief.noise, 3e-4 * smallest_move)
    noise, window = max(brief.noise, least_noise), _window(blueprint, width)
    return Lookout(
        width,
        observer=_observer(blueprint, width, tracked=True),
        window=window,
        spread=QUANTILE_IN_DEVIATIONS * noise,
        least_spread=QUANTILE_IN_DEVIATIONS * least_noise,
        **dict.fromkeys(["background", "calm"], noise**2 * window.stride),
    )


def search_for(blueprint: Blueprint) -> Search:
    """Return a search, into which one lane's log is to be copied."""
    window, top_speed = _window(blueprint, WIDE), model_top_speed(blueprint.brief.plant)
    lowest = Belief(1 / MOST_GAIN_CHANGE, 1 / top_speed, blueprint.model.delay / 2.25)
    return Search(
        WIDE,
        observer=_observer(blueprint, WIDE, tracked=False),
        window=window,
        lag=blueprint.lag,
        lowest=place_of(lowest, blueprint),
        highest=place_of(Belief(MOST_GAIN_CHANGE, top_speed, blueprint.longest_delay), blueprint),
        deviations=DEVIATIONS,
        place=Zeros(len(AXES)),
        residual=Zeros(len(window.residual)),
        slopes=Zeros(len(AXES), len(window.residual)),
        normal=Zeros(len(AXES), len(AXES) + 1),
    )


def _window(blueprint: Blueprint, width: int) -> Window:
    brief, (lead_in, stride, bins) = blueprint.brief, _layout(blueprint)
    span, steps = lead_in + bins * stride, TAILS + MOST_STEPS
    window = Window(
        width,
        lead_in=lead_in,
        stride=stride,
        probe=math.copysign(0.05 * usual_spans(brief).load, brief.step_gain),
        signature=Zeros(ring_length(2 * span)),
        step_times=Zeros(steps),
        shapes=Zeros(steps, bins),
        novelty=Zeros(span),
        steps_allowed=MOST_STEPS,
        residual=Zeros(bins),
        misfits=Zeros(MOST_STEPS + 1),
    )
    window.step_times[:TAILS] = np.linspace(0, lead_in - 1, TAILS).round()[:, None]
    return window


def _observer(blueprint: Blueprint, width: int, tracked: bool) -> Observer:
    brief, points = blueprint.brief, latest_points(blueprint)
    lead_in, stride, bins = _layout(blueprint)
    plant = model_process(brief.plant, brief.points, brief.dt, width, logged_samples(blueprint))
    levels, length = np.array([point.y for point in points]), len(plant.commands)
    observer = Observer(
        width,
        plant=plant,
        outputs=Zeros(length),
        levels=(levels[1:] + levels[:-1]) / 2,
        corrections=[_corrections(blueprint, point) for point in points],
        track=Zeros(length if tracked else 1, len(plant.x) + EXTRA_STATES),
        innovations=Zeros(lead_in + bins * stride),
    )
    observer.outputs[:] = math.nan
    return observer


def _corrections(blueprint: Blueprint, point: OperatingPoint) -> np.ndarray:
    """Return Kalman corrections to (x, load, drift) that forget a load step in a few horizons."""
    brief = blueprint.brief
    model = sample(point.linear, brief.plant, brief.dt)
    n, gamma = len(model.c), model.gamma_new + model.gamma_old
    omega = _BANDWIDTH / blueprint.horizon
    response = np.linalg.solve(np.exp(1j * omega) * np.eye(n) - model.phi, gamma)
    # In these units of load, the plant's gain at the observer's bandwidth is 1.
    unit = 1 / (abs(model.c @ response + model.d) or 1.0)
    sizes = np.append(np.abs(response) * unit, [unit, unit])
    sizes[sizes == 0] = 1.0
    a = np.eye(n + 2)
    a[:n, :n], a[:n, n], a[n, n + 1] = model.phi, gamma, 1.0
    a, c = a * sizes / sizes[:, None], np.append(model.c, [model.d, 0.0]) * sizes
    wander = np.diag([*[1e-8 * omega**2] * n, omega**2, (_DRIFT * omega**2) ** 2])
    try:
        covariance = solve_discrete_are(a.T, c[:, None], wander, np.eye(1))
    except (np.linalg.LinAlgError, ValueError):  # the load cannot be seen from y at this point
        return np.zeros(n + 2)
    return sizes * (covariance @ c) / (c @ covariance @ c + 1)
