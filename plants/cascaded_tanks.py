"""The level in the lower of two tanks, the upper one being fed by a pump."""

import math

import control

import bppid

PARAMS = {
    "A": 15.52,  # cross-section of each tank, cm^2
    "a1": 0.178,  # outlet of the upper tank, cm^2
    "a2": 0.178,  # outlet of the lower tank, cm^2
    "kp": 3.3,  # pump, cm^3/(s V)
}

G = 981  # cm/s^2


def outflow(outlet, level):
    return outlet * math.sqrt(2 * G * max(level, 0))


def update(t, x, u, p):
    upper, lower = outflow(p["a1"], x[0]), outflow(p["a2"], x[1])
    return [(p["kp"] * u[0] - upper) / p["A"], (upper - lower) / p["A"]]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(update, output, states=["h1", "h2"], inputs=["v"], outputs=["h2"], params=PARAMS),
    y0=15,
    u_limits=(0, 22),
    setpoints=(5, 25),
    dt=0.5,
    time_unit="s",
    u_name="Pump",
    u_unit="V",
    y_name="Level",
    y_unit="cm",
    source="After the Quanser coupled tanks; not checked against their manual.",
)
