"""A batch's folder: what the batch is, and a journal of the blocks that it has finished."""

import json
import os
import shutil
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zlib import crc32

import numpy as np
from filelock import FileLock, Timeout
from pydantic import Field, NonNegativeInt

from bppid.batches.blocks import MEASURES, Done
from bppid.batches.plan import MAX_ROWS, Cut, Plan
from bppid.batches.shipping import fingerprint
from bppid.errors import InputError
from bppid.outputs import write_file
from bppid.schema import Table, read_json, validate

FORMAT, VERSION = "bppid batch", 1
MANIFEST, JOURNAL, _LOCK = "batch.json", "journal.txt", ".lock"
_RESULTS = ("runs.csv", "summary.csv", "report.html")
_MAX_BYTES = 200_000_000
_OTHER_RELEASE = "made by another version of bppid"
_REMEDY = "Choose another folder, or replace it with --overwrite (overwrite=True in Python)."


class Entry(Table):
    """A scenario. One that was built in Python has no `source`."""

    name: str
    source: str | None
    digest: str
    runs: int


class Manifest(Table):
    format: Literal["bppid batch"]
    version: Literal[1]
    bppid: str
    digest: str
    seeds: (
        Annotated[int, Field(ge=1, le=MAX_ROWS)]
        | Annotated[list[NonNegativeInt], Field(min_length=1)]
    )
    scenarios: list[Entry]

    @classmethod
    def of(cls, plan: Plan) -> Self:
        entries = [
            Entry(
                name=study.name,
                source=study.scenario.source and os.path.abspath(study.scenario.source),
                digest=study.digest,
                runs=study.points * len(study.seeds),
            )
            for study in plan.studies
        ]
        cuts = np.array([(cut.share.controller, cut.start, cut.stop) for cut in plan.cuts])
        release = version("bppid")
        digest = fingerprint([release, cuts, [(each.name, each.digest) for each in entries]])
        keys = {"bppid": release, "digest": digest, "seeds": plan.seeds, "scenarios": entries}
        return cls(format=FORMAT, version=VERSION, **keys)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        return validate(cls, read_json(path, FORMAT, VERSION, _MAX_BYTES), path)

    def difference(self, other: Self) -> str:
        """Say how a batch that has another digest differs from this one."""
        if [each.name for each in self.scenarios] != [each.name for each in other.scenarios]:
            return "of other scenarios"
        if self.seeds != other.seeds:
            return "with other seeds"
        for ours, theirs in zip(self.scenarios, other.scenarios, strict=True):
            if ours.digest != theirs.digest:
                return f"from before {ours.name}, or a file that it names, was changed"
        return _OTHER_RELEASE


class Journal:
    """A line for each finished block: a checksum, and JSON with its numbers in base 64.

    The checksum covers the batch's digest too, so a line that is cut short, damaged or another
    batch's is passed over, and its block is run again.
    """

    def __init__(self, folder: Path, digest: str) -> None:
        self._path, self._start = folder / JOURNAL, crc32(digest.encode())

    def read(self) -> Iterator[tuple[int, Done]]:
        with _stopping_on_failure(self._path.parent), self._path.open("a+b") as file:
            file.seek(0)
            line = b"\n"
            for line in file:
                checksum, _, text = line.rstrip().partition(b" ")
                if checksum == self._checksum(text):
                    number, measures, weight, reasons, envelope = json.loads(text).values()
                    found = _numbers(measures, len(MEASURES))
                    yield (
                        number,
                        Done(found, float(weight), reasons, envelope and _numbers(envelope, 2)),
                    )
            if not line.endswith(b"\n"):
                file.write(b"\n")

    def write(self, number: int, done: Done) -> None:
        entry = {
            "block": number,
            "measures": _text(done.measures),
            "effort_weight": repr(float(done.effort_weight)),
            "reasons": done.reasons,
            "envelope": None if done.envelope is None else _text(done.envelope),
        }
        text = json.dumps(entry).encode()
        with _stopping_on_failure(self._path.parent), self._path.open("ab") as file:
            file.write(b"%s %s\n" % (self._checksum(text), text))

    def _checksum(self, text: bytes) -> bytes:
        return b"%08x" % crc32(text, self._start)


