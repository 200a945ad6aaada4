"""A digest of what a user's function does, which is the same in every process.

Pickle does the walking. Cloudpickle's bytes would not do: they hold file names, line numbers and a
random id for each class, so that a restarted notebook would never find its stored runs.
"""

import dis
import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_PROTOCOL = 4


def function_digest(function: Callable[..., Any]) -> str:
    """Of its bytecode, defaults and closure, and the values and helpers of its module it names."""
    digest = hashlib.blake2b(digest_size=16)
    _Describer(SimpleNamespace(write=digest.update), home_of(function)).dump(function)
    return digest.hexdigest()


def home_of(function: Callable[..., Any]) -> str | None:
    """The name of the module that defines `function`."""
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None)


class _Describer(pickle.Pickler):
    """Writes code by its contents, where pickle writes its name. Nothing reads this back."""

    def __init__(self, file: Any, home: str | None) -> None:
        super().__init__(file, _PROTOCOL)
        self._homes = home, "__main__"

    def persistent_id(self, thing: Any) -> Any:
        # Which equal strings are one object, and the order of a set, differ between processes.
        if type(thing) is str:
            return ascii(thing).encode()
        if type(thing) in (set, frozenset):
            return sorted(map(function_digest, thing))
        return None

    def reducer_override(self, thing: Any) -> Any:
        if thing is object:
            return NotImplemented
        if isinstance(thing, CodeType):
            parts: Any = thing.co_code, thing.co_consts, thing.co_names
        elif isinstance(thing, FunctionType):
            closure = inspect.getclosurevars(thing).nonlocals
            parts = thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, _used(thing)
        elif isinstance(thing, type) and thing.__module__ in self._homes:
            members = {k: v for k, v in vars(thing).items() if callable(v) or k[:2] != "__"}
            parts = thing.__bases__, members
        elif isinstance(thing, type | ModuleType):
            parts = thing.__name__
        elif isinstance(thing, property):
            parts = thing.fget
        elif inspect.ismethod(thing) or isinstance(thing, staticmethod | classmethod):
            parts = thing.__func__, getattr(thing, "__self__", None)
        elif thing is getattr(np.random.rand, "__self__", None):
            parts = "NumPy's global generator"  # seeded anew by each process, and held by SciPy
        elif hasattr(type(thing), "__dlpack__") and not isinstance(thing, np.ndarray):
            parts = str(thing.dtype), thing.tolist()  # a tensor's pickle holds its address
        else:
            with suppress(Exception):  # a lock or an open file has no contents to give
                if not isinstance(reduced := thing.__reduce_ex__(_PROTOCOL), str):
                    return reduced
            parts = getattr(thing, "__name__", type(thing)), getattr(thing, "__dict__", None)
        return object, (), parts  # as state, which may lead back to `thing`


def _used(function: FunctionType) -> dict[str, Any]:
    """The globals that it names. Another module's function counts by its name alone."""
    used = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
    for name, value in used.items():
        if inspect.isroutine(value) and home_of(value) != function.__module__:
            used[name] = getattr(value, "__name__", None)
    return used


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
