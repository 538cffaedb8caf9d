"""`bppid explain`: why a trained controller wins."""

from pathlib import Path
from typing import Annotated

import typer

from bppid.commands.options import option


def explain(
    file_or_name: Annotated[
        str, typer.Argument(help="A saved controller (.json), a scenario file, or a shipped name.")
    ],
    out: Annotated[
        Path | None, option("FILE", "A .png, .svg or .pdf. By default, out/NAME_explained.png.")
    ] = None,
) -> None:
    """Plot a bp controller's gains, learning curve, beliefs and Ms."""
    from rich.console import Console

    from bppid import progress
    from bppid.display import showing_progress
    from bppid.outputs import write_file

    path = out or Path("out", f"{Path(file_or_name).stem}_explained.png")
    with showing_progress(Console(stderr=True)):
        progress.report("Starting")
        from bppid.insight import figure
        from bppid.results.plots.figure import check_format

        file_format = check_format(path.suffix.removeprefix("."))
        write_file(path, figure.explain(file_or_name).render(file_format))
    print(f"Plot: {path}")
