"""PID control tuned online by a back-propagation network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bppid.advice.comparison import tune as tune
    from bppid.advice.proposals import propose as propose
    from bppid.batches.result import Batch as Batch
    from bppid.batches.running import batch as batch
    from bppid.errors import InputError as InputError
    from bppid.exporting.export import export as export
    from bppid.identification.identified import Identified as Identified
    from bppid.identification.identify import identify as identify
    from bppid.insight.figure import explain as explain
    from bppid.learning.controller import Controller as Controller
    from bppid.learning.storage import load_controller as load_controller
    from bppid.learning.training import train as train
    from bppid.model.files import load_plant as load_plant
    from bppid.model.plant import Plant as Plant
    from bppid.network.network import Network as Network
    from bppid.results.result import Result as Result
    from bppid.scenario.events import Event as Event
    from bppid.scenario.files import load_scenario as load_scenario
    from bppid.scenario.replay import Replay as Replay
    from bppid.scenario.scenario import Scenario as Scenario
    from bppid.simulation import run as run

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

# A type checker that saw this would take every misspelt name for a real one.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bppid' has no attribute {name!r}")
        return getattr(import_module(f"bppid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
