"""The BP-PID: a network that scales the PID's gains at every sample::

    K = K0 exp(R tanh(net)),    R = ln 10

K0 is the starting gain, adjusted for what the twin believes. Each gain keeps its sign, and
a network whose output layer is zero gives the starting PID.
"""

import math

from bppid.kernel.compiler import equation, routine
from bppid.kernel.functions import clip, exp
from bppid.kernel.lanes import Lanes, copysign
from bppid.kernel.network import BLOCK, Layers, accumulate, backward, forward
from bppid.kernel.pid import (
    Actuator,
    Gains,
    Pid,
    at_rest,
    filtered_slope,
    filtered_slope_adjoint,
    pid_step,
    pid_step_adjoint,
)
from bppid.kernel.senses import Senses, forget, sense, sense_adjoint
from bppid.kernel.state import Array, State

REACH = math.log(10)
_KP, _KI, _KD = range(3)  # the network's outputs


class NeuralPid(State):
    """The controller, with a row for each sample to be differentiated.

    With no inputs it is the fixed PID `base`, and is differentiated all the same.
    """

    actuator: Actuator
    senses: Senses
    layers: Layers
    weights: Array[float]
    base: Gains
    least: Array[Lanes]  # bounds on the size of Kp, Ki and Kd
    most: Array[Lanes]
    gains: Array[Gains]
    d_weights: Array[Lanes]
    d_base: Gains  # for Kp, Ki and Kd, with respect to their logarithms


@equation
def _scaled(law: NeuralPid, row: int, output: int, base: Lanes) -> Lanes:
    size = abs(base) * exp(REACH * law.layers.units[row, law.layers.first_output + output])
    return copysign(clip(size, law.least[output], law.most[output]), base)


@equation
def _scaled_adjoint(law: NeuralPid, row: int, output: int, gain: Lanes, d_gain: Lanes) -> Lanes:
    """Set the output's adjoint, and return that of the gain's logarithm."""
    d_log = d_gain * gain * (abs(gain) > law.least[output]) * (abs(gain) < law.most[output])
    law.layers.deltas[row % BLOCK, law.layers.first_output + output] = REACH * d_log
    return d_log


@routine
def neural_step(law: NeuralPid, row: int, old: Pid, r: Lanes, y: Lanes) -> Pid:
    """Return the PID's next state, leaving the gains that it used in gains[row]."""
    gains = base = law.base
    slope = filtered_slope(old, base.tf, law.actuator.dt, y)
    if len(law.weights):
        sense(law.senses, row, old, r, y, slope, law.layers.units)
        forward(law.layers, law.weights, row)
        kp, ki = _scaled(law, row, _KP, base.kp), _scaled(law, row, _KI, base.ki)
        gains = Gains(kp, ki, _scaled(law, row, _KD, base.kd), base.b, base.tf)
    law.gains[row] = gains
    return pid_step(old, gains, law.actuator, r, y, slope)


@routine
def gains_adjoint(law: NeuralPid, row: int, d_gains: Gains) -> None:
    """Backpropagate the gains' adjoints to d_base, d_weights and the network's inputs.

    Rows must come in falling order, from one below a multiple of BLOCK.
    """
    gains, d_base = law.gains[row], law.d_base
    law.d_base = Gains(
        d_base.kp + _scaled_adjoint(law, row, _KP, gains.kp, d_gains.kp),
        d_base.ki + _scaled_adjoint(law, row, _KI, gains.ki, d_gains.ki),
        d_base.kd + _scaled_adjoint(law, row, _KD, gains.kd, d_gains.kd),
        d_base.b + d_gains.b,
        d_base.tf,
    )
    if len(law.weights):
        backward(law.layers, law.weights, row, 0)
        if row % BLOCK == 0:
            accumulate(law.layers, law.d_weights, row)


@equation
def neural_step_adjoint(
    law: NeuralPid, row: int, old: Pid, new: Pid, d_new: Pid
) -> tuple[Pid, Lanes]:
    """Return the adjoints of the PID's old state and of y."""
    gains = law.gains[row]
    d_old, d_gains, d_y, d_slope = pid_step_adjoint(old, new, gains, law.actuator, d_new)
    gains_adjoint(law, row, d_gains)
    d_u = d_old.u
    if len(law.weights):
        by_y, by_slope, by_u = sense_adjoint(law.senses, row, law.layers.deltas, row % BLOCK)
        d_y, d_slope, d_u = d_y + by_y, d_slope + by_slope, d_u + by_u
    d_last, d_move, d_tf = filtered_slope_adjoint(old, new, gains.tf, law.actuator.dt, d_slope)
    d = law.d_base
    law.d_base = Gains(d.kp, d.ki, d.kd, d.b, d.tf + d_tf)
    return Pid(d_old.r, d_old.y - d_move, d_old.slope + d_last, d_u, d_old.pending), d_y + d_move


@equation
def start(law: NeuralPid, y: Lanes, u: Lanes) -> Pid:
    """Return the state of a loop that has long been at rest."""
    forget(law.senses, y, u)
    return at_rest(y, u)
