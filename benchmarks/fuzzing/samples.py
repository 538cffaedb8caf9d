"""Sound inputs for the fuzzer to change. Between them they use nearly every key."""

import datetime
import functools
import json
import math
from typing import Any

import control

import bppid

LAG = {"num": [2], "den": [5, 1], "delay": 0.25, "u_limits": [-5, 5]}
LABELS = {"name": "oven", "time_unit": "s", "y_name": "heat", "y_unit": "°C", "u_unit": "%"}
PLANTS = [
    LAG | LABELS | {"rate_limit": 10, "u0": 1, "y0": 20, "setpoints": [20, 22], "noise": 0.01},
    {"zeros": [-4], "poles": [-3, [-1, 2]], "gain": 3, "dt": 0.1, "fit": {"rms": 0.1}},
    {"a": [[0, 1], [-5, -2]], "b": [[0, 1], [1, 0]], "c": [12, 3], "d": [[0, 0]], "input": 0},
    {"a": [[0.9]], "b": [1], "c": [0.2], "period": 0.05, "delay": 0.1},
    {"num": [0.1], "den": [1, -0.9], "period": 0.1, "u0": [0.5]},
    {"file": "lag.toml", "delay": 0.5, "u_limits": [-math.inf, 3], "y0": 2},
]
TANK = {"use": "conical_tank", "y0": 0.2, "params": {"c": 1.5e-4}, "setpoints": [0.15, 0.3]}

_PID = {"kind": "pid", "name": "mine", "kp": 1.2, "ki": 0.3, "kd": 0.1, "b": 0.8, "tf": 0.05}
_STEPS = [{"at": 0, "setpoint": 1, "name": "go"}, {"at": 4, "load": -0.5, "over": 1}]
_RUN = {"dt": 0.1, "duration": 10, "noise": 0.001, "plant": LAG, "events": _STEPS}
_DRAWN = {"from": 0.5, "to": 2, "log": True}
SWEPT = _RUN | {
    "controllers": [_PID],
    "sweep": {
        "samples": 2,
        "sampling": "latin",
        "plant": {"delay": [0.5, 1], "den.0": [4]},
        "true_plant.gain": _DRAWN,
        "controllers.mine.kp": {"from": 1, "to": 2, "count": 2, "whole": True},
        "events.go.setpoint": [2],
    },
}
SCENARIOS = [
    SWEPT,
    _RUN
    | {
        "title": "A run",
        "seed": 3,
        "quantisation": 0.01,
        "effort_weight": 0.2,
        "valve": {"stiction": 0.1, "friction": 0.05, "backlash": 0.02},
        "true_plant": {"gain": 1.2, "speed": 0.8, "delay": 1.5, "noise": 2},
        "training": {"setpoints": [0, 1], "loads": [-0.5, 0.5], "noise": 0.01, "seed": 1},
        "controllers": [{"kind": "pid", "kc": 1, "ti": 4, "td": 0.1}],
    },
    _RUN
    | {
        "events": [
            {"at": 0, "u": 1, "shape": "square", "amplitude": 0.5, "period": 2},
            {"at": 1, "setpoint": 1, "shape": "sine", "amplitude": 0.2, "period": 3},
            {"at": 5, "gain": 2, "speed": 1.5, "delay": 2, "disturbance": 0.1, "over": 2},
        ],
        "controllers": [{"kind": "manual"}, {"kind": "rule", "rule": "simc", "pi": True}],
    },
    _RUN
    | {
        "plant": PLANTS[4],
        "controllers": [
            {"kind": "classic", "hidden": [3], "learning_rate": 0.1, "momentum": 0.05},
            {"kind": "neuron"},
            {"kind": "rbf"},
        ],
    },
]
# These take ten times as long to read, or to run.
SLOW_SCENARIOS = [
    _RUN
    | {
        "events": [
            {"at": 0, "setpoint": {"data": {"t": [0, 2, 5], "v": [1, 3, 2]}, "scale": 0.5}},
            {"at": 1, "load": {"file": "log.csv", "column": "u", "dt": 0.5, "interpolate": True}},
        ],
        "controllers": [_PID],
    },
    {
        "duration": 100,
        "plant": TANK,
        "true_plant": {"params": {"c": 1.4e-4}},
        "events": [{"at": 0, "setpoint": 0.25}, {"at": 50, "params": {"c": 1e-4}, "speed": 2}],
        "controllers": [{"kind": "pid", "kp": 1e-3, "ki": 1e-5}],
    },
    _RUN
    | {
        "controllers": [
            {
                "kind": "bp",
                "hidden": 3,
                "training_steps": 1,
                "learning_rate": 0.03,
                "ms_limit": 2,
                "gains": [1, 0.3, 0.1],
                "gain_bounds": {"kp": [0.5, 4]},
            }
        ]
    },
]

TIME_FORMS = ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%I:%M:%S %p", "%M:%S.0", "%d-%b-%y %X.%f"]


def log(time_form: str | None) -> list[list[Any]]:
    """Return the rows of a step test, with times in this form, or as numbers."""
    rows: list[list[Any]] = [["Time", "u", "y (°C)"]]
    for k in range(14):
        moment = datetime.datetime(2024, 3, 5, 23, 59, 50) + datetime.timedelta(seconds=k)
        y = round(22 - 2 * math.exp(-max(k - 4, 0) / 3), 2)
        rows.append([moment.strftime(time_form) if time_form else k / 2, 10 + 5 * (k > 2), y])
    return rows


@functools.cache
def controllers() -> list[dict[str, Any]]:
    """Return a linear and a nonlinear controller's files, each as trained and in mid-run."""
    cubic = control.nlsys(lambda t, x, u, p: 0.4 * u - 0.2 * x - x**3 / 30, states=1, inputs=1)
    files = []
    for system in (control.tf([2], [5, 1]), cubic):
        plant = bppid.Plant(system, delay=0.3, u_limits=(-5, 5), u0=0.0, setpoints=(0, 1))
        controller = bppid.train(plant, dt=0.1, hidden=2, training_steps=2)
        files.append(json.loads(controller.to_json()))
        for k in range(100):
            controller.step(1.0, 1 - math.exp(-k / 20))
        files.append(json.loads(controller.to_json()))
    return files


@functools.cache
def network() -> dict[str, Any]:
    """Return the file of a trained network that has scaling and named columns."""
    net = bppid.Network([2, 2, 1], [["tanh", "relu"], "linear"], gain=[[1, 2], 1])
    net.fit([[0, 1], [2, 5], [3, 1], [4, 4]], [1, 2, 3, 4], 0.1, 2, scale=True, validation=0.25)
    return json.loads(net.to_json()) | {"columns": {"inputs": ["Time", "u"], "outputs": ["y"]}}
