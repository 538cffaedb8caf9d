"""Whether a log supports the model fitted to it, and what its user should be warned of."""

from collections.abc import Iterator

import numpy as np

from bppid.errors import InputError
from bppid.identification.estimates import Estimate, Score, lag_is_unseen, numerator, response_time
from bppid.identification.fit import Fit, regress

LEAST_EXPLAINED = 0.5
GOOD_EXPLAINED = 0.9
CLEAR = 0.05  # a fit that leaves this share of what a trend leaves is no chance
LEAST_EVIDENCE = 20.0  # chi-squared: a search over all delays finds some by chance
VAGUE = 0.2  # a standard error, as a share of the gain
WORSE = 0.1  # the share of variance by which a validation log may fall short

_REMEDY = (
    "Check that input and output are the right columns, and not swapped. Otherwise repeat the "
    "test with larger steps, up and down, while nothing else disturbs the plant. An unstable "
    "plant, whose output runs away ever faster, cannot be fitted."
)


def check_support(fit: Fit, forced: bool) -> None:
    """Raise an InputError unless the input accounts for what the output does."""
    explained = Score.of(fit).explained
    if not explained >= LEAST_EXPLAINED:
        other = " Another --model may fit, or leave it out to try all." if forced else ""
        raise InputError(
            f"The best fit explains only {max(explained, 0):.0%} of the output's variance, and a "
            f"model needs {LEAST_EXPLAINED:.0%}. No plant was written.\n{_REMEDY}{other}"
        )
    if not fit.weights[0] or _may_be_chance(fit):
        raise InputError(
            "The fit explains little more than a drift would, with no input at all, so it may be "
            f"chance. No plant was written.\n{_REMEDY}"
        )


def _may_be_chance(fit: Fit) -> bool:
    """Return whether a trend, or a random wander, accounts for the output about as well."""
    terms, y = fit.terms(fit.theta), fit.data.y
    if len(fit.data.u.times) > 1:  # An integrator stepped before the log does nothing but drift.
        terms = np.vstack([terms, fit.data.t])
    driven = len(numerator(fit))
    if fit.squares <= CLEAR * _left(terms[driven:], y):
        return False
    # A wander is smooth, and mimics a step response. Its changes are white, and do not.
    return _whitened(terms[driven:], y) <= _whitened(terms, y) * np.exp(LEAST_EVIDENCE / len(y))


def _whitened(terms: np.ndarray, y: np.ndarray) -> float:
    """Return the least sum of squares, if each error is a share of the last plus a new one."""
    residual = regress(terms, y)[1]
    memory = residual[1:] @ residual[:-1] / (residual @ residual or 1)
    return _left(terms[:, 1:] - memory * terms[:, :-1], y[1:] - memory * y[:-1])


def _left(terms: np.ndarray, y: np.ndarray) -> float:
    return float(np.sum(regress(terms, y)[1] ** 2))


def cautions(fit: Fit, found: dict[str, Estimate], validation: Fit | None) -> Iterator[str]:
    """Yield a sentence for each thing that limits trust in the model."""
    score, data = Score.of(fit), fit.data
    if fit.start.moving and fit.model.integrates:
        yield "The output was drifting at the start, so u0 is the input estimated to hold it still."
    elif fit.start.moving:
        yield "The plant was not at rest at the first row, so its starting state was fitted too."
    elif fit.start.stepped:
        yield "The input seems to have been stepped just before the first row; u0 is estimated."
    if score.explained < GOOD_EXPLAINED:
        yield (
            f"The model explains only {score.explained:.0%} of the output's variance. If the "
            "residual in the plot is not just noise, the plant is nonlinear or was disturbed."
        )
    watched = data.t[-1] - data.u.times[np.flatnonzero(data.u.levels)[0]]
    if not fit.model.integrates and watched < 2 * response_time(fit):
        yield (
            "The log ends long before the output would settle, so the gain and the time constant "
            "are less sure than their ratio. Log for longer."
        )
    elif found["gain"].error > VAGUE * abs(found["gain"].value):
        yield "The gain is uncertain. Make larger steps, or hold them for longer."
    if fit.model.jumps:
        yield "This model's output jumps, so its dead time is known only to within a row."
    if lag_is_unseen(fit):
        yield "The lag is shorter than the time between rows can show. Log more often."
    if validation and (other := Score.of(validation).explained) < score.explained - WORSE:
        yield (
            f"The model explains {max(other, 0):.0%} of the validation log, against "
            f"{score.explained:.0%} of its own. The plant may be nonlinear, or may have changed."
        )
