"""A tuned controller as plain data, which any worker can lay out again for any number of runs."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bppid.kernel.state import State, Zeros, fields, is_state
from bppid.kinds.base import Kind
from bppid.kinds.bp import BpEntrant
from bppid.kinds.entrant import Entrant
from bppid.learning.controller import Controller
from bppid.tuning.brief import Brief

# Given which tuning each lane is to have, returns the controller at its start.
Starter = Callable[[np.ndarray], Entrant]
_MANUAL_U = "manual u"


class Laned(NamedTuple):
    """A controller that lives wholly in the kernel. Those of the same `form` can share a rig.

    Attributes
    ----------
    form : tuple
        Its classes, its shapes, and the numbers that all lanes have in common.
    lane : ndarray
        Every number of which each lane has its own.
    """

    form: Hashable
    lane: np.ndarray


class Trained(NamedTuple):
    """A bp controller, less its brief. It runs alone: its twin and rehearsal fill the lanes."""

    blueprint: Any
    parameters: np.ndarray


def tune(kind: Kind, brief: Brief, manual_u: np.ndarray) -> Laned | Trained:
    entrant = kind.build(brief, manual_u, width=1)
    if isinstance(entrant, BpEntrant):
        blueprint: Any = entrant.controller.blueprint
        return Trained(replace(blueprint, brief=None), entrant.controller.trained)
    lane = np.concatenate([array.ravel() for array in _lane_arrays(entrant.state)])
    return Laned(_form(entrant.state, manual_u), lane)


def starter(tunings: Sequence[Any], brief: Brief, manual_u: np.ndarray, width: int) -> Starter:
    """Lay out one trained controller, or any number of tunings of one form."""
    if isinstance(first := tunings[0], Trained):
        controller = Controller(replace(first.blueprint, brief=brief), first.parameters, ())
        return (
            (lambda chosen: BpEntrant(controller)) if controller.learning else _frozen(controller)
        )
    entrant = Entrant(_state(first.form, manual_u, width), [])
    arrays = [array.reshape(-1, width) for array in _lane_arrays(entrant.state)]
    columns = np.column_stack([tuning.lane for tuning in tunings])
    parts = np.split(columns, np.cumsum([len(array) for array in arrays[:-1]]))

    def start(chosen: np.ndarray) -> Entrant:
        for array, part in zip(arrays, parts, strict=True):
            array[...] = part[:, chosen] if len(tunings) > 1 else part
        return entrant

    return start


def _frozen(controller: Controller) -> Starter:
    """A controller that does not learn is all in the kernel, so it needs no costly `reset`."""
    entrant = Entrant(controller.state, [])
    saved = [(array, array.copy()) for array, _ in _arrays(entrant.state)]

    def start(chosen: np.ndarray) -> Entrant:
        for array, values in saved:
            array[...] = values
        return entrant

    return start


def _lane_arrays(state: State) -> list[np.ndarray]:
    return [array for array, laned in _arrays(state) if laned]


def _arrays(state: Any) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield every array that is not empty, and whether it has lanes."""
    for name, field in fields(state.__class__).items():
        value = getattr(state, name)
        if is_state(field.item):
            yield from _arrays(value)
        elif value.size:
            yield value, field.item not in (float, int)


def _form(state: Any, manual_u: np.ndarray) -> Any:
    parts: list[Hashable] = []
    for name, field in fields(state.__class__).items():
        value = getattr(state, name)
        if is_state(field.item):
            parts.append(_form(value, manual_u))
        elif field.item in (float, int):
            parts.append(_MANUAL_U if value is manual_u else (value.shape, value.tobytes()))
        else:
            parts.append(value.shape[: -2 if hasattr(field.item, "_fields") else -1])
    return type(state), tuple(parts)


def _state(form: Any, manual_u: np.ndarray, width: int) -> State:
    (state_class, parts), values = form, dict[str, Any]()
    for (name, field), part in zip(fields(state_class).items(), parts, strict=True):
        if is_state(field.item):
            values[name] = _state(part, manual_u, width)
        elif part == _MANUAL_U:
            values[name] = manual_u
        elif field.item in (float, int):
            values[name] = np.frombuffer(part[1], field.item).reshape(part[0]).copy()
        elif field.is_array:
            values[name] = Zeros(*part)
    return state_class(width, **values)
