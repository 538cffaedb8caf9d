"""A watch for sustained oscillation: swings of the error that neither die away nor slow down."""

from bppid.kernel.compiler import equation
from bppid.kernel.state import State

SUSTAINED = 0.85  # a swing at least this share of the last one to that side has not died away


class Watch(State):
    threshold: float  # the error that counts as a swing to one side
    shortest: float  # the lengths, in samples, of a swing that feedback could be driving
    longest: float
    side: float
    age: int
    peak: float
    last_peak: float
    earlier_peak: float
    swings: int  # in a row


@equation
def count_swings(watch: Watch, error: float, setpoint_move: float) -> None:
    watch.age += 1
    if watch.age > watch.longest or abs(setpoint_move) * watch.longest > watch.threshold:
        watch.swings = 0
    if abs(error) > watch.threshold and error * watch.side <= 0.0:
        sustained = watch.age >= watch.shortest and watch.peak > SUSTAINED * watch.earlier_peak
        watch.swings = watch.swings + 1 if sustained else 0
        watch.earlier_peak, watch.last_peak, watch.peak = watch.last_peak, watch.peak, 0.0
        watch.side, watch.age = (1.0 if error > 0.0 else -1.0), 0
    watch.peak = max(watch.peak, abs(error))
