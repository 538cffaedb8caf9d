"""Copies of one trained BP-PID, each running and learning in a lane of its own."""

import numpy as np

from bppid.kernel import live
from bppid.kernel.lookout import Call
from bppid.kernel.pid import Pid
from bppid.learning.blueprint import Blueprint, Parameters
from bppid.learning.estimator import lookout_for
from bppid.learning.rehearsal import Rehearsal
from bppid.learning.supervisor import impose_retreat, paused_interval, watch_for
from bppid.learning.trainer import Trainer
from bppid.learning.twin import Twin

_NEVER = 2**53


class Crew:
    """Whoever runs `state` calls `review` each time that `samples_until_review` have passed.

    Lanes share one rehearsal for as long as they all believe the model, as they would learn alike.
    """

    def __init__(self, blueprint: Blueprint, trained: np.ndarray, width: int) -> None:
        self.blueprint, self.trained, self.options = blueprint, trained, blueprint.options
        self.state = live.LivePid(
            width,
            law=blueprint.live_law(width),
            pid=Pid(0.0, 0.0, 0.0, blueprint.brief.plant.u0, 0.0),
            watch=watch_for(blueprint, width),
            lookout=lookout_for(blueprint, width),
        )
        self.twin = Twin(blueprint, self.state.lookout)
        self._trainer = Trainer(blueprint, trained.copy())
        self._review = live.review.bound_to(self.state)
        self._at_start: list[tuple[np.ndarray, np.ndarray]] = []
        Crew.reset(self)
        self.apply_what_is_learned()
        self._at_start = [(array, array.copy()) for array in self.state.arrays() if array.size]

    def reset(self) -> None:
        """Go back to the state that `train` returned, forgetting all that was learned since."""
        for array, saved in self._at_start:
            array[...] = saved
        self.twin.forget()
        self.rehearsals = [Rehearsal(self._trainer, self.trained)] * len(self.twin.here)
        self._due, self._learning = self.rehearsals[0].due, self.options.learn
        self.samples_until_review = self.review_interval

    @property
    def review_interval(self) -> int:
        """A pause keeps the watch for oscillation. `learn=False` is a law that never changes."""
        if self._learning:
            return self.twin.interval
        return paused_interval(self.blueprint) if self.options.learn else _NEVER

    def review(self) -> bool:
        """Go over the samples since the last review. Return whether anything was learned."""
        self.samples_until_review = self.review_interval
        first = self._learning and self.twin.observer.followed == 0
        if not (self._review(self._learning, self._due) or first):
            return False
        if first:
            self.state.lookout.call[~self._began_as_modelled()] = Call.RESTART
        learned = self._learning and self._learn(int(self.state.samples))
        if learned or self.state.watch.moved.any():
            self.apply_what_is_learned()
        return learned

    def apply_what_is_learned(self) -> None:
        law = self.state.law
        parameters = np.column_stack([rehearsal.parameters for rehearsal in self.rehearsals])
        law.weights[:] = Parameters.of(parameters).weights
        self.blueprint.adopt(law, parameters, self.twin.by_lane())
        impose_retreat(self.blueprint, self.state.watch.retreat, law)
        self._due = min(rehearsal.due for rehearsal in self.rehearsals)

    def _learn(self, now: int) -> bool:
        changed = self.twin.answer(now)
        for lane in changed:
            self.rehearsals[lane] = self.rehearsals[lane].after_a_change(now)
        for rehearsal, belief in zip(self.rehearsals, self.twin.beliefs, strict=True):
            if now >= rehearsal.due:
                rehearsal.rehearse(now, belief)
        return bool(changed) or now >= self._due

    def _began_as_modelled(self) -> np.ndarray:
        """Say which logs start where the model does. In others, drift could pass for a change."""
        observer, plant = self.twin.observer, self.blueprint.brief.plant
        near = np.abs(observer.outputs[0] - plant.y0) <= self.state.watch.threshold
        return near & (observer.plant.commands[-1] == plant.u0)
