"""For each of bppid's readers: how to make an input, how to read it, and how to use the result."""

import functools
import io
import json
import math
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import openpyxl
import tomli_w

import bppid
from bppid.batches.plan import MAX_ROWS, Plan
from bppid.batches.replay import recorded_scenario
from bppid.logs.options import Reading
from bppid.logs.series import read_series
from bppid.network.tables import SampleTable
from bppid.network.tabular import predictions
from bppid.schema import Table
from fuzzing import samples
from fuzzing.mutations import changed_bytes, changed_rows, changed_table

MOST_WORK = 3000  # samples, runs or weights; a larger input that is accepted is not used


class Reader(NamedTuple):
    file: str
    make: Callable[[Random], bytes]
    read: Callable[[Path], Any]
    use: Callable[[Any], None]


def furnish(folder: Path) -> None:
    """Write the files that the samples name."""
    (folder / "lag.toml").write_text(tomli_w.dumps(samples.LAG))
    (folder / "log.csv").write_bytes(_text(samples.log(None), ",", "utf-8"))
    (folder / "swept.toml").write_text(tomli_w.dumps(samples.SWEPT))


@functools.cache
def _keys(table: type[Table] = Table) -> list[str]:
    """Return every key of every table."""
    bppid.load_scenario, bppid.load_controller  # noqa: B018 (defines their tables)
    return sorted({*table.model_fields}.union(*map(_keys, table.__subclasses__())))


def _toml(sound: dict[str, Any], random: Random) -> bytes:
    with suppress(TypeError):  # TOML has no null
        if random.random() < 0.9:
            return tomli_w.dumps(changed_table(sound, _keys(), random)).encode(errors="replace")
    return changed_bytes(tomli_w.dumps(sound).encode(), random)


def _json(sound: dict[str, Any], random: Random) -> bytes:
    if random.random() < 0.9:
        return json.dumps(changed_table(sound, _keys(), random), default=str).encode()
    return changed_bytes(json.dumps(sound).encode(), random)


def _scenario(random: Random) -> bytes:
    sound = samples.SLOW_SCENARIOS if random.random() < 0.04 else samples.SCENARIOS
    return _toml(random.choice(sound), random)


def _run(scenario: bppid.Scenario) -> None:
    runs = math.prod(scenario.sweep.shape)
    steps = [getattr(kind, "training_steps", 0) for kind in scenario.controllers]
    work = scenario.samples * runs * scenario.plant.steps_per_sample(scenario.dt)
    if work > MOST_WORK or any(each is None or each > 3 for each in steps):
        return
    if scenario.sweep.values:
        bppid.batch(scenario, workers=1).summary  # noqa: B018
        return
    result, (low, high) = bppid.run(scenario), scenario.plant.u_limits
    assert result.verdict and len(result.events) >= 0
    u = result.traces.u.dropna()
    assert np.isfinite(u).all() and u.between(low, high).all()


def _sweep(random: Random) -> bytes:
    rest = dict(samples.SWEPT)
    sweep = _toml({"sweep": rest.pop("sweep")}, random)
    return tomli_w.dumps(rest).encode() + sweep


def _planned(path: Path) -> bppid.Scenario:
    scenario = bppid.load_scenario(path)
    if not 100 < math.prod(scenario.sweep.shape) <= MAX_ROWS:
        Plan({"swept": scenario}, seeds=1)
    return scenario


def _plant(random: Random) -> bytes:
    return _toml(samples.TANK if random.random() < 0.01 else random.choice(samples.PLANTS), random)


def _close_loop(plant: bppid.Plant) -> None:
    dt = plant.dt or plant.period or 0.1
    events = [{"at": 0, "setpoint": plant.y0 + 1}]
    _run(bppid.Scenario(plant=plant, dt=dt, duration=50 * dt, events=events, controllers=["rule"]))


