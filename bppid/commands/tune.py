"""`bppid tune` and `bppid propose`: what gains to use."""

from pathlib import Path
from typing import Annotated

import typer

from bppid.commands.options import Decimal, Delimiter, Encoding, Sheet, option, reading
from bppid.errors import InputError

Ends = tuple[float, float] | None


def tune(
    plant: Annotated[str, typer.Argument(help="A plant file, or the name of a shipped plant.")],
    dt: Annotated[float | None, option("STEP", "The controller's time between samples.")] = None,
    setpoints: Annotated[Ends, option("LOW HIGH", "The setpoints to expect.")] = None,
    loads: Annotated[Ends, option("LOW HIGH", "The loads to expect, in units of u.")] = None,
    noise: Annotated[float | None, option("SIZE", "The sensor's standard deviation.")] = None,
    effort_weight: Annotated[
        float | None, option("WEIGHT", "Cost = IAE + WEIGHT x TV. More gives a calmer u.")
    ] = None,
    ms_limit: Annotated[float | None, option("MS", "The highest Ms; usually 2.")] = None,
    pi: Annotated[bool, typer.Option("--pi", help="Use no derivative.")] = False,
    bp: Annotated[bool, typer.Option(help="Train bp too, to show what it would gain.")] = True,
    seed: Annotated[int, option("N", "The seed of tuning and of the test.")] = 0,
    out: Annotated[Path | None, option("DIR", "By default, out/NAME_tuning.")] = None,
) -> None:
    """Say what PID gains to use on a plant, by every method side by side.

    Options that are left out are worked out from the plant.
    """
    from rich.console import Console

    from bppid import progress
    from bppid.display import showing_progress

    with showing_progress(Console(stderr=True)):
        progress.report("Starting")
        from bppid.advice import comparison
        from bppid.advice.terminal import print_advice

        advice = comparison.tune(
            plant,
            dt=dt,
            setpoints=setpoints,
            loads=loads,
            noise=noise,
            effort_weight=effort_weight,
            seed=seed,
            pi=pi,
            ms_limit=ms_limit,
            bp=bp,
        )
        table, plot = advice.save(out or Path("out", f"{Path(plant).stem}_tuning"))
    print_advice(advice, Console())
    print(f"\nTable: {table}\nPlot:  {plot}")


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

    table = proposals.propose(
        trials,
        minimise,
        at_most=dict(map(_limit, at_most or [])),
        gains=gain or (),
        count=count,
        seed=seed,
        reading=reading(sheet, encoding, delimiter, decimal),
    )
    print(table.rename(columns=one_line).to_string(index=False, float_format="{:.4g}".format))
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
