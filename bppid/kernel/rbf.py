"""The PID whose gains descend along the slope of a radial-basis model of the plant::

    z = [du(k-1), y(k-1), y(k-2)];    h = exp(-|z - c|^2 / (2 b^2));    y(k) is about w . h
    J = sum of w h (c1 - z1) / b^2                                      the model's dy / du
    K += rates e(k) J x(k-1);    u(k) = u(k-1) + K . x(k-1)

From Liu Jinkun's Advanced PID Control and MATLAB Simulation, where the scales are 1 and the
gains need only stay above 0. w, b and c descend together on half the squared prediction error.
"""

from typing import NamedTuple

from bppid.kernel.compiler import equation
from bppid.kernel.functions import clip, exp, is_finite
from bppid.kernel.incremental import TERMS, Incremental, move, remember
from bppid.kernel.lanes import Lanes, where
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.state import Array, State

INPUTS = 3
WEIGHT, WIDTH, CENTRE = range(3)  # a unit's parameters; the centre has one for each input


class Learned(NamedTuple):
    value: Lanes
    last_change: Lanes
    change_before: Lanes


class RbfPid(State):
    law: Incremental
    rates: Array[Lanes]
    least: Array[float]  # bounds on each per-sample gain
    most: Array[float]
    parameters: Array[Learned]  # [unit, parameter]
    z: Array[Lanes]
    h: Array[Lanes]
    distances: Array[Lanes]  # |z - c|^2 / b^2
    identifier_rate: Lanes
    momentum: Lanes
    second_momentum: Lanes
    y_middle: float
    y_scale: float
    u_scale: float


@equation
def _predict(controller: RbfPid) -> Lanes:
    parameters, z = controller.parameters, controller.z
    prediction = zero = 0.0 * controller.law.u
    for j in range(len(parameters)):
        square = zero
        for i in range(INPUTS):
            gap = z[i] - parameters[j, CENTRE + i].value
            square += gap * gap
        width = parameters[j, WIDTH].value
        controller.distances[j] = square / (width * width)
        controller.h[j] = exp(-0.5 * controller.distances[j])
        prediction += parameters[j, WEIGHT].value * controller.h[j]
    return prediction


@equation
def _adjust(controller: RbfPid, unit: int, parameter: int, step: Lanes) -> None:
    value, last, before = controller.parameters[unit, parameter]
    change = step + controller.momentum * last + controller.second_momentum * before
    controller.parameters[unit, parameter] = Learned(value + change, change, last)


@equation
def _identify(controller: RbfPid, y: Lanes) -> Lanes:
    """Move the model towards this output, and return the slope J that it had."""
    parameters, z = controller.parameters, controller.z
    step, slope = controller.identifier_rate * (y - _predict(controller)), 0.0 * y
    for j in range(len(parameters)):
        width, h = parameters[j, WIDTH].value, controller.h[j]
        pull = parameters[j, WEIGHT].value * h / (width * width)
        slope += pull * (parameters[j, CENTRE].value - z[0])
        _adjust(controller, j, WEIGHT, step * h)
        _adjust(controller, j, WIDTH, step * pull * controller.distances[j] * width)
        for i in range(INPUTS):
            _adjust(
                controller, j, CENTRE + i, step * pull * (z[i] - parameters[j, CENTRE + i].value)
            )
    return where(is_finite(slope), slope, 0.0)  # A model that has blown up leaves the gains alone.


@acts_for(RbfPid)
def _rbf(controller: RbfPid, k: int, r: Lanes, y: Lanes) -> Action:
    law, z, e = controller.law, controller.z, r - y
    scaled = (y - controller.y_middle) / controller.y_scale
    slope = _identify(controller, scaled) * (controller.y_scale / controller.u_scale)
    for i in range(TERMS):
        learned = law.gains[i] + controller.rates[i] * e * slope * law.x[i]
        law.gains[i] = clip(learned, controller.least[i], controller.most[i])
    before = law.u
    action = move(law)
    remember(law, e)
    z[0], z[1], z[2] = (action.u - before) / controller.u_scale, scaled, z[1]
    return action
