"""Keeps a command's JSON apart from whatever the user's code prints."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from bayes_ucbvi import terminal

_STDOUT, _STDERR = 1, 2
_results: list[Any] = []


def print_json(data: Any) -> None:
    """Print a command's results as JSON, once it has ended."""
    _results.append(data)


@contextmanager
def only_json_on_stdout(asked: bool) -> Iterator[None]:
    """Send all other output to stderr meanwhile, also that of native code and of workers."""
    if not asked:
        yield
        return
    _results.clear()
    sys.stdout.flush()
    kept = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush_native_streams()
        os.dup2(kept, _STDOUT)
        os.close(kept)
    for data in _results:
        terminal.print_json(data)


def _flush_native_streams() -> None:
    sys.stdout.flush()
    if sys.platform != "win32":
        import ctypes

        ctypes.CDLL(None).fflush(None)
