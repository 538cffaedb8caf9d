"""From a python-control system to the equations of one input and one output."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bppid.errors import InputError, suggest
from bppid.model.dynamics import Linear, Nonlinear
from bppid.model.realisation import from_matrices, from_polynomials
from bppid.model.steady import Balance


class Converted(NamedTuple):
    """`period` is None for continuous time, and True for discrete time of unknown period."""

    dynamics: Linear | Nonlinear
    period: float | bool | None
    u0: float
    y0: float


def convert(
    system: Any, input: Any, output: Any, u0: Any, y0: Any, x0: Any, params: Any
) -> Converted:
    """Return the chosen channel of a python-control system, and where it starts."""
    import control

    if not isinstance(system, control.TransferFunction | control.NonlinearIOSystem):
        raise InputError(
            f"The plant is a {type(system).__name__}, which cannot be simulated.\n"
            "Give a python-control tf, ss, zpk, nlsys or interconnection."
        )
    static = not (len(system.poles()) if hasattr(system, "den") else system.nstates != 0)
    if system.dt is None and not static:
        raise InputError(
            "The system has dt=None, so it could be continuous or discrete.\n"
            "Build it with dt=0 for continuous time, or with its sample period."
        )
    column = _channel("input", input, system.input_labels)
    row = _channel("output", output, system.output_labels)
    period, inputs = system.dt or None, _inputs(u0, column, system.input_labels)
    if not isinstance(system, control.LTI):
        return _nonlinear(system, period, column, row, inputs, u0 is not None, y0, x0, params)
    if params or (x0 is not None and np.any(x0)):
        raise InputError(
            f"{'params' if params else 'x0'} is given, but a linear plant describes deviations "
            "from rest.\nLeave it out, and give u0 and y0; or define the plant with control.nlsys."
        )
    if isinstance(system, control.TransferFunction):
        linear = from_polynomials(system.num[row][column], system.den[row][column], bool(period))
    else:
        linear = from_matrices(system.A, system.B[:, column], system.C[row], system.D[row, column])
    return Converted(linear, period, float(inputs[column]), y0 or 0.0)


def _channel(key: str, chosen: Any, labels: Sequence[str]) -> int:
    if chosen is None and len(labels) <= 1:
        return 0
    if chosen is None:
        raise InputError(
            f"The system has {len(labels)} {key}s: {', '.join(labels)}.\n"
            f"Name the one to control with {key}=."
        )
    if isinstance(chosen, str) and chosen in labels:
        return list(labels).index(chosen)
    if isinstance(chosen, Integral) and 0 <= int(chosen) < max(len(labels), 1):
        return int(chosen)
    hint = suggest(str(chosen), labels)
    raise InputError(f"{key} is {chosen!r}, which the system does not have.\n{hint}")


def _inputs(u0: Any, column: int, labels: Sequence[str]) -> np.ndarray:
    """Return every input's starting value, given the controlled one's, a list or a dict."""
    inputs = np.zeros(max(len(labels), 1))
    if isinstance(u0, Mapping):
        for name, value in u0.items():
            inputs[_channel("input", name, labels)] = _numbers("u0", value, 1)[0]
    elif u0 is not None and np.ndim(u0):
        inputs[:] = _numbers("u0", u0, len(inputs))
    elif u0 is not None:
        inputs[column] = _numbers("u0", u0, 1)[0]
    return inputs


def _numbers(key: str, given: Any, count: int | None) -> np.ndarray:
    values = np.asarray(given).ravel()
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise InputError(f"{key} is {given!r}.\nGive finite numbers.")
    if count is not None and len(values) != count:
        raise InputError(f"{key} has {len(values)} values, but needs {count}.\nCorrect it.")
    return values.astype(float)


def _nonlinear(
    system: Any,
    period: float | bool | None,
    column: int,
    row: int,
    inputs: np.ndarray,
    u0_given: bool,
    y0: float | None,
    x0: Any,
    params: Any,
) -> Converted:
    from bppid.model.nlsys import nonlinear_dynamics

    if x0 is None and system.nstates is None:
        raise InputError("The system does not say how many states it has.\nGive it states=.")
    x = np.zeros(system.nstates) if x0 is None else _numbers("x0", x0, system.nstates)
    dynamics = nonlinear_dynamics(
        system, input=column, output=row, inputs=inputs, x0=x, params=dict(params or {})
    )
    balance, z = Balance(dynamics, bool(period)), np.append(x, inputs[column])
    if x0 is None and y0 is not None and not u0_given:
        found = balance.holding(y0, z, (-np.inf, np.inf))
    elif x0 is None:
        rest = balance.resting(z[-1], x if y0 is None else x + y0)
        found = None if rest is None else np.append(rest, z[-1])
    else:
        found = z
    if found is None:
        at = f"u0 = {z[-1]:g}" if u0_given or y0 is None else f"y0 = {y0:g}"
        raise InputError(f"No steady state was found for {at}.\nGive the starting state as x0.")
    start = balance.point(found)
    if not np.isfinite(start.y):
        raise InputError(f"The output is {start.y} at the plant's start.\nGive another x0 or u0.")
    if y0 is not None and not np.isclose(y0, start.y, rtol=1e-3, atol=1e-9):
        raise InputError(
            f"y0 is {y0:g}, but the plant's output starts at {start.y:g}.\nLeave out y0."
        )
    return Converted(replace(dynamics, x0=start.x), period, start.u, start.y)
