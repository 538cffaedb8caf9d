"""`bppid propose`: the next gains to try."""

from pathlib import Path
from typing import Annotated

import typer

from bppid.commands.options import Decimal, Delimiter, Encoding, Sheet, option, reading
from bppid.errors import InputError


def propose(
    trials: Annotated[Path, typer.Argument(help="A table of gains tried and figures measured.")],
    minimise: Annotated[str | None, option("COLUMN", "The figure to make small.")] = None,
    at_most: Annotated[
        list[str] | None, option("COLUMN=LIMIT", "A limit on another figure. May be repeated.")
    ] = None,
    gain: Annotated[
        list[str] | None, option("COLUMN", "A setting to vary, if not kp, ki, ... May be repeated.")
    ] = None,
    count: Annotated[int, option("N", "How many to propose; 3.")] = 3,
    seed: Annotated[int, option("N", "Another seed gives other proposals.")] = 0,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
) -> None:
    """Propose the next gains to try, from those tried so far. It needs no model."""
    from bppid.advice import proposals
    from bppid.text import one_line

    limits = dict(map(_limit, at_most or []))
    table = proposals.propose(
        trials,
        minimise,
        at_most=limits,
        gains=gain or (),
        count=count,
        seed=seed,
        reading=reading(sheet, encoding, delimiter, decimal),
    )
    print(table.rename(columns=one_line).to_string(index=False, float_format="{:.4g}".format))
    if limits and (table.iloc[0, -len(limits) :] > list(limits.values())).any():
        print("\nNo trial keeps to the limits yet. The best so far is the nearest to doing so.")
    print(
        "\nThe figures of the next trials are predictions, and no promise of stability.\n"
        "Test them with care, add the results to the table, and run this again."
    )


def _limit(text: str) -> tuple[str, float]:
    column, _, limit = text.rpartition("=")
    try:
        return column, float(limit if column else "")
    except ValueError:
        raise InputError(f"--at-most is {text!r}.\nWrite it like overshoot=10.") from None
