"""The neutralisation of a buffered acid, whose gain changes tenfold over its range.

Acid (1), buffer (2) and base (3, the input) mix in a tank. Two reaction invariants, Wa and Wb, mix
like concentrations, and the charge balance ties them to the pH:

    Wa = [H+] - [OH-] - Wb charge(pH)

That cannot be solved for pH in closed form, so pH is a state here in place of Wa, and its rate
of change comes from differentiating the balance. A loss of buffer is an event with q2 = 0.03.
"""

import math

import control

import bppid

PARAMS = {
    "q1": 16.6,  # acid flow, mL/s
    "q2": 0.55,  # buffer flow, mL/s
    "Wa1": 3e-3,  # acid, mol/L
    "Wa2": -3e-2,  # buffer, mol/L
    "Wb2": 3e-2,  # buffer, mol/L
    "Wa3": -3.05e-3,  # base, mol/L
    "Wb3": 5e-5,  # base, mol/L
    "Cv": 4.5861,  # outlet valve, mL/(s cm^N)
}

AREA = 207  # cm^2
Z = 11.5  # from the tank's floor down to its outlet, cm
N = 0.607  # the outlet valve's exponent
K1, K2, KW = 10**-6.35, 10**-10.25, 1e-14  # dissociation of carbonic acid and of water


def update(t, x, u, p):
    level, pH, Wb = x
    inflow, volume = p["q1"] + p["q2"] + u[0], AREA * level
    H = 10**-pH
    OH, acid, carbonate = KW / H, H / K1, K2 / H  # the last two relative to bicarbonate
    total = acid + 1 + carbonate
    charge = (1 + 2 * carbonate) / total
    Wa = H - OH - Wb * charge
    dWa = (p["q1"] * p["Wa1"] + p["q2"] * p["Wa2"] + u[0] * p["Wa3"] - inflow * Wa) / volume
    dWb = (p["q2"] * p["Wb2"] + u[0] * p["Wb3"] - inflow * Wb) / volume
    buffering = math.log(10) * (H + OH + Wb * ((1 + 4 * carbonate) / total - charge**2))
    return [(inflow - p["Cv"] * (level + Z) ** N) / AREA, -(dWa + charge * dWb) / buffering, dWb]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(
        update, output, states=["h", "pH", "Wb"], inputs=["q3"], outputs=["pH"], params=PARAMS
    ),
    u0=15.6,
    u_limits=(0, 30),
    setpoints=(6, 9),
    dt=2,
    time_unit="s",
    u_name="Base",
    u_unit="mL/s",
    y_name="pH",
    source="After Henson and Seborg (1997); not checked against the book.",
)
