"""One heater of the Temperature Control Lab, cooled by convection and radiation.

It is only mildly nonlinear: gain and time constant change by a sixth over the whole range.
Real boards show 10 to 20 s of apparent dead time that this model lacks; add it with `delay`.
"""

import control

import bppid

PARAMS = {
    "m": 0.004,  # mass, kg
    "Cp": 500.0,  # heat capacity, J/(kg K)
    "U": 10.0,  # heat transfer coefficient, W/(m^2 K)
    "A": 1.2e-3,  # surface, m^2
    "eps": 0.9,  # emissivity
    "alpha": 0.01,  # heater power, W per %
    "Ta": 23.0,  # ambient temperature, °C
}

SIGMA = 5.67e-8  # Stefan-Boltzmann constant, W/(m^2 K^4)
KELVIN = 273.15


def update(t, x, u, p):
    convection = p["U"] * p["A"] * (p["Ta"] - x[0])
    radiation = p["eps"] * SIGMA * p["A"] * ((p["Ta"] + KELVIN) ** 4 - (x[0] + KELVIN) ** 4)
    return (convection + radiation + p["alpha"] * u[0]) / (p["m"] * p["Cp"])


plant = bppid.Plant(
    control.nlsys(update, states=["T"], inputs=["Q"], params=PARAMS),
    u0=50,
    u_limits=(0, 100),
    setpoints=(35, 60),
    dt=1,
    time_unit="s",
    u_name="Heater",
    u_unit="%",
    y_name="Temperature",
    y_unit="°C",
    source="APMonitor/arduino on GitHub, test_Models.py.",
)
