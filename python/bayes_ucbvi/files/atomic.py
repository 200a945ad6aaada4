"""Writes that happen whole or not at all, and leave nothing behind."""

import os
import platform
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.inputs import StrPath as StrPath
from bayes_ucbvi.files.inputs import note_saved, require_not_input

_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_TEMPORARY = re.compile(r"\.bayes-ucbvi-(?P<host>\w{8})-(?P<pid>[0-9]{1,9})-[0-9a-f]{16}\.tmp")
# Another machine's process cannot be asked whether it lives.
_SECONDS_UNTIL_ABANDONED = 24 * 3600
# Or filling a folder would take time that grows as the square of its files.
_MOST_FILES_EXAMINED = 1000
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once it is complete and on disk."""
    require_not_input(path)
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        raise InputError(f"cannot write {os.fspath(path)}: it is a folder or a device, not a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned(target.parent)
    temporary = target.with_name(f".bayes-ucbvi-{_HOST}-{os.getpid()}-{os.urandom(8).hex()}.tmp")
    try:
        with _named_late(temporary) as file:
            if target.exists() and hasattr(os, "fchmod"):
                os.fchmod(file.fileno(), target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
        if target.suffix in (".py", ".npz"):
            note_saved(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _named_late(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file. Most Linux file systems can name it last, so a kill leaves nothing."""
    descriptor = None
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    with path.open("xb") if descriptor is None else os.fdopen(descriptor, "wb") as file:
        yield file
        if descriptor is not None:
            # An absolute path ignores src_dir_fd, but without one Python links the link itself.
            os.link(_OPEN_FILES / str(descriptor), path, src_dir_fd=descriptor)


def remove_abandoned(folder: Path, *, sole_writer: bool = False) -> None:
    """Remove the temporary files of killed writers. To the `sole_writer`, all of them are such."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in islice(entries, None if sole_writer else _MOST_FILES_EXAMINED):
            with suppress(OSError):  # it may be gone by now, or another user's
                if (name := _TEMPORARY.fullmatch(entry.name)) and (
                    sole_writer or _is_abandoned(entry, name["host"], name["pid"])
                ):
                    Path(entry).unlink()


def _is_abandoned(entry: os.DirEntry[str], host: str, pid: str) -> bool:
    import psutil

    age = time.time() - entry.stat().st_mtime
    return age > _SECONDS_UNTIL_ABANDONED or (host == _HOST and not psutil.pid_exists(int(pid)))
