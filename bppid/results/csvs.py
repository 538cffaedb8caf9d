"""Tables as CSV: UTF-8, full precision, NaN as an empty cell, and no text read as a formula."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic_core import to_json

from bppid import progress
from bppid.results.record import Record
from bppid.results.text import one_line
from bppid.results.traces import trace_columns

ROWS_PER_PIECE = 20_000


def table_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """Return a small table's file."""
    cells = table.map(lambda cell: _inert(cell) if isinstance(cell, str) else cell)
    return cells.to_csv(index=False, header=header, lineterminator="\n").encode()


def traces_csv(record: Record) -> Iterator[bytes]:
    """Yield the traces' file in pieces, so that memory does not grow with the run."""
    samples = len(record.signals.time)
    for done, outcome in enumerate(record.outcomes):
        columns = trace_columns(record, outcome)
        if done == 0:
            yield ",".join(["controller", *columns]).encode() + b"\n"
        name = table_csv(pd.DataFrame([outcome.name]), header=False).removesuffix(b"\n")
        for start in range(0, samples, ROWS_PER_PIECE):
            if samples > ROWS_PER_PIECE:
                progress.report("Writing traces", (done + start / samples) / len(record.outcomes))
            piece = [column[start : start + ROWS_PER_PIECE] for column in columns.values()]
            yield _lines(name, np.column_stack(piece))


def _lines(first_cell: bytes, numbers: np.ndarray) -> bytes:
    """Return CSV lines of numbers. A JSON writer prints floats several times faster than pandas."""
    rows = to_json(numbers.tolist())[2:-2].replace(b"NaN", b"")
    lead = first_cell + b","
    return lead + rows.replace(b"],[", b"\n" + lead) + b"\n"


def _inert(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    line = one_line(text)
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line
