"""A scenario's events as arrays, one value a sample."""

from typing import NamedTuple

import numpy as np

from bppid.scenario.events import PARAMETER
from bppid.scenario.pieces import evaluate
from bppid.scenario.scenario import Scenario


class Signals(NamedTuple):
    """All that drives a run, bar the noise.

    `gain`, `speed` and `delay` are factors on the starting plant, and `u` is the input of manual
    controllers. `parameters` holds only those of the plant's parameters that an event changes.
    """

    time: np.ndarray
    setpoint: np.ndarray
    load: np.ndarray
    disturbance: np.ndarray
    gain: np.ndarray
    speed: np.ndarray
    delay: np.ndarray
    u: np.ndarray
    parameters: dict[str, np.ndarray]


def signals(scenario: Scenario, start: int = 0, stop: int | None = None) -> Signals:
    """Return the signals at samples `start` up to `stop`, which select as a slice does.

    A sample's values depend on no later event, and on neither `start` nor `stop`.
    """
    start, stop, _ = slice(start, stop).indices(scenario.samples)
    stop = max(start, stop)
    values = {name: evaluate(pieces, start, stop) for name, pieces in scenario.pieces().items()}
    named = [name for name in values if name.startswith(PARAMETER)]
    parameters = {name.removeprefix(PARAMETER): values.pop(name) for name in named}
    return Signals(time=np.arange(start, stop) * scenario.dt, parameters=parameters, **values)
