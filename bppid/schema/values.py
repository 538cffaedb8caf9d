"""Kinds of value that many tables share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from bppid.schema.faults import BadKey, show

# Tuning multiplies several of a user's numbers together, and the product must not overflow.
LARGEST = 1e30


def _not_huge(value: float) -> float:
    if abs(value) > LARGEST:
        raise BadKey((), f"is {show(value)}; the limit is {LARGEST:g} in size.\nUse larger units.")
    return value


def _not_tiny(value: float) -> float:
    if value * LARGEST < 1:
        raise BadKey((), f"is {show(value)}; the least is {1 / LARGEST:g}.\nUse smaller units.")
    return value


def _lowest_first(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise BadKey((), f"is {show(list(ends))}, but must be [lowest, highest].\nSwap the two.")
    return ends


def _encodable(given: Any) -> Any:
    """A name taken from a file's may hold bytes that are no text, and could not be written."""
    return given.encode(errors="replace").decode() if isinstance(given, str) else given


Amount = Annotated[float, AfterValidator(_not_huge)]
Interval = Annotated[float, Field(gt=0), AfterValidator(_not_huge), AfterValidator(_not_tiny)]
Bounds = Annotated[tuple[float, float], AfterValidator(_lowest_first)]
Range = Annotated[tuple[Amount, Amount], AfterValidator(_lowest_first)]
Text = Annotated[str, BeforeValidator(_encodable)]
