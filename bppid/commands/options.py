"""What several commands share."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bppid.logs.options import Reading


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, option("NAME", "Such as utf-8, gbk or cp1252.")]
Delimiter = Annotated[str | None, option("MARK", "A character, tab or space.")]
Decimal = Annotated[str | None, option(".|,", "The decimal mark.")]


def reading(sheet: Sheet, encoding: Encoding, delimiter: Delimiter, decimal: Any) -> "Reading":
    from bppid.logs.options import Reading

    return Reading(sheet=sheet, encoding=encoding, delimiter=delimiter, decimal=decimal)


def quiet_progress() -> AbstractContextManager[None]:
    """Show a bar on a terminal, and nothing elsewhere."""
    from rich.console import Console

    from bppid.display import showing_progress

    return showing_progress(Console(stderr=True, quiet=not Console(stderr=True).is_interactive))
