"""The textbook's incremental PID, on the error and with no filter::

    x = [e(k) - e(k-1), e(k), e(k) - 2 e(k-1) + e(k-2)];    u(k) = u(k-1) + K . x

K holds the per-sample gains Kp, Ki dt and Kd / dt.
"""

from bppid.kernel.compiler import equation
from bppid.kernel.functions import clip
from bppid.kernel.lanes import Lanes
from bppid.kernel.loop import Action
from bppid.kernel.pid import Actuator, reach
from bppid.kernel.state import Array, State

TERMS = 3


class Incremental(State):
    actuator: Actuator
    gains: Array[Lanes]
    x: Array[Lanes]
    u: Lanes


@equation
def remember(law: Incremental, e: Lanes) -> None:
    """Bring x up to date with a new error."""
    x = law.x
    change = e - x[1]
    x[0], x[1], x[2] = change, e, change - x[0]


@equation
def move(law: Incremental) -> Action:
    gains, x, dt = law.gains, law.x, law.actuator.dt
    low, high = reach(law.actuator, law.u)
    law.u = clip(law.u + (gains[0] * x[0] + gains[1] * x[1] + gains[2] * x[2]), low, high)
    return Action(law.u, gains[0], gains[1] / dt, gains[2] * dt)
