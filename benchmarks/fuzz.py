"""Give bppid's readers damaged files. Each must end in a result or in one clear InputError.

    NUMBA_BOUNDSCHECK=1 python benchmarks/fuzz.py               every reader
    python benchmarks/fuzz.py plant --count 1 --first 4711      one input again

An input depends on its reader and its number alone. A share of those that are accepted go on to
be used: run, stepped or fitted. It exits with 1 if it finds a fault, and needs Linux or macOS.
"""

import argparse
import contextlib
import faulthandler
import re
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from random import Random

from fuzzing.readers import READERS, furnish

from bppid import InputError

# For each reader, the number of inputs, and the share of accepted ones that are used.
PLAN = {
    "log": (5000, 0.05),
    "workbook": (1500, 0.02),
    "table": (2000, 0.2),
    "sweep": (8000, 0.05),
    "manifest": (10_000, 0.01),
    "journal": (10, 1.0),
    "controller": (8000, 0.2),
    "network": (70_000, 0.5),
    "plant": (70_000, 0.015),
    "scenario": (70_000, 0.025),
}
LONGEST_MESSAGE = 2000
CONTROL = re.compile("[\0-\t\v-\x1f\ud800-\udfff]")
PATIENCE = 60  # seconds of processor time for one input, which may have to compile the kernel


def attempt(name: str, number: int, share: float) -> str:
    """Try one input in the current folder. Return how it ended, or raise its fault."""
    reader, random = READERS[name], Random(f"{name} {number}")
    path, ending = Path(reader.file).absolute(), "refused"
    path.write_bytes(reader.make(random))
    try:
        with warnings.catch_warnings(action="error"):
            result, ending = reader.read(path), "read"
            if random.random() < share:
                ending = "used"
                reader.use(result)
    except InputError as error:
        message = str(error)
        assert ending != "refused" or str(path.parent) in message, f"no file named: {message}"
        assert len(message) < LONGEST_MESSAGE, f"too long: {message[:200]}"
        assert not CONTROL.search(message), f"not plain text: {message!a}"
    return ending


def fuzz(name: str, numbers: Iterable[int], share: float) -> Counter[str]:
    """Count the inputs by how they ended, and print the first fault from each place."""
    endings, places = Counter[str](), set()
    for number in numbers:
        signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
        try:
            endings[attempt(name, number, share)] += 1
        except KeyboardInterrupt:
            raise
        except BaseException as fault:  # A panic in a library written in Rust is no Exception.
            endings["faults"] += 1
            frames = traceback.extract_tb(fault.__traceback__)
            last = ([each for each in frames if "/bppid/" in each.filename] or frames)[-1]
            if (place := f"{'/'.join(Path(last.filename).parts[-2:])}:{last.lineno}") not in places:
                places.add(place)
                print(f"{name} {number}: {place}: {fault!a:.250}", flush=True)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return endings


def _hang(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("readers", nargs="*", help=", ".join(PLAN))
    parser.add_argument("--count", type=int, help="inputs for each reader")
    parser.add_argument("--first", type=int, default=0, help="the number of the first input")
    parser.add_argument("--share", type=float, help="of accepted inputs, to be used")
    given, faults = parser.parse_args(), 0
    faulthandler.enable()
    signal.signal(signal.SIGVTALRM, _hang)
    # After a crash, the folder is left with the input that caused it.
    with tempfile.TemporaryDirectory(prefix="bppid-fuzz-") as folder, contextlib.chdir(folder):
        furnish(Path(folder))
        for name in given.readers or PLAN:
            count, share = PLAN[name]
            numbers = range(given.first, given.first + (given.count or count))
            endings = fuzz(name, numbers, share if given.share is None else given.share)
            print(f"{name}: {len(numbers):,} inputs, {dict(sorted(endings.items()))}", flush=True)
            faults += endings["faults"]
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
