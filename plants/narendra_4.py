"""Narendra and Parthasarathy's example 4: discrete, with input and output multiplied.

y(k+1) = (y(k) y(k-1) y(k-2) u(k-1) (y(k-2) - 1) + u(k)) / (1 + y(k-1)^2 + y(k-2)^2)
"""

import control

import bppid


def update(t, x, u, p):
    y, y1, y2, u1 = x
    return [(y * y1 * y2 * u1 * (y2 - 1) + u[0]) / (1 + y1**2 + y2**2), y, y1, u[0]]


def output(t, x, u, p):
    return x[0]


plant = bppid.Plant(
    control.nlsys(update, output, states=4, inputs=1, outputs=1, dt=1),
    u0=0,
    u_limits=(-1, 1),
    setpoints=(-0.5, 0.5),
    dt=1,
    time_unit="steps",
    source="Narendra and Parthasarathy (1990); not checked against the paper.",
)
