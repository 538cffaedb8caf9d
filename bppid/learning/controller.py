"""The BP-PID controller that users hold."""

import math
from collections.abc import Sequence

import numpy as np
from knobs import knob

from bppid.gains import Tuning
from bppid.kernel import live
from bppid.kernel.pid import Pid
from bppid.learning.blueprint import Belief, Blueprint, Parameters
from bppid.learning.options import Options
from bppid.learning.rehearsal import Rehearsal
from bppid.learning.twin import Twin, log_length


class Controller:
    notes = ()

    def __init__(self, blueprint: Blueprint, trained: np.ndarray, options: Options, scores: Sequence[float]) -> None:
        self.blueprint, self.trained, self.options, self.scores = blueprint, trained, options, scores
        self.reset()

    def reset(self) -> None:
        blueprint, plant = self.blueprint, self.blueprint.brief.plant
        self.parameters = self.trained.copy()
        length = log_length(blueprint)
        self.state = live.LivePid(
            1,
            law=blueprint.law(self.parameters, 1, 1),
            pid=Pid(0.0, 0.0, 0.0, plant.u0, 0.0),
            inputs=np.full(length, plant.u0),
            outputs=np.full(length, math.nan),
        )
        blueprint.adopt(self.state.law, self.parameters, blueprint.model)
        self._step = live.step.bound_to(self.state)
        self.twin = Twin(blueprint, self.state)
        self.cold = not self.options.pretrain
        self.rehearsal = Rehearsal(blueprint, self.parameters, knob("cold", 0.02) * self.cold, knob("warm", 0.0005))
        self.samples_until_review = self.twin.interval if self.options.learn else 2**62
        self._rehearsed_at = 0

    def step(self, setpoint: float, measurement: float) -> float:
        u = self._step(setpoint, measurement)
        self.count_samples(1)
        return u

    def count_samples(self, n):
        self.samples_until_review -= n
        if not self.samples_until_review:
            self.review()

    @property
    def belief(self) -> Belief:
        return self.twin.belief

    @property
    def weights(self) -> np.ndarray:
        return Parameters.of(self.parameters).weights.copy()

    def gains_at_rest(self) -> list[Tuning]:
        return self.rehearsal.trainer.at_rest.tunings()

    def to_json(self):
        return "{}"

    def review(self) -> None:
        now = int(self.state.samples)
        self.samples_until_review = self.twin.interval
        changed = self.twin.review(now) if knob("twin", 1) else False
        eager = self.cold and self.rehearsal.count < 200
        if now - self._rehearsed_at >= self.blueprint.phase * (0.1 if eager else knob("every", 1.0)):
            self.rehearsal.rehearse(self.twin.belief)
            self._rehearsed_at, changed = now, True
        if changed:
            self.blueprint.adopt(self.state.law, self.parameters, self.twin.belief)
