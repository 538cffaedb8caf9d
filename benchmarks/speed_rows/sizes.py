"""Every public function and command, on a small input and a large one. Each is timed once."""

from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import bppid
from speed_rows import measure
from speed_rows.inputs import drawn, fresh, log, plant, reactor, scenario, table, trials
from speed_rows.measure import Figure, python

MILLION = 1_000_000
_COLUMNS = {"time": "t", "input": "u", "output": "y"}
_batch = partial(bppid.batch, workers=1)

# What is timed; the sizes; what makes an input of one size, untimed; and the work on that input.
Case = tuple[str, tuple[int, ...], Callable[[int], Any], Callable[[Any], Any]]


def _swept(key: str, low: float, high: float, file: Callable = scenario) -> Callable[[int], Path]:
    return lambda points: file(sweep=drawn(key, low, high, points))


def _result(samples: int = 1000, events: int = 4) -> bppid.Result:
    return bppid.run(scenario(samples, events=events))


def _drawn_from(points: int) -> bppid.Batch:
    sweep = drawn("true_plant.gain", 0.5, 2, points) + "\ntrue_plant.speed = { from = 1, to = 2 }"
    return _batch(scenario(100, sweep=sweep))


@cache
def _saved(order: int) -> Path:
    path = fresh(".json")
    bppid.train(bppid.load_plant(plant(order)), training_steps=20).save(path)
    return path


def _fit(path: Path) -> Any:
    rows, network = pd.read_csv(path).to_numpy(), bppid.Network([3, 12, 1])
    network.fit(rows[:, :3], rows[:, 3], epochs=10, batch_size=16, optimiser="adam")
    return network.predict(rows[:, :3])


def _train(path: Path) -> bppid.Controller:
    return bppid.train(bppid.load_plant(path))


FUNCTIONS: list[Case] = [
    ("`load_scenario`, by events", (4, 10_000), lambda n: scenario(MILLION, events=n),
     bppid.load_scenario),
    ("`run`, by samples", (100, 10 * MILLION), scenario, bppid.run),
    ("`run` of 100,000 samples, by order", (1, 50), lambda n: scenario(100_000, n), bppid.run),
    ("The same, by samples of delay", (1, 10_000), lambda n: scenario(100_000, delay=n), bppid.run),
    ("The same, by events", (4, 10_000), lambda n: scenario(100_000, events=n), bppid.run),
    ("`run` of a reactor, by samples", (100, MILLION), reactor, bppid.run),
    ("`Result`'s three tables, by samples", (100, 10 * MILLION), _result,
     lambda result: (result.metrics, result.events, result.traces)),
    ("`Result.plot`, by samples", (100, 10 * MILLION), _result,
     lambda result: result.plot(fresh(".png"))),
    ("`Result.save`, by samples", (100, MILLION), _result, lambda result: result.save(fresh())),
    ("`Result.save`, by events", (4, 10_000), partial(_result, 100_000),
     lambda result: result.save(fresh())),
    ("`batch` of 100 samples, by seeds", (1, MILLION), lambda n: (scenario(100), n),
     lambda given: _batch(*given)),
    ("`batch` of 16 seeds, by samples", (100, 10 * MILLION), scenario, partial(_batch, seeds=16)),
    ("`batch` of 1,000 seeds, by order", (1, 50), lambda n: scenario(order=n),
     partial(_batch, seeds=1000)),
    ("The same, by samples of delay", (1, 10_000), lambda n: scenario(delay=n),
     partial(_batch, seeds=1000)),
    ("`batch`, by seeds", (10, 20_000), lambda n: (scenario(), n), lambda given: _batch(*given)),
    ("`batch`, by true speeds", (10, 20_000), _swept("true_plant.speed", 0.5, 2), _batch),
    ("`batch`, by true delays", (10, 20_000), _swept("true_plant.delay", 0.5, 2), _batch),
    ("`batch`, by learning rates", (10, 5000),
     _swept("controllers.classic.learning_rate", 0, 0.1), _batch),
    ("`batch`, by told delays", (10, 300), _swept("plant.delay", 1, 3), _batch),
    ("`batch`, by times of an event", (10, 300), _swept("events.1.at", 10, 90), _batch),
    ("`batch` of a reactor, by seeds", (10, 5000), lambda n: (reactor(), n),
     lambda given: _batch(*given)),
    ("The same, by true parameters", (10, 5000),
     _swept("true_plant.params.UA", 5e4, 6e4, reactor), _batch),
    ("The same, by told parameters", (10, 100),
     _swept("plant.params.UA", 5e4, 6e4, reactor), _batch),
    ("`Batch.save` with two swept values, by runs", (10, MILLION), _drawn_from,
     lambda batch: batch.save(fresh())),
    ("`train`, by order", (1, 50), plant, _train),
    ("`train`, by samples of delay", (100, 10_000), lambda n: plant(delay=n), _train),
    ("`load_controller`, by order", (1, 50), _saved, bppid.load_controller),
    ("`export`, by order", (1, 50), _saved, lambda path: bppid.export(path, fresh())),
    ("`explain`, by order", (1, 50), _saved, lambda path: bppid.explain(path).render("png")),
    ("`tune` without `bp`, by order", (1, 50), plant, partial(bppid.tune, bp=False)),
    ("`propose`, by trials", (10, 1000), trials, bppid.propose),
    ("`identify`, by rows", (100, MILLION), log, partial(bppid.identify, **_COLUMNS)),
    ("`Network`: 10 epochs and `predict`, by rows", (100, MILLION), table, _fit),
]  # fmt: skip


