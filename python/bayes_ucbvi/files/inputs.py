"""The guard that keeps an output from replacing an input.

Readers of users' files call `protect`. Every write, and every check before one, calls
`require_not_input`.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bayes_ucbvi.base.errors import InputError

StrPath = str | os.PathLike[str]

_protected: dict[str, str] = {}  # real paths, by their lower case: some file systems ignore it
_own: dict[str, int] = {}  # when this process wrote each, in nanoseconds


def protect(path: StrPath) -> None:
    """Refuse from now on to replace this file, unless it is as this process itself saved it."""
    if not is_own(path):
        _protected[os.path.realpath(path).casefold()] = os.path.realpath(path)


def is_own(path: StrPath) -> bool:
    return _own.get(os.path.realpath(path)) == Path(path).stat().st_mtime_ns


def note_saved(path: StrPath) -> None:
    """Let a program save a model or a rule, load it, and save another under the same name."""
    _own[os.path.realpath(path)] = Path(path).stat().st_mtime_ns


def require_not_input(path: StrPath, inputs: Iterable[object] = ()) -> None:
    """Raise InputError if `path` is a protected file, an imported module, or among `inputs`."""
    if Path(path).suffix == ".py":
        for module in list(sys.modules.values()):
            source = getattr(module, "__dict__", {}).get("__file__")
            if source and Path(source).name == Path(path).name and Path(source).exists():
                protect(source)
    for source in _protected.get(os.path.realpath(path).casefold()), *inputs:
        with suppress(OSError):  # one of the two does not exist
            if isinstance(source, str | os.PathLike) and Path(path).samefile(source):
                raise InputError(
                    f"{os.fspath(path)} is an input, and writing would replace it: "
                    "give the output another name"
                )
