"""`bppid export`: from a saved controller to C."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bppid.commands.options import option, quiet_progress


def export(
    file: Annotated[Path, typer.Argument(help="A controller that bppid run or save() wrote.")],
    out: Annotated[Path | None, option("DIR", "Where to write. By default, out/NAME_c.")] = None,
    name: Annotated[
        str | None, option("PREFIX", "The prefix of files and C names. By default, the file's.")
    ] = None,
    precision: Annotated[str, option("double|float", "The C type. By default, double.")] = "double",
    plant: Annotated[
        str | None, option("FILE", "The plant, if it could not be traced and so was not saved.")
    ] = None,
) -> None:
    """Write a controller as C99, with a self-test and a gain schedule for a PLC."""
    import bppid
    from bppid import progress

    folder = out or Path("out", f"{file.stem}_c")
    with quiet_progress():
        progress.report("Loading the controller")
        controller = bppid.load_controller(file, bppid.load_plant(plant) if plant else None)
        exported = bppid.export(controller, folder, name=name or file.stem, precision=precision)
        summary = str(exported)
    sources = [str(path) for path in exported.files if path.suffix == ".c"]
    test = str(folder / "selftest") if folder.parts else "./selftest"
    print(f"{summary}\n\nIn {folder}: {', '.join(path.name for path in exported.files)}")
    print(f"Test: cc -std=c99 {shlex.join([*sources, '-lm', '-o', test])} && {shlex.quote(test)}")
