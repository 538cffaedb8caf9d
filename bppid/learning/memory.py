"""Everything that a controller has seen and learned, as named arrays: for saving and for blocks."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bppid.errors import InputError

if TYPE_CHECKING:
    from bppid.learning.controller import Controller


def _places(controller: "Controller") -> Iterator[tuple[str, Any, str]]:
    """Yield each item's stored name, its owner and its attribute."""
    state, optimiser = controller.state, controller.rehearsal.trainer.optimiser
    owners = {
        "controller": (controller, "parameters samples_until_review _learning"),
        "loop": (state, "pid started samples inputs outputs"),
        "law": (state.law, "gains"),
        "senses": (state.law.senses, "means"),
        "watch": (state.watch, "side age peak last_peak earlier_peak swings"),
        "supervisor": (controller.supervisor, "retreat calm_at patience on_trial"),
        "twin": (
            controller.twin,
            "here rival fallback trials_left next_trial alert_until blind_until",
        ),
        "misfit": (controller.twin, "background calm dismissed"),
        "observer": (controller.twin.observer, "track followed spread"),
        "rehearsal": (controller.rehearsal, "count urgency due"),
        "optimiser": (optimiser, "steps mean square"),
    }
    for number, layer in enumerate(optimiser.layers):
        owners[f"layer{number}"] = layer, "row_moments column_moments rows columns"
    for label, (owner, names) in owners.items():
        for name in names.split():
            yield f"{label}.{name.lstrip('_')}", owner, name


def remember(controller: "Controller") -> dict[str, np.ndarray]:
    """Return a flat copy of each item. NaN marks a missing measurement."""
    return {
        key: np.array(getattr(owner, name), dtype=float).ravel()
        for key, owner, name in _places(controller)
    }


def recall(controller: "Controller", memory: Mapping[str, np.ndarray]) -> None:
    """Put the controller into a remembered state, from which it continues bit for bit."""
    for key, owner, name in _places(controller):
        now, values = getattr(owner, name), memory.get(key, np.zeros(0))
        sound = (np.abs(values) < 1e300) | (np.isnan(values) & (key == "loop.outputs"))
        counts = np.asarray(now).dtype.kind == "i"
        if values.size != np.size(now) or not sound.all() or (counts and not 0 <= values < 2**62):
            raise InputError(f"memory.{key} is damaged.")
        if isinstance(now, np.ndarray):
            now[...] = values.reshape(now.shape)
        else:
            setattr(owner, name, type(now)(values.item()))
    unreviewed = controller.state.samples - controller.twin.observer.followed
    room = controller.twin.interval - controller.samples_until_review
    if controller.learning and not 0 <= unreviewed <= room:
        raise InputError("memory.observer.followed is damaged.")
    controller.twin.resume()
    controller.apply_what_is_learned()
