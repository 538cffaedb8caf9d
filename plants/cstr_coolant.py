"""The concentration in a stirred reactor, held by coolant flow through a slow analyser.

More coolant slows the reaction and leaves more reactant. The reactor rings more as the
concentration rises, and is unstable beyond 0.14 mol/L.
"""

import math

import control

import bppid

PARAMS = {
    "q": 100.0,  # feed flow, L/min
    "V": 100.0,  # volume, L
    "Caf": 1.0,  # feed concentration, mol/L
    "Tf": 350.0,  # feed temperature, K
    "k0": 7.2e10,  # rate constant, 1/min
    "E_R": 1e4,  # activation energy over the gas constant, K
    "dH": -2e5,  # heat of reaction, cal/mol
    "rho_Cp": 1000.0,  # heat capacity of the contents and of the coolant, cal/(L K)
    "hA": 7e5,  # heat transfer to the coil, cal/(min K)
    "Tcf": 350.0,  # coolant's inlet temperature, K
}


def update(t, x, u, p):
    Ca, T = x
    dilution = p["q"] / p["V"]
    reaction = p["k0"] * math.exp(-p["E_R"] / T) * Ca
    effectiveness = 1 - math.exp(-p["hA"] / (u[0] * p["rho_Cp"]))
    cooling = u[0] / p["V"] * effectiveness * (T - p["Tcf"])
    return [
        dilution * (p["Caf"] - Ca) - reaction,
        dilution * (p["Tf"] - T) - p["dH"] * reaction / p["rho_Cp"] - cooling,
    ]


def output(t, x, u, p):
    return x[0]


plant = bppid.Plant(
    control.nlsys(update, output, states=["Ca", "T"], inputs=["qc"], outputs=["Ca"], params=PARAMS),
    delay=0.5,
    y0=0.1,
    u_limits=(85, 111),
    setpoints=(0.07, 0.11),
    dt=0.1,
    time_unit="min",
    u_name="Coolant",
    u_unit="L/min",
    y_name="Concentration",
    y_unit="mol/L",
    source="After Morningred, and Lightbody and Irwin; not checked against the papers.",
)
