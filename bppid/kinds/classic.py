"""The textbook BP-PID, as a baseline."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bppid.gains import Tuning
from bppid.kernel.abreast import ABREAST
from bppid.kernel.classic import INPUTS, OUTPUTS, ClassicPid, Past, ShallowClassicPid
from bppid.kernel.network import Activation, Layers
from bppid.kernel.state import Zeros
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant
from bppid.kinds.learner import Learner
from bppid.schema import Amount, BadKey
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief
from bppid.tuning.episodes import usual_spans
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.rules import NoRule, tune_by_rule
from bppid.tuning.settings import Hidden, PiOnly, layer_sizes

# The learning rate and starting weights in Liu Jinkun's Advanced PID Control and MATLAB Simulation.
_BOOK_RATE = 0.25
BOOK_HIDDEN = (
    (-0.6394, -0.2696, -0.3756, -0.7023),
    (-0.8603, -0.2013, -0.5024, -0.2596),
    (-1.0749, 0.5543, -1.6820, -0.5437),
    (-0.3625, -0.0724, -0.6463, -0.2859),
    (0.1425, 0.0279, -0.5406, -0.7660),
)
BOOK_OUTPUT = (
    (0.7576, 0.2616, 0.5820, -0.1416, -0.1325),
    (-0.1146, 0.2949, 0.8352, 0.2205, 0.4508),
    (0.7201, 0.4566, 0.7672, 0.4962, 0.3632),
)


class Classic(Kind):
    """A network that takes the plant's one-step gradient as +1 or -1.

    So that it is a fair baseline on any plant, its signals are scaled by the expected ranges, and
    it starts at the rule's gains, halfway up its range.
    """

    kind: Literal["classic"] = "classic"
    pi: PiOnly = False
    learning_rate: Amount = Field(
        0.05, ge=0, description="The size of each weight update. With `textbook`, the book's 0.25."
    )
    momentum: float = Field(
        0.05, ge=0, lt=1, description="The share of the last weight update added to the next."
    )
    hidden: Hidden = len(BOOK_HIDDEN)
    textbook: bool = Field(
        False, description="Use the book's weights, raw signals and per-sample gains of 0 to 1."
    )

    @model_validator(mode="before")
    @classmethod
    def _book_has_its_own_rate(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"learning_rate": _BOOK_RATE} | given if given.get("textbook") else given

    @model_validator(mode="after")
    def _book_has_its_own_network(self) -> Self:
        if self.textbook and layer_sizes(self.hidden) != (len(BOOK_HIDDEN),):
            raise BadKey(
                "hidden", "must be 5 for the book's weights.\nLeave out hidden or textbook."
            )
        return self

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        sizes = (INPUTS, *layer_sizes(self.hidden), OUTPUTS)
        layers = Layers.sized(width, sizes, Activation.TANH)
        connections = int(layers.connections)
        notes: tuple[str, ...] = ()
        tunings = []
        if self.textbook:
            weights = np.append(BOOK_HIDDEN, BOOK_OUTPUT)
            scales = {"y_middle": 0.0, "y_scale": 1.0, "u_scale": 1.0, "top": [1, 1, not self.pi]}
        else:
            weights = np.random.default_rng(brief.seed).uniform(-0.5, 0.5, connections)
            weights[-OUTPUTS * sizes[-2] :] = 0.0
            (kp, ki, kd, *_), notes = self._middle_gains(brief)
            tunings = [Tuning(kp, ki, kd, b=1.0, tf=0.0)]
            y_scale = usual_spans(brief).setpoint
            scales = {
                "y_middle": np.mean(brief.setpoints),
                "y_scale": y_scale,
                "u_scale": y_scale / brief.working_gain,
                "top": [2 * kp, 2 * ki * brief.dt, 2 * kd / brief.dt],
            }
        state_class, arrays, first_weights = _arranged(sizes, weights)
        state = state_class(
            width,
            actuator=actuator(brief.plant, brief.dt, width),
            layers=layers,
            weights=Zeros(*first_weights.shape),
            changes=Zeros(*first_weights.shape),
            learning_rate=self.learning_rate,
            momentum=self.momentum,
            past=Past(u=brief.plant.u0, y=0.0, e1=0.0, e2=0.0),
            **scales,
            **arrays,
        )
        state.weights[:] = first_weights[..., None]
        return Learner(state, tunings, notes, weights=state.weights)

    def _middle_gains(self, brief: Brief) -> tuple[Tuning, tuple[str, ...]]:
        try:
            return tune_by_rule(brief, pi=self.pi), ()
        except NoRule:
            note = "No rule applies to this plant, so its gains are scaled from the optimal PID's."
            return optimal_pid(brief, self.pi, None).tuning, (note,)


def _arranged(
    sizes: tuple[int, ...], weights: np.ndarray
) -> tuple[Any, dict[str, Any], np.ndarray]:
    """Return the kernel's class for this network, its own arrays, and the weights in its order."""
    if len(sizes) > 3:
        return ClassicPid, {}, np.pad(weights, (0, sum(sizes[1:])))  # The biases stay at zero.
    hidden, output = np.split(weights, [INPUTS * sizes[1]])
    by_unit = np.vstack([hidden.reshape(-1, INPUTS).T, output.reshape(OUTPUTS, -1)])
    by_unit = np.pad(by_unit, ((0, 0), (0, -sizes[1] % ABREAST)))
    return ShallowClassicPid, {"hidden": Zeros(1, by_unit.shape[1])}, by_unit
