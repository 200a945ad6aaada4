"""Whose mistake an error is, the user's or ours, and warnings of likely mistakes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from bayes_ucbvi.base.text import printable

_USERS_NOTE = "raised outside bayes-ucbvi, by "


class InputError(ValueError):
    """A mistake in an argument, a file or a simulator. Its message names the cause and the cure."""

    def __str__(self) -> str:
        return printable(super().__str__(), keep="\n")


def warn(message: str) -> None:
    """Warn of a likely mistake, at the line of the user's code that called this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bayes_ucbvi."):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), stacklevel=level)


@contextmanager
def concerning(subject: str) -> Iterator[None]:
    """Put `subject` before the message of an InputError. Other errors pass as they are."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Note on any error that the user's code raised it. The note survives a trip from a worker."""
    try:
        try:
            yield
        except SystemExit as stop:  # or the program would end as if it had done its work
            raise RuntimeError(f"it called sys.exit({stop.code!r})") from stop
    except Exception as error:
        if not isinstance(error, InputError) and users_note(error) is None:
            error.add_note(_USERS_NOTE + what)
        raise


def users_note(error: BaseException) -> str | None:
    """Return the note that `users_code` left on this error, if it did."""
    notes: list[str] = getattr(error, "__notes__", [])
    return next((note for note in notes if note.startswith(_USERS_NOTE)), None)
