"""The level in a conical tank, whose time constant grows 32-fold over its range.

    area(h) dh/dt = q - c sqrt(h)

The cone stands on its tip, which is replaced by a narrow cylinder so that the tank can run dry.
"""

import math

import control

import bppid

PARAMS = {
    "R": 0.2,  # radius at the top, m
    "H": 0.5,  # height, m
    "c": 2e-4,  # outlet coefficient, m^2.5/s
}

TIP = 0.05  # height of the cylinder, m


def update(t, x, u, p):
    level = max(x[0], 0)
    area = math.pi * (p["R"] / p["H"] * max(level, TIP)) ** 2
    return (u[0] - p["c"] * math.sqrt(level)) / area


plant = bppid.Plant(
    control.nlsys(update, states=["h"], inputs=["q"], params=PARAMS),
    y0=0.25,
    u_limits=(0, 2e-4),
    setpoints=(0.1, 0.4),
    dt=1,
    time_unit="s",
    u_name="Inflow",
    u_unit="m³/s",
    y_name="Level",
    y_unit="m",
    source="A mass balance, with parameters of our own.",
)
