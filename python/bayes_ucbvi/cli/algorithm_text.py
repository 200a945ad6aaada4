"""Algorithms as they are typed: `NAME` or `NAME:key=value,...`."""

from dataclasses import asdict
from typing import Any

from bayes_ucbvi.agents import algorithms
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import name_in, settings_in


def split_settings(text: str, /, **further: Any) -> tuple[str, dict[str, Any]]:
    """Return the name before the colon, and the settings after it with any `further` ones."""
    name, settings = name_in(text).strip().lower(), settings_in(text)
    if twice := settings.keys() & further.keys():
        raise InputError(f"{min(twice)} of {name} is given twice")
    return name, settings | further


def parse_algorithm(text: str, run_length: int, /, **further: Any) -> algorithms.Algorithm:
    """Return the algorithm that `text` names, with `further` settings, for a run this long."""
    name, settings = split_settings(text, **further)
    defaults = {"episodes": run_length} if name == "theory" else {}
    return algorithms.named(name, **defaults | settings)


def describe_algorithm(algorithm: algorithms.Algorithm) -> str:
    """Return its class, and the settings that are not None."""
    listed = (f"{key}={value!r}" for key, value in asdict(algorithm).items() if value is not None)
    return f"{type(algorithm).__name__}({', '.join(listed)})"
