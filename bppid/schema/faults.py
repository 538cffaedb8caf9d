"""What is said of a bad value: where it is, what was found and how to fix it."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from bppid.errors import InputError, suggest

UNKNOWN = "is not a known key."

Key = tuple[str | int, ...]

# What a value must be, by the type of pydantic's error, where its own words are Python's.
_NEEDS = {
    "float_type": "a number",
    "float_parsing": "a number, with no unit or quotes",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "string_type": "text in quotes",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
    "greater_than": "greater than {gt:.12g}",
    "greater_than_equal": "greater than or equal to {ge:.12g}",
    "less_than": "less than {lt:.12g}",
    "less_than_equal": "less than or equal to {le:.12g}",
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length:,}",
    "string_too_short": "text of length at least {min_length}",
    "string_too_long": "text of length at most {max_length}",
}


class BadKey(InputError):
    """A fault at one key. Each enclosing table puts its own key in front.

    Examples
    --------
    >>> print(BadKey(("events", 2, "at"), "is missing."))
    events[2].at is missing.
    """

    def __init__(self, key: str | Key, problem: str) -> None:
        self.key: Key = (key,) if isinstance(key, str) else key
        self.problem = problem
        path = "".join(map(_step, self.key)).removeprefix(".")
        super().__init__(f"{path}{'' if problem.startswith(':') else ' '}{problem}".lstrip(": "))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.key, self.problem)


def _step(part: str | int) -> str:
    """Return one part of a key's path, in quotes if it would not show as it is."""
    if isinstance(part, int):
        return f"[{part}]"
    return f".{part if part.strip() and part.isprintable() and len(part) < 100 else show(part)}"


@contextmanager
def located(where: str | Path | None) -> Iterator[None]:
    """Put `where`, if there is one, at the front of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        if not where or str(error).startswith(str(InputError(f"{where}:"))):
            raise
        raise InputError(f"{where}: {error}") from None


def show(value: Any) -> str:
    """Return a value as a message quotes it: short, and spelt as in TOML."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "a table" if isinstance(value, Mapping) else reprlib.repr(value)


def explain(table: type[BaseModel], data: dict[str, Any], errors: list[ErrorDetails]) -> BadKey:
    """Return the most telling of pydantic's errors, as a key, what was found and a remedy."""
    faults = [(_key_of(error, data), error) for error in errors]
    for key, error in faults:
        if error["type"] == "extra_forbidden":  # First, since a misspelt key is also a missing one.
            return BadKey(key, f"{UNKNOWN}\n{suggest(str(key[-1]), table.model_fields)}")
    # A value that may take several forms fails once for each: the deepest came nearest.
    first = faults[0][0]
    key, error = max(
        (fault for fault in faults if fault[0][: len(first)] == first),
        key=lambda fault: (len(fault[0]), not fault[1]["type"].endswith("_type")),
    )
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        return BadKey(key + cause.key, cause.problem)
    if cause is not None:
        return BadKey(key, f": {cause}")
    field = table.model_fields.get(str(key[0])) if key else None
    meaning = f" {key[0]}: {field.description}" if field and field.description else ""
    if error["type"] == "missing":
        return BadKey(key, f"is missing.\nAdd it.{meaning}")
    found = f"is {show(error['input'])}, but must be {_needed(error)}"
    return BadKey(key, f"{found}.\n{_remedy(key, error)}{meaning}")


def _key_of(error: ErrorDetails, data: Any) -> Key:
    """Return the error's place in the data, without the labels that pydantic adds for unions."""
    key: list[str | int] = []
    for depth, part in enumerate(error["loc"], start=1):
        in_list = isinstance(data, Sequence) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, Mapping) and part in data):
            key.append(part)
            data = data[part]
        elif error["type"] == "missing" and depth == len(error["loc"]):
            key.append(part)
    return tuple(key)


def _needed(error: ErrorDetails) -> str:
    if wording := _NEEDS.get(error["type"]):
        return wording.format_map(error.get("ctx", {}))
    return error["msg"].removeprefix("Input should be ")


def _remedy(key: Key, error: ErrorDetails) -> str:
    words = error["ctx"]["expected"].split("'")[1::2] if error["type"] == "literal_error" else []
    if any(map(str.isalpha, words)) and isinstance(error["input"], str):
        return suggest(error["input"], words)
    if error["type"] in ("list_type", "tuple_type") and isinstance(error["input"], Mapping):
        return f"Head each entry with double brackets, [[{key[-1]}]]."
    return "Correct it."
