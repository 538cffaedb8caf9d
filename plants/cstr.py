"""The temperature of an exothermic stirred reactor, held by its cooling jacket.

Its gain triples over the working range. A little further up, near 335 K, the open loop turns
unstable: a step of +5 K in the jacket ignites the reactor.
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
    "E_R": 8750.0,  # activation energy over the gas constant, K
    "dH": -5e4,  # heat of reaction, J/mol
    "rho_Cp": 239.0,  # heat capacity, J/(L K)
    "UA": 5e4,  # heat transfer to the jacket, J/(min K)
}


def update(t, x, u, p):
    Ca, T = x
    dilution = p["q"] / p["V"]
    reaction = p["k0"] * math.exp(-p["E_R"] / T) * Ca
    heating = -p["dH"] * reaction + p["UA"] / p["V"] * (u[0] - T)
    return [dilution * (p["Caf"] - Ca) - reaction, dilution * (p["Tf"] - T) + heating / p["rho_Cp"]]


def output(t, x, u, p):
    return x[1]


plant = bppid.Plant(
    control.nlsys(update, output, states=["Ca", "T"], inputs=["Tc"], outputs=["T"], params=PARAMS),
    u0=300,
    u_limits=(250, 350),
    setpoints=(315, 330),
    dt=0.02,
    time_unit="min",
    u_name="Jacket",
    u_unit="K",
    y_name="Temperature",
    y_unit="K",
    source="Seborg and Henson's reactor, as in pcgym 0.1.8.",
)