def _bppid(*arguments: Any) -> float:
    return python("-m", "bppid", *arguments).seconds


def _batch_folder(seeds: int) -> Path:
    _batch(scenario(100), seeds, out=(folder := fresh()))
    return folder


def _network(rows: int) -> tuple[Path, Path]:
    _bppid("network", "train", table(100), "--epochs", 5, "--out", path := fresh(".json"))
    return path, table(rows)


# The work is the command's first words, and the input is the rest.
COMMANDS: list[tuple[str, tuple[int, ...], Callable[[int], Any]]] = [
    ("`list`", (1,), lambda n: []),
    ("`new`", (1,), lambda n: [fresh(".toml")]),
    ("`run`, by samples", (100, MILLION), lambda n: [scenario(n)]),
    ("`batch`, by seeds", (1, MILLION), lambda n: [scenario(100), "--seeds", n, "--workers", 1]),
    ("`replay`, by seeds", (1, MILLION), lambda n: [_batch_folder(n), 0]),
    ("`tune`, by order", (2,), lambda n: [plant(n)]),
    ("`propose`, by trials", (10,), lambda n: [trials(n)]),
    ("`export`, by order", (1,), lambda n: [_saved(n)]),
    ("`explain`, by order", (1,), lambda n: [_saved(n)]),
    ("`identify`, by rows", (100, MILLION),
     lambda n: [log(n), *(f"--{key}={name}" for key, name in _COLUMNS.items())]),
    ("`network train`, by rows", (100, 100_000), lambda n: [table(n)]),
    ("`network predict`, by rows", (100, MILLION), lambda n: [*_network(n), "--out", fresh()]),
    ("`network plot`", (1,), lambda n: _network(n)[:1]),
    ("`benchmark` of one plant", (1,),
     lambda n: ["--plant", plant(), "--suite", "steady", "--workers", 1]),
]  # fmt: skip


def _line(label: str, sizes: tuple[int, ...], seconds: Callable[[int], float]) -> Figure:
    by_size = ", by " in label
    times = [f"{size:,}: " * by_size + f"{seconds(size):#.2g}".rstrip(".") + " s" for size in sizes]
    return Figure(label, "; ".join(times))


def _timed(make: Callable[[int], Any], work: Callable[[Any], Any], size: int) -> float:
    given, start = make(size), measure.clock()
    work(given)
    return measure.clock() - start


def functions() -> Iterator[Figure]:
    with TemporaryDirectory() as folder, chdir(folder):
        _saved.cache_clear()
        for label, sizes, make, work in FUNCTIONS:
            work(make(sizes[0] + 10 * (sizes[0] > 2)))  # to import and compile
            yield _line(label, sizes, partial(_timed, make, work))


def _command(words: list[str], make: Callable[[int], Any], size: int) -> float:
    return _bppid(*words, *make(size))


def commands() -> Iterator[Figure]:
    with TemporaryDirectory() as folder, chdir(folder):
        _saved.cache_clear()
        for label, sizes, make in COMMANDS:
            yield _line(label, sizes, partial(_command, label.split("`")[1].split(), make))
