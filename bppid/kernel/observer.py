"""Candidate plants, one a lane, each run as an observer of the logged u and y::

    innovation = y - predicted y;    (x, load, drift) += correction x innovation

Lane 0 is the plant that the controller now believes in. Its states are kept as a track, from
which every candidate can be run over the recent past.
"""

from bppid.kernel.access import from_ring
from bppid.kernel.compiler import Driver, equation, routine
from bppid.kernel.lanes import Lanes, lane_numbers, multiply_add, total, where
from bppid.kernel.plant import Process, advance, command, measure
from bppid.kernel.state import Array, State

_NOISE_QUANTILE, _NOISE_RATE = 0.35, 0.02
QUANTILE_IN_DEVIATIONS = 0.642  # of |x1 - x2|, for independent normal x1 and x2
EXTRA_STATES = 3  # after the plant's own: load, drift, and the gain that they go with


class Observer(State):
    plant: Process
    inputs: Array[float]  # the live controller's rings
    outputs: Array[float]
    levels: Array[float]  # the outputs at which one operating point gives way to the next
    corrections: Array[float]  # for each operating point
    track: Array[float]  # a ring of lane 0's states before each sample
    followed: int  # the samples that `track` has reached
    spread: float  # a running low quantile of the change from one innovation to the next
    least_spread: float
    innovations: Array[Lanes]


@equation
def first_lane(x: Lanes) -> float:
    return total(where(lane_numbers(x) == 0.0, x, 0.0))


@routine
def observe(
    observer: Observer, start: int, stop: int, extra: float, keep: bool, result: Array[Lanes]
) -> None:
    """Run from the tracked state at `start`, with `extra` load. `keep` extends the track."""
    plant, track, corrections = observer.plant, observer.track, observer.corrections
    n, mask = len(plant.x), len(track) - 1
    for i in range(n):
        plant.x[i] = track[start & mask, i]
    # Whatever its gain, a candidate starts with the same drive on the plant.
    u = from_ring(plant.commands, start - 1 - plant.whole) - plant.u0
    ratio = track[start & mask, n + 2] / plant.gain
    load = ratio * (u + track[start & mask, n]) - u + extra
    drift = ratio * track[start & mask, n + 1]
    per_gain, point = 1.0 / plant.gain, 0
    for k in range(start, stop):
        y = observer.outputs[k & (len(observer.outputs) - 1)]
        innovation = 0.0 * load
        if y == y:  # not NaN
            innovation = y - measure(plant, k, load)
            while point > 0 and y < observer.levels[point - 1]:
                point -= 1
            while point < len(observer.levels) and y > observer.levels[point]:
                point += 1
        for i in range(n):
            plant.x[i] = multiply_add(corrections[point, i], innovation, plant.x[i])
        load += corrections[point, n] * per_gain * innovation
        drift += corrections[point, n + 1] * per_gain * innovation
        advance(plant, k, load)
        load += drift
        result[k - start] = innovation
        if keep:
            row = (k + 1) & mask
            for i in range(n):
                track[row, i] = first_lane(plant.x[i])
            track[row, n], track[row, n + 1] = first_lane(load), first_lane(drift)
            track[row, n + 2] = first_lane(plant.gain)


@Driver
def follow(observer: Observer, start: int, stop: int) -> float:
    """Extend the track over these samples, and return lane 0's mean squared innovation."""
    for k in range(observer.followed, stop):
        u = observer.inputs[k & (len(observer.inputs) - 1)]
        command(observer.plant, k, u + 0.0 * observer.plant.gain)
    observe(observer, start, stop, 0.0, True, observer.innovations)
    energy = 0.0
    for k in range(start, stop):
        innovation = first_lane(observer.innovations[k - start])
        energy += innovation * innovation
        if k >= observer.followed and k > start and innovation:
            size = abs(innovation - first_lane(observer.innovations[k - start - 1]))
            change = _NOISE_RATE * (_NOISE_QUANTILE - (size < observer.spread))
            observer.spread = max(observer.spread * (1 + change), observer.least_spread)
    observer.followed = stop
    return energy / (stop - start)
