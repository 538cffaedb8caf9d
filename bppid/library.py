"""The plants and scenarios that come with bppid."""

import ast
from pathlib import Path
from typing import Literal

from bppid.schema import read_toml

_PACKAGE = Path(__file__).parent


def shipped(kind: Literal["plants", "scenarios"]) -> dict[str, Path]:
    """Return the files of that kind by name, in alphabetical order."""
    installed = _PACKAGE / "shipped"
    folder = (installed if installed.is_dir() else _PACKAGE.parent) / kind
    files = [*folder.glob("[a-z]*.toml"), *folder.glob("[a-z]*.py")]
    return dict(sorted((path.stem, path) for path in files))


def summary(path: Path) -> str:
    """Return a file's one-line description, without running it."""
    if path.suffix == ".py":
        return headline(ast.get_docstring(ast.parse(path.read_bytes())))
    return str(read_toml(path).get("description", ""))


def headline(docstring: str | None) -> str:
    """Return a docstring's first line."""
    return (docstring or "").strip().partition("\n")[0]
