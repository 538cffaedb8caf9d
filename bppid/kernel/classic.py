"""The textbook BP-PID, from Liu Jinkun's Advanced PID Control and MATLAB Simulation::

    K = (1 + net(r, y, e, 1)) / 2                      a tanh network with no biases
    x = [e(k) - e(k-1), e(k), e(k) - 2 e(k-1) + e(k-2)]
    u(k) = u(k-1) + K . x

The weights descend on e^2 / 2, with the plant's gradient taken as the sign of dy / du.
Signals are divided by their scales, and K is multiplied by `top`; the book has all these at 1.
"""

from typing import NamedTuple

from bppid.kernel.compiler import equation
from bppid.kernel.functions import clip, tanh
from bppid.kernel.lanes import Lanes, copysign, multiply_add, where
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.network import Layers, backward, forward
from bppid.kernel.pid import Actuator, reach
from bppid.kernel.state import Array, State

INPUTS, OUTPUTS = 4, 3
_NUDGE = 1e-7  # the book's guard against dividing by a move of zero

Three = tuple[Lanes, Lanes, Lanes]


class Past(NamedTuple):
    u: Lanes
    y: Lanes
    e1: Lanes
    e2: Lanes


class ClassicPid(State):
    actuator: Actuator
    layers: Layers
    weights: Array[Lanes]
    changes: Array[Lanes]  # each weight's last update
    learning_rate: Lanes
    momentum: Lanes
    y_middle: float
    y_scale: float
    u_scale: float  # with the sign of the plant's gain
    top: Array[float]  # the largest per-sample gains: Kp, Ki dt and Kd / dt
    past: Past


@equation
def _nudge(
    weights: Array[Lanes], changes: Array[Lanes], i: int, step: Lanes, x: Lanes, momentum: Lanes
) -> None:
    """Move a weight by step x its input, plus momentum x its last move."""
    change = changes[i] = multiply_add(step, x, momentum * changes[i])
    weights[i] += change


@equation
def _update(controller: ClassicPid) -> None:
    net, changes = controller.layers, controller.changes
    source, weight = 0, 0
    rate, momentum = controller.learning_rate, controller.momentum
    for layer in range(len(net.activations)):
        fan_in = net.sizes[layer]
        for unit in range(source + fan_in, source + fan_in + net.sizes[layer + 1]):
            step = rate * net.deltas[0, unit]
            for i in range(fan_in):
                x = net.units[0, source + i]
                _nudge(controller.weights, changes, weight, step, x, momentum)
                weight += 1
        source += fan_in


@equation
def _inputs(controller: ClassicPid, r: Lanes, y: Lanes) -> Three:
    """Return the network's inputs, but for the last, which is 1."""
    per_y, middle = 1.0 / controller.y_scale, controller.y_middle
    return (r - middle) * per_y, (y - middle) * per_y, (r - y) * per_y


@equation
def _move(controller: ClassicPid, k: int, r: Lanes, y: Lanes, out: Three) -> tuple[Action, Three]:
    """Return the action for these outputs of the network, and the way in which each should move."""
    past, top, e, dt = controller.past, controller.top, r - y, controller.actuator.dt
    half = 0.5 * top[0], 0.5 * top[1], 0.5 * top[2]
    x = e - past.e1, e, e - 2.0 * past.e1 + past.e2
    kp = multiply_add(half[0], out[0], half[0])
    ki = multiply_add(half[1], out[1], half[1])
    kd = multiply_add(half[2], out[2], half[2])
    low, high = reach(controller.actuator, past.u)
    u = clip(past.u + (kp * x[0] + ki * x[1] + kd * x[2]), low, high)
    controller.past = Past(u, y, e, past.e1)

    per_u = 1.0 / controller.u_scale
    together = (y - (past.y if k else y)) * multiply_add(u - past.u, per_u, _NUDGE)
    push = e * (per_u / controller.y_scale)
    d_u = where(together, copysign(1.0, together) * push, 0.0)
    d_out = d_u * (x[0] * half[0]), d_u * (x[1] * half[1]), d_u * (x[2] * half[2])
    return Action(u, kp, ki * (1.0 / dt), kd * dt), d_out


@acts_for(ClassicPid)
def _classic(controller: ClassicPid, k: int, r: Lanes, y: Lanes) -> Action:
    net, first = controller.layers, controller.layers.first_output
    units, deltas = net.units, net.deltas
    units[0, 0], units[0, 1], units[0, 2] = _inputs(controller, r, y)
    units[0, 3] = 1.0
    forward(net, controller.weights, 0)
    out = units[0, first], units[0, first + 1], units[0, first + 2]
    action, d_out = _move(controller, k, r, y, out)
    deltas[0, first], deltas[0, first + 1], deltas[0, first + 2] = d_out
    backward(net, controller.weights, 0, 1)
    _update(controller)
    return action


class ShallowClassicPid(ClassicPid):
    """The same with one hidden layer, whose loops are written out: it runs twice as fast."""


@acts_for(ShallowClassicPid)
def _shallow(controller: ShallowClassicPid, k: int, r: Lanes, y: Lanes) -> Action:
    w, changes, hidden = controller.weights, controller.changes, controller.layers.units
    n, rate, momentum = controller.layers.sizes[1], controller.learning_rate, controller.momentum
    to_p, to_i, to_d = INPUTS * n, INPUTS * n + n, INPUTS * n + 2 * n  # each output's weights
    a, b, c = _inputs(controller, r, y)
    p = i = d = 0.0
    for j in range(n):
        first = INPUTS * j
        by_y = multiply_add(w[first + 1], b, w[first + 2] * c)
        h = hidden[0, j] = tanh(multiply_add(w[first], a, w[first + 3]) + by_y)
        p = multiply_add(w[to_p + j], h, p)
        i = multiply_add(w[to_i + j], h, i)
        d = multiply_add(w[to_d + j], h, d)
    p, i, d = tanh(p), tanh(i), tanh(d)
    action, (d_p, d_i, d_d) = _move(controller, k, r, y, (p, i, d))
    d_p, d_i, d_d = d_p * _step(rate, p), d_i * _step(rate, i), d_d * _step(rate, d)
    for j in range(n):
        h, first = hidden[0, j], INPUTS * j
        d_h = multiply_add(w[to_p + j], d_p, multiply_add(w[to_i + j], d_i, w[to_d + j] * d_d))
        d_h *= multiply_add(-h, h, 1.0)
        _nudge(w, changes, first, d_h, a, momentum)
        _nudge(w, changes, first + 1, d_h, b, momentum)
        _nudge(w, changes, first + 2, d_h, c, momentum)
        _nudge(w, changes, first + 3, d_h, 1.0, momentum)
        _nudge(w, changes, to_p + j, d_p, h, momentum)
        _nudge(w, changes, to_i + j, d_i, h, momentum)
        _nudge(w, changes, to_d + j, d_d, h, momentum)
    return action


@equation
def _step(rate: Lanes, output: Lanes) -> Lanes:
    """Return the learning rate times the slope of a tanh unit."""
    return rate * multiply_add(-output, output, 1.0)