def _text(numbers: np.ndarray) -> str:
    return b64encode(numbers.astype("<f8").tobytes()).decode()


def _numbers(text: Any, rows: int) -> np.ndarray:
    return np.frombuffer(b64decode(text), "<f8").reshape(rows, -1)


class Claim(NamedTuple):
    """A folder's journal and the blocks that it numbers. `made_by` names any other release."""

    journal: Journal
    cuts: list[Cut]
    made_by: str = ""


@contextmanager
def claimed(folder: Path, plan: Plan, overwrite: bool, any_release: bool) -> Iterator[Claim]:
    """Take the folder for this batch, unless it holds another.

    With `any_release`, the same batch from another release is kept as it is if it was finished,
    and is otherwise begun again, as the two releases' results may differ.
    """
    manifest = Manifest.of(plan)
    with ExitStack() as held:
        with _stopping_on_failure(folder):
            if not overwrite:
                _check_ours(folder, manifest, any_release)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / _LOCK, timeout=0))
            except Timeout:
                raise InputError(
                    f"{folder}: another batch is running here.\nWait, or choose another folder."
                ) from None
            if overwrite:
                _clear(folder, plan)
            earlier = _check_ours(folder, manifest, any_release)
            claim = earlier and _inherited(folder, plan, earlier)
            for drafts in folder.glob(".bppid-*"):  # left by a kill while results were written
                shutil.rmtree(drafts, ignore_errors=True)
        if not claim:
            write_file(
                folder / MANIFEST, f"{json.dumps(manifest.model_dump(), indent=1)}\n".encode()
            )
        yield claim or Claim(Journal(folder, manifest.digest), plan.cuts)


def _check_ours(folder: Path, manifest: Manifest, any_release: bool) -> Manifest | None:
    """Refuse a folder that holds another batch. Return its manifest if only the release differs."""
    if not (folder / MANIFEST).exists():
        if taken := [name for name in (*_RESULTS, JOURNAL) if (folder / name).exists()]:
            raise InputError(f"{folder}: holds a {taken[0]} that is not this batch's.\n{_REMEDY}")
        return None
    try:
        earlier = Manifest.read(folder)
    except InputError as error:
        raise InputError(f"{str(error).splitlines()[0]}\n{_REMEDY}") from None
    if earlier.digest == manifest.digest:
        return None
    if (difference := manifest.difference(earlier)) == _OTHER_RELEASE and any_release:
        return earlier
    raise InputError(f"{folder}: holds a batch {difference}.\n{_REMEDY}")


def _inherited(folder: Path, plan: Plan, earlier: Manifest) -> Claim | None:
    """Return another release's finished batch, or clear away its unfinished one."""
    journal = Journal(folder, earlier.digest)
    if cuts := plan.recut({number: done.measures.shape[1] for number, done in journal.read()}):
        return Claim(journal, cuts, earlier.bppid)
    if any((folder / name).exists() for name in _RESULTS):
        raise InputError(f"{folder}: holds a batch {_OTHER_RELEASE}.\n{_REMEDY}")
    (folder / JOURNAL).unlink()
    return None


def _clear(folder: Path, plan: Plan) -> None:
    inputs = {path.resolve() for study in plan.studies for path in study.scenario.files}
    for path in (folder / name for name in (*_RESULTS, JOURNAL, MANIFEST)):
        if path.resolve() not in inputs:
            path.unlink(missing_ok=True)


@contextmanager
def _stopping_on_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{folder}: cannot write the batch here ({getattr(error, 'strerror', None) or error})."
            "\nMake room, or choose a folder that is writable. Finished runs are kept, and the "
            "same command carries on."
        ) from None
