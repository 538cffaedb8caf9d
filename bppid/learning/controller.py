"""The BP-PID controller that users hold."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bppid.errors import InputError
from bppid.gains import Tuning
from bppid.kernel import live
from bppid.kernel.pid import Gains, Pid
from bppid.learning.at_rest import AtRest
from bppid.learning.blueprint import Belief, Blueprint, Parameters
from bppid.learning.estimator import log_length
from bppid.learning.rehearsal import Rehearsal
from bppid.learning.supervisor import Supervisor
from bppid.learning.twin import Twin

if TYPE_CHECKING:
    import control

_NEVER = 2**53


class Controller:
    """A PID whose gains come from a network. Get one from `train` or `load_controller`.

    Call `step` once every `dt`. Unsaturated, with d the change since the last sample::

        s = (tf s(k-1) + dy) / (tf + dt)
        u = u(k-1) + kp (b dr - dy) + ki dt (r - y) - kd ds

    Attributes
    ----------
    scores : tuple of float
        The learning curve of pretraining: the cost of separate episodes, relative to the start.
    """

    def __init__(self, blueprint: Blueprint, trained: np.ndarray, scores: Sequence[float]) -> None:
        self.blueprint, self.trained, self.scores = blueprint, trained, tuple(scores)
        self.options = blueprint.options
        self.reset()

    def reset(self) -> None:
        """Go back to the state that `train` returned, forgetting all that was learned since."""
        blueprint, options, u0 = self.blueprint, self.options, self.blueprint.brief.plant.u0
        self.parameters, length = self.trained.copy(), log_length(blueprint)
        self.supervisor = Supervisor(blueprint)
        self.state = live.LivePid(
            1,
            law=blueprint.law(self.parameters, 1, 1),
            pid=Pid(0.0, 0.0, 0.0, u0, 0.0),
            watch=self.supervisor.watch,
            inputs=np.full(length, u0),
            outputs=np.full(length, math.nan),
        )
        self._step = live.step.bound_to(self.state)
        self.twin = Twin(blueprint, self.state)
        self.rehearsal = Rehearsal(
            blueprint, self.parameters, options.learning_rate, options.pretrain
        )
        self.samples_until_review = self.twin.interval if options.learn else _NEVER
        self.apply_what_is_learned()
        at_rest = self.gains_at_rest()
        self.state.law.gains[0, :, 0] = at_rest[len(at_rest) // 2]

    def step(
        self,
        setpoint: float,
        measurement: float | None,
        *,
        applied: float | None = None,
        elapsed: float | None = None,
    ) -> float:
        """Return the input to hold until the next sample: finite, and within the limits.

        Parameters
        ----------
        setpoint, measurement : float
            If either is None, NaN or infinite, u holds and nothing is learned from the sample.
        applied : float, optional
            The input that really acted since the last call, if something overrode it.
        elapsed : float, optional
            The time since the last call. Samples that were missed count as missing measurements.
        """
        if applied is not None:
            self._correct_input(applied)
        if elapsed is not None:
            self._miss_samples(elapsed)
        if not self.samples_until_review:
            self.review()
        try:
            u = self._step(setpoint, measurement)
        except TypeError:
            u = self._step(_number("setpoint", setpoint), _number("measurement", measurement))
        self.samples_until_review -= 1
        return u

    def track(self, setpoint: float, measurement: float | None, u: float) -> float:
        """Follow one sample of manual control, so that the next `step` carries on without a bump.

        Returns `u`, held within the limits.
        """
        self.step(setpoint, measurement)
        self._correct_input(u)
        Pid(*self.state.pid).pending[:] = self.supervisor.watch.swings = 0
        return Pid(*self.state.pid).u.item()

    @property
    def gains(self) -> tuple[float, float, float]:
        """Kp, Ki and Kd, continuous and parallel, as the last `step` used them."""
        kp, ki, kd, _, _ = self.state.law.gains[0, :, 0].tolist()
        return kp, ki, kd

    @property
    def b(self) -> float:
        """The setpoint weight."""
        return Gains(*self.state.law.base).b.item()

    @property
    def tf(self) -> float:
        """The time constant of the derivative filter."""
        return Gains(*self.state.law.base).tf.item()

    @property
    def dt(self) -> float:
        """The time between samples."""
        return self.blueprint.brief.dt

    @property
    def belief(self) -> Belief:
        """The plant as the twin has it."""
        return self.twin.belief

    @property
    def weights(self) -> np.ndarray:
        """A copy of the network's weights and biases, as they are now."""
        return Parameters.of(self.parameters).weights.copy()

    @property
    def status(self) -> Literal["learning", "paused", "retreated"]:
        """Whether it is "learning" or "paused", or has "retreated" to safe gains."""
        return "retreated" if self.supervisor.retreat else "learning" if self.learning else "paused"

    @property
    def learning(self) -> bool:
        """Whether the twin and the weights are being updated. Set it to pause or to resume."""
        return self.samples_until_review < _NEVER // 2

    @learning.setter
    def learning(self, wanted: bool) -> None:
        if wanted and not self.learning:
            self.twin.start_afresh(int(self.state.samples))
            self.samples_until_review = self.twin.interval
        elif not wanted:
            self.samples_until_review = _NEVER

    def gains_at_rest(self) -> list[Tuning]:
        """Return the PID that the network gives at rest, at each operating point."""
        return self.at_rest.tunings()

    @property
    def at_rest(self) -> AtRest:
        self.rehearsal.trainer.at_rest.believe(self.belief)
        return self.rehearsal.trainer.at_rest

    def transfer_function(self, setpoint: float | None = None) -> "control.TransferFunction":
        """Return the discrete feedback PID, from error to u, with its gains at rest there."""
        from bppid.learning.blocks import frozen_pid

        return frozen_pid(self, setpoint)

    def block(self, **names: Any) -> "control.NonlinearIOSystem":
        """Return a discrete python-control system from (r, y) to u, which learns in its state.

        It starts from this controller as it is now, at the block's zero state. `names` are the
        `name`, `inputs` and `outputs` of `control.nlsys`.
        """
        from bppid.learning.blocks import learning_block

        return learning_block(self, **names)

    def to_json(self) -> str:
        """Return the text that `save` writes."""
        from bppid.learning.storage import to_json

        return to_json(self)

    def save(self, path: str | Path) -> None:
        """Write the controller, in its present state, for `load_controller`."""
        from bppid.outputs import write_file

        write_file(path, self.to_json().encode())

    def review(self) -> None:
        """Learn from the samples since the last review. `step` calls this when it is due."""
        now, self.samples_until_review = int(self.state.samples), self.twin.interval
        changed = self.supervisor.review(now)
        if self.twin.review(now):
            self.rehearsal.notice_change(now)
            changed = True
        if now >= self.rehearsal.due:
            self.rehearsal.rehearse(now, self.belief)
            changed = True
        if changed:
            self.apply_what_is_learned()

    def apply_what_is_learned(self) -> None:
        self.blueprint.adopt(self.state.law, self.parameters, self.belief)
        self.supervisor.impose(self.state.law)

    def _correct_input(self, applied: float) -> None:
        applied, state = _number("the applied input", applied), self.state
        pid = Pid(*state.pid)
        if math.isfinite(applied) and applied != pid.u:
            pid.u[:] = np.clip(applied, *self.blueprint.brief.plant.u_limits)
            state.inputs[(state.samples - 1) % len(state.inputs)] = applied

    def _miss_samples(self, elapsed: float) -> None:
        if not 0 <= _number("elapsed", elapsed) < math.inf:
            raise InputError(f"elapsed is {elapsed!r}. Give the time since the last call.")
        for _ in range(min(round(elapsed / self.dt) - 1, len(self.state.inputs))):
            self.step(math.nan, math.nan)


def _number(name: str, value: Any) -> float:
    try:
        return math.nan if value is None else float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}. Give one number.") from None
