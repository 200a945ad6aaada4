"""Keeps a command's JSON apart from whatever the user's code prints."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Any

from bayes_ucbvi import terminal

_STDOUT, _STDERR = 1, 2
_held: ContextVar[list[Any]] = ContextVar("the JSON held back while stdout is diverted")


def print_json(data: Any) -> None:
    """Print a command's results as JSON, as soon as stdout is its own."""
    if (held := _held.get(None)) is None:
        terminal.print_json(data)
    else:
        held.append(data)


@contextmanager
def only_json_on_stdout(asked: bool) -> Iterator[None]:
    """Send all other output to stderr meanwhile, also that of native code and of workers."""
    if not asked:
        yield
        return
    results: list[Any] = []
    token = _held.set(results)
    sys.stdout.flush()
    kept = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _held.reset(token)
        _flush_native_streams()
        os.dup2(kept, _STDOUT)
        os.close(kept)
    for data in results:
        terminal.print_json(data)


def _flush_native_streams() -> None:
    sys.stdout.flush()
    if sys.platform != "win32":
        import ctypes

        ctypes.CDLL(None).fflush(None)
