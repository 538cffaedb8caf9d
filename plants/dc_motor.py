"""The speed of a permanent-magnet DC motor under load.

The equations are linear. They are an nlsys so that events can change the inertia J or the load
torque TL by name.
"""

import control

import bppid

PARAMS = {
    "R": 0.016,  # armature resistance, ohm
    "L": 19e-6,  # armature inductance, H
    "psi": 0.165,  # flux linkage, V s/rad
    "J": 0.025,  # inertia, kg m^2
    "TL": 8.0,  # load torque, N m
}


def update(t, x, u, p):
    current, speed = x
    return [
        (u[0] - p["R"] * current - p["psi"] * speed) / p["L"],
        (p["psi"] * current - p["TL"]) / p["J"],
    ]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(update, output, states=["i", "w"], inputs=["v"], outputs=["w"], params=PARAMS),
    y0=200,
    u_limits=(-60, 60),
    setpoints=(100, 300),
    dt=0.001,
    time_unit="s",
    u_name="Voltage",
    u_unit="V",
    y_name="Speed",
    y_unit="rad/s",
    source="Parameters from gym-electric-motor 3.0.3.",
)
