"""Simulations of what is exported: the run that its self-test replays, and what it costs."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bppid import progress
from bppid.benchmark.protocol import PHASE, Change, ordinary_run, with_change, with_signals
from bppid.exporting.schedule import gain_schedule
from bppid.gains import Tuning
from bppid.kinds.bp import BpEntrant
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.learning.controller import Controller
from bppid.rig import Conditions, Rig
from bppid.tuning.episodes import usual_spans

CHANGES = {
    "as modelled": Change(),
    "gain x 0.5": Change(gain=0.5),
    "gain x 2": Change(gain=2.0),
    "delay x 1.5": Change(delay=1.5),
}
_RECORDED_PHASES = 4
_MISSING, _MANUAL = [70, 160, 161, 162], range(380, 400)  # samples of the recorded run
_TOLERANCES = {np.float64: 1e-9, np.float32: 1e-3}  # as shares of the range of u


class Recording(NamedTuple):
    rows: list[tuple[float, float, float, bool]]  # r, y, u, and whether u was manual
    tolerance: float


def as_exported(controller: Controller) -> Controller:
    """Return the controller that the C is: at rest, with today's weights and belief, and paused."""
    paused = _paused(controller).controller
    paused.twin.here = controller.twin.here.copy()
    paused.twin.resume()
    paused.apply_what_is_learned()
    return paused


def record(controller: Controller, real: type[np.floating]) -> Recording:
    """Return the exported controller's answers to a run on its model, with faults put in."""
    brief, player = controller.blueprint.brief, as_exported(controller)
    run = ordinary_run(brief, np.random.default_rng([brief.seed, 5]), _RECORDED_PHASES)
    rig = Rig(brief, run, _paused(controller))
    rig.run(0, len(run.signals.time))
    measurements = rig.trace.measurement.copy()
    measurements[_MISSING] = math.nan
    rows, u = [], None
    for k, (r, y) in enumerate(np.c_[run.signals.setpoint, measurements].astype(real).tolist()):
        manual = k in _MANUAL
        u = player.track(r, y, u) if manual else player.step(r, y, applied=u)
        u = float(real(u))
        rows.append((r, y, u, manual))
    moved = max(np.ptp([u for _, _, u, _ in rows]), usual_spans(brief).load)
    return Recording(rows, _TOLERANCES[real] * moved)


def costs(controller: Controller) -> pd.DataFrame:
    """Return the cost of each way of running this controller, by change of plant."""
    blueprint, brief = controller.blueprint, controller.blueprint.brief
    options = controller.options.model_copy(update={"learn": True})
    learning = Controller(replace(blueprint, options=options), controller.parameters, ())
    schedule, rows = gain_schedule(_paused(controller).controller), {}
    run = ordinary_run(brief, np.random.default_rng([brief.seed, 6]))
    for done, (label, change) in enumerate(CHANGES.items()):
        progress.report("Simulating the export", done / len(CHANGES))
        if change.delay != 1 and not brief.plant.delay:
            continue
        conditions = _slowed(with_change(run, change), math.ceil(blueprint.phase / PHASE), brief.dt)
        entrants = {
            "learning": BpEntrant(learning),
            "c": _paused(controller),
            "schedule": fixed_pid(brief, blueprint.start, 1),
            "starting_pid": fixed_pid(brief, blueprint.start, 1),
        }
        rows[label] = {
            key: _cost(controller, conditions, entrant, schedule if key == "schedule" else None)
            for key, entrant in entrants.items()
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _paused(controller: Controller) -> BpEntrant:
    """Return a paused controller at rest on its model, with the weights that this one has now."""
    entrant = BpEntrant(Controller(controller.blueprint, controller.parameters, ()))
    entrant.controller.learning = False
    return entrant


def _slowed(run: Conditions, times: int, dt: float) -> Conditions:
    """Return the run with each sample repeated, so that a slow loop settles between events."""
    signals = run.signals._asdict().items()
    longer = {key: each.repeat(times) for key, each in signals if isinstance(each, np.ndarray)}
    return with_signals(run, **longer | {"time": np.arange(len(longer["time"])) * dt})


def _cost(
    controller: Controller, run: Conditions, entrant: Entrant, schedule: pd.DataFrame | None
) -> float:
    brief, setpoints = controller.blueprint.brief, run.signals.setpoint
    rig = Rig(brief, run, entrant, traced=False)
    for start in range(0, len(setpoints), PHASE):
        if schedule is not None:
            entrant.state.gains = tuple(
                np.interp(setpoints[start], schedule.setpoint, schedule[key])
                for key in Tuning._fields
            )
        if not rig.run(start, start + PHASE):
            return math.inf
    return rig.totals.iae + brief.effort_weight * rig.totals.tv
