"""What each part of bp is worth: the benchmark's figures with that part taken out.

python benchmarks/ablation.py
"""

import multiprocessing
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from bppid.benchmark import harm
from bppid.benchmark.field import Field
from bppid.benchmark.protocol import CHANGE_AT, SAMPLES, Change, ordinary_run, with_change
from bppid.benchmark.subjects import batch_subjects
from bppid.kinds.bp import BpEntrant
from bppid.learning import (
    crew,
    curriculum,
    design,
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

PLANTS, RUNS = ("P1 T=0.2", "P4 n=6", "P6 L1=0.1", "P9 T=0.4"), 8
COLUMNS = ("Steady", "Drift", "Sine or random load", "Cold start")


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
    "No trial of new beliefs": [(twin, "_TRIALS", 0)],
    "No retreat": [(crew, "impose_retreat", nothing)],
}
IN_TRAINING = {
    "No memories among the inputs": [(design, "input_table", without_memories)],
    "No varied episodes": [(curriculum, "VARIED", 0)],
    "No stale beliefs in training": [(curriculum, "STALE", 0)],
    "No extra weight on losses": [(trainer, "_LEAST_WORRY", 1), (trainer, "_MOST_WORRY", 1)],
    "Adam in place of SOAP": [(optimiser._Layer, "watch", nothing)],
}


def ratios(field: Field, controller: Controller, cold: Controller | None) -> np.ndarray:
    """Return a row for each run, and a column for each of COLUMNS."""
    rows, cases = [], harm.cases_for(field.brief)
    for number in range(RUNS):
        random = field.random("ablation", number)
        run = ordinary_run(field.brief, random)
        changed = with_change(run, Change.at(field.brief, random.uniform(-1, 1, 3)))
        loaded = cases[("sine load", "random load")[number % 2]](field.brief, run, random)
        contests = [
            (controller, run, 0, field.optimal),
            (controller, changed, CHANGE_AT, field.hedged),
            (controller, loaded, 0, field.optimal),
            (cold if number < 2 else None, run, 2 * SAMPLES // 3, field.optimal),
        ]
        rows.append(
            [
                field.score(BpEntrant(ours), run, start).cost
                / field.score(theirs(), run, start).cost
                if ours
                else np.nan
                for ours, run, start, theirs in contests
            ]
        )
    return np.array(rows)


@one_thread()
def on_plant(name: str) -> dict[str, np.ndarray]:
    brief = next(subject for subject in batch_subjects() if subject.name == name).brief()
    field = Field(name, brief)
    low = tuple(gain / 5 for gain in field.optimum.tuning[:3])
    cold, usual = trained_controller(brief, Options(pretrain=False, gains=low)), field.trained
    found = {}
    for variant, patches in (ONLINE | IN_TRAINING).items():
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(patch.object(*each))
            retrained = variant in IN_TRAINING and trained_controller(brief, Options())
            found[variant] = ratios(field, retrained or usual, None if retrained else cold)
    for variant, options in (
        ("No pretraining", {"pretrain": False}),
        ("One layer", {"hidden": 24}),
    ):
        found[variant] = ratios(field, trained_controller(brief, Options(**options)), None)
    return found


def cell(values: np.ndarray) -> str:
    values = values[~np.isnan(values)]
    return f"{np.exp(np.log(values).mean()):.2f} / {values.max():.2f}" if values.size else ""


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as pool:
        results = pool.map(on_plant, PLANTS)
    print(f"| Mean / worst | {' | '.join(COLUMNS)} |\n{'|---' * (1 + len(COLUMNS))}|")
    for variant in results[0]:
        columns = np.vstack([result[variant] for result in results]).T
        print(f"| {variant} | {' | '.join(map(cell, columns))} |")
