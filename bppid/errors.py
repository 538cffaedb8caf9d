"""The one error that bad input raises, and the wording shared by its messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")
_LONGEST_LINE, _LONGEST_WORD = 800, 200


class InputError(ValueError):
    """Bad input. The message says where it is, what was found and how to fix it."""

    def __str__(self) -> str:
        return "\n".join(map(_legible, super().__str__().split("\n")))


def _legible(line: str) -> str:
    """Return a line that a terminal shows as it is, whatever it quotes from a file."""
    if len(line) > _LONGEST_LINE:
        line = f"{line[: _LONGEST_LINE // 2]} ... {line[-_LONGEST_LINE // 2 :]}"
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], line)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence offering the choice nearest to a misspelt word, or else all of them."""
    known = sorted(choices)
    lowered = [each.lower() for each in known]
    if nearest := get_close_matches(word[:_LONGEST_WORD].lower(), lowered, n=1):
        return f"Did you mean {known[lowered.index(nearest[0])]!r}?"
    return f"Choose from: {', '.join(known)}."
