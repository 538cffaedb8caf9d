"""A water heater measured down a pipe, so that gain, lag and dead time depend on flow.

The dead time is the 10 kg in the pipe over the flow F. An event changes dead time by a factor, so
a change of flow is written as both. To halve it:

    params = { F = 0.25 }
    delay = 2
"""

import control

import bppid

PARAMS = {
    "F": 0.5,  # flow, kg/s
    "M": 20.0,  # water in the heater, kg
    "cp": 4.18,  # heat capacity, kJ/(kg K)
    "Tin": 20.0,  # inlet temperature, °C
}


def update(t, x, u, p):
    return (p["F"] * (p["Tin"] - x[0]) + u[0] / p["cp"]) / p["M"]


plant = bppid.Plant(
    control.nlsys(update, states=["T"], inputs=["Q"], params=PARAMS),
    delay=10 / PARAMS["F"],
    y0=50,
    u_limits=(0, 150),
    setpoints=(40, 60),
    dt=2,
    time_unit="s",
    u_name="Power",
    u_unit="kW",
    y_name="Outlet",
    y_unit="°C",
    source="An energy balance, with parameters of our own.",
)
