"""The one error that bad input raises, and the wording shared by its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message says where it is, what was found and how to fix it."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence offering the choice nearest to a misspelt word, or else all of them."""
    known = sorted(choices)
    lowered = [each.lower() for each in known]
    if nearest := get_close_matches(word.lower(), lowered, n=1):
        return f"Did you mean {known[lowered.index(nearest[0])]!r}?"
    return f"Choose from: {', '.join(known)}."
