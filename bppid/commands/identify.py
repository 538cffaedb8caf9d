"""`bppid identify`: from a log to a plant file."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def identify(
    log: Annotated[Path, typer.Argument(help="A CSV, text or Excel file with a row a sample.")],
    time: Annotated[
        str | None, _option("COLUMN", "The time: a column's name, or its number from 1.")
    ] = None,
    input: Annotated[str | None, _option("COLUMN", "The plant's input, u.")] = None,
    output: Annotated[str | None, _option("COLUMN", "The plant's output, y.")] = None,
    dt: Annotated[
        float | None, _option("STEP", "The time between rows, in place of --time.")
    ] = None,
    model: Annotated[
        str,
        _option(
            "NAME",
            "fopdt, sopdt, fopdt-zero, sopdt-zero, integrator or integrator-lag. "
            "By default, the simplest that fits.",
        ),
    ] = "auto",
    u_limits: Annotated[
        tuple[float, float] | None, _option("LOW HIGH", "The actuator's limits.")
    ] = None,
    u0: Annotated[
        float | None, _option("U", "The input before the log, if it was stepped as the log began.")
    ] = None,
    validate: Annotated[
        Path | None, _option("LOG", "A second log, with the same columns, to score the model on.")
    ] = None,
    out: Annotated[
        Path | None, _option("FILE", "The plant file. By default, out/NAME.toml.")
    ] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, _option("NAME", "Such as utf-8, gbk or cp1252.")] = None,
    delimiter: Annotated[str | None, _option("MARK", "A character, tab or space.")] = None,
    decimal: Annotated[str | None, _option(".|,", "The decimal mark.")] = None,
    time_format: Annotated[str | None, _option("FORMAT", "Such as '%d/%m/%Y %H:%M:%S'.")] = None,
    missing: Annotated[
        list[float] | None, _option("NUMBER", "A number that marks a bad value. May be repeated.")
    ] = None,
) -> None:
    """Fit a model to a logged test, and write a plant file and a plot.

    The last six options are needed only where a log is ambiguous without them.
    """
    from rich.console import Console

    from bppid import progress
    from bppid.display import showing_progress
    from bppid.identification.identified import check_plant_path
    from bppid.identification.identify import identify

    path = check_plant_path(out or Path("out", f"{log.stem}.toml"))
    with showing_progress(Console(stderr=True, quiet=not Console(stderr=True).is_interactive)):
        found = identify(
            log,
            time=time,
            input=input,
            output=output,
            dt=dt,
            model=model,
            u_limits=u_limits,
            u0=u0,
            validate=validate,
            sheet=sheet,
            encoding=encoding,
            delimiter=delimiter,
            decimal=decimal,
            time_format=time_format,
            missing=missing or (),
        )
        progress.report("Writing results")
        _, *plots = found.save(path)
    print(f"{found}\n\nPlant: {path}\nPlot:  {', '.join(map(str, plots))}")
    print(f"Next:  bppid new --plant {shlex.quote(str(path))}")
