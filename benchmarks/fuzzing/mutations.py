"""Small random changes to a table of keys, to rows of cells, or to bytes."""

import copy
import datetime
import math
from collections.abc import Sequence
from random import Random
from typing import Any

NUMBERS = [0, 1, -1, 2, 3, 17, 0.0, -0.0, 0.5, -0.5, 1e-9, 1e3, 1e6, -1e9, 1e18, 1e29, -1e29]
NUMBERS += [1e-29, 1e-99, 1e99, 1e-300, 5e-324, 1e300, -1.7e308, 1.7e308, 2**53 + 1, 2**63, 10**400]
NUMBERS += [math.nan, math.inf, -math.inf]
WORDS = [
    "",
    " ",
    "x",
    "1",
    "1e999",
    "1,5",
    "温度",
    "<b>&",
    "=1+1",
    "$\\x$",
    "a\nb",
    "\0",
    "\x1b[2J",
]
WORDS += ["\ud800", "..", "/", "*", "%", "{0}", "²", "self", "system", "x" * 5000, "input.toml"]
WORDS += [
    "sine",
    "square",
    "pid",
    "manual",
    "relu",
    "threshold",
    "utf-16",
    "hex",
    "idna",
    "%Q",
    ",",
]
SHAPES = [None, True, False, [], {}, [[]], [{}], [0, 0], [[1, 2], [3]], {"a": {"b": 1}}]
SHAPES += [datetime.date(2024, 3, 5), {"from": 1, "to": 2, "count": 2}]
CELLS = ["", " ", "NaN", "Bad", "#N/A", "-", "1e999", "-9e28", "1e-320", "0", "1,5", "1.234", '"']
CELLS += [
    "\uff19",
    "²",
    "\0",
    "25:61:00",
    "12:30",
    "0001-01-01",
    "9999-12-31 23:59",
    "31/02/2024",
    "t",
]
CELLS += ["9" * 400, "9" * 30 + ":00:00", "2024-03-05T10:00+99", "1 2 3", "x" * 300, "(", "true"]
JUNK = [b"\0", b"\xff", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b"[" * 2000, b"a." * 500, b"9" * 5000]
JUNK += [b",", b";", b"\t", b" ", b"\\", b"-", b"e9", b".", b"=", b"{", b"]"]


def changed_table(sound: dict[str, Any], keys: Sequence[str], random: Random) -> dict[str, Any]:
    """Return a copy with up to three items replaced, scaled, removed, repeated or added."""
    top = copy.copy(sound)
    for _ in range(random.choice([1, 1, 2, 3])):
        holder, key = _place(top, random)
        item, way = holder[key], random.random()
        if way < 0.35 and type(item) in (int, float):
            scaled = abs(item) < 1e300 and random.random() < 0.5
            factor = random.choice([-1, 2, 10, 1000, 10**6, 0.1, 1e-3, 1e-6, 1e12, 1e-12])
            holder[key] = item * factor if scaled else random.choice(NUMBERS)
        elif way < 0.35 and isinstance(item, list):
            holder[key] = random.choice([item[::-1], item * 2, item * 30, item[1:]])
        elif way < 0.65:
            holder[key] = _odd(random)
        elif way < 0.75 and len(holder) > 1:
            del holder[key]
        elif way < 0.82:
            other, its_key = _place(copy.copy(sound), random)
            holder[key] = other[its_key]
        elif isinstance(holder, dict):
            holder[random.choice(random.choice([keys, keys, keys, WORDS]))] = _odd(random)
        else:
            holder[key] = random.choice(NUMBERS)
    return top


def _place(holder: Any, random: Random) -> tuple[Any, Any]:
    """Return a container at any depth and a key in it, copying each container on the way down."""
    while True:
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list)) or random.random() < 0.12:
            return holder, key
        holder[key] = copy.copy(holder[key])
        holder = holder[key]


def _odd(random: Random) -> Any:
    return random.choice(random.choice([NUMBERS, NUMBERS, WORDS, SHAPES]))


def changed_rows(sound: Sequence[Sequence[Any]], random: Random) -> list[list[Any]]:
    """Return a copy with some cells, rows or columns replaced, removed, repeated or shuffled."""
    rows = [list(row) for row in sound]
    for _ in range(random.choice([1, 1, 2, 4])):
        i = random.choice([0, 1, len(rows) - 1, random.randrange(len(rows))]) % len(rows)
        j, cell, way = random.randrange(len(sound[0])), random.choice(CELLS), random.random()
        if way < 0.5:
            rows[i][j : j + 1] = [cell] * random.choice([0, 1, 1, 1, 2])
        elif way < 0.65:
            for row in rows[i :: random.choice([1, 2, 3])]:
                row[j : j + 1] = [cell]
        elif way < 0.8:
            rows.insert(i, list(random.choice([*rows, [], [cell]])))
        elif way < 0.93:
            rows = random.choice([rows[: i + 1], rows[i:], rows[::-1], rows[: i + 2]])
        else:
            random.shuffle(rows)
    return rows


def changed_bytes(sound: bytes, random: Random) -> bytes:
    """Return a copy that is cut short, or has a stretch replaced."""
    start = random.randrange(len(sound) + 1)
    junk = random.choice([random.choice(JUNK), random.randbytes(random.choice([1, 1, 4]))])
    lost = random.choice([0, 1, len(junk), 20, len(sound)])
    return sound[:start] + junk + sound[start + lost :]
