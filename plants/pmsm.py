"""The speed loop of a permanent-magnet synchronous motor: an integrating plant.

The input is the reference of the q-axis current loop, which is taken as a first-order lag.
The d-axis current is held at zero, so torque is 1.5 pole_pairs psi iq.
"""

import control

import bppid

PARAMS = {
    "pole_pairs": 3,  # of the rotor
    "psi": 0.066,  # flux linkage, V s/rad
    "J": 0.03883,  # inertia, kg m^2
    "TL": 20.0,  # load torque, N m
    "lag": 0.001,  # of the current loop, s
}


def update(t, x, u, p):
    iq = x[0]
    torque = 1.5 * p["pole_pairs"] * p["psi"] * iq
    return [(u[0] - iq) / p["lag"], (torque - p["TL"]) / p["J"]]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(
        update, output, states=["iq", "w"], inputs=["iq_ref"], outputs=["w"], params=PARAMS
    ),
    y0=100,
    u_limits=(-240, 240),
    setpoints=(80, 120),
    dt=0.0005,
    time_unit="s",
    u_name="Current",
    u_unit="A",
    y_name="Speed",
    y_unit="rad/s",
    source="Parameters from gym-electric-motor 3.0.3; the lag and the load are our own.",
)
