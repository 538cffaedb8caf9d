"""What every kind of controller has."""

from typing import ClassVar

import numpy as np
from pydantic import Field, field_validator

from bppid.gains import Tuning
from bppid.kinds.entrant import Entrant, fixed_pid
from bppid.schema import BadKey, Table, show
from bppid.tuning.brief import Brief


class Kind(Table):
    """One controller in a scenario."""

    is_fixed: ClassVar[bool] = False

    kind: str
    name: str | None = Field(
        None,
        min_length=1,
        max_length=60,
        description="Its name in tables, plots and file names. By default, its kind.",
    )

    @field_validator("name")
    @classmethod
    def _name_is_visible(cls, name: str | None) -> str | None:
        if name is not None and not (name.strip() and name.isprintable()):
            raise BadKey((), f"is {show(name)}, but must be visible text on one line.\nRename it.")
        return name

    @property
    def label(self) -> str:
        """The name that results use."""
        return self.name or self.kind

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        """Tune the controller from the brief, and lay it out for `width` runs.

        `manual_u` is the operator's input at each sample, which only an open loop follows.
        """
        raise NotImplementedError


class FixedKind(Kind):
    """A way of choosing fixed gains. Results compare every controller with the best of these."""

    is_fixed: ClassVar[bool] = True

    def tune(self, brief: Brief) -> Tuning:
        """Return the gains for this brief."""
        raise NotImplementedError

    def build(self, brief: Brief, manual_u: np.ndarray, width: int) -> Entrant:
        return fixed_pid(brief, self.tune(brief), width)
