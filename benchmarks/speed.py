"""Measure the speed table, side by side with the peers, on an otherwise idle machine.

    pip install -e ".[peers]"
    python benchmarks/speed.py [ROW ...]

Each peer's trajectory is checked against ours before it is timed. The exit status is 1 if a
target is missed.
"""

import argparse
import sys
import time
from importlib import import_module

from speed_rows import measure

ROWS = {
    "seeds": "against_jax",
    "pretraining": "against_jax",
    "linear_run": "against_control",
    "nonlinear_run": "against_control",
    "step": "live",
    "bp": "live",
    "workers": "workers",
    "scaling": "scaling",
    "memory": "scaling",
    "keyboard": "keyboard",
    "first_run": "keyboard",
    "functions": "sizes",
    "commands": "sizes",
}
ONLY_BY_NAME = ("functions", "commands")  # They take minutes.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument(
        "--busy", action="store_true", help="compare CPU times, for a machine that is not idle"
    )
    arguments = parser.parse_args()
    rows = arguments.rows or [row for row in ROWS if row not in ONLY_BY_NAME]
    if arguments.busy:
        measure.clock = time.process_time
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}. Choose from: {', '.join(ROWS)}")
    print("| Row | Work | Measured | Target |\n|---|---|---|---|")
    missed = False
    for row in rows:
        for work, measured, target, met in getattr(import_module(f"speed_rows.{ROWS[row]}"), row)():
            verdict = "" if met is None else ": met" if met else ": **missed**"
            print(f"| `{row}` | {work} | {measured} | {target}{verdict} |", flush=True)
            missed |= met is not None and not met
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
