"""Writing output files whole or not at all."""

import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bppid.errors import InputError

# A file too large to hold in memory is given as its successive pieces.
Content = bytes | Iterable[bytes]


def write_all(
    folder: str | Path, files: Mapping[str, Content], *, inputs: Iterable[Path] = ()
) -> list[Path]:
    """Write every file into `folder`, or none of them, and return their paths.

    Parameters
    ----------
    folder : str or Path
        Created if it does not exist.
    files : mapping
        The content of each file, by name.
    inputs : iterable of Path
        Files that must not be overwritten.

    Raises
    ------
    InputError
        If any file cannot be written. Earlier files are then as they were.
    """
    folder = Path(folder)
    targets = [folder / name for name in files]
    try:
        _check_targets(folder, targets, list(inputs))
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".bppid-", dir=folder, ignore_cleanup_errors=True) as stage:
            drafts = {target: Path(stage, str(i)) for i, target in enumerate(targets)}
            for draft, content in zip(drafts.values(), files.values(), strict=True):
                _write(draft, content)
            _move_into_place(drafts)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write the output here ({error.strerror or error}). "
            "Earlier files are unchanged. Choose a folder that is writable and has room, "
            "and close any program that holds its files open."
        ) from error
    return targets


def write_file(path: str | Path, data: Content, *, inputs: Iterable[Path] = ()) -> Path:
    """Write one file whole or not at all, as `write_all` does, and return its path."""
    path = Path(path)
    return write_all(path.parent, {path.name: data}, inputs=inputs)[0]


def check_writable(folder: Path) -> None:
    """Refuse an unusable output folder before the long work, leaving nothing behind."""
    target = Path(os.path.abspath(folder))
    existing = next(path for path in (target, *target.parents) if os.path.lexists(path))
    try:
        with TemporaryDirectory(prefix=".bppid-", dir=existing) as trial:
            Path(trial, target.relative_to(existing)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write the output here ({error.strerror}).\n"
            "Give --out a folder that you can write to."
        ) from None


def _check_targets(folder: Path, targets: list[Path], inputs: list[Path]) -> None:
    if any("\0" in str(target) for target in targets):
        raise InputError(f"{str(folder)!r}: a path cannot hold a null character. Remove it.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and a folder is needed. Choose another name.")
    for target in filter(Path.exists, targets):
        if not target.is_file():
            raise InputError(
                f"{target}: this is a folder or a device, where a file is to be written. "
                "Move it, or write somewhere else."
            )
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise InputError(
                f"{target}: this is an input of the run, and would be overwritten. "
                "Choose another output folder."
            )


def _write(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)


def _move_into_place(drafts: dict[Path, Path]) -> None:
    """Rename each draft to its target, and undo them all if one fails."""
    backups = {
        target: _back_up(target, draft.with_suffix(".old"))
        for target, draft in drafts.items()
        if target.exists()
    }
    moved = []
    try:
        for target, draft in drafts.items():
            os.replace(draft, target)
            moved.append(target)
    except BaseException:
        for target in moved:
            with suppress(OSError):
                if target in backups:
                    os.replace(backups[target], target)
                else:
                    target.unlink()
        raise


def _back_up(path: Path, backup: Path) -> Path:
    """Keep a second name for a file. It stays where it is, so that a kill cannot lose it."""
    try:
        backup.hardlink_to(path)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(path, backup)
    return backup
