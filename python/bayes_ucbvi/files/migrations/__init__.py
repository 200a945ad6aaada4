"""Migrations of stored formats, so that a reader sees only the current version of its format.

Each kind of archive has a module here, with `STEPS`. Its first function turns a record of version
1 into one of version 2, its second turns 2 into 3, and so on: appending a step raises the version.
A step knows only plain metadata and arrays, and never changes once it has been released.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError

Metadata = dict[str, Any]
Arrays = dict[str, NDArray[Any]]
Record = tuple[Metadata, Arrays]
Migration = Callable[[Metadata, Arrays], Record]

KINDS = (
    *("advisor", "agent", "deep agent", "deep checkpoint", "model", "policy", "result"),
    *("study", "study run"),
)


def current_version(kind: str) -> int:
    """Return the version in which archives of this kind are written."""
    return len(_steps(kind)) + 1


def upgrade(kind: str, record: Record, version: int, to: int | None = None) -> Record:
    """Return a record of `version` as one of version `to`, by default the current one."""
    check_version(kind, version)
    for step in _steps(kind)[version - 1 : None if to is None else to - 1]:
        record = step(dict(record[0]), dict(record[1]))
    return record


def check_version(kind: str, version: object) -> None:
    """Refuse a stored version that this release cannot read."""
    if type(version) is not int or version < 1:
        raise InputError(f"its format version {version!r} is not a version")
    if version > current_version(kind):
        raise InputError(
            f"its format version {version} is newer than version {current_version(kind)}, "
            "which this release reads: upgrade bayes-ucbvi"
        )


def nest(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Return the arrays of one record, named `prefix.NAME` to go inside another."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    """Undo `nest`, and leave out all other arrays."""
    start = f"{prefix}."
    return {k.removeprefix(start): array for k, array in arrays.items() if k.startswith(start)}


def embed(name: str, kind: str, record: Record, version: int | None = None) -> Record:
    """Return the entries that hold `record` inside another record, under `name`.

    They state its kind and version, so the outer format need not change when the inner one does.
    """
    version = version or current_version(kind)
    return {name: {"kind": kind, "version": version, "metadata": record[0]}}, nest(name, record[1])


def extract(name: str, outer: Record) -> Record:
    """Undo `embed`, and return the inner record in its current version."""
    header = outer[0][name]
    record = dict(header["metadata"]), under(name, outer[1])
    return upgrade(header["kind"], record, header["version"])


def _steps(kind: str) -> Sequence[Migration]:
    module = checks.choice("the kind of archive", kind, KINDS).replace(" ", "_")
    steps: Sequence[Migration] = importlib.import_module(f"{__name__}.{module}").STEPS
    return steps
