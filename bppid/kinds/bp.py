"""PID whose gains come from a network trained by backpropagation through the plant."""

from typing import Literal

from pydantic import Field

from bppid.kinds.base import Kind, Layers, MsLimit, PiOnly, Units


class Bp(Kind):
    """A network that scales the best fixed PID's gains at every sample, and goes on learning."""

    kind: Literal["bp"] = "bp"
    pi: PiOnly = False
    ms_limit: MsLimit = None
    hidden: Units | Layers | None = Field(
        None, description="Units in the hidden layer, or a list with the units in each layer."
    )
    activation: Literal["tanh", "sigmoid", "relu"] = Field(
        "tanh", description="The hidden units' activation function."
    )
    learning_rate: float | None = Field(None, gt=0, description="The size of each weight update.")
    gain_range: float = Field(
        10.0, gt=1, description="The factor by which each gain may rise or fall from its start."
    )
    gains: tuple[float, float, float] | None = Field(
        None, description="The starting [kp, ki, kd]. By default, those of the best fixed PID."
    )
    pretrain: bool = Field(True, description="Train on the model before the run.")
    learn: bool = Field(True, description="Go on learning during the run.")
