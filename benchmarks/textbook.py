"""Compare `surrogate`, `neuron` and `rbf` with `optimal` on the batch of 133 plants.

    python benchmarks/textbook.py [N]      every Nth plant; by default, all

Costs are totals over 10 runs of the benchmark's protocol, which no tuning has seen. A simulation
is one episode of four phases; `optimal` also backpropagates through most of its own.
"""

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd

from bppid.benchmark.protocol import SAMPLES, ordinary_run
from bppid.benchmark.subjects import batch_subjects
from bppid.kernel.lanes import WIDE
from bppid.kinds import as_kind
from bppid.rig import Rig
from bppid.tuning.episodes import Stage

KINDS, RUNS = ("optimal", "surrogate", "neuron", "rbf"), 10


def measure(brief, kind):
    """Return a kind's cost, and the simulations that tuning it took."""
    cost, simulations, play = 0.0, 0, Stage.play

    def counted(*arguments):
        nonlocal simulations
        simulations += WIDE
        return play(*arguments)

    for seed in range(RUNS):
        run = ordinary_run(brief, np.random.default_rng(seed))
        with patch.object(Stage, "play", counted):
            entrant = as_kind(kind).build(brief, run.signals.u, 1)
        rig = Rig(brief, run, entrant, traced=False)
        held = rig.run(0, SAMPLES)
        cost += rig.totals.iae + brief.effort_weight * rig.totals.tv if held else np.inf
    return cost, simulations


def main(every=1):
    ratios, simulations = {}, {}
    for subject in batch_subjects()[:: int(every)]:
        name, brief = subject.name, subject.brief()
        costs, simulations[name] = np.transpose([measure(brief, kind) for kind in KINDS])
        ratios[name] = costs / costs[0]
        print(f"{name:16}", *(f"{ratio:6.3f}" for ratio in ratios[name][1:]), flush=True)
    table = pd.DataFrame(ratios, KINDS).T
    summary = {
        "median ratio": table.median(),
        "worst ratio": table.max(),
        "plants within 5%": (table <= 1.05).sum(),
        "median simulations": pd.DataFrame(simulations, KINDS).T.median(),
    }
    print(f"\n{len(table)} plants\n{pd.DataFrame(summary).round(3)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
