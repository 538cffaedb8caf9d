"""One loop of the quadruple tank: pump 1 holds the level in tank 1.

Pump 1 feeds tanks 1 and 4, and pump 2 tanks 2 and 3. Tank 3 drains into 1, and 4 into 2. The other
pump stays at its starting voltage. `input` and `output` choose another pair. This is the
minimum-phase setting; the other is u0 = [3.15, 3.15] with k1 = 3.14, k2 = 3.29, g1 = 0.43 and
g2 = 0.34.
"""

import control
import numpy as np

import bppid

PARAMS = {
    "k1": 3.33,  # pump 1, cm^3/(s V)
    "k2": 3.35,  # pump 2, cm^3/(s V)
    "g1": 0.7,  # share of pump 1 that goes to tank 1
    "g2": 0.6,  # share of pump 2 that goes to tank 2
}

AREAS = np.array([28, 32, 28, 32])  # cm^2
OUTLETS = np.array([0.071, 0.057, 0.071, 0.057])  # cm^2
G = 981  # cm/s^2


def update(t, x, u, p):
    out = OUTLETS * np.sqrt(2 * G * np.maximum(x, 0))
    q1, q2 = p["k1"] * u[0], p["k2"] * u[1]
    into = [p["g1"] * q1 + out[2], p["g2"] * q2 + out[3], (1 - p["g2"]) * q2, (1 - p["g1"]) * q1]
    return (np.array(into) - out) / AREAS


def output(t, x, u, p):
    return x[:2]


plant = bppid.Plant(
    control.nlsys(
        update, output, states=4, inputs=["v1", "v2"], outputs=["h1", "h2"], params=PARAMS
    ),
    input="v1",
    output="h1",
    u0=[3, 3],
    u_limits=(0, 10),
    setpoints=(8, 18),
    dt=1,
    time_unit="s",
    u_name="Pump",
    u_unit="V",
    y_name="Level",
    y_unit="cm",
    source="Johansson (2000), as in jhonrocha/TG on GitHub; not checked against the paper.",
)
