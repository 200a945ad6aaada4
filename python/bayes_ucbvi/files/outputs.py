"""Where results go: checked before the work, and written by one process at a time."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath, remove_abandoned
from bayes_ucbvi.files.inputs import require_not_input

_LOCK = "bayes-ucbvi.lock"
_LONGEST_NAME = 255


class UnwritableError(InputError, OSError):
    """A place where nothing can be written."""


def check_file(path: StrPath, *, inputs: Iterable[object] = ()) -> Path:
    """Refuse a file that could not be written, or that is an input. This creates nothing."""
    file = _path(path)
    require_not_input(file, inputs)
    with _refusing(file):
        target = Path(os.path.realpath(file))
        _try_folder(target.parent, target.name)
        if target.exists() and not target.is_file():
            raise InputError("it is a folder or a device, not a file")
    return file


def check_folder(path: StrPath, *names: str, inputs: Collection[object] = ()) -> Path:
    """Refuse a folder in which the files `names` could not be written. This creates nothing."""
    folder = _path(path)
    with _refusing(folder):
        _try_folder(folder)
    for name in names:
        check_file(folder / name, inputs=inputs)
    return folder


@contextmanager
def locked_folder(path: StrPath, *names: str) -> Iterator[Path]:
    """Check a folder as `check_folder` does, make it, and refuse any second writer meanwhile.

    The lock is the operating system's, so it ends with this process, however that ends. Its empty
    file stays: were it removed, two writers could each lock a file of that name.
    """
    folder = check_folder(path, _LOCK, *names)
    with _locked(folder / _LOCK, folder, "folder"):
        remove_abandoned(folder, sole_writer=True)
        yield folder


@contextmanager
def locked_file(path: StrPath) -> Iterator[Path]:
    """As `locked_folder`, for one file. The lock's own file stands beside it."""
    file = check_file(path)
    with _locked(check_file(f"{file}.lock"), file, "file"):
        yield file


@contextmanager
def _locked(lock: Path, place: Path, kind: str) -> Iterator[None]:
    import filelock

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(lock).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"{place} is in use: another study or training is writing to it. "
            f"Wait until it ends, or name another {kind}"
        ) from None
    with held:
        yield


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"a place to write must be a path, not {path!r}")
    return Path(path)


def _try_folder(folder: Path, *names: str) -> None:
    """Write in the nearest folder that exists, since permissions alone do not tell."""
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        kind = "a file" if nearest.exists() else "a broken link"
        raise InputError(f"{nearest} is {kind}, where a folder is needed")
    if any(len(name) > _LONGEST_NAME for name in (*folder.parts, *names)):
        raise InputError("its name is too long")
    tempfile.TemporaryFile(dir=nearest).close()


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise UnwritableError(f"cannot write {path}: {error}") from None
    except OSError as error:
        raise UnwritableError(f"cannot write {path}: {error.strerror}") from error
