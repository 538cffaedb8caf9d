"""Check that the benchmark's baselines really are optimal.

Differential evolution, from a random population, searches the same cost under the same Ms limit.
It shares neither starts nor gradients with the optimiser under test.

    python benchmarks/baselines.py
"""

import numpy as np
from scipy.optimize import differential_evolution

from bppid.benchmark import baselines
from bppid.benchmark.protocol import Change
from bppid.benchmark.subjects import batch_subjects, nonlinear_subjects
from bppid.gains import Tuning
from bppid.threads import one_thread
from bppid.tuning.frequency import Loops
from bppid.tuning.optimal import MOST_B, Search, expected_cost, optimal_pid


def excess(search: Search, tuning: Tuning, dt: float) -> float:
    """Return the share by which the tuning's cost exceeds the least that evolution finds."""
    kp = max(tuning.kp, 2 * tuning.ki * dt, key=abs)

    def decoded(genes: np.ndarray) -> Tuning:
        size = np.exp(genes)
        return Tuning(kp * size[0], tuning.ki * size[1], kp * dt * size[2], genes[3], dt * size[4])

    found = differential_evolution(
        lambda genes: np.log(min(search.score(decoded(genes)), 1e30)),
        [(-3, 1.5), (-2, 2), (-4, 5), (0, MOST_B), (-3, 6)],
        popsize=6,
        maxiter=50,
        tol=0,
        atol=5e-4,
        polish=False,
        rng=1,
    )
    return search.score(tuning) / np.exp(found.fun) - 1


@one_thread()
def main() -> None:
    worst: dict[str, float] = {}
    for number, subject in enumerate(
        s for s in batch_subjects() + nonlinear_subjects() if s.typical
    ):
        brief = subject.brief(setpoint_moves=number % 2 == 0 or subject.family == "nonlinear")
        optimum = optimal_pid(brief)
        loops = Loops(brief.plant, brief.points, brief.dt)
        usual = Search(expected_cost(brief, optimum.phase), loops, optimum.ms_limit)
        contests = {"optimal": (usual, optimum.tuning)}
        if subject.family != "nonlinear":
            change = Change.at(brief, np.random.default_rng(number).uniform(-1, 1, 3))
            search, _ = baselines.oracle_search(brief, optimum.phase, change)
            contests["oracle"] = search, baselines.oracle_pid(brief, optimum, change)
            hedged = baselines.hedged_pid(brief, optimum)
            contests["hedged"] = baselines.hedged_search(brief, optimum), hedged
        found = {name: excess(*contest, brief.dt) for name, contest in contests.items()}
        print(f"{subject.name:18}", *(f"{name} {value:+.2%}" for name, value in found.items()))
        worst |= {name: max(value, worst.get(name, -1)) for name, value in found.items()}
    print(f"{'worst':18}", *(f"{name} {value:+.2%}" for name, value in worst.items()))


if __name__ == "__main__":
    main()
