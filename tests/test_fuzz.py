"""A seeded sample of `benchmarks/fuzz.py`: a damaged file gives a result or one clear error."""

from importlib import import_module
from pathlib import Path

import pytest

COUNTS = {"scenario": 300, "sweep": 60, "plant": 300, "controller": 80, "network": 300}
COUNTS |= {"log": 50, "workbook": 15, "table": 30, "manifest": 200}


@pytest.mark.parametrize("reader", COUNTS)
def test_damaged_files_are_read_or_refused(reader, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    monkeypatch.chdir(tmp_path)
    fuzz = import_module("fuzz")
    fuzz.furnish(tmp_path)
    _, share = fuzz.PLAN[reader]
    endings = {fuzz.attempt(reader, number, 2 * share) for number in range(COUNTS[reader])}
    assert "refused" in endings and len(endings) > 1
