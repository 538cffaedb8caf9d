"""The textbook BP-PID, from Liu Jinkun's Advanced PID Control and MATLAB Simulation::

    K = (1 + net(r, y, e, 1)) / 2                      a tanh network with no biases
    x = [e(k) - e(k-1), e(k), e(k) - 2 e(k-1) + e(k-2)]
    u(k) = u(k-1) + K . x

The weights descend on e^2 / 2, with the plant's gradient taken as the sign of dy / du.
Signals are divided by their scales, and K is multiplied by `top`; the book has all these at 1.
"""

from typing import NamedTuple

from bppid.kernel.compiler import equation
from bppid.kernel.functions import clip
from bppid.kernel.lanes import Lanes, multiply_add
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.network import Layers, backward, forward
from bppid.kernel.pid import Actuator, reach
from bppid.kernel.state import Array, State

INPUTS, OUTPUTS = 4, 3
_NUDGE = 1e-7  # the book's guard against dividing by a move of zero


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


@acts_for(ClassicPid)
def _classic(controller: ClassicPid, k: int, r: Lanes, y: Lanes) -> Action:
    net, past, top = controller.layers, controller.past, controller.top
    e, per_y, out = r - y, 1.0 / controller.y_scale, net.first_output
    inputs = (r - controller.y_middle) * per_y, (y - controller.y_middle) * per_y, e * per_y
    for i in range(INPUTS - 1):
        net.units[0, i] = inputs[i]
    net.units[0, INPUTS - 1] = 1.0
    forward(net, controller.weights, 0)

    x = e - past.e1, e, e - 2.0 * past.e1 + past.e2
    kp = top[0] * (0.5 + 0.5 * net.units[0, out])
    ki = top[1] * (0.5 + 0.5 * net.units[0, out + 1])
    kd = top[2] * (0.5 + 0.5 * net.units[0, out + 2])
    low, high = reach(controller.actuator, past.u)
    u = clip(past.u + (kp * x[0] + ki * x[1] + kd * x[2]), low, high)

    per_u = 1.0 / controller.u_scale
    together = (y - (past.y if k else y)) * ((u - past.u) * per_u + _NUDGE)
    d_u = e * per_y * ((together > 0.0) - (together < 0.0)) * per_u
    for i in range(OUTPUTS):
        net.deltas[0, out + i] = d_u * x[i] * (0.5 * top[i])
    backward(net, controller.weights, 0, 1)
    _update(controller)
    controller.past = Past(u, y, e, past.e1)
    dt = controller.actuator.dt
    return Action(u, kp, ki / dt, kd * dt)
