"""The `bppid` command. Each command imports what it needs, so that `--help` is instant."""

import gc
import io
import sys
from typing import Annotated

import typer

from bppid.commands.batch import batch, replay
from bppid.commands.benchmark import benchmark
from bppid.commands.explain import explain
from bppid.commands.export import export
from bppid.commands.identify import identify
from bppid.commands.listing import list_library
from bppid.commands.network import network_app
from bppid.commands.new import new
from bppid.commands.propose import propose
from bppid.commands.run import run
from bppid.commands.tune import tune
from bppid.errors import InputError

BAD_INPUT = 2
_NO_MEMORY = "There is not enough memory for this.\nUse fewer samples, controllers or runs."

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
    except MemoryError:
        print(_NO_MEMORY, file=sys.stderr)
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


app.command()(new)
app.command("list")(list_library)
for command in (run, batch, replay, identify, tune, propose, export, explain, benchmark):
    app.command()(command)
app.add_typer(network_app, name="network")
