"""A fixed PID tuned by a published rule."""

from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from bppid.errors import suggest
from bppid.kinds.base import Kind
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.schema import BadKey, show
from bppid.tuning.brief import Brief
from bppid.tuning.rules import RULES, tune_by_rule
from bppid.tuning.settings import PiOnly


class Rule(Kind):
    """Fixed gains from a tuning rule."""

    kind: Literal["rule"] = "rule"
    rule: str = Field("amigo", description="The name of the tuning rule.")
    pi: PiOnly = False
    closed_loop_time: float | None = Field(
        None, gt=0, description="The closed-loop time constant, for rules that aim at one."
    )

    @field_validator("rule")
    @classmethod
    def _rule_is_known(cls, rule: str) -> str:
        if rule not in RULES:
            raise BadKey((), f"is {show(rule)}, which is not a rule.\n{suggest(rule, RULES)}")
        return rule

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        tuning = tune_by_rule(brief, self.rule, self.pi, self.closed_loop_time)
        return fixed_pid(brief, tuning, width)
