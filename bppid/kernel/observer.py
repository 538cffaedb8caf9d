"""How well each of several candidate plants explains the recent u and y.

Each lane runs its candidate as an observer with an unknown load::

    innovation = y - predicted y;    (x, load, drift) += correction x innovation

A load step leaves a known signature in the innovations. What is left when the likeliest such
steps have been taken out is the candidate's misfit, which noise alone explains only if the
candidate is right. Lane 0 is the plant that the controller now believes in.
"""

from typing import NamedTuple

from bppid.kernel.access import from_ring
from bppid.kernel.compiler import Driver, equation, routine
from bppid.kernel.lanes import Lanes, lane_numbers, multiply_add, total, where
from bppid.kernel.plant import Process, advance, command, measure, retime
from bppid.kernel.state import Array, State

_NOISE_QUANTILE, _NOISE_RATE = 0.35, 0.02
QUANTILE_IN_DEVIATIONS = 0.454  # of |x|, for normal x
EXTRA_STATES = 3  # after the plant's own: load, drift, and the gain that they go with


class Candidate(NamedTuple):
    gain: Lanes
    speed: Lanes
    delay: Lanes  # in samples


class Verdict(NamedTuple):
    """Sums of squares over the window's bins."""

    innovation: Lanes
    misfit: Lanes
    signature: Lanes  # of a load step of the probe's size


class Observer(State):
    plant: Process
    inputs: Array[float]  # the live controller's rings
    outputs: Array[float]
    levels: Array[float]  # the outputs at which one operating point gives way to the next
    corrections: Array[float]  # for each operating point
    track: Array[float]  # a ring of lane 0's states before each sample
    followed: int  # the samples that `track` has reached
    spread: float  # a running low quantile of |innovation|
    least_spread: float
    candidate: Candidate
    lead_in: int  # samples run before the window opens
    stride: int  # samples in each bin of the window
    probe: float
    load_steps: int
    innovations: Array[Lanes]
    signature: Array[Lanes]  # a ring that is zero before the step
    bins: Array[Lanes]
    verdict: Verdict


@equation
def _first_lane(x: Lanes) -> float:
    return total(where(lane_numbers(x) == 0.0, x, 0.0))


@routine
def _observe(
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
    load, drift = (
        ratio * (u + track[start & mask, n]) - u + extra,
        ratio * track[start & mask, n + 1],
    )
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
                track[row, i] = _first_lane(plant.x[i])
            track[row, n], track[row, n + 1] = _first_lane(load), _first_lane(drift)
            track[row, n + 2] = _first_lane(plant.gain)


@equation
def _follow(observer: Observer, start: int, stop: int) -> float:
    """Extend the track, and return the mean square of lane 0's innovations."""
    for k in range(observer.followed, stop):
        u = observer.inputs[k & (len(observer.inputs) - 1)]
        command(observer.plant, k, u + 0.0 * observer.plant.gain)
    _observe(observer, start, stop, 0.0, True, observer.innovations)
    energy = 0.0
    for k in range(start, stop):
        size = abs(_first_lane(observer.innovations[k - start]))
        energy += size * size
        if k >= observer.followed and size > 0.0:
            change = _NOISE_QUANTILE - (size < observer.spread)
            observer.spread = max(
                observer.spread * (1 + _NOISE_RATE * change), observer.least_spread
            )
    observer.followed = stop
    return energy / (stop - start)


@equation
def _take_out_a_step(observer: Observer, least_energy: Lanes) -> None:
    """Subtract from the bins the one load step, of any size and time, that explains the most."""
    bins, signature, stride = observer.bins, observer.signature, observer.stride
    first_end = observer.lead_in + stride - 1
    best = size = time = 0.0 * least_energy
    for at in range(0, observer.lead_in + len(bins) * stride, (stride + 3) // 4):
        match, energy = 0.0 * least_energy, least_energy
        for b in range(max(0, (at - observer.lead_in) // stride), len(bins)):
            shape = signature[first_end + b * stride - at]
            match, energy = multiply_add(shape, bins[b], match), multiply_add(shape, shape, energy)
        scale = match / energy
        better = scale * match > best
        best, size = where(better, scale * match, best), where(better, scale, size)
        time = where(better, at, time)
    for b in range(len(bins)):
        bins[b] -= size * from_ring(signature, first_end + b * stride - time)


@equation
def _energy(values: Array[Lanes]) -> Lanes:
    energy = 0.0
    for i in range(len(values)):
        energy = multiply_add(values[i], values[i], energy)
    return energy


@equation
def _judge(observer: Observer, stop: int) -> None:
    innovations, signature, bins = observer.innovations, observer.signature, observer.bins
    stride, span = observer.stride, observer.lead_in + len(bins) * observer.stride
    _observe(observer, stop - span, stop, 0.0, False, innovations)
    _observe(observer, stop - span, stop, observer.probe, False, signature)
    signature_energy = 0.0 * observer.plant.gain
    for j in range(span):
        signature[j] -= innovations[j]
    # Replace each with its sum over the last `stride` samples, through running totals.
    for series in (signature, innovations):
        for j in range(1, span):
            series[j] += series[j - 1]
        for j in range(span - 1, stride - 1, -1):
            series[j] -= series[j - stride]
    for b in range(len(bins)):
        bins[b] = innovations[observer.lead_in + (b + 1) * stride - 1]
        shape = signature[(b + 1) * stride - 1]
        signature_energy = multiply_add(shape, shape, signature_energy)
    energy = _energy(bins)
    for _ in range(observer.load_steps):
        _take_out_a_step(observer, 1e-4 * signature_energy)
    observer.verdict = Verdict(energy, _energy(bins), signature_energy)


@Driver
def follow(observer: Observer, start: int, stop: int) -> float:
    """Run lane 0 over samples `start` to `stop`, and return its mean squared innovation."""
    return _follow(observer, start, stop)


@Driver
def judge(observer: Observer) -> None:
    """Give the lanes their candidates, and set the verdict on the window that ends now."""
    observer.plant.gain = observer.candidate.gain
    retime(observer.plant, observer.candidate.speed, observer.candidate.delay)
    _judge(observer, observer.followed)
