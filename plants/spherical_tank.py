"""The level in a spherical tank, which is slowest when a little over half full.

    area(h) dh/dt = q - c sqrt(h)

The area would vanish at the poles, so each is replaced by a narrow cylinder.
"""

import math

import control

import bppid

PARAMS = {
    "R": 0.25,  # radius, m
    "c": 2e-4,  # outlet coefficient, m^2.5/s
}

CAP = 0.02  # height of each cylinder, m


def update(t, x, u, p):
    height = min(max(x[0], CAP), 2 * p["R"] - CAP)
    area = math.pi * height * (2 * p["R"] - height)
    return (u[0] - p["c"] * math.sqrt(max(x[0], 0))) / area


plant = bppid.Plant(
    control.nlsys(update, states=["h"], inputs=["q"], params=PARAMS),
    y0=0.25,
    u_limits=(0, 2e-4),
    setpoints=(0.1, 0.4),
    dt=5,
    time_unit="s",
    u_name="Inflow",
    u_unit="m³/s",
    y_name="Level",
    y_unit="m",
    source="A mass balance, with parameters of our own.",
)
