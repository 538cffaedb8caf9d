"""A fixed PID tuned by a published rule."""

from typing import Literal

from pydantic import Field, field_validator

from bppid.errors import suggest
from bppid.kinds.base import Kind, PiOnly
from bppid.schema import BadKey, show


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
        from bppid.tuning.rules import RULES

        if rule not in RULES:
            raise BadKey((), f"is {show(rule)}, which is not a rule.\n{suggest(rule, RULES)}")
        return rule
