"""The textbook BP-PID, as a baseline."""

from typing import Literal

from pydantic import Field

from bppid.kinds.base import Kind, Layers, PiOnly, Units


class Classic(Kind):
    """A network that takes the plant's one-step gradient as +1 or -1."""

    kind: Literal["classic"] = "classic"
    pi: PiOnly = False
    learning_rate: float | None = Field(None, ge=0, description="The size of each weight update.")
    momentum: float | None = Field(
        None, ge=0, lt=1, description="The share of the last weight update added to the next."
    )
    hidden: Units | Layers | None = Field(None, description="Units in the hidden layer.")
    textbook: bool = Field(False, description="Use the textbook's own gain range and inputs.")
