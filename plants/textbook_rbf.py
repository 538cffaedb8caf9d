"""The discrete plant of the textbook's RBF-identifier PID example.

    y(k) = (-0.1 y(k-1) + u(k-1)) / (1 + y(k-1)^2)

Its gain falls away from y = 0, and beyond |y| = 0.95 its steady states are just unstable.
"""

import control

import bppid

PERIOD = 0.001


def update(t, x, u, p):
    return (-0.1 * x[0] + u[0]) / (1 + x[0] ** 2)


plant = bppid.Plant(
    control.nlsys(update, states=["y"], inputs=["u"], dt=PERIOD),
    u0=0,
    x0=[0],
    u_limits=(-10, 10),
    setpoints=(-0.8, 0.8),
    dt=PERIOD,
    time_unit="s",
    source="Usually credited to Liu Jinkun; not checked against the book.",
)
