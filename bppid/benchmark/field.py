"""The controllers that meet on one plant, each tuned once, and what a run costs them."""

import math
import zlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bppid.benchmark.baselines import hedged_pid
from bppid.benchmark.protocol import ordinary_run
from bppid.gains import Tuning
from bppid.kinds import as_kind
from bppid.kinds.bp import BpEntrant
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.learning.controller import Controller
from bppid.learning.options import Options
from bppid.learning.training import trained_controller
from bppid.rig import Conditions, Rig
from bppid.tuning.brief import Brief
from bppid.tuning.optimal import optimal_pid
from bppid.tuning.rules import NoRule, tune_by_rule
from bppid.tuning.surrogate import USUAL_TESTS, surrogate_pid

Maker = Callable[[], Entrant]

_RULES = ("amigo", "simc", "ziegler-nichols")
_CLASSIC_RATES = (0.01, 0.05, 0.25, 1.0, 5.0, 25.0)


class Score(NamedTuple):
    """All infinite if the loop diverged."""

    iae: float
    tv: float
    cost: float


class Field:
    def __init__(self, name: str, brief: Brief) -> None:
        self.name, self.brief, self.optimum = name, brief, optimal_pid(brief)

    def random(self, purpose: str, run: int) -> np.random.Generator:
        """Return a stream that training and tuning never use."""
        return np.random.default_rng([zlib.crc32(f"{self.name}/{purpose}".encode()), run, 99])

    def score(
        self, entrant: Entrant, run: Conditions, start: int = 0, then: Tuning | None = None
    ) -> Score:
        """Return the cost from sample `start` on. There a fixed PID may switch to other gains."""
        rig = Rig(self.brief, run, entrant, traced=False)
        held = rig.run(0, start) if start else True
        before = rig.totals
        if then:
            entrant.state.gains = then
        if not (held and rig.run(start, len(run.signals.time))):
            return Score(math.inf, math.inf, math.inf)
        iae, tv = rig.totals.iae - before.iae, rig.totals.tv - before.tv
        return Score(iae, tv, iae + self.brief.effort_weight * tv)

    @cached_property
    def trained(self) -> Controller:
        return trained_controller(self.brief, Options())

    def bp(self) -> Entrant:
        return BpEntrant(self.trained)

    def frozen(self) -> Entrant:
        entrant = self.bp()
        self.trained.learning = False
        return entrant

    def optimal(self) -> Entrant:
        return self.fixed(self.optimum.tuning)()

    def fixed(self, tuning: Tuning) -> Maker:
        return partial(fixed_pid, self.brief, tuning, 1)

    @cached_property
    def hedged(self) -> Maker:
        return self.fixed(hedged_pid(self.brief, self.optimum))

    @cached_property
    def everyone(self) -> dict[str, Maker]:
        """Every controller that knows only the brief. A rule that does not apply is left out."""
        makers = {"bp": self.bp, "bp frozen": self.frozen, "optimal": self.optimal}
        for rule in _RULES:
            try:
                makers[rule] = self.fixed(tune_by_rule(self.brief, rule))
            except NoRule:
                continue
        practice = [ordinary_run(self.brief, self.random("practice", run)) for run in range(2)]
        makers["classic"] = min(
            (self._of_kind(kind="classic", learning_rate=rate) for rate in _CLASSIC_RATES),
            key=lambda maker: sum(self.score(maker(), run).cost for run in practice),
        )
        return makers | {kind: self._of_kind(kind=kind) for kind in ("neuron", "rbf")}

    @cached_property
    def surrogate(self) -> Maker:
        return self.fixed(surrogate_pid(self.brief, False, None, USUAL_TESTS))

    def _of_kind(self, **settings: Any) -> Maker:
        return partial(as_kind(settings).build, self.brief, np.zeros(0), 1)
