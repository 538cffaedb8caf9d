"""The network's inputs, made from r, y and the controller's own u.

Each input is the product of two signals, or the size of one. A product of two signals that
change sign together is the same for a step up as for a step down, which halves what must be
learned. Signals from ERROR on are scaled to about 1 and passed through asinh / 2.
"""

from enum import IntEnum
from typing import NamedTuple

from bppid.kernel.abreast import put, stride, take
from bppid.kernel.compiler import equation
from bppid.kernel.functions import asinh
from bppid.kernel.lanes import Lanes, copysign, multiply_add, sqrt
from bppid.kernel.pid import Pid
from bppid.kernel.state import Array, State


class Signal(IntEnum):
    ONE = 0
    GAIN = 1  # the twin's gain, speed and delay, as logarithms of their change
    SPEED = 2
    DELAY = 3
    LEVEL = 4  # y, r and u, each from -1 to 1 over its range
    TARGET = 5
    EFFORT = 6
    ERROR = 7
    SLOPE = 8
    JUMP = 9  # r(k) - r(k-1)
    SETPOINT_MOVE = 10  # r less its running mean; these four repeat for each memory
    INPUT_MOVE = 11  # u(k-1) less its running mean, times the twin's gain
    MEAN_ERROR = 12
    UNREST = 13  # the running mean of |e|


PER_MEMORY = 4
SIZE = -1  # in place of a second factor: take the first one's absolute value


class Means(NamedTuple):
    r: Lanes
    u: Lanes
    e: Lanes
    size: Lanes


class Senses(State):
    factors: Array[int]  # the two signals of each input
    scales: Array[float]  # what each signal is multiplied by
    y_middle: float
    u_middle: float
    gain: Lanes  # the twin's
    context: Array[Lanes]  # the signals before LEVEL
    rates: Array[Lanes]  # of each memory, per sample
    means: Array[Means]
    raw: Array[Lanes]  # a row for each sample that is to be differentiated
    signals: Array[Lanes]
    d_means: Array[Means]
    d_signals: Array[Lanes]


@equation
def forget(senses: Senses, y: Lanes, u: Lanes) -> None:
    """Fill the memories as if the loop had long been at rest."""
    for memory in range(len(senses.means)):
        senses.means[memory] = Means(y, u, 0.0 * y, 0.0 * y)


@equation
def sense(
    senses: Senses, row: int, old: Pid, r: Lanes, y: Lanes, slope: Lanes, inputs: Array[Lanes]
) -> None:
    """Update the memories, and write the network's inputs into a row."""
    raw, signals = senses.raw, senses.signals
    raw[row, Signal.LEVEL], raw[row, Signal.TARGET] = y - senses.y_middle, r - senses.y_middle
    raw[row, Signal.EFFORT] = old.u - senses.u_middle
    raw[row, Signal.ERROR], raw[row, Signal.SLOPE], raw[row, Signal.JUMP] = r - y, slope, r - old.r
    for memory in range(len(senses.means)):
        mean, rate, offset = senses.means[memory], senses.rates[memory], PER_MEMORY * memory
        raw[row, Signal.SETPOINT_MOVE + offset] = r - mean.r
        raw[row, Signal.INPUT_MOVE + offset] = (old.u - mean.u) * senses.gain
        raw[row, Signal.MEAN_ERROR + offset] = mean.e
        raw[row, Signal.UNREST + offset] = mean.size
        senses.means[memory] = Means(
            multiply_add(rate, r - mean.r, mean.r),
            multiply_add(rate, old.u - mean.u, mean.u),
            multiply_add(rate, r - y - mean.e, mean.e),
            multiply_add(rate, abs(r - y) - mean.size, mean.size),
        )
    for signal in range(len(senses.context)):
        signals[row, signal] = senses.context[signal]
    start, stop = len(senses.context), len(senses.scales)
    for signal in range(start, stop):
        signals[row, signal] = raw[row, signal] * senses.scales[signal]
    rest = stop - (stop - start) % stride(signals)
    for signal in range(start, rest, stride(signals)):
        put(signals, (row, signal), 0.5 * asinh(take(signals, (row, signal))))
    for signal in range(rest, stop):
        signals[row, signal] = 0.5 * asinh(signals[row, signal])
    for i in range(len(senses.factors)):
        first, second = signals[row, senses.factors[i, 0]], senses.factors[i, 1]
        inputs[row, i] = abs(first) if second == SIZE else first * signals[row, second]


@equation
def sense_adjoint(
    senses: Senses, row: int, d_inputs: Array[Lanes], slot: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Return the adjoints of y, the slope and u(k-1), given the inputs' in d_inputs[slot]."""
    signals, d = senses.signals, senses.d_signals
    for signal in range(len(d)):
        d[signal] = 0.0
    for i in range(len(senses.factors)):
        first, second, d_input = senses.factors[i, 0], senses.factors[i, 1], d_inputs[slot, i]
        if second == SIZE:
            d[first] += d_input * copysign(1.0, signals[row, first])
        else:
            d[first] += d_input * signals[row, second]
            d[second] += d_input * signals[row, first]
    for signal in range(len(senses.context), len(d)):
        scaled = senses.raw[row, signal] * senses.scales[signal]
        d[signal] *= 0.5 * senses.scales[signal] / sqrt(multiply_add(scaled, scaled, 1.0))

    d_y, d_u = d[Signal.LEVEL] - d[Signal.ERROR], d[Signal.EFFORT]
    for memory in range(len(senses.means)):
        d_mean, rate, offset = senses.d_means[memory], senses.rates[memory], PER_MEMORY * memory
        d_move = d[Signal.INPUT_MOVE + offset] * senses.gain + rate * d_mean.u
        d_u += d_move
        d_y -= rate * (d_mean.e + d_mean.size * copysign(1.0, senses.raw[row, Signal.ERROR]))
        d_size = (1.0 - rate) * d_mean.size + d[Signal.UNREST + offset]
        d_e = (1.0 - rate) * d_mean.e + d[Signal.MEAN_ERROR + offset]
        senses.d_means[memory] = Means(d_mean.r, d_mean.u - d_move, d_e, d_size)
    return d_y, d[Signal.SLOPE], d_u
