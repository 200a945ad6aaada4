"""Users' functions: importing them by name, telling them apart, and sending them to workers."""

import dis
import hashlib
import importlib.util
import pkgutil
import random
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from bayes_ucbvi.base.errors import InputError, users_code

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_PROTOCOL = 4


def is_import_path(text: str) -> bool:
    """Return whether `text` is `MODULE:NAME`. Gymnasium's own `module:Name-v0` is not."""
    return re.fullmatch(f"{_DOTTED}:{_DOTTED}", text) is not None


def import_object(text: str) -> Any:
    """Return the object that `MODULE:NAME` names."""
    if not is_import_path(text):
        raise InputError(f"a function is named as MODULE:NAME, not {text!r}")
    module, _, name = text.partition(":")
    try:
        with users_code(f"importing {text}"):
            return pkgutil.resolve_name(f"{module.removesuffix('.py')}:{name}")
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import {text}: {error}") from error


def import_function(text: str) -> Callable[..., Any]:
    """Return the function or class that `MODULE:NAME` names."""
    found: Callable[..., Any] = import_object(text)
    if not callable(found):
        raise InputError(f"{text} must be a function, not {found!r}")
    return found


def function_name(function: Callable[..., Any]) -> str:
    function = _without_partials(function)
    return str(getattr(function, "__name__", type(function).__name__))


def code_digest(thing: object) -> str:
    """Return 32 hex digits that change with the user's code and the values that `thing` uses.

    They cover a function's bytecode, defaults and closure, an object's attributes, and all that
    these name in the user's own modules, as it is in memory. Installed packages count by name.
    They are the same in every process, for one version of Python.
    """
    digest = hashlib.blake2b(digest_size=16)
    pickler = _StablePickler(SimpleNamespace(write=digest.update), _PROTOCOL)
    pickler.dump(thing)
    function = _without_partials(thing)
    if isinstance(function, FunctionType) and not _is_users(function.__module__):
        pickler.dump(function.__code__)  # the user may have installed their own package
    return digest.hexdigest()


@contextmanager
def sending_code_of(things: Iterable[object]) -> Iterator[None]:
    """Send the user's modules that define `things` to workers as they are in memory, not by name.

    A worker may lack a module's file, or find it edited since it was imported here.
    """
    names = {getattr(_without_partials(thing), "__module__", None) for thing in things}
    with ExitStack() as stack:
        for name in names - cloudpickle.list_registry_pickle_by_value():
            if name in sys.modules and _is_users(name):
                cloudpickle.register_pickle_by_value(module := sys.modules[name])
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


class _StablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles what cloudpickle would, less what differs between processes, only to be hashed.

    The plain bytes hold file names, line numbers and a random id for each class.
    """

    def persistent_id(self, thing: Any) -> Any:
        # Which equal strings are one object, and the order of a set, differ between processes.
        if type(thing) is str:
            return ascii(thing).encode()
        if type(thing) in (set, frozenset):
            return sorted(map(code_digest, thing))
        return str(thing).encode() if isinstance(thing, np.dtype) else None

    def reducer_override(self, thing: Any) -> Any:
        spaces = sys.modules.get("gymnasium.spaces")
        if isinstance(thing, CodeType):
            placeless = thing.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
            return self.dispatch_table[CodeType](placeless)
        if isinstance(thing, FunctionType):
            reduced = super().reducer_override(_unimportable(thing))
            if reduced is NotImplemented:
                return reduced
            # Its arguments hold a path, and a private slot lists the submodules imported so far.
            slots = {name: value for name, value in reduced[2][1].items() if name[:2] == "__"}
            parts: Any = thing.__code__, thing.__kwdefaults__, vars(thing), slots
            if members := _module_members(thing, slots):
                parts = parts, members
        elif thing is object:
            return NotImplemented
        elif isinstance(thing, type) and _is_users(thing.__module__):
            members = [(k, v) for k, v in vars(thing).items() if callable(v) or k[:2] != "__"]
            parts = thing.__bases__, dict(members)
        elif isinstance(thing, type | ModuleType):
            parts = thing.__name__
        elif isinstance(thing, np.random.Generator | np.random.RandomState | random.Random):
            parts = type(thing), _chosen_seed(thing)  # its state differs by process, and with use
        elif spaces and isinstance(thing, spaces.Space):
            parts = type(thing), vars(thing) | {"_np_random": None}  # which sampling changes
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


def _chosen_seed(generator: Any) -> object:
    """Return a NumPy generator's seed, unless it has the 128 bits of one from the system."""
    sequence = getattr(getattr(generator, "bit_generator", None), "seed_seq", None)
    seed = getattr(sequence, "entropy", None)
    return None if isinstance(seed, int) and seed >= 2**80 else seed


def _unimportable(f: FunctionType) -> FunctionType:
    """Return a copy of the user's function, since cloudpickle only names one that it can import."""
    if not _is_users(f.__module__):
        return f
    return FunctionType(f.__code__, f.__globals__, None, f.__defaults__, f.__closure__)


def _module_members(function: FunctionType, slots: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return what `function` names in those modules of the user's that it holds or imports."""
    held = list(slots["__globals__"].values())
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is empty
            held.append(cell.cell_contents)
    codes = list(_nested(function.__code__))
    if _is_users(function.__module__):
        held += [module for code in codes for module in _imports(code, function)]
    names = sorted({name for code in codes for name in code.co_names if name[:2] != "__"})
    members: dict[str, Any] = {}
    for module in held:  # which grows by submodules
        if isinstance(module, ModuleType) and _is_users(module.__name__):
            for name in names:
                if name in vars(module) and (key := f"{module.__name__}.{name}") not in members:
                    members[key] = vars(module)[name]
                    held.append(members[key])
    return list(members.items())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imports(code: CodeType, function: FunctionType) -> Iterator[ModuleType]:
    """Yield the user's modules that `code` imports when it runs, and import them now."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[place - 2].argval, steps[place - 1].argval
            with suppress(Exception):  # which is for the function itself to meet
                if level or _is_users_import(step.argval.partition(".")[0]):
                    yield __import__(step.argval, function.__globals__, None, names, level)


def _is_users_import(package: str) -> bool:
    if package in sys.modules:
        return _is_users(package)
    spec = importlib.util.find_spec(package)
    return spec is not None and not _is_installed(package, spec.origin)


def _is_users(module: str | None) -> bool:
    """Return whether the module of this name is the user's own, and not installed."""
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module == "__main__" or (module in sys.modules and not _is_installed(module, file))


@cache
def _is_installed(module: str, file: str | None) -> bool:
    package = module.partition(".")[0]
    if file is None or not Path(file).is_absolute():  # built in, or a namespace package
        parent = getattr(sys.modules.get(package), "__path__", ())
        file = next(iter(parent), None)
    if package == "bayes_ucbvi" or (file is None and package in sys.stdlib_module_names):
        return True
    places = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    return file is not None and any(map(Path(file).is_relative_to, places))


def _without_partials(thing: Any) -> Any:
    while isinstance(thing, partial):
        thing = thing.func
    return thing
