"""A magnet hanging below a coil: unstable, with a pole at +44 rad/s.

More voltage closes the gap, so the controller's gains are negative. No open-loop step test is
possible. Beyond a gap of 23.7 mm, even the highest voltage cannot lift the magnet.
"""

import control

import bppid

PARAMS = {
    "R": 2.41,  # coil resistance, ohm
    "L": 15.03e-3,  # coil inductance, H
    "m": 3.02e-3,  # mass, kg
    "k": 17.31e-9,  # force constant, N m^4/A
}

G = 9.81  # m/s^2


def update(t, x, u, p):
    gap, speed, current = x
    return [speed, G - p["k"] / p["m"] * current / gap**4, (u[0] - p["R"] * current) / p["L"]]


def output(t, x, u, p):
    return x[0]


plant = bppid.Plant(
    control.nlsys(
        update, output, states=["d", "speed", "i"], inputs=["v"], outputs=["d"], params=PARAMS
    ),
    y0=0.02,
    u_limits=(0, 1.3),
    setpoints=(0.0195, 0.0205),
    dt=0.0005,
    time_unit="s",
    u_name="Coil",
    u_unit="V",
    y_name="Gap",
    y_unit="m",
    source="The Modelica model MagLevNL.",
)
