"""Users' functions in a study: finding them by name, telling them apart, and sending them."""

import hashlib
import pkgutil
import re
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from bayes_ucbvi.agents.digest import StablePickler, home_of
from bayes_ucbvi.base.errors import InputError, users_code

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


def names_function(text: str) -> bool:
    """Whether it is `MODULE:NAME`. Gymnasium's own `module:Name-v0` is not."""
    return re.fullmatch(f"{_DOTTED}:{_DOTTED}", text) is not None


def imported(text: str) -> Callable[..., Any]:
    if not names_function(text):
        raise InputError(f"a function is named as MODULE:NAME, not {text!r}")
    module, _, name = text.partition(":")
    try:
        with users_code(f"importing {text}"):
            found: Callable[..., Any] = pkgutil.resolve_name(f"{module.removesuffix('.py')}:{name}")
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot import {text}: {error}") from error
    if not callable(found):
        raise InputError(f"{text} must be a function, not {found!r}")
    return found


def own_module(function: Callable[..., Any]) -> ModuleType | None:
    """The module that defines `function`, unless it is installed, and so on the workers too."""
    module = sys.modules.get(home_of(function) or "")
    if module is None or module.__name__.partition(".")[0] in ("bayes_ucbvi", "builtins"):
        return None
    file = Path(getattr(module, "__file__", None) or "")
    installed = *site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")
    return None if any(map(file.is_relative_to, installed)) else module


def digest(function: Callable[..., Any]) -> str:
    """Of the user's own code and constants. An installed function counts by its name."""
    found, module = hashlib.blake2b(digest_size=16), own_module(function)
    _Pickler(SimpleNamespace(write=found.update), getattr(module, "__name__", None)).dump(function)
    return found.hexdigest()


class _Pickler(StablePickler):
    """Also leaves out what using a simulator changes in the spaces that its class holds."""

    def persistent_id(self, thing: Any) -> Any:
        return str(thing).encode() if isinstance(thing, np.dtype) else super().persistent_id(thing)

    def reducer_override(self, thing: Any) -> Any:
        spaces = sys.modules.get("gymnasium.spaces")
        if spaces and isinstance(thing, spaces.Space):
            return object, (), (type(thing), vars(thing) | {"_np_random": None})
        return super().reducer_override(thing)


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
