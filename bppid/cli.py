"""The `bppid` command. Each command imports what it needs, so that `--help` is instant."""

import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from bppid.commands.batch import batch, replay
from bppid.commands.benchmark import benchmark
from bppid.commands.explain import explain
from bppid.commands.export import export
from bppid.commands.identify import identify
from bppid.commands.network import network_app
from bppid.commands.run import run
from bppid.commands.tune import propose, tune
from bppid.errors import InputError

BAD_INPUT = 2

app = typer.Typer(
    name="bppid",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    """Run the command line. Bad input exits with 2 and one message, and Ctrl-C with 130."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Names and units may not fit its encoding.
    # The libraries make a million lasting objects, which the collector would search many times.
    gc.set_threshold(300_000)
    try:
        app(prog_name="bppid")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        gc.freeze()  # Nor need it search them on the way out.


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bppid {version('bppid')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Simulate PID control tuned online by a back-propagation network, against fixed PID.

    Start with: bppid run oven
    """


app.command()(run)
app.command()(batch)
app.command()(replay)
app.command()(benchmark)
app.command()(explain)
app.command()(identify)
app.command()(export)
app.command()(tune)
app.command()(propose)
app.add_typer(network_app, name="network")


@app.command("list")
def list_library() -> None:
    """List the shipped plants and scenarios."""
    from rich.console import Console

    from bppid.display import print_listing
    from bppid.library import shipped, summary

    console = Console()
    plants = {name: summary(path) for name, path in shipped("plants").items()}
    scenarios = {name: summary(path) for name, path in shipped("scenarios").items()}
    print_listing(console, "Plants: bppid new --plant NAME", plants)
    console.print()
    print_listing(console, "Scenarios: bppid run NAME", scenarios)


@app.command()
def new(
    file: Annotated[Path, typer.Argument(help="The file to create.")] = Path("scenario.toml"),
    plant: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A shipped plant or a plant file. By default, a transfer function to edit.",
        ),
    ] = None,
) -> None:
    """Write a commented scenario that runs as it is."""
    import shlex

    from bppid.outputs import write_file
    from bppid.scenario.template import template

    if os.path.lexists(file):
        raise InputError(f"{file}: already exists, and is left as it is.\nGive another file name.")
    write_file(file, template(plant, file.parent).encode())
    print(f"Wrote {file}. Edit it, or run it as it is:\n\n    bppid run {shlex.quote(str(file))}")
