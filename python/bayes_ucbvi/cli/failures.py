"""How warnings and errors are told: one line each, which says whose fault it is."""

import sys
import traceback

import typer

from bayes_ucbvi.base.errors import InputError, users_note
from bayes_ucbvi.terminal import note

_OUR_BUG, _MISTAKE = 1, 2
_SEE_TRACEBACK = "--debug shows the traceback"


def report(error: Exception | SystemExit, *, debug: bool) -> int:
    """Say what went wrong, and return the exit status."""
    if isinstance(error, SystemExit) and isinstance(error.__context__, BrokenPipeError):
        raise error  # Typer's own quiet exit, after `| head`
    if debug:
        traceback.print_exception(error, file=sys.stderr)
    hint = "" if debug else f" ({_SEE_TRACEBACK})"
    named = f"{type(error).__name__}: {error}"
    notes = "".join(f"; {text}" for text in getattr(error, "__notes__", ()))
    if users_note(error):
        _say("error", f"{named}{notes}{hint}")
    elif isinstance(error, SystemExit):
        _say("error", f"your code called sys.exit({error.code!r}) before the work was done{hint}")
    elif (cause := _mendable(error)) is not None:
        _say("error", cause + notes)
    else:
        _say("internal error", f"{named}. This is a bug in bayes-ucbvi: please report it{hint}")
        return _OUR_BUG
    return _MISTAKE


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    from rich.text import Text

    # Gymnasium colours its warnings.
    _say("warning", Text.from_ansi(str(message)).plain.removeprefix("WARN: "))


def _say(kind: str, message: str) -> None:
    note(f"{kind}: {' '.join(message.splitlines())}")


def _mendable(error: Exception) -> str | None:
    """Return the cause, if it lies in the user's input or machine."""
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, ImportError) and (error.name or "").startswith("bayes_ucbvi"):
        return None
    return str(error) if isinstance(error, InputError | OSError | ImportError) else None
