"""Numbers and users' text, as they are shown to a reader."""

import math

MISSING = "\N{EN DASH}"


def number(value: float, digits: int = 3) -> str:
    """Return a value to `digits` significant figures, or a dash for NaN.

    Examples
    --------
    >>> [number(x) for x in (0.5, 12.345, 12345.6, 2.5e-7, 0.0)]
    ['0.500', '12.3', '12346', '2.50e-07', '0']
    """
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def quantity(value: float, unit: str) -> str:
    """Return a setting or a time with its unit, if it has one."""
    return f"{value:.6g} {unit}".strip() if math.isfinite(value) else number(value)


def with_unit(name: str, unit: str) -> str:
    """Return the heading of an axis or a column."""
    return f"{name} ({unit})" if unit else name


def one_line(text: str, limit: int | None = None) -> str:
    """Return text without line breaks or control characters, cut to `limit` characters.

    The cut is in the middle, as similar names tend to differ at their ends.
    """
    line = "".join(character if character.isprintable() else " " for character in text)
    if limit is None or len(line) <= limit:
        return line
    tail = limit // 3
    return f"{line[: limit - tail - 1]}…{line[-tail:]}"
