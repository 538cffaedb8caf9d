"""The tables that users write, in a file or as keyword arguments, and what is said of bad ones."""

import json
import reprlib
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import ErrorDetails

from bppid.errors import InputError, suggest

MAX_FILE_BYTES = 2_000_000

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
    "too_short": "a list of at least {min_length}",
    "too_long": "a list of at most {max_length}",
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
        super().__init__(key, problem)
        self.key: Key = (key,) if isinstance(key, str) else key
        self.problem = problem

    def __str__(self) -> str:
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        gap = "" if self.problem.startswith(":") else " "
        return f"{path.removeprefix('.')}{gap}{self.problem}".lstrip(": ")


class Table(BaseModel):
    """Validated, immutable settings. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise _explain(type(self), settings, error.errors()) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _booleans_are_not_numbers(cls, given: Any, convert: ValidatorFunctionWrapHandler) -> Any:
        value = convert(given)
        _refuse_converted_booleans(given, value, ())
        return value


AnyTable = TypeVar("AnyTable", bound=Table)


def read_toml(path: str | Path) -> dict[str, Any]:
    """Return the contents of a TOML file in UTF-8, with or without a byte-order mark."""
    content = _read(path, MAX_FILE_BYTES, "a TOML file")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text.\nSave it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is not valid TOML: {error}.\n"
            'Write key = value once for each key, with numbers like 0.5 and text in "quotes".'
        ) from None


def read_json(path: str | Path, form: str, version: int, max_bytes: int) -> dict[str, Any]:
    """Return the contents of a stored file, having checked its `format` and `version` keys."""
    content = _read(path, max_bytes, f"a {form} file")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}.\nName a {form} file.") from None
    if not isinstance(data, dict) or data.get("format") != form:
        raise InputError(f"{path}: is not a {form} file.\nName one that bppid saved.")
    if isinstance(data.get("version"), int) and data["version"] > version:
        raise InputError(
            f"{path}: has format version {data['version']}, and this bppid reads up to "
            f"{version}.\nUpgrade bppid."
        )
    return data


def _read(path: str | Path, max_bytes: int, wanted: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason}).\nName {wanted}.") from None
    if len(content) > max_bytes:
        raise InputError(
            f"{path}: is larger than the limit of {max_bytes / 1e6:g} MB.\n"
            "Check that it is the right file, or shorten it."
        )
    return content


def validate(table: type[AnyTable], data: Any, where: str | Path | None) -> AnyTable:
    """Return `data` as a `table`, or raise one InputError that names `where` and the key."""
    with located(where):
        if not isinstance(data, Mapping):
            raise InputError(f"holds {show(data)}, but must be a table of keys and values.")
        return table(**{str(key): value for key, value in data.items()})


@contextmanager
def located(where: str | Path | None) -> Iterator[None]:
    """Put `where`, if there is one, at the front of any InputError raised in the block."""
    try:
        yield
    except InputError as error:
        if not where or str(error).startswith(f"{where}:"):
            raise
        raise InputError(f"{where}: {error}") from None


def show(value: Any) -> str:
    """Return a value as a message quotes it: short, and spelt as in TOML."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    return "a table" if isinstance(value, Mapping) else reprlib.repr(value)


def _refuse_converted_booleans(given: Any, value: Any, key: Key) -> None:
    if isinstance(given, bool) and not isinstance(value, bool):
        raise BadKey(key, f"is {show(given)}, but must be a number.\nWrite a number there.")
    if isinstance(given, dict) and isinstance(value, dict):
        for name in value:
            _refuse_converted_booleans(given.get(name), value[name], (*key, name))
    elif isinstance(given, list | tuple) and isinstance(value, list | tuple):
        for index, pair in enumerate(zip(given, value, strict=False)):
            _refuse_converted_booleans(*pair, (*key, index))


def _explain(table: type[Table], data: dict[str, Any], errors: list[ErrorDetails]) -> BadKey:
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
    if error["type"] == "literal_error" and isinstance(error["input"], str):
        return suggest(error["input"], error["ctx"]["expected"].split("'")[1::2] or ["those"])
    if error["type"] in ("list_type", "tuple_type") and isinstance(error["input"], Mapping):
        return f"Head each entry with double brackets, [[{key[-1]}]]."
    return "Correct it."
