"""The textbook BP-PID, from Liu Jinkun's Advanced PID Control and MATLAB Simulation::

    K = (1 + net(r, y, e, 1)) / 2                      a tanh network with no biases
    x = [e(k) - e(k-1), e(k), e(k) - 2 e(k-1) + e(k-2)]
    u(k) = u(k-1) + K . x

The weights descend on e^2 / 2, with the plant's gradient taken as the sign of dy / du.
Signals are divided by their scales, and K is multiplied by `top`; the book has all these at 1.
"""

from typing import NamedTuple

from bppid.kernel.abreast import put, spread, stride, take
from bppid.kernel.compiler import equation
from bppid.kernel.functions import clip, tanh
from bppid.kernel.lanes import Lanes, copysign, multiply_add, where
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.network import Layers, backward, forward
from bppid.kernel.pid import Actuator, reach
from bppid.kernel.state import Array, State

INPUTS, OUTPUTS = 4, 3
_TO_P, _TO_I, _TO_D = range(INPUTS, INPUTS + OUTPUTS)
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
def _update(controller: ClassicPid) -> None:
    """Move each weight by rate x delta x input, plus momentum x its last move."""
    net, changes = controller.layers, controller.changes
    source, weight = 0, 0
    rate, momentum = controller.learning_rate, controller.momentum
    for layer in range(len(net.activations)):
        fan_in = net.sizes[layer]
        for unit in range(source + fan_in, source + fan_in + net.sizes[layer + 1]):
            step = rate * net.deltas[0, unit]
            for i in range(fan_in):
                change = multiply_add(step, net.units[0, source + i], momentum * changes[weight])
                changes[weight] = change
                controller.weights[weight] += change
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
    """The same with one hidden layer, whose loops are written out: it runs twice as fast.

    `weights` and `changes` have a column for each hidden unit, with its weights from the inputs
    and then those to the outputs. Columns of zeros, which stay so, fill the last stride.
    """

    hidden: Array[Lanes]  # one row


@equation
def _learn(controller: ShallowClassicPid, row: int, unit: int, step: Lanes, x: Lanes) -> None:
    weights, changes, place = controller.weights, controller.changes, (row, unit)
    change = multiply_add(step, x, spread(controller.momentum) * take(changes, place))
    put(changes, place, change)
    put(weights, place, take(weights, place) + change)


@acts_for(ShallowClassicPid)
def _shallow(controller: ShallowClassicPid, k: int, r: Lanes, y: Lanes) -> Action:
    w, hidden, n = controller.weights, controller.hidden, controller.layers.sizes[1]
    inputs, rate = _inputs(controller, r, y), controller.learning_rate
    a, b, c = spread(inputs[0]), spread(inputs[1]), spread(inputs[2])
    for j in range(0, n, stride(w)):
        by_y = multiply_add(take(w, (1, j)), b, take(w, (2, j)) * c)
        put(hidden, (0, j), tanh(multiply_add(take(w, (0, j)), a, take(w, (3, j))) + by_y))
    p = i = d = 0.0
    for j in range(n):
        p = multiply_add(w[_TO_P, j], hidden[0, j], p)
        i = multiply_add(w[_TO_I, j], hidden[0, j], i)
        d = multiply_add(w[_TO_D, j], hidden[0, j], d)
    p, i, d = tanh(p), tanh(i), tanh(d)
    action, d_out = _move(controller, k, r, y, (p, i, d))
    d_p, d_i, d_d = _step(rate, p, d_out[0]), _step(rate, i, d_out[1]), _step(rate, d, d_out[2])
    for j in range(0, n, stride(w)):
        h = take(hidden, (0, j))
        d_h = multiply_add(take(w, (_TO_I, j)), d_i, take(w, (_TO_D, j)) * d_d)
        d_h = multiply_add(take(w, (_TO_P, j)), d_p, d_h) * multiply_add(-h, h, 1.0)
        _learn(controller, 0, j, d_h, a)
        _learn(controller, 1, j, d_h, b)
        _learn(controller, 2, j, d_h, c)
        _learn(controller, 3, j, d_h, 1.0)
        _learn(controller, _TO_P, j, d_p, h)
        _learn(controller, _TO_I, j, d_i, h)
        _learn(controller, _TO_D, j, d_d, h)
    return action


@equation
def _step(rate: Lanes, output: Lanes, d_output: Lanes) -> Lanes:
    """Return the learning rate times a tanh unit's delta."""
    return spread(d_output * (rate * multiply_add(-output, output, 1.0)))
