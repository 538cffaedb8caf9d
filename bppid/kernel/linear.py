"""Linear plants, sampled exactly.

A delay that is not a whole number of samples splits each sample in two: the older input acts
for the first `fraction` of it, and the newer one for the rest::

    x(k+1) = phi x(k) + gamma_old v_old + gamma_new v_new
"""

from bppid.kernel.compiler import equation, routine
from bppid.kernel.lanes import Lanes, exponent, maximum, multiply_add, power_of_two, total, where
from bppid.kernel.state import Array, State

_SERIES_TERMS = 10  # exact to rounding for a matrix whose norm is at most _SERIES_NORM
_SERIES_NORM = 1 / 8


class LinearPlant(State):
    """dx/dt = A x + B v and y = C x + D v, with the sampled form for each lane."""

    rates: Array[float]  # [A B] dt, or no rows if the plant is discrete
    norm: float  # of A dt
    c: Array[float]
    d: float
    phi: Array[Lanes]
    gamma_old: Array[Lanes]
    gamma_new: Array[Lanes]
    early: Array[Lanes]  # these three are work space, shaped like `rates`
    late: Array[Lanes]
    product: Array[Lanes]
    next_x: Array[Lanes]


@routine
def _multiply(product: Array[Lanes], left: Array[Lanes], right: Array[Lanes]) -> None:
    """Multiply two matrices of n + 1 columns whose last row, all zeros, is not stored."""
    n = len(right)
    for i in range(n):
        for j in range(n + 1):
            value = 0.0
            for m in range(n):
                value = multiply_add(left[i, m], right[m, j], value)
            product[i, j] = value


@routine
def _hold(plant: LinearPlant, span: Lanes, result: Array[Lanes]) -> None:
    """Set result = [phi - I, gamma] for an input held for `span` samples.

    This is exp(M) - I for M = [[A, B], [0, 0]] dt span, by scaling and squaring. Each lane
    halves as often as its own span needs, so that its result owes nothing to the others.
    """
    n, product = len(result), plant.product
    halvings = exponent(maximum(span * (plant.norm / _SERIES_NORM), 0.5)) + 1.0
    span = span / power_of_two(halvings)
    for i in range(n):
        for j in range(n + 1):
            result[i, j] = product[i, j] = 0.0
    for term in range(_SERIES_TERMS if total(span) else 0, 0, -1):
        for i in range(n):
            for j in range(n + 1):
                value = plant.rates[i, j]
                for m in range(n):
                    value = multiply_add(plant.rates[i, m], result[m, j], value)
                product[i, j] = value
        for i in range(n):
            for j in range(n + 1):
                result[i, j] = product[i, j] * (span / term)
    while total(halvings > 0.0):
        _multiply(product, result, result)
        for i in range(n):
            for j in range(n + 1):
                doubled = multiply_add(2.0, result[i, j], product[i, j])
                result[i, j] = where(halvings > 0.0, doubled, result[i, j])
        halvings -= 1.0


@routine
def resample(plant: LinearPlant, speed: Lanes, fraction: Lanes) -> None:
    """Sample a continuous plant anew, for this speed and fraction of a sample's delay."""
    n, early, late, both = len(plant.rates), plant.early, plant.late, plant.product
    _hold(plant, speed * fraction, early)
    _hold(plant, speed * (1.0 - fraction), late)
    _multiply(both, late, early)
    for i in range(n):
        for j in range(n):
            plant.phi[i, j] = early[i, j] + late[i, j] + both[i, j]
        plant.phi[i, i] += 1.0
        plant.gamma_old[i] = early[i, n] + both[i, n]
        plant.gamma_new[i] = late[i, n]


@equation
def linear_output(plant: LinearPlant, x: Array[Lanes], v: Lanes) -> Lanes:
    y = plant.d * v
    for i in range(len(x)):
        y = multiply_add(plant.c[i], x[i], y)
    return y


@equation
def linear_output_adjoint(plant: LinearPlant, d_x: Array[Lanes], d_y: Lanes) -> Lanes:
    """Add to d_x, and return the adjoint of v."""
    for i in range(len(d_x)):
        d_x[i] = multiply_add(plant.c[i], d_y, d_x[i])
    return plant.d * d_y


@equation
def linear_advance(plant: LinearPlant, x: Array[Lanes], v_old: Lanes, v_new: Lanes) -> None:
    for i in range(len(x)):
        value = plant.gamma_old[i] * v_old
        for j in range(len(x)):
            value = multiply_add(plant.phi[i, j], x[j], value)
        plant.next_x[i] = value
    for i in range(len(x)):
        x[i] = multiply_add(plant.gamma_new[i], v_new, plant.next_x[i])


@equation
def linear_advance_adjoint(plant: LinearPlant, d_x: Array[Lanes]) -> tuple[Lanes, Lanes]:
    """Take d_x one sample back, and return the adjoints of v_old and v_new."""
    d_old = d_new = 0.0
    for j in range(len(d_x)):
        d_old = multiply_add(plant.gamma_old[j], d_x[j], d_old)
        d_new = multiply_add(plant.gamma_new[j], d_x[j], d_new)
        plant.next_x[j] = d_x[j]
    for j in range(len(d_x)):
        value = 0.0
        for i in range(len(d_x)):
            value = multiply_add(plant.phi[i, j], plant.next_x[i], value)
        d_x[j] = value
    return d_old, d_new