def _step(controller: bppid.Controller) -> None:
    low, high = controller.plant.u_limits
    for k in range(120):
        u = controller.step(k // 40 % 2, 0.5 + 0.4 * math.sin(k / 9))
        assert math.isfinite(u) and low <= u <= high


def _predict(network: bppid.Network) -> None:
    x = np.full((3, network.sizes[0]), 0.7)
    assert network.predict(x).shape == (3, network.sizes[-1])
    network.fit(x, np.ones((3, network.sizes[-1])), epochs=2)
    network.to_json()


def _text(rows: list[list[Any]], delimiter: str, encoding: str) -> bytes:
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode(encoding, "replace")


def _log(random: Random, timed: bool = True) -> bytes:
    form = random.choice([None] * 4 + samples.TIME_FORMS) if timed else None
    rows = changed_rows(samples.log(form), random)
    encoding = random.choice(["utf-8"] * 6 + ["utf-8-sig", "utf-16", "gbk", "cp1252"])
    content = _text(rows, random.choice(",,;\t "), encoding)
    return changed_bytes(content, random) if random.random() < 0.2 else content


def _workbook(random: Random) -> bytes:
    """Return a workbook with changed cells, changed XML or a changed archive."""
    book, file, way = openpyxl.Workbook(), io.BytesIO(), random.random()
    for row in changed_rows(samples.log(random.choice([None, *samples.TIME_FORMS])), random):
        book.active.append([None if cell == "\0" else cell for cell in row])
    if way < 0.05:
        book.active.cell(random.choice([30, 2**20]), random.choice([5, 2**14]), 1)
    book.save(file)
    if way < 0.3:
        return file.getvalue()
    if way < 0.5:
        return changed_bytes(file.getvalue(), random)
    sound, file = zipfile.ZipFile(file), io.BytesIO()
    target = random.choice([*sound.namelist(), *["xl/worksheets/sheet1.xml"] * 20])
    with zipfile.ZipFile(file, "w") as archive:
        for name in sound.namelist():
            part = sound.read(name)
            archive.writestr(name, changed_bytes(part, random) if name == target else part)
    return file.getvalue()


def _series(path: Path) -> Any:
    series = read_series(path, 1, {"input": 2, "output": 3}, Reading())
    assert series.time[0] == 0 and np.isfinite(series.time).all()
    assert (np.diff(series.time) >= 0).all()
    return path


def _identify(path: Path) -> None:
    bppid.identify(path, time=1, input=2, output=3, model="fopdt")


def _table(path: Path) -> SampleTable:
    table = SampleTable(path)
    table.numbers(table.names, "input")
    return table


def _predict_table(table: SampleTable) -> None:
    predictions(bppid.Network([2, 1]), table)


@functools.cache
def _batch_files() -> tuple[dict[str, Any], bytes]:
    bppid.batch("swept.toml", workers=1, out="sound")
    return json.loads(Path("sound/batch.json").read_text()), Path("sound/journal.txt").read_bytes()


def _resume(journal: Path) -> None:
    """Carry on from a journal, and expect the table of a batch that was never interrupted."""
    Path("batch.json").write_text(json.dumps(_batch_files()[0]))
    bppid.batch("swept.toml", workers=1, out=journal.parent)
    assert Path("runs.csv").read_bytes() == Path("sound/runs.csv").read_bytes()


READERS = {
    "scenario": Reader("input.toml", _scenario, bppid.load_scenario, _run),
    "sweep": Reader("input.toml", _sweep, _planned, _run),
    "plant": Reader("input.toml", _plant, bppid.load_plant, _close_loop),
    "controller": Reader(
        "input.json",
        lambda random: _json(random.choice(samples.controllers()), random),
        bppid.load_controller,
        _step,
    ),
    "network": Reader(
        "input.json", lambda random: _json(samples.network(), random), bppid.Network.load, _predict
    ),
    "log": Reader("input.csv", _log, _series, _identify),
    "workbook": Reader("input.xlsx", _workbook, _series, _identify),
    "table": Reader("input.csv", lambda random: _log(random, False), _table, _predict_table),
    "manifest": Reader(
        "batch.json",
        lambda random: _json(_batch_files()[0], random),
        lambda path: recorded_scenario(path.parent, 5),
        _run,
    ),
    "journal": Reader(
        "journal.txt", lambda random: changed_bytes(_batch_files()[1], random), Path, _resume
    ),
}
