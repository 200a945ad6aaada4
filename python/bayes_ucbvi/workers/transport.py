"""Sending a call to a worker, and its result or exception back, by cloudpickle."""

import pickle
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import cloudpickle

from bayes_ucbvi.base.errors import InputError


class WorkerError(Exception):
    """The traceback of an exception on a worker, which is shown as that exception's cause."""


@dataclass(frozen=True)
class Caught:
    """An exception that survives pickling, with the text of its traceback once it has travelled."""

    error: BaseException
    remote_traceback: str = ""

    def throw(self) -> NoReturn:
        if self.remote_traceback:
            raise self.error from WorkerError(f"\n{self.remote_traceback}")
        raise self.error

    def __reduce__(self) -> tuple[Any, ...]:
        return Caught, (_portable(self.error), "".join(traceback.format_exception(self.error)))


def pack(call: object) -> bytes:
    """Return a function of no arguments as bytes, which every executor can carry."""
    try:
        return bytes(cloudpickle.dumps(call))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"a job cannot be sent to a worker ({error}): workers=1 runs it in this process"
        ) from error


def execute(payload: bytes) -> bytes:
    """Make a packed call on a worker, and return what `unpack` takes."""
    try:
        result = pickle.loads(payload)()
    except (Exception, SystemExit) as error:
        result = Caught(error)
    return bytes(cloudpickle.dumps(result))


def unpack(answer: bytes) -> Any:
    """Return the result of `execute`'s call, or raise its exception."""
    result = pickle.loads(answer)
    if isinstance(result, Caught):
        result.throw()
    return result


@dataclass(frozen=True)
class _WithoutInit:
    """Unpickles as an exception without calling `__init__`, which may not take its `args`."""

    error: BaseException

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_error, (type(self.error), self.error.args), vars(self.error)


def _new_error(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *arguments)


def _portable(error: BaseException) -> object:
    """Return what unpickles as `error` or, failing that, as an exception with its text."""
    for form in error, _WithoutInit(error):
        with suppress(Exception):
            if str(pickle.loads(cloudpickle.dumps(form))) == str(error):
                return form
    plain = RuntimeError(f"{type(error).__name__}: {error}")
    for note in getattr(error, "__notes__", ()):
        plain.add_note(note)
    return plain
