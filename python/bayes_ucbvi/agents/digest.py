"""A digest of a user's function, which is the same in every process.

It hashes what cloudpickle would send to a worker. The plain bytes would not do: they hold file
names, line numbers and a random id for each class, so a restarted notebook would find no run.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

_PROTOCOL = 4


def function_digest(function: Callable[..., Any]) -> str:
    """Of its code, defaults and closure, and the values and helpers of its module that it names."""
    digest = hashlib.blake2b(digest_size=16)
    StablePickler(SimpleNamespace(write=digest.update), home_of(function)).dump(function)
    return digest.hexdigest()


def home_of(function: Callable[..., Any]) -> str | None:
    """The name of the module that defines `function`."""
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None)


class StablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out whatever differs between processes. Nothing reads its bytes back."""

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
        if isinstance(thing, CodeType):
            placeless = thing.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](placeless)
        if isinstance(thing, FunctionType):
            reduced = super().reducer_override(self._to_send(thing))
            if reduced is NotImplemented:
                return reduced
            # Its arguments hold a path, and a private slot lists the submodules imported so far.
            slots = {name: value for name, value in reduced[2][1].items() if name[:2] == "__"}
            parts: Any = thing.__code__, thing.__kwdefaults__, vars(thing), slots
        elif thing is object:
            return NotImplemented
        elif isinstance(thing, type) and thing.__module__ in self._homes:
            members = {k: v for k, v in vars(thing).items() if callable(v) or k[:2] != "__"}
            parts = thing.__bases__, members
        elif isinstance(thing, type | ModuleType):
            parts = thing.__name__
        elif thing is getattr(np.random.rand, "__self__", None):
            parts = "NumPy's global generator"  # seeded anew by each process, and held by SciPy
        elif hasattr(type(thing), "__dlpack__") and not isinstance(thing, np.ndarray):
            parts = str(thing.dtype), thing.tolist()  # a tensor's pickle holds its address
        else:
            with suppress(Exception):  # a lock or an open file has no contents to give
                reduce = self.dispatch_table.get(type(thing))
                reduced = reduce(thing) if reduce else thing.__reduce_ex__(_PROTOCOL)
                if not isinstance(reduced, str):
                    return reduced
            parts = getattr(thing, "__name__", type(thing)), getattr(thing, "__dict__", None)
        return object, (), parts  # as state, which may lead back to `thing`

    def _to_send(self, f: FunctionType) -> FunctionType:
        """Cloudpickle only names a function that can be imported, so the user's own is copied."""
        if f.__module__ not in self._homes:
            return f
        return FunctionType(f.__code__, f.__globals__, None, f.__defaults__, f.__closure__)
