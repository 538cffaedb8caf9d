"""The speed of a car in fourth gear, on a road whose slope can change."""

import math

import control
import numpy as np

import bppid

PARAMS = {
    "m": 1600.0,  # mass, kg
    "slope": 0.0,  # of the road, degrees uphill
    "ratio": 12.0,  # gear ratio over wheel radius, 1/m: 40, 25, 16, 12 and 10 in gears 1 to 5
    "Cr": 0.01,  # rolling friction
    "Cd": 0.32,  # drag coefficient
}

G = 9.8  # m/s^2
AIR, FRONT = 1.3, 2.4  # density, kg/m^3, and area, m^2
PEAK_TORQUE, PEAK_SPEED = 190, 420  # of the engine, N m and rad/s


def update(t, x, u, p):
    v = x[0]
    torque = max(PEAK_TORQUE * (1 - 0.4 * (p["ratio"] * v / PEAK_SPEED - 1) ** 2), 0)
    drag = 0.5 * AIR * FRONT * p["Cd"] * abs(v) * v
    road = G * (math.sin(math.radians(p["slope"])) + p["Cr"] * np.sign(v))
    return (p["ratio"] * torque * u[0] - drag) / p["m"] - road


plant = bppid.Plant(
    control.nlsys(update, states=["v"], inputs=["throttle"], params=PARAMS),
    y0=20,
    u_limits=(0, 1),
    setpoints=(18, 26),
    dt=0.1,
    time_unit="s",
    u_name="Throttle",
    y_name="Speed",
    y_unit="m/s",
    source="python-control, examples/cruise-control.py.",
)
