"""The BP-PID at work, one sample at a time, keeping a log for its twin."""

import math

from bppid.kernel.compiler import Driver, equation
from bppid.kernel.lanes import Lanes, total
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.neural import NeuralPid, neural_step, start
from bppid.kernel.pid import Pid
from bppid.kernel.state import Array, State
from bppid.kernel.watch import Watch, count_swings

_ABSURD = 1e100  # a reading this large is a fault, like NaN


class LivePid(State):
    """One loop, so its width is 1: the twin and rehearsal are what fill the lanes."""

    law: NeuralPid
    pid: Pid
    watch: Watch
    started: int
    samples: int
    inputs: Array[float]  # rings of past u and y, with NaN for a missing measurement
    outputs: Array[float]


@acts_for(LivePid)
def _live(controller: LivePid, k: int, r: Lanes, y: Lanes) -> Action:
    law, usable = controller.law, total((abs(r) < _ABSURD) * (abs(y) < _ABSURD))
    if usable:
        old = controller.pid if controller.started else start(law, y, controller.pid.u)
        count_swings(controller.watch, total(r - y), total(r - old.r))
        controller.pid, controller.started = neural_step(law, 0, old, r, y), 1
    _log(controller, total(y) if usable else math.nan)
    gains = law.gains[0]
    return Action(controller.pid.u, gains.kp, gains.ki, gains.kd)


@equation
def _log(controller: LivePid, y: float) -> None:
    place = controller.samples & (len(controller.inputs) - 1)
    controller.inputs[place], controller.outputs[place] = total(controller.pid.u), y
    controller.samples += 1


@Driver
def step(controller: LivePid, r: float, y: float) -> float:
    """Return u for this setpoint and measurement. If either is not finite, u holds."""
    zero = 0.0 * controller.pid.u
    return total(_live(controller, controller.samples, zero + r, zero + y).u)
