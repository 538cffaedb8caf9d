"""What the network is shown. Each input is the product of two signals, or the size of one."""

from bppid.kernel.senses import PER_MEMORY, SIZE, Signal
from bppid.model.dynamics import Linear
from bppid.tuning.brief import Brief

MEMORIES = (1.0, 4.0)  # time constants of the running means, in horizons
SIGNALS = Signal.SETPOINT_MOVE + PER_MEMORY * len(MEMORIES)


def input_table(brief: Brief) -> tuple[tuple[int, int], ...]:
    """Return the pair of signals for each input.

    A linear plant answers a step up as it does a step down, so its network gets only even
    terms. A nonlinear one's also gets the operating point and the signs.
    """
    e, slope, one = Signal.ERROR, Signal.SLOPE, Signal.ONE
    inputs: list[tuple[int, int]] = [(e, SIZE), (slope, SIZE), (Signal.JUMP, SIZE), (e, slope)]
    for offset in range(0, PER_MEMORY * len(MEMORIES), PER_MEMORY):
        p, q = Signal.SETPOINT_MOVE + offset, Signal.INPUT_MOVE + offset
        mean, unrest = Signal.MEAN_ERROR + offset, Signal.UNREST + offset
        inputs += [(p, SIZE), (unrest, SIZE), (e, p), (e, q), (e, mean), (slope, q)]
    p, q = Signal.SETPOINT_MOVE, Signal.INPUT_MOVE
    inputs += [(q, SIZE), (q, p), (Signal.GAIN, one), (Signal.SPEED, one), (Signal.DELAY, one)]
    if not isinstance(brief.plant.dynamics, Linear):
        inputs += [(signal, one) for signal in (Signal.LEVEL, Signal.TARGET, e, q, p)]
    return tuple((int(first), int(second)) for first, second in inputs)
