"""The open loop."""

from typing import Literal

from pydantic import Field

from bppid.kinds.base import Kind


class Manual(Kind):
    """No feedback: the input is a constant, or follows the scenario's `u` events from u0."""

    kind: Literal["manual"] = "manual"
    u: float | None = Field(None, description="A constant input, in place of the `u` events.")
