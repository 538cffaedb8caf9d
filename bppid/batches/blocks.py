"""What is sent to a worker, and what comes back."""

from typing import Any, NamedTuple

import numpy as np

from bppid.batches.changes import Changes

MEASURES = ("iae", "ise", "itae", "tv", "diverged_at")
ENVELOPE_TIMES = 600
CALLED_BACK = 10_000  # the `step_work` of a plant that could not be traced


class Case(NamedTuple):
    """A scenario with one set of the swept values that all of its controllers share.

    Attributes
    ----------
    model : str
        A digest of all that its controllers are told.
    plant, scenario : bytes
        The plant, and the rest, packed. Both are empty if there is a `failure`.
    step_work : float
        The work of one sample, relative to that of a small linear plant.
    """

    digest: str
    model: str = ""
    plant: bytes = b""
    scenario: bytes = b""
    samples: int = 1
    duration: float = 0.0
    step_work: float = 1.0
    failure: str = ""


class Block(NamedTuple):
    """Some runs of one controller in one case.

    Attributes
    ----------
    settings : list
        Changes to the controller, each of which is tuned once.
    setting_of, seeds : ndarray
        Each run's place in `settings`, and its seed.
    true_plant : dict
        Each run's values of the swept keys of `true_plant`.
    span : float
        The time that the envelope covers.
    tuned : list or None
        The controller for each setting, if an earlier block has tuned them.
    """

    case: Case
    controller: int
    settings: list[Changes]
    setting_of: np.ndarray
    seeds: np.ndarray
    true_plant: Changes
    span: float
    tuned: list[Any] | None = None

    def without_runs(self) -> "Block":
        """Return a block that only tunes."""
        return self._replace(setting_of=self.setting_of[:0], seeds=self.seeds[:0], true_plant={})


class Done(NamedTuple):
    """A block's results.

    Attributes
    ----------
    measures : ndarray
        A row for each of `MEASURES` and a column for each run, which is NaN if it failed.
    reasons : dict
        The runs to which each explanation applies.
    envelope : ndarray or None
        The lowest output and minus the highest, so that a minimum merges two envelopes.
    """

    measures: np.ndarray
    effort_weight: float
    reasons: dict[str, list[int]]
    envelope: np.ndarray | None = None
    tuned: list[Any] | None = None
