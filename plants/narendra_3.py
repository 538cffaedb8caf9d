"""Narendra and Parthasarathy's example 3: discrete, with a cubic input.

    y(k+1) = y(k) / (1 + y(k)^2) + u(k)^3

The gain triples over the working range. At u = 0 the input has no effect at all.
"""

import control

import bppid


def update(t, x, u, p):
    return x[0] / (1 + x[0] ** 2) + u[0] ** 3


plant = bppid.Plant(
    control.nlsys(update, states=1, inputs=1, dt=1),
    y0=1,
    u_limits=(-2, 2),
    setpoints=(0.5, 2),
    dt=1,
    time_unit="steps",
    source="Narendra and Parthasarathy (1990), as in the GPdyn toolbox.",
)
