"""PID control tuned online by a back-propagation network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bppid.errors import InputError as InputError
    from bppid.model.plant import Plant as Plant

# Imports dominate short runs, so each public name loads its module on first use.
_HOMES = {
    "InputError": "errors",
    "Plant": "model.plant",
    "load_plant": "model.files",
    "Event": "scenario.events",
    "Replay": "scenario.replay",
    "Scenario": "scenario.scenario",
    "load_scenario": "scenario.files",
    "Controller": "learning.controller",
    "train": "learning.training",
    "load_controller": "learning.storage",
    "export": "exporting.export",
    "Network": "network.network",
    "tune": "advice.comparison",
    "propose": "advice.proposals",
    "Result": "results.result",
    "run": "simulation",
    "batch": "batches.running",
    "Batch": "batches.result",
    "explain": "insight.figure",
    "identify": "identification.identify",
    "Identified": "identification.identified",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bppid' has no attribute {name!r}")
    return getattr(import_module(f"bppid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
