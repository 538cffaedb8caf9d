"""The single-neuron PID, which learns by the supervised Hebb rule::

    x = [e(k) - e(k-1), e(k), e(k) - 2 e(k-1) + e(k-2)]
    w += rates e(k) u(k-1) x(k-1)
    K = top w / sum |w|;    u(k) = u(k-1) + K . x(k)

From Liu Jinkun's Advanced PID Control and MATLAB Simulation, where the weights have no bounds.
"""

from bppid.kernel.functions import clip
from bppid.kernel.incremental import TERMS, Incremental, move, remember
from bppid.kernel.lanes import Lanes, maximum
from bppid.kernel.loop import Action, acts_for
from bppid.kernel.state import Array, State


class NeuronPid(State):
    law: Incremental
    weights: Array[Lanes]
    rates: Array[Lanes]
    least: Array[float]  # bounds on each weight
    most: Array[float]
    top: Array[float]  # each per-sample gain, if its weight were the only one
    u_origin: float  # what the rule measures u from


@acts_for(NeuronPid)
def _neuron(controller: NeuronPid, k: int, r: Lanes, y: Lanes) -> Action:
    law, w, e = controller.law, controller.weights, r - y
    teacher = e * (law.u - controller.u_origin)
    for i in range(TERMS):
        learned = w[i] + controller.rates[i] * teacher * law.x[i]
        w[i] = clip(learned, controller.least[i], controller.most[i])
    size = maximum(abs(w[0]) + abs(w[1]) + abs(w[2]), 1e-300)
    for i in range(TERMS):
        law.gains[i] = controller.top[i] * w[i] / size
    remember(law, e)
    return move(law)
