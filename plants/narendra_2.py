"""Narendra and Parthasarathy's example 2: discrete, with three steady states at u = 0.

    y(k+1) = y(k) y(k-1) (y(k) + 2.5) / (1 + y(k)^2 + y(k-1)^2) + u(k)

Those at 0 and 2 are stable, and the one at 0.5 is not. The working range is around 2.
"""

import control

import bppid


def update(t, x, u, p):
    y, y1 = x
    return [y * y1 * (y + 2.5) / (1 + y**2 + y1**2) + u[0], y]


def output(t, x, u, p):
    return x[0]


plant = bppid.Plant(
    control.nlsys(update, output, states=2, inputs=1, outputs=1, dt=1),
    u0=0,
    x0=[2, 2],
    u_limits=(-2, 2),
    setpoints=(1.6, 3),
    dt=1,
    time_unit="steps",
    source="Narendra and Parthasarathy (1990); not checked against the paper.",
)
