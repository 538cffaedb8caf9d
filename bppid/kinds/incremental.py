"""What `neuron` and `rbf` share: the textbook's incremental law, with gains that learn."""

import numpy as np

from bppid.kernel.incremental import TERMS, Incremental
from bppid.kernel.state import Zeros
from bppid.tuning.assembly import actuator
from bppid.tuning.brief import Brief

LEEWAY = 1.5  # the factor by which learning may move a gain from its start


def incremental_law(brief: Brief, gains: np.ndarray, width: int) -> Incremental:
    """Return the law at rest, with these per-sample gains."""
    limits = actuator(brief.plant, brief.dt, width)
    law = Incremental(width, actuator=limits, gains=Zeros(TERMS), x=Zeros(TERMS), u=brief.plant.u0)
    law.gains[:] = gains[:, None]
    return law
