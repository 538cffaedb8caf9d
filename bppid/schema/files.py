"""TOML and JSON files as plain data."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from bppid.errors import InputError

MAX_TOML_BYTES = 2_000_000

# Python's reader takes time and memory as the square of the number of parts in a key.
_ENDLESS_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}"""
)


def read_toml(path: str | Path) -> dict[str, Any]:
    """Return the contents of a TOML file in UTF-8, with or without a byte-order mark."""
    content = _read(path, MAX_TOML_BYTES, "a TOML file")
    if _ENDLESS_KEY.search(content):
        raise InputError(f"{path}: has a key with over 100 dots.\nShorten it.")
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
            size = os.fstat(file.fileno()).st_size  # which is 0 for a pipe
            content = b"" if size > max_bytes else file.read(size or max_bytes + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason}).\nName {wanted}.") from None
    if max(size, len(content)) > max_bytes:
        raise InputError(
            f"{path}: is larger than the limit of {max_bytes / 1e6:g} MB.\n"
            "Check that it is the right file, or shorten it."
        )
    return content
