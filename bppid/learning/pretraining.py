"""Training a BP-PID on its model, before it runs."""

import math

import numpy as np
from knobs import knob

from bppid import progress
from bppid.learning.blueprint import Blueprint
from bppid.learning.curriculum import Lessons, draw_lessons
from bppid.learning.trainer import Trainer
from bppid.tuning.episodes import steady_starts

_ROUNDS = 20  # the weights are scored after each
_SCORED_BATCHES = 8


def pretrain(blueprint: Blueprint, parameters: np.ndarray, steps: int, rate: float) -> list[float]:
    """Train the parameters in place, and return the score on separate episodes after each round.

    The parameters left are the best scored whose Ms at rest is within the limit.
    """
    trainer, starts = Trainer(blueprint, parameters), steady_starts(blueprint.brief)
    random = np.random.default_rng([blueprint.brief.seed, 3])
    exam = draw_lessons(blueprint, starts, blueprint.model, _SCORED_BATCHES, random)
    before = _exam_costs(trainer, exam)
    best, scores, per_round = parameters.copy(), [1.0], math.ceil(steps / _ROUNDS)
    least = 1.0
    for turn in range(_ROUNDS):
        progress.report("Training the network", turn / _ROUNDS)
        lessons = draw_lessons(blueprint, starts, blueprint.model, per_round, random)
        for batch in range(per_round):
            done = (turn + batch / per_round) / _ROUNDS
            trainer.learn(
                lessons, batch, rate * min(1, 0.1 + 30 * done) * math.cos(done * math.pi / 2) ** 2
            )
        scores.append(float(np.exp(np.log(_exam_costs(trainer, exam) / before).clip(-3, 3).mean())))
        if scores[-1] < least and trainer.at_rest.ms() <= blueprint.ms_limit:
            best, least = parameters.copy(), scores[-1]
    parameters[:] = best
    return scores


def _exam_costs(trainer: Trainer, exam: Lessons) -> np.ndarray:
    costs = np.concatenate([trainer.costs(exam, batch) for batch in range(len(exam.episodes))])
    return np.where(costs < 1e100, costs, 1e100)


def affordable_steps(blueprint: Blueprint) -> int:
    return knob("steps", 1500)
