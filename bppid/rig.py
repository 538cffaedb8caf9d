"""One controller wired to a true plant, a sensor and a run's signals."""

import math
from typing import NamedTuple

import numpy as np

from bppid.kernel.loop import Run, Sample, Totals, simulate
from bppid.kernel.state import Zeros
from bppid.kinds.entrant import Entrant
from bppid.model.dynamics import Nonlinear
from bppid.model.plant import Plant
from bppid.model.steady import start_point
from bppid.scenario.signals import Signals
from bppid.tuning.assembly import true_process
from bppid.tuning.brief import Brief, factors_of
from bppid.tuning.episodes import usual_spans

RUNAWAY = 1000  # an error this many times the run's largest demand is divergence


class Conditions(NamedTuple):
    """All that is true of a run. No controller is shown any of it."""

    plant: Plant
    signals: Signals
    noise: float
    quantisation: float = 0.0
    seed: int = 0
    static_friction: float = 0.0
    sliding_friction: float = 0.0
    sensor_error: np.ndarray = np.zeros(0)


class Rig:
    """A closed loop, to be run a stretch at a time.

    Attributes
    ----------
    raised : list of exceptions
        What the plant's Python function raised, which ends the run as a divergence.
    """

    def __init__(
        self, brief: Brief, conditions: Conditions, entrant: Entrant, traced: bool = True
    ) -> None:
        plant, signals = conditions.plant, conditions.signals
        points = brief.points if plant.dynamics is brief.plant.dynamics else [start_point(plant)]
        self._process, self.raised = true_process(
            plant, points, brief.dt, 1, signals.speed.max(), signals.delay.max()
        )
        names = list(plant.dynamics.parameters) if isinstance(plant.dynamics, Nonlinear) else []
        self._run = Run(
            1,
            setpoint=signals.setpoint,
            load=signals.load,
            disturbance=signals.disturbance,
            gain=signals.gain,
            speed=signals.speed,
            delay=signals.delay,
            model_delay=plant.delay / brief.dt,
            parameters=list(signals.parameters.values()),
            parameter_numbers=[names.index(name) for name in signals.parameters],
            seed=conditions.seed,
            noise=conditions.noise,
            quantum=conditions.quantisation,
            sensor_error=conditions.sensor_error,
            static_friction=conditions.static_friction,
            sliding_friction=conditions.sliding_friction,
            valve=plant.u0,
            bound=_runaway_error(brief, conditions) if entrant.closed else 1e100,
            u=plant.u0,
            diverged_at=math.inf,
            trace=Zeros(len(signals.time) * traced),
        )
        self._entrant = entrant
        self._advance = simulate.bound_to(self._run, self._process, entrant.state)

    def run(self, start: int, stop: int) -> bool:
        """Take the loop through these samples. Return False if it has diverged."""
        return self._entrant.run(self._advance, start, stop)

    @property
    def totals(self) -> Totals:
        return Totals(*self._run.totals[:, 0].tolist())

    @property
    def diverged_at(self) -> int | None:
        """The sample at which the loop ran away."""
        sample = self._run.diverged_at[0]
        return int(sample) if math.isfinite(sample) else None

    @property
    def gave_up(self) -> bool:
        """Whether the plant's equations could not be integrated."""
        return bool(self._process.nonlinear.gave_up.any())

    @property
    def trace(self) -> Sample:
        """An array for each signal, with NaN from any divergence on."""
        trace = self._run.trace[..., 0]
        if self.diverged_at is not None:
            trace[self.diverged_at :] = math.nan
        return Sample(*trace.T)


def _runaway_error(brief: Brief, conditions: Conditions) -> float:
    """Return an error that no stable loop, however poorly tuned, comes near."""

    def largest(signal: np.ndarray, origin: float = 0.0) -> float:
        return max(signal.max() - origin, origin - signal.min())

    signals = conditions.signals
    static_gain = factors_of(brief.points[0].linear, brief.plant, brief.dt).static_gain
    gain = max(abs(brief.working_gain), static_gain if math.isfinite(static_gain) else 0.0)
    return RUNAWAY * max(
        largest(signals.setpoint, brief.plant.y0),
        largest(signals.disturbance),
        largest(signals.load) * largest(signals.gain) * gain,
        usual_spans(brief).setpoint,
        conditions.noise + conditions.quantisation,
    )
