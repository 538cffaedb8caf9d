"""The discrete, time-varying plant of the textbook BP-PID example.

    y(k) = a(k) y(k-1) / (1 + y(k-1)^2) + u(k-1)        a(k) = a (1 - 0.8 exp(-0.1 k))

The first sample is k = 1. By k = 44, a(k) is within 1% of its final value, and near y = 1 the
plant is just a delay of one step, so it is weak evidence for adaptation.
"""

import math

import control

import bppid

PARAMS = {
    "a": 1.2,  # the final value of a(k)
}

PERIOD = 0.001


def update(t, x, u, p):
    k = t / PERIOD + 2  # of the next sample
    a = p["a"] * (1 - 0.8 * math.exp(-0.1 * k))
    return a * x[0] / (1 + x[0] ** 2) + u[0]


plant = bppid.Plant(
    control.nlsys(update, states=["y"], inputs=["u"], dt=PERIOD, params=PARAMS),
    u0=0,
    x0=[0],
    u_limits=(-10, 10),
    setpoints=(0, 1),
    dt=PERIOD,
    time_unit="s",
    source="Usually credited to Liu Jinkun; as in thinkdifferentor/matlab on GitHub.",
)
