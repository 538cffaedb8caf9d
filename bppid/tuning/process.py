"""The plant as a tuning rule sees it: one linearisation, and the experiments that rules ask for."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

from bppid.errors import InputError
from bppid.model.plant import Plant
from bppid.model.steady import OperatingPoint
from bppid.tuning.brief import Brief, factors_of
from bppid.tuning.factors import Factors
from bppid.tuning.frequency import Loops
from bppid.tuning.sampling import sample
from bppid.tuning.step_fit import StepFit, fit_step

MAX_OVERSHOOT = 0.25  # that of a second-order plant with damping 0.4


class NoRule(InputError):
    """The tuning rule does not apply to this plant. The message gives the reason."""


@dataclass(frozen=True)
class Process:
    """A stable or integrating plant with a gain, at one operating point."""

    plant: Plant
    point: OperatingPoint
    dt: float
    factors: Factors

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, brief: Brief) -> Self:
        """Return the plant in the middle of its setpoints; the later one, if it varies in time."""
        middle = sum(brief.setpoints) / 2
        latest = max(point.t for point in brief.points)
        point = min(
            (point for point in brief.points if point.t == latest),
            key=lambda point: abs(point.y - middle),
        )
        factors = factors_of(point.linear, brief.plant, brief.dt)
        if factors.lasting.size:
            raise NoRule("it is unstable or undamped, so no open-loop test is possible")
        if not factors.static_gain:
            raise NoRule("its steady-state gain is zero")
        return cls(brief.plant, point, brief.dt, factors)

    @property
    def delay(self) -> float:
        """The dead time in the loop, counting dt / 2 for the hold."""
        if self.plant.discrete:
            return (sample(self.point.linear, self.plant, self.dt).lag + 0.5) * self.dt
        return self.plant.delay + self.dt / 2

    def step_fit(self) -> StepFit:
        """Return the lag and delay read from the step response."""
        self._refuse_repeated_integrators()
        fit = self._fit
        # An integrating plant is fitted by its steepest slope, which only ringing makes misleading.
        rates = self.factors.rates(self.factors.poles)
        rings = (abs(rates.imag) > abs(rates.real)).any()
        if fit.overshoot > MAX_OVERSHOOT and (rings or not fit.integrating):
            what = "step response's slope" if fit.integrating else "step response"
            raise NoRule(
                f"its {what} overshoots by {fit.overshoot:.0%}, so no lag and delay fit it"
            )
        return fit

    @cached_property
    def _fit(self) -> StepFit:
        return fit_step(self.point.linear, self.factors, self.delay)

    def ultimate(self) -> tuple[float, float]:
        """Return the Kp, with its sign, at which the sampled loop oscillates, and the period."""
        self._refuse_repeated_integrators()
        sign = self.factors.direction
        gain, period = Loops(self.plant, [self.point], self.dt, gain=sign).ultimate()
        return sign * gain, period

    def _refuse_repeated_integrators(self) -> None:
        if self.factors.integrators > 1:
            raise NoRule(f"it has {self.factors.integrators} integrators, and this rule allows one")
