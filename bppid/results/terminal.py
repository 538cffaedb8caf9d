"""A result in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bppid.results.result import Result
from bppid.results.text import MISSING, number, one_line

HEADINGS = {"iae": "IAE", "tv": "TV", "cost": "Cost", "cost_ratio": "Ratio", "ms": "Ms"}
_ASCII = str.maketrans({MISSING: "-", "∞": "inf"})  # Not every terminal has these.


def print_result(result: Result, console: Console) -> None:
    """Print the verdict, a table that fits 80 columns, and the notes."""

    def say(line: str, style: str = "") -> None:
        console.print(_plain(line, console, style), soft_wrap=True)

    say(result.verdict, "bold")
    console.print()
    console.print(_table(result, console))
    console.print()
    weight = number(result.brief.effort_weight)
    say(f"Cost = IAE + {weight} x TV. Ratio = cost / that of the best fixed PID.", "dim")
    for note in result.all_notes:
        say(f"Note: {note}")


def _table(result: Result, console: Console) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Controller", overflow="fold")
    for heading in HEADINGS.values():
        table.add_column(heading, justify="right", no_wrap=True)
    best = result.ranked()[0]
    for row in result.metrics.to_dict("records"):
        cells = {column: number(row[column]).translate(_ASCII) for column in HEADINGS}
        if row["diverged"]:
            cells |= {"iae": "", "tv": "", "cost": "diverged", "cost_ratio": ""}
        wins = row["controller"] == best.name and not best.diverged
        texts = [_plain(cell, console) for cell in (row["controller"], *cells.values())]
        table.add_row(*texts, style="bold" if wins else "")
    return table


def _plain(line: str, console: Console, style: str = "") -> Text:
    """Return text that is not read as markup, with "?" for what the console cannot encode."""
    encoding = console.encoding
    return Text(one_line(line).encode(encoding, "replace").decode(encoding), style)
