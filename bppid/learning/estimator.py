"""The twin's observer and search, laid out for the kernel. Lengths go by the loop's horizon."""

import math

import numpy as np
from scipy.linalg import solve_discrete_are

from bppid.kernel.lanes import WIDE
from bppid.kernel.live import LivePid
from bppid.kernel.misfit import TAILS, Window
from bppid.kernel.observer import EXTRA_STATES, QUANTILE_IN_DEVIATIONS, Observer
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
_LEAD_IN, _WINDOW, _BINS_PER_HORIZON = 2, 12, 6
_BANDWIDTH, _DRIFT = 0.7, 0.05


def _layout(blueprint: Blueprint) -> tuple[int, int, int]:
    """Return the samples before the window, the samples in each of its bins, and the bins."""
    horizon = max(blueprint.horizon, 4.0)
    stride = math.ceil(horizon / _BINS_PER_HORIZON)
    return round(_LEAD_IN * horizon), stride, round(_WINDOW * horizon / stride)


def log_length(blueprint: Blueprint) -> int:
    """Return how many samples of u and y the twin needs."""
    lead_in, stride, bins = _layout(blueprint)
    return ring_length(2 * lead_in + bins * stride + blueprint.longest_delay)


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


def search_on(blueprint: Blueprint, live: LivePid) -> Search:
    """Return the search over a live controller's log."""
    brief, model, (lead_in, stride, bins) = blueprint.brief, blueprint.model, _layout(blueprint)
    span, steps = lead_in + bins * stride, TAILS + MOST_STEPS
    window = Window(
        WIDE,
        lead_in=lead_in,
        stride=stride,
        probe=math.copysign(0.05 * usual_spans(brief).load, brief.step_gain),
        signature=Zeros(ring_length(2 * span)),
        step_times=Zeros(steps),
        shapes=Zeros(steps, bins),
        novelty=Zeros(span),
        residual=Zeros(bins),
        misfits=Zeros(MOST_STEPS + 1),
    )
    window.step_times[:TAILS] = np.linspace(0, lead_in - 1, TAILS).round()[:, None]
    top_speed = model_top_speed(brief.plant)
    lowest = Belief(1 / MOST_GAIN_CHANGE, 1 / top_speed, model.delay / 2.25)
    return Search(
        WIDE,
        observer=_observer(blueprint, live, span),
        window=window,
        lag=blueprint.lag,
        lowest=place_of(lowest, blueprint),
        highest=place_of(Belief(MOST_GAIN_CHANGE, top_speed, blueprint.longest_delay), blueprint),
        deviations=DEVIATIONS,
        place=Zeros(len(AXES)),
        residual=Zeros(bins),
        slopes=Zeros(len(AXES), bins),
        normal=Zeros(len(AXES), len(AXES) + 1),
    )


def _observer(blueprint: Blueprint, live: LivePid, span: int) -> Observer:
    brief, points, spans = blueprint.brief, latest_points(blueprint), usual_spans(blueprint.brief)
    plant = model_process(brief.plant, brief.points, brief.dt, WIDE, len(live.inputs))
    levels = np.array([point.y for point in points])
    smallest_move = min(spans.setpoint, spans.load * abs(brief.working_gain))
    least_noise = max(0.3 * brief.noise, 3e-4 * smallest_move)
    return Observer(
        WIDE,
        plant=plant,
        inputs=live.inputs,
        outputs=live.outputs,
        levels=(levels[1:] + levels[:-1]) / 2,
        corrections=[_corrections(blueprint, point) for point in points],
        track=Zeros(len(live.inputs), len(plant.x) + EXTRA_STATES),
        spread=QUANTILE_IN_DEVIATIONS * max(brief.noise, least_noise),
        least_spread=QUANTILE_IN_DEVIATIONS * least_noise,
        innovations=Zeros(span),
    )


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
