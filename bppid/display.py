"""Progress and listings in the terminal. No text is ever read as Rich markup."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from bppid.progress import watched_by

# Without a terminal, a task that knows its progress prints a line at each of this many stages.
STAGES = 4


@contextmanager
def showing_progress(console: Console, time_left: bool = False) -> Iterator[None]:
    """Show the block's progress as a bar on a terminal, and as plain lines elsewhere."""
    if not console.is_interactive:
        with watched_by(_Lines(console)):
            yield
        return
    columns: tuple[Any, ...] = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        *[TimeRemainingColumn(), "left"] * time_left,
    )
    with (
        Progress(
            *columns,
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=600,
        ) as bar,
        watched_by(_Bar(bar)),
    ):
        yield


def print_listing(console: Console, heading: str, summaries: Mapping[str, str]) -> None:
    """Print a heading, then each name beside its summary."""
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="cyan", no_wrap=True)
    for name, summary in summaries.items():
        table.add_row(Text(name), Text(summary))
    console.print(Text(heading, style="bold"), table)


class _Lines:
    """Prints each task once, and again as it passes each stage."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.stages: dict[str, int] = {}

    def __call__(self, task: str, fraction: float | None) -> None:
        stage = int((fraction or 0) * STAGES) % STAGES
        if stage > self.stages.get(task, -1):
            self.stages[task] = stage
            line = f"{task}: {fraction:.0%}" if stage else task
            self.console.print(Text(line), soft_wrap=True)


class _Bar:
    """Keeps one bar, for the latest task. Compiling also leaves a line, to explain the wait."""

    def __init__(self, bar: Progress) -> None:
        self.bar = bar
        self.lasting = _Lines(bar.console)

    def __call__(self, task: str, fraction: float | None) -> None:
        if task.startswith("Compiling"):
            self.lasting(task, None)
        if [shown.description for shown in self.bar.tasks] != [task]:
            for earlier in self.bar.task_ids:
                self.bar.remove_task(earlier)
            self.bar.add_task(task, total=None)
        if fraction is not None:
            self.bar.update(self.bar.task_ids[0], total=1, completed=fraction)
