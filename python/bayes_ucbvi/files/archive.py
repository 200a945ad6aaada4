"""Versioned `.npz` archives: plain arrays beside JSON metadata, and never a pickle."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import migrations
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.files.inputs import is_own, require_not_input
from bayes_ucbvi.files.migrations import Record as Record
from bayes_ucbvi.files.migrations import nest as nest
from bayes_ucbvi.files.migrations import under as under

_PRODUCT = "bayes-ucbvi"
_HEADER = "metadata"
_BEST_COMPRESSION = 1032  # of deflate
_kinds_read: dict[str, str] = {}  # by real path


def write_archive(
    path: StrPath,
    kind: str,
    metadata: Mapping[str, Any],
    arrays: Mapping[str, ArrayLike],
    *,
    version: int | None = None,
) -> None:
    """Store JSON-able metadata and arrays atomically, by default as the current version."""
    version = version or migrations.current_version(kind)
    if _kinds_read.get(os.path.realpath(path), kind) != kind:  # a result must not replace its model
        require_not_input(path, [path])
    header = {"format": _PRODUCT, "kind": kind, "version": version, "metadata": dict(metadata)}
    members = {_HEADER: json.dumps(header).encode(), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: StrPath, kind: str) -> Record:
    """Return the metadata and arrays of an archive, migrated to the current version of `kind`."""
    with Path(path).open("rb") as file, reading(path):
        with _unzipping():
            archive = zipfile.ZipFile(file)
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        size = sum(member.file_size for member in members.values())
        if size > limits.FILE_BYTES:
            raise InputError(f"it holds {size:,} bytes, and the limit is {limits.FILE_BYTES:,}")
        if size > _BEST_COMPRESSION * os.fstat(file.fileno()).st_size:
            raise InputError(f"it is damaged: it claims {size:,} bytes, more than it could hold")
        limits.require_memory("reading it", size)
        if _HEADER not in members:
            raise InputError(f"it was not written by {_PRODUCT}: it has no metadata")
        header = _header(_array(archive, members.pop(_HEADER)), kind)
        if not is_own(path):
            _kinds_read[os.path.realpath(path)] = kind
        arrays = {name: _array(archive, member) for name, member in members.items()}
        return migrations.upgrade(kind, (dict(header["metadata"]), arrays), header["version"])


class UnreadableFileError(InputError):
    """An error that already names its file."""


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn a failure to make sense of a file's contents into one InputError that names it.

    Stored metadata can have any shape, so the errors of indexing it count as the file's. Keep the
    block to building objects from what was read: work done in it would have its bugs blamed too.
    """
    try:
        yield
    except UnreadableFileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UnreadableFileError(f"cannot read {os.fspath(path)}: {cause}") from error


@contextmanager
def _unzipping() -> Iterator[None]:
    # On damaged bytes, zipfile, its codecs and NumPy's header parser raise a dozen unrelated types.
    try:
        yield
    except Exception as error:
        raise InputError(f"it is truncated, damaged or not an .npz file ({error})") from error


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with _unzipping(), archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if dtype.kind not in "biufSU" or dtype.itemsize == 0:
            raise InputError(f"{member.filename!r} holds {dtype}, not numbers or text")
        # NumPy allocates what the header claims before it reads any data.
        held = member.file_size - file.tell()
        if math.prod(shape) * dtype.itemsize != held:
            raise InputError(f"{member.filename!r} claims shape {shape} but holds {held:,} bytes")
        file.seek(0)
        array = np.lib.format.read_array(file, allow_pickle=False)
        return array.astype(dtype.newbyteorder("="), order="C", copy=False)


def _header(stored: NDArray[Any], kind: str) -> dict[str, Any]:
    try:
        header = json.loads(stored.tobytes())
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != _PRODUCT:
        raise InputError(f"it was not written by {_PRODUCT}, or its metadata is damaged")
    if header["kind"] != kind:
        raise InputError(f"it holds a stored {header['kind']!r}, not a stored {kind!r}")
    migrations.check_version(kind, header["version"])
    return header
