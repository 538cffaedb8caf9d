"""What each part of bp is worth: the benchmark's figures with that part taken out.

python benchmarks/ablation.py
"""

import math
import multiprocessing
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import control
import numpy as np

import bppid
from bppid.benchmark import harm
from bppid.benchmark.field import Field
from bppid.benchmark.protocol import CHANGE_AT, SAMPLES, Change, ordinary_run, with_change
from bppid.benchmark.subjects import batch_subjects
from bppid.kinds.bp import BpEntrant
from bppid.learning import (
    crew,
    curriculum,
    design,
    hearing,
    inputs,
    optimiser,
    rehearsal,
    trainer,
    twin,
)
from bppid.learning.controller import Controller
from bppid.learning.options import Options
from bppid.learning.training import trained_controller
from bppid.threads import one_thread
from bppid.tuning.brief import make_brief

RINGING = "-3 exp(-0.5 s) / (s^2 + 0.4 s + 1)"
PLANTS, RUNS, COLD_RUNS = ("P1 T=0.2", "P6 L1=0.1", "P8 a=0.9", RINGING), 16, 2
COLUMNS = ("Steady", "Drift", "Sine or random load", "Saturation or stiction", "Cold start")


def nothing(*arguments: object, **keywords: object) -> None:
    pass


def without_memories(brief: object) -> tuple[tuple[int, int], ...]:
    return tuple(
        pair for pair in inputs.input_table(brief) if max(pair) < inputs.Signal.SETPOINT_MOVE
    )


# What to patch, for each part that acts online and each that acts in training.
NO_TWIN = twin.Twin, "_challenge", nothing
NO_REHEARSAL = rehearsal.Rehearsal, "rehearse", nothing
ONLINE = {
    "Everything": [],
    "No online learning": [NO_TWIN, NO_REHEARSAL],
    "No twin": [NO_TWIN],
    "No rehearsal": [NO_REHEARSAL],
    "No half window": [(twin, "_SUDDEN", math.inf)],
    "No sine as an excuse": [(hearing, "_SINE_CHARGE", math.inf)],
    "No charge for large loads": [(hearing, "_STRAIN_CHARGE", 0)],
    "No charge for a still u": [(hearing, "_TELLING", 0)],
    "No trial of new beliefs": [(twin, "_TRIALS", 0)],
    "No retreat": [(crew, "impose_retreat", nothing)],
}
IN_TRAINING = {
    "No memories among the inputs": [(design, "input_table", without_memories)],
    "No varied episodes": [(curriculum, "VARIED", 0)],
    "No stale beliefs in training": [(curriculum, "STALE", 0)],
    "No surges in training": [(curriculum, "_SURGING", 0)],
    "No extra weight on losses": [(trainer, "_LEAST_WORRY", 1), (trainer, "_MOST_WORRY", 1)],
    "Adam in place of SOAP": [(optimiser._Layer, "watch", nothing)],
}


def contests(field: Field) -> list[list[tuple]]:
    """Return, for each of COLUMNS, its runs: each with where it counts from, and a PID's cost."""
    rows, cases = [], harm.cases_for(field.brief)
    for number in range(RUNS):
        random = field.random("ablation", number)
        run = ordinary_run(field.brief, random)
        changed = with_change(run, Change.at(field.brief, random.uniform(-1, 1, 3)))
        loaded = cases[("sine load", "random load")[number % 2]](field.brief, run, random)
        stuck = cases[("long saturation", "stiction")[number % 2]](field.brief, run, random)
        row = [
            (run, 0, field.optimal),
            (changed, CHANGE_AT, field.hedged),
            (loaded, 0, field.optimal),
            (stuck, 0, field.optimal),
            (run, 2 * SAMPLES // 3, field.optimal),
        ]
        rows.append([(run, start, field.score(pid(), run, start).cost) for run, start, pid in row])
    *others, cold = zip(*rows, strict=True)
    return [*others, cold[:COLD_RUNS]]


def brief_of(name: str):
    if name != RINGING:
        return next(subject for subject in batch_subjects() if subject.name == name).brief()
    plant = bppid.Plant(control.tf([-3], [1, 0.4, 1]), delay=0.5, u_limits=(-1.5, 1.5))
    return make_brief(plant, dt=0.1)


@one_thread()
def on_plant(name: str) -> dict[str, list[list[float]]]:
    brief = brief_of(name)
    field = Field(name, brief)
    low, columns = tuple(gain / 5 for gain in field.optimum.tuning[:3]), contests(field)
    cold, usual = trained_controller(brief, Options(pretrain=False, gains=low)), field.trained

    def ratios(warm: Controller, cold: Controller | None = None) -> list[list[float]]:
        return [
            [field.score(BpEntrant(ours), run, at).cost / cost for run, at, cost in runs if ours]
            for ours, runs in zip([warm] * (len(COLUMNS) - 1) + [cold], columns, strict=True)
        ]

    found = {}
    for variant, patches in (ONLINE | IN_TRAINING).items():
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(patch.object(*each))
            retrained = variant in IN_TRAINING and trained_controller(brief, Options())
            found[variant] = ratios(retrained) if retrained else ratios(usual, cold)
    found["No pretraining"] = ratios(trained_controller(brief, Options(pretrain=False)))
    found["One layer"] = ratios(trained_controller(brief, Options(hidden=24)))
    short = replace(usual.blueprint, stretch=usual.blueprint.horizon)
    found["A window of 12 horizons"] = ratios(Controller(short, usual.trained, ()))
    return found


def cell(values: np.ndarray) -> str:
    return f"{np.exp(np.log(values).mean()):.2f} / {values.max():.2f}" if values.size else ""


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.map(on_plant, PLANTS)
    print(f"| Mean / worst | {' | '.join(COLUMNS)} |\n{'|---' * (1 + len(COLUMNS))}|")
    for variant in results[0]:
        columns = map(np.concatenate, zip(*(result[variant] for result in results), strict=True))
        print(f"| {variant} | {' | '.join(map(cell, columns))} |")
