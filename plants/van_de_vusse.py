"""The isothermal van de Vusse reactor, whose product first moves the wrong way.

A -> B -> C and 2 A -> D, with B the product. The gain falls to zero at a dilution rate of 1.29 per
minute, where B peaks at 1.266 mol/L, and is negative beyond. The limits stop short of that.
"""

import control

import bppid

PARAMS = {
    "k1": 5 / 6,  # A to B, 1/min
    "k2": 5 / 3,  # B to C, 1/min
    "k3": 1 / 6,  # A to D, L/(mol min)
    "Caf": 10.0,  # feed concentration, mol/L
}


def update(t, x, u, p):
    Ca, Cb = x
    return [
        u[0] * (p["Caf"] - Ca) - p["k1"] * Ca - p["k3"] * Ca**2,
        -u[0] * Cb + p["k1"] * Ca - p["k2"] * Cb,
    ]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(
        update, output, states=["Ca", "Cb"], inputs=["F_V"], outputs=["Cb"], params=PARAMS
    ),
    u0=4 / 7,
    u_limits=(0, 1.2),
    setpoints=(0.9, 1.18),
    dt=0.02,
    time_unit="min",
    u_name="Dilution",
    u_unit="1/min",
    y_name="Product",
    y_unit="mol/L",
    source="After Bequette; not checked against the book.",
)
